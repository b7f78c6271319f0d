"""Measuring a solver, and tuning its tolerance."""

import math
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from reprobook.papers.ropa import Window, picard, rmse, sample

from .problems import Problem

Band = Callable[[Window], Tensor]


def scalar_newton(w: Window) -> Tensor:
    """A simple rival: each step's Jacobian is (1 + a) I, for the slope a of its last move."""
    slope = (w.h * w.dv * w.dx).sum(-1) / w.dx.square().sum(-1).clamp_min(1e-20)  # [B, K]
    z = -w.defect
    for n in range(1, z.shape[1]):
        z[:, n] += (1 + slope[:, n, None].clamp(-1, 1)) * z[:, n - 1]
    return z


def measure(
    problem: Problem,
    exact: Tensor | None,
    *,
    band: Band | None = None,
    **arm: Any,
) -> dict[str, Any]:
    """Mean costs of ``sample(*problem, **arm)``, its samples, and their distances from ``exact``.

    With a ``band`` the solver is our ROPA, and "cut" is the share of steps, in per cent, at which
    the band left out a defect. "stiffness" is the mean over rounds of Σ h ‖δv‖ / ‖δx‖ in a window.
    """
    cuts: list[Tensor] = []
    sums: list[Tensor] = []

    def watched_band(w: Window) -> Tensor:
        width, place = band(w), torch.ones_like(w.h).cumsum(1)  # type: ignore[misc]
        cuts.append((width < place)[w.h > 0])
        return width

    def watched_picard(w: Window) -> Tensor:
        s = w.h[..., 0] * w.dv.norm(dim=-1) / w.dx.norm(dim=-1).clamp_min(1e-10)
        sums.append(s.sum(1))
        return picard(w.defect)

    if band:
        arm |= {"method": "ropa", "bandwidth": watched_band}
    elif arm["method"] == "paradigms":
        arm["method"] = watched_picard
    result = sample(*problem, **arm)
    drawn = result.samples.cpu()
    row = {
        "rounds": result.rounds.float().mean(),
        "evaluations": result.evaluations.float().mean(),
        "drawn": drawn,
        "errors": rmse(drawn, drawn if exact is None else exact),
    }
    row |= {"cut": 100 * torch.cat(cuts).float().mean()} if cuts else {}
    return row | ({"stiffness": torch.cat(sums).mean()} if sums else {})


def seconds(problem: Problem, threads: int, **arm: Any) -> float:
    """The wall time of ``measure`` on this many threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        started = time.perf_counter()
        measure(problem, None, **arm)
        return time.perf_counter() - started
    finally:
        torch.set_num_threads(before)


def tune(problem: Problem, target: float, trials: int, **arm: Any) -> float:
    """The largest tolerance, by bisection, that keeps nine samples in ten within ``target``."""
    exact = sample(*problem, "sequential").samples.cpu()
    low, high, best = math.log(target / 30), math.log(300 * target), 0.0  # 0 is always exact
    for _ in range(trials):
        middle = (low + high) / 2
        errors = measure(problem, exact, tolerance=math.exp(middle), **arm)["errors"]
        if errors.quantile(0.9) <= target:
            low, best = middle, math.exp(middle)
        else:
            high = middle
    return best
