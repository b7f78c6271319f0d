"""One step of gradient descent, with a scheduled rate and a clipped gradient."""

import math
from collections.abc import Callable, Sequence
from functools import wraps

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from .precision import P, R, recordable

__all__ = ["descend"]


def with_gradients(function: Callable[P, R]) -> Callable[P, R]:
    """Let a function that trains do so under ``no_grad`` or ``inference_mode`` too."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with torch.inference_mode(False), torch.enable_grad():
            return function(*map(recordable, args), **{k: recordable(x) for k, x in kwargs.items()})

    return call


def trapezoid(step: int, steps: int, rise: float, fall: float) -> float:
    """The share of the peak rate at ``step``, counted from 0, in a run of ``steps``.

    It rises linearly for the first ``rise`` steps, holds at 1, and falls for the last ``fall``.
    """
    return min((step + 1) / rise, 1, (steps - step) / fall)


def cosine(step: int, steps: int) -> float:
    """The share of the peak rate at ``step``, along half a cosine from 1 down to 0."""
    return (1 + math.cos(math.pi * step / steps)) / 2


def descend(
    optimizer: Optimizer, loss: Tensor, rate: float | Sequence[float], clip: float = math.inf
) -> float:
    """Take one step down the scalar ``loss`` at this learning rate, and return the loss.

    ``rate`` is one number, or one for each of the optimiser's groups. The gradient's norm is first
    clipped at ``clip``. If it is not finite, no weight changes and ``FloatingPointError`` is
    raised.
    """
    groups = optimizer.param_groups
    rates = rate if isinstance(rate, Sequence) else [rate] * len(groups)
    if len(rates) != len(groups):
        raise ValueError(f"rate holds {len(rates)} rates for {len(groups)} groups of weights")
    weights = [weight for group in groups for weight in group["params"]]
    optimizer.zero_grad()
    loss.backward()
    if not nn.utils.clip_grad_norm_(weights, clip, foreach=not loss.is_mps).isfinite():
        raise FloatingPointError("training diverged; lower the learning rate")
    for group, now in zip(groups, rates, strict=True):
        group["lr"] = now
    optimizer.step()
    torch.clear_autocast_cache()  # or a caller's autocast would go on using the old weights
    return loss.item()
