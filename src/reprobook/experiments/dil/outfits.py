"""Outfits: two Fashion-MNIST garments side by side, whose class is the unordered pair."""

from functools import cache
from itertools import combinations_with_replacement

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.data.fashion_mnist import fashion_mnist

from .network import Examples

PAIRS = list(combinations_with_replacement(range(10), 2))  # 55 classes


@cache
def _garments(split: str) -> tuple[Tensor, ...]:
    """Each kind's images ``[N, 14, 14]``."""
    images, labels = fashion_mnist(split)
    small = F.avg_pool2d(images / 255, 2)
    return tuple(small[labels == kind] for kind in range(10))


def outfits(split: str, classes: range, count: int, seed: int, device: str) -> Examples:
    """``count`` images ``[14, 30]`` of each class. The ``seed`` says which pair each class is."""
    order = torch.randperm(len(PAIRS), generator=torch.Generator().manual_seed(seed))
    images = []
    for c in classes:
        rng = torch.Generator().manual_seed(100 * seed + c)
        kinds = (_garments(split)[kind] for kind in PAIRS[order[c]])
        first, second = (x[torch.randperm(len(x), generator=rng)[:count]] for x in kinds)
        swapped = torch.rand(count, 1, 1, generator=rng) < 0.5
        left, right = second.where(swapped, first), first.where(swapped, second)
        images.append(torch.cat([F.pad(left, (0, 2)), right], 2))
    labels = torch.tensor(classes).repeat_interleave(count)
    return Examples(torch.cat(images).to(device), labels.to(device))
