"""What a learner may see during one task, which excludes the unlabelled images' classes."""

from typing import NamedTuple

import torch
from torch import Tensor

from .network import Examples


def label_noise(count: int, share: float, classes: int, seed: int) -> Tensor:
    """Offsets [count], of which this ``share`` are not zero.

    Added to labels modulo ``classes``, each of those picks one of the other classes at random.
    """
    generator = torch.Generator().manual_seed(seed)
    wrong = torch.randperm(count, generator=generator) < round(share * count)
    return wrong * torch.randint(1, classes, (count,), generator=generator)


class Task(NamedTuple):
    """Classes ``old`` to ``seen - 1`` are new, and ``labelled`` includes any replayed images.

    ``unlabelled`` [U, H, W] shows new classes only. ``noise`` [U], from :func:`label_noise`,
    corrupts every pseudo-label that an image is given. True labels are never corrupted.
    """

    old: int
    seen: int
    labelled: Examples
    unlabelled: Tensor
    noise: Tensor

    def corrupt(self, guesses: Tensor, rows: Tensor) -> Tensor:
        """The pseudo-labels ``guesses`` [B] of these unlabelled ``rows`` [B], after the noise."""
        shifted = self.old + (guesses - self.old + self.noise[rows]) % (self.seen - self.old)
        return guesses.where(self.noise[rows] == 0, shifted)
