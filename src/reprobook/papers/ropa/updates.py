"""Three ways to correct a window of guessed states. None of them calls the model."""

from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.checks import check_numbers, check_positive, check_tensor
from reprobook.blocks.precision import promoted

__all__ = ["Window", "adaptive_width", "anderson", "banded_newton", "banded_solve", "picard"]

TINY = 1e-20


class Window(NamedTuple):
    """What one round knows about K steps of B samples. Each field is ``[B, K, D]``.

    Step n starts at ``x``, at time ``t``, and has length ``h`` (both ``[B, K, 1]``). ``v`` is
    the velocity there, and ``defect`` how far the next state is from where the step leads.
    The rest are changes since the last round, or zero for a step that is new: ``dx`` of its
    start, ``dy`` of its end, ``dv`` of its velocity and ``dr`` of its Picard correction.
    ``owner`` (``[B]``) says which samples of the whole batch these unfinished ones are.
    """

    x: Tensor
    t: Tensor
    h: Tensor
    v: Tensor
    defect: Tensor
    dx: Tensor
    dy: Tensor
    dv: Tensor
    dr: Tensor
    owner: Tensor


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1, keepdim=True)


@promoted
def picard(defect: Tensor) -> Tensor:
    """ParaDiGMS: correct each step's end by all the defects ``[B, K, D]`` so far."""
    check_tensor("defect", defect, "B", "K", "D")
    return -defect.cumsum(dim=1)


def anderson(w: Window, ridge: float = 1e-3) -> Tensor:
    """ParaTAA: Picard's correction, with a secant fitted on the noisier steps only."""
    check_positive(ridge=ridge)
    r = picard(w.defect)
    gamma = dot(w.dr, r).cumsum(1) / (dot(w.dr, w.dr).cumsum(1) + ridge)  # [B, K, 1]
    gamma[:, 0] = 0  # the first step is already exact
    return r - gamma * (w.dy + w.dr)


def _check_band(defect: Tensor, kappa: Tensor, u: Tensor, width: Tensor) -> None:
    check_tensor("defect", defect, "B", "K", "D")
    check_tensor("kappa", kappa, *defect.shape[:2], 1)
    check_tensor("u", u, *defect.shape)
    check_tensor("width", width, *defect.shape[:2], 1)


@promoted
def banded_solve(defect: Tensor, kappa: Tensor, u: Tensor, width: Tensor) -> Tensor:
    """Run ``z <- (I + kappa u u^T) z - defect`` from zero over each step's band.

    ``defect`` and ``u`` are ``[B, K, D]``; ``kappa`` and ``width`` are ``[B, K, 1]``.
    """
    _check_band(defect, kappa, u, width)
    z, K = torch.zeros_like(defect), defect.shape[1]
    for lag in reversed(range(K)):  # row n takes in step j = n - lag
        rows, j = z[:, lag:], slice(K - lag)
        change = kappa[:, j] * dot(u[:, j], rows) * u[:, j] - defect[:, j]
        rows.addcmul_(change, (lag < width[:, lag:]).to(z.dtype))
    return z


def check_options(
    c: float, bandwidth: object = "adaptive", damping: float = 0, rank_one: bool = True
) -> None:
    check_positive(c=c)
    check_numbers(0, damping=damping)
    if not isinstance(rank_one, bool):
        raise ValueError(f"rank_one must be True or False, not {rank_one!r}")
    steps = isinstance(bandwidth, Integral) and int(bandwidth) >= 1
    if not (steps or callable(bandwidth) or bandwidth in ("adaptive", "reversed")):
        raise ValueError(
            'bandwidth must be "adaptive", "reversed", a whole number from 1 or a function, '
            f"not {bandwidth!r}"
        )


def adaptive_width(w: Window, c: float = 2.0) -> Tensor:
    """Each step's bandwidth ``[B, K, 1]``: the stiffer the step, the narrower its band."""
    check_options(c=c)
    s = w.h * (dot(w.dv, w.dv) / (dot(w.dx, w.dx) + TINY)).sqrt()  # 0 for a new step
    return (c / s).floor().clamp(1, w.x.shape[1])


def banded_newton(
    w: Window,
    bandwidth: int | str | Callable[[Window], Tensor] = "adaptive",
    c: float = 2.0,
    damping: float = 0.01,
    rank_one: bool = True,
) -> Tensor:
    """Our reconstruction of ROPA: a damped Newton correction ``[B, K, D]``."""
    check_options(c, bandwidth, damping, rank_one)
    if callable(bandwidth):
        width = bandwidth(w)
    elif bandwidth == "adaptive":
        width = adaptive_width(w, c)
    elif bandwidth == "reversed":  # half the window at mild steps, all of it at stiff or new ones
        K, new = w.x.shape[1], dot(w.dx, w.dx) == 0
        width = (K + 1 - adaptive_width(w, c)).clamp(min=K / 2).masked_fill(new, K)
    else:
        width = torch.full_like(w.h, int(bandwidth))
    u = F.normalize(w.t * w.v - w.x, dim=-1)  # the score's direction
    along = dot(u, w.dx)
    kappa = w.h * dot(u, w.dv) * along / (along**2 + 0.01 * dot(w.dx, w.dx) + TINY)
    z = banded_solve(w.defect, kappa.clamp(-1, 1) * rank_one, u, width)
    z[:, 1:] /= 1 + damping  # the first step stays exact
    return z
