"""Both models' features of one class's images. Everything after this is linear algebra."""

import io
from functools import cache

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from reprobook.blocks.precision import autocast
from reprobook.data.fashion_mnist import fashion_mnist
from reprobook.experiments.gpua.grocery import COUNTS, grocery
from reprobook.papers.gpua.features import embed_images

products = cache(grocery)


def pictures(images: str, label: int, split: str) -> Tensor:
    """A product's 16 training or 8 test photographs, as bytes ``[N, 3, 224, 224]``.

    Of ``"garments"``, they are the first of that class, as ``[N, 28, 28]``.
    """
    if images == "garments":
        pixels, labels = fashion_mnist(split)
        return 255 - pixels[labels == label][: COUNTS[split]]
    opened = (Image.open(io.BytesIO(file)) for file in getattr(products()[label], split))
    squares = [ImageOps.fit(image.convert("RGB"), (224, 224)) for image in opened]
    return torch.from_numpy(np.stack(squares)).permute(0, 3, 1, 2)  # type: ignore[arg-type]


def embed_class(
    seed: int, images: str, label: int, shots: int, vision: str, size: int, device: str
) -> tuple[Tensor, Tensor]:
    """Z and X ``[N, d]`` of ``shots`` training images, followed by half as many test images.

    Nothing is drawn. A fixed ``seed`` lets runs on any seeds share the finished job.
    """
    train, test = (pictures(images, label, split) for split in COUNTS)
    pixels = torch.cat([train[:shots], test[: shots // 2]])
    with autocast(device):
        Z, X = (embed_images(pixels, model, size, device) for model in (vision, "siglip"))
    return Z, X
