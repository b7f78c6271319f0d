"""Unit-length features of images and prompts, from frozen DINOv2 and SigLIP."""

import functools
import os
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.checks import check_choice, check_counts, check_tensor
from reprobook.data.class_names import class_names
from reprobook.data.vision_models import load_vision_model, siglip_tokens

__all__ = ["embed_images", "embed_prompts"]

# The side of a patch, and the channel means and deviations that each model was trained with.
_INPUTS = {
    "dinov2": (14, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "dinov2-base": (14, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "siglip": (16, (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)),
}
_BATCH = 8


@functools.cache
def _model(name: str, device: str) -> Any:
    return load_vision_model(name).requires_grad_(False).to(device)


def checked_images(images: Tensor) -> Tensor:
    """Colour or grey uint8 images, as [N, 3, H, W]."""
    if isinstance(images, Tensor) and images.ndim == 3:
        images = images[:, None].expand(-1, 3, -1, -1)
    check_tensor("images", images, "N", 3, "H", "W")
    if images.dtype != torch.uint8:
        raise TypeError(f"images must be uint8, from 0 to 255, not {images.dtype}")
    return images


def prompts(
    classes: Iterable[str] | str | os.PathLike[str], template: str
) -> tuple[list[str], list[str]]:
    """The classes' names, and their prompts."""
    if "{}" not in template:
        raise ValueError(f"template must have {{}} where the class name goes, unlike {template!r}")
    names = class_names(classes)
    return names, [template.replace("{}", name) for name in names]


def check_distinct(model: str, names: list[str], tokens: list[list[int]]) -> None:
    seen: dict[tuple[int, ...], str] = {}
    for name, row in zip(names, tokens, strict=True):
        if (other := seen.setdefault(tuple(row), name)) != name:
            raise ValueError(f"{model} reads {other!r} and {name!r} as the same; use English words")


def _batches(images: Tensor, model: str, size: int, device: str) -> Iterable[Tensor]:
    check_choice("model", model, _INPUTS)
    patch, mean, deviation = _INPUTS[model]
    check_counts(patch, 4096, size=size)
    if size % patch:
        raise ValueError(f"size must be a multiple of {model}'s patch, {patch}, not {size}")
    images = checked_images(images)
    shift, scale = torch.tensor([mean, deviation], device=device)[..., None, None]
    for batch in images.split(_BATCH):
        pixels = F.interpolate(batch.to(device) / 255, size, mode="bicubic", antialias=True)
        yield (pixels.clamp(0, 1) - shift) / scale


def _forward(pixels: Tensor, model: str, device: str) -> Any:
    if model != "siglip":
        return _model(model, device)(pixels)
    return _model(model, device).vision_model(pixels, interpolate_pos_encoding=True)


def embed_images(images: Tensor, model: str, size: int = 224, device: str = "cpu") -> Tensor:
    """Features ``[N, d]``, on the CPU, of uint8 images ``[N, 3, H, W]`` or ``[N, H, W]``.

    ``model`` is "dinov2" (the small model's class token, d = 384), "dinov2-base" or "siglip"
    (d = 768). Images are resized to ``size``, and the position embeddings with them. Each model is
    loaded once and kept.
    """
    batches = _batches(images, model, size, device)
    pooled = [_forward(pixels, model, device).pooler_output.cpu() for pixels in batches]
    return F.normalize(torch.cat(pooled).float(), dim=-1)


def embed_prompts(
    classes: Iterable[str] | str | os.PathLike[str],
    template: str = "a photo of a {}.",
    device: str = "cpu",
) -> Tensor:
    """SigLIP's prototypes ``[K, 768]``, on the CPU, for a list or a text file of class names."""
    names, texts = prompts(classes, template)
    tokens = siglip_tokens(texts)
    check_distinct("SigLIP", names, tokens.tolist())
    tower = _model("siglip", device).text_model
    pooled = [tower(batch.to(device)).pooler_output.cpu() for batch in tokens.split(_BATCH)]
    return F.normalize(torch.cat(pooled), dim=-1)
