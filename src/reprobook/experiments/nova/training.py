"""Garments, and the training of a next-scale model on them."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.descent import descend, trapezoid
from reprobook.data.fashion_mnist import fashion_mnist

from .model import NextScaleModel


def garments(split: str, count: int) -> tuple[Tensor, Tensor]:
    """Images [count, 28, 28] in [0, 1] and their labels, drawn from the global generator."""
    images, labels = fashion_mnist(split)
    rows = torch.randperm(len(images))[:count]
    return images[rows] / 255, labels[rows]


def fit(
    model: NextScaleModel, images: Tensor, labels: Tensor, steps: int, rate: float, batch: int = 8
) -> Iterator[int]:
    """Train in place on ``images`` [B, S, S], in order. Yields the number of steps taken so far.

    A token of a grid with side s has weight 1/s. Otherwise the few coarse tokens, which decide
    the outline, would be almost ignored.
    """
    tokenizer, device = model.tokenizer, model.scale.device
    parts = images[: steps * batch].split(256)
    tokens, labels = torch.cat([tokenizer.encode(x.to(device)) for x in parts]), labels.to(device)
    weight = 1 / torch.tensor(tokenizer.sides, device=device)[model.scale]
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.95), fused=True)
    for step, rows in enumerate(torch.arange(steps * batch).view(steps, batch) % len(tokens)):
        logits = model(labels[rows], tokens[rows]).flatten(0, 1)
        each = F.cross_entropy(logits, tokens[rows].flatten(), reduction="none").view(batch, -1)
        share = trapezoid(step, steps, rise=steps / 20, fall=steps / 2)
        descend(optimizer, each.mean(0) @ weight / weight.sum(), rate * share, clip=1.0)
        yield step + 1


def gaussians(images: Tensor, labels: Tensor, count: int) -> Tensor:
    """A rival with no network: [count, 28, 28] from each class's mean and covariance in turn."""
    drawn = torch.empty(count, 28, 28)
    for c in range(10):
        x, n = images[labels == c].flatten(1), len(drawn[c::10])
        mixed = torch.randn(n, len(x)) / len(x) ** 0.5 @ (x - x.mean(0))
        drawn[c::10] = (x.mean(0) + mixed).view(n, 28, 28)
    return drawn
