"""What to prune: two kinds of schedule, and the settings around them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from reprobook.papers.nova import (
    activation_scale,
    base_keep,
    channel_entropy,
    entropy_change,
    scale_ratio,
)


@dataclass(frozen=True)
class Adaptive:
    """NOVA's schedule, decided for each image: ``activation_scale``, then ``scale_ratio``.

    If ``swapped``, each image gets the schedule of the one ten before it, which is of its class.
    """

    threshold: float
    lag: float = 1.0
    rule: str = "change"
    swapped: bool = False

    def start(self, entropies: Tensor) -> Tensor:
        """k* [B] for ``entropies`` [B, k]. The growth rule's baseline takes up three scales."""
        earliest = 4 if self.rule == "growth" else 3
        return activation_scale(entropies, self.threshold, earliest=earliest, rule=self.rule)

    def plan(self, entropies: Tensor, tokens: int) -> tuple[Tensor, Tensor]:
        """Which images [B] prune the next scale, and how many of its ``tokens`` stay [B]."""
        entropies = entropies.roll(10 * self.swapped, 0)
        since = (entropies.shape[1] - self.start(entropies)).clamp_min(0)
        active, ratio = since > 0, torch.zeros_like(since)
        if active.any():
            ratio = scale_ratio(since, entropy_change(entropies), lag=self.lag)
        return active, base_keep(tokens, ratio * active)


@dataclass(frozen=True)
class Fixed:
    """One schedule for all images: the share of tokens to prune at each of the last scales."""

    ratios: Sequence[float]
    scales: int = 7

    def plan(self, entropies: Tensor, tokens: int) -> tuple[Tensor, Tensor]:
        """As ``Adaptive.plan``."""
        images, k = entropies.shape
        ratio = min(1.0, self.ratios[k - self.scales]) if self.scales - k <= len(self.ratios) else 0
        count = base_keep(tokens, entropies.new_full((images,), ratio))
        return count < tokens, count


@dataclass(frozen=True)
class Pruning:
    """A schedule and what goes with it. The defaults are NOVA's.

    ``score`` ranks tokens [B, N, C], and the highest are kept. It may also be ``"predictive"``,
    the entropy of the output layer applied to them, or ``"random"``, drawn for each sub-layer.
    ``fill`` stands in for the others: the sub-layer's output at the previous scale (``"rolling"``)
    or at the last unpruned one (``"frozen"``), or ``"zeros"``. Layer linkage needs scores that are
    not negative. The first and last blocks are never pruned.
    """

    schedule: Adaptive | Fixed
    score: Callable[[Tensor], Tensor] | str = channel_entropy
    fill: str = "rolling"
    layer_linkage: bool = True


#: None of the work that any method could prune.
NOTHING = Pruning(Fixed([1, 1, 1]), layer_linkage=False)
