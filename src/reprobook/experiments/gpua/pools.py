"""The classes, and each seed's pool of unlabelled images and its own held-out ones."""

from typing import NamedTuple

import torch
from torch import Tensor

from reprobook.data.store import DataUnavailable
from reprobook.papers.gpua import embed_prompts

from .features import products

GARMENTS = ["T-shirt", "pair of trousers", "pullover", "dress", "coat"]
GARMENTS += ["sandal", "shirt", "sneaker", "bag", "ankle boot"]
VALIDATION = 3 / 8  # the first so many of each class's test images only ever chose settings


def available(images: str) -> str:
    """``images``, or the garments if the photographs cannot be had."""
    try:
        return images if images == "garments" or products() else "garments"
    except DataUnavailable:
        return "garments"


def prototypes(images: str, classes: int, device: str) -> Tensor:
    """SigLIP's vectors ``[K, 768]`` for the prompts of the first classes."""
    if images == "garments":
        return embed_prompts(GARMENTS[:classes], device=device)
    pairs = ((p.name.replace("-", " "), p.kind.replace("-", " ")) for p in products()[:classes])
    names = [name if kind in name else f"{name} {kind}" for name, kind in pairs]
    return embed_prompts(names, "a photo of {} in a grocery store.", device)


class Images(NamedTuple):
    """The two models' features Z and X ``[N, d]``, and true classes ``[N]``."""

    Z: Tensor
    X: Tensor
    labels: Tensor

    def accuracy(self, scores: Tensor) -> float:
        """The per cent of these images whose class has the highest of ``scores`` ``[N, K]``."""
        return 100 * (scores.argmax(1) == self.labels).float().mean().item()


def deal(
    features: list[tuple[Tensor, Tensor]], seeds: list[int], split: str
) -> list[tuple[Images, Images]]:
    """Each seed's pool and held-out images, from what ``embed_class`` gave for each class.

    A pool is a random three quarters of each class's training images. The held-out images of a
    split are dealt among the seeds, so that no two seeds are scored on the same one.
    """
    Z, X = (torch.stack(part) for part in zip(*features, strict=True))  # [K, images, d]
    K, shots = len(Z), round(2 * Z.shape[1] / 3)
    edge = shots + int(VALIDATION * (Z.shape[1] - shots))
    held = torch.arange(edge, Z.shape[1]) if split == "test" else torch.arange(shots, edge)
    if len(held) < len(seeds):
        raise ValueError(
            f"each class has {len(held)} {split} images, too few for {len(seeds)} seeds"
        )

    def shuffled(count: int, seed: int) -> Tensor:
        return torch.rand(K, count, generator=torch.Generator().manual_seed(seed)).argsort(1)

    def take(columns: Tensor) -> Images:
        rows = torch.arange(K)[:, None].expand_as(columns)
        return Images(*(x.flatten(0, 1) for x in (Z[rows, columns], X[rows, columns], rows)))

    shares = held[shuffled(len(held), seeds[0])].tensor_split(len(seeds), 1)
    return [
        (take(shuffled(shots, seed)[:, : 3 * shots // 4]), take(share))
        for seed, share in zip(seeds, shares, strict=True)
    ]
