"""Fitting a probe to n hidden states, with early stopping."""

import copy

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.checks import check_counts, check_floats, check_positive
from reprobook.blocks.descent import descend, with_gradients
from reprobook.blocks.precision import promoted

from .probe import Probe, check_between

__all__ = ["fit"]

_Examples = tuple[Tensor, Tensor]
_LOOKS, _MOST_DEVELOPMENT = 10, 4096


def probe_loss(probe: Probe, h: Tensor, targets: Tensor, offset: Tensor | None = None) -> Tensor:
    """The mean cross-entropy of ``targets`` [n] from states h [n, d]."""
    return F.cross_entropy(probe(h, offset), targets)


class _Pairs:
    """Every state with each of its targets, without copying the states."""

    def __init__(self, name: str, probe: Probe, examples: _Examples) -> None:
        h, targets = examples
        check_floats(f"the {name} states", h, "n", len(probe.A))
        self.horizon = probe.horizon
        shape = (len(h), self.horizon) if self.horizon else (len(h),)
        check_between(f"the {name} targets", targets, shape, -1, len(probe.L.T) - 1)
        targets, known = targets.long(), targets >= 0
        if not known.any():
            raise ValueError(f"every {name} target is missing")
        self.h, self.targets = (
            h.detach().to(probe.A),
            targets.to(probe.A.device).reshape(len(h), -1),
        )
        self.places = known.reshape(len(h), -1).nonzero().to(probe.A.device)

    def take(self, chosen: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        row, column = self.places[chosen].T
        return self.h[row], self.targets[row, column], column + 1 if self.horizon else None


@with_gradients
@promoted
def fit(
    probe: Probe,
    training: _Examples,
    development: _Examples,
    *,
    steps: int = 1000,
    batch: int = 256,
    learning_rate: float = 0.01,
    seed: int = 0,
) -> Probe:
    """Train ``probe`` in place with Adam and a linearly falling rate, and return it, frozen.

    Each set is states [n, d] and targets, which are columns of the probe's head: [n], or [n, m] if
    it has a horizon. A target of −1 is skipped. The two sets should come from different problems.
    Ten times, it is scored on up to 4,096 development targets, and the best weights are kept.
    """
    check_counts(steps=steps, batch=batch)
    check_positive(learning_rate=learning_rate)
    train, dev = _Pairs("training", probe, training), _Pairs("development", probe, development)
    generator = torch.Generator().manual_seed(seed)
    watched = dev.take(torch.randperm(len(dev.places), generator=generator)[:_MOST_DEVELOPMENT])
    probe.mean, spread = train.h.mean(0), train.h.std(0, correction=0)
    probe.spread = spread.where(spread > 1e-6 * probe.mean.abs(), 1)  # else only rounding varies
    optimizer = torch.optim.Adam(probe.requires_grad_().parameters(), fused=True)
    best, kept = torch.inf, copy.deepcopy(probe.state_dict())
    for step in range(steps):
        chosen = torch.randint(len(train.places), (batch,), generator=generator)
        loss = probe_loss(probe, *train.take(chosen))
        descend(optimizer, loss, learning_rate * (1 - step / steps))
        if (step + 1) * _LOOKS // steps > step * _LOOKS // steps:
            with torch.no_grad():
                if (score := probe_loss(probe, *watched).item()) < best:
                    best, kept = score, copy.deepcopy(probe.state_dict())
    probe.load_state_dict(kept)
    probe.zero_grad()
    return probe.requires_grad_(False)
