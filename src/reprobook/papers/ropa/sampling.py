"""Five samplers behind one function."""

import math
from collections import deque
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import torch
from torch import Tensor

from reprobook.blocks.checks import check_batch, check_counts, check_fits
from reprobook.blocks.flow import integrate, time_grid
from reprobook.blocks.precision import widen

from ._chords import chords, default_starts
from ._meter import Meter
from ._sliding import slide
from .updates import Window, anderson, banded_newton, picard

__all__ = ["METHODS", "Result", "sample"]

#: The names that :func:`sample` accepts.
METHODS = ("sequential", "paradigms", "parataa", "chords", "ropa")
UPDATES: dict[str, Callable[..., Tensor]] = {
    "paradigms": lambda w: picard(w.defect),
    "parataa": anderson,
    "ropa": banded_newton,
}
OPTIONS = {"parataa": ("ridge",), "ropa": ("bandwidth", "c", "damping", "rank_one")}


class Result(NamedTuple):
    """Samples ``[B, ...]``, and the rounds and model evaluations that each took, ``[B]``.

    ``history``, if asked for, is ``[rounds, B, N, ...]``: the state at which each round
    evaluated each step, or NaN where it did not.
    """

    samples: Tensor
    rounds: Tensor
    evaluations: Tensor
    history: Tensor | None


def _check(method: Any, window: int, tolerance: float, init: str, order: int, options: Any) -> None:
    if not callable(method) and method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    check_counts(window=window)
    if not (isinstance(tolerance, Real) and float(tolerance) >= 0):
        raise ValueError(f"tolerance must be a number from 0, not {tolerance!r}")
    if init not in ("extrapolate", "copy"):
        raise ValueError(f'init must be "extrapolate" or "copy", not {init!r}')
    if order not in (1, 2) or (order == 2 and method == "chords"):
        raise ValueError(f"order must be 1 or 2, and 1 for chords, not {order!r}")
    for name in options:
        if name not in OPTIONS.get(method, ()):
            raise TypeError(f"{name} is not an option of the method {method!r}")


def check_condition(condition: Tensor | None, noise: Tensor) -> Tensor | None:
    if condition is None:
        return None
    if not isinstance(condition, Tensor) or condition.shape[:1] != noise.shape[:1]:
        raise ValueError(f"condition must be a tensor with {len(noise)} rows, as noise has")
    if not condition.isfinite().all():
        raise ValueError("condition contains NaN or infinity")
    return condition.to(noise.device)


@torch.no_grad()
def sample(
    velocity: Callable[..., Tensor],
    noise: Tensor,
    times: Tensor | int,
    method: str | Callable[[Window], Tensor] = "ropa",
    *,
    window: int = 8,
    tolerance: float = 0.01,
    init: str = "extrapolate",
    order: int = 1,
    condition: Tensor | None = None,
    history: bool = False,
    **options: Any,
) -> Result:
    """Carry ``noise`` (``[B, ...]``) along ``velocity(x, t)`` with one of :data:`METHODS`.

    ``velocity`` maps states ``[M, ...]`` and times ``[M]`` to ``[M, ...]``, row by row; rows
    differ in time. If a ``condition`` ``[B, ...]`` is given, each row's is a third argument.
    ``times`` is an increasing grid ``[N + 1]``, or a number of even steps from 0 to 1.
    ``order`` 1 takes Euler steps, and 2 takes Adams-Bashforth steps (not with CHORDS). ``velocity``
    is called in the type of ``noise``, and the solver's own sums are in float32 or better.

    A round evaluates at most ``window`` states of each sample. A state is accepted when its
    root mean square change is within ``tolerance``; CHORDS compares successive outputs
    instead. Zero gives the sequential sample. States that enter the window ``"copy"`` its
    last state or ``"extrapolate"`` along its last velocity, as ``init`` says.

    ``"parataa"`` has the option ``ridge``. ``"ropa"`` has ``damping``, ``rank_one`` and
    ``bandwidth``, which is ``"adaptive"``, ``"reversed"``, a number of steps, or your own
    function from a :class:`Window` to widths ``[B, K, 1]``. An adaptive band is ``c`` over the
    step's stiffness.
    ``method`` may also be your own function from a :class:`Window` to corrections ``[B, K, D]``.
    """
    _check(method, window, tolerance, init, order, options)
    if not callable(velocity):
        raise TypeError(f"velocity must be a function, not {type(velocity).__name__}")
    check_batch("noise", noise)
    times = time_grid(times, noise)
    model = Meter(velocity, noise, times, check_condition(condition, noise), history)
    x, steps = widen(noise).flatten(1), len(times) - 1
    if method != "sequential":
        check_fits("the window", min(window, steps), *noise.shape, device=noise.device)
    if history:  # the fewest rounds that there can be
        rounds = steps if method == "sequential" else math.ceil(steps / window)
        check_fits("the history", rounds, steps, *noise.shape, device=noise.device)
    if method == "sequential":
        everyone = torch.arange(len(x), device=x.device)

        def counted(x: Tensor, t: Tensor) -> Tensor:
            return model(x, torch.searchsorted(times, t), everyone)

        x = deque(integrate(counted, x, times, order), maxlen=1)[0]
    elif method == "chords":
        x = chords(model, x, default_starts(min(window, steps), steps), tolerance)
    else:
        correct = partial(UPDATES[method] if isinstance(method, str) else method, **options)
        x = slide(model, x, correct, min(window, steps), tolerance, init == "extrapolate", order)
    seen = torch.stack(model.history) if model.history else None
    return Result(x.reshape(noise.shape).to(noise.dtype), model.rounds, model.evaluations, seen)
