"""The Tele-Lens probe: a low-rank adapter, read through a frozen head.

Shapes use d channels, rank r, V token types and a horizon of m offsets.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reprobook.blocks.checks import (
    check_counts,
    check_fits,
    check_floats,
    check_positive,
    check_tensor,
)

__all__ = ["Probe", "lens"]


def lens(h: Tensor, A: Tensor, B: Tensor, L: Tensor, E: Tensor | float = 0.0) -> Tensor:
    """Logits [..., V] from states h [..., d], A [d, r], B [r, d], L [d, V] and E [..., d]."""
    return F.gelu((h + E) @ A) @ (B @ L)  # B has far fewer rows than there are states


def check_between(name: str, x: Tensor, shape: tuple[int, ...], low: int, high: int) -> None:
    check_tensor(name, x, *shape)
    if x.is_floating_point() or not low <= int(x.min()) <= int(x.max()) <= high:
        raise ValueError(f"{name} must hold integers from {low} to {high}")


def _weights(rows: int, columns: int, generator: torch.Generator | None) -> nn.Parameter:
    bound = rows**-0.5  # as in nn.Linear
    return nn.Parameter(torch.empty(rows, columns).uniform_(-bound, bound, generator=generator))


class Probe(nn.Module):
    """From states [..., d] to logits [..., V], through a frozen copy of the head ``L`` [d, V].

    Pass only some columns of a model's head to choose among those tokens alone. With a
    ``horizon``, the probe takes an offset from 1 to ``horizon`` with each state. The released
    code scales the logits by ``alpha / rank``, which is 1 by default. ``rule`` takes the place of
    ``lens``. Each channel is first standardised, by a mean and spread that ``fit`` sets.
    """

    L: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(
        self,
        L: Tensor,
        rank: int,
        *,
        horizon: int = 0,
        alpha: float | None = None,
        rule: Callable[..., Tensor] = lens,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        check_floats("L", L, "d", "V")
        check_counts(0, horizon=horizon)
        check_counts(rank=rank)
        check_fits("the adapter", d := len(L), rank)
        check_positive(alpha=(alpha := rank if alpha is None else alpha))
        self.horizon, self.scale, self.rule = horizon, alpha / rank, rule
        self.A, self.B = _weights(d, rank, generator), _weights(rank, d, generator)
        self.E = nn.Parameter(torch.zeros(horizon, d))  # row δ − 1 is for offset δ
        self.register_buffer("mean", torch.zeros(d))
        self.register_buffer("spread", torch.ones(d))
        self.register_buffer("L", L.detach().clone())
        self.to(L.device, torch.promote_types(L.dtype, torch.float32))

    def forward(self, h: Tensor, offset: Tensor | int | None = None) -> Tensor:
        """``offset`` is one number for all the states, or a tensor [...] with one for each."""
        if (offset is None) != (self.horizon == 0):
            raise ValueError("a probe takes an offset if, and only if, it has a horizon")
        check_floats("states", h, *getattr(h, "shape", ())[:-1], len(self.A))
        if not h.numel():
            raise ValueError("states must not be empty")
        h, E = (h.to(self.mean) - self.mean) / self.spread, self.E.new_zeros(())
        if offset is not None:
            offset = torch.as_tensor(offset, device=h.device)
            check_between("offset", offset, h.shape[:-1] if offset.ndim else (), 1, self.horizon)
            E = F.embedding(offset - 1, self.E)
        return self.rule(h, self.A, self.scale * self.B, self.L, E)
