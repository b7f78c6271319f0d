"""Argument checks, whose errors name the argument."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from torch import Tensor

__all__ = ["check_choice", "check_indices", "check_number", "check_tensor", "check_whole"]


def check_tensor(name: str, value: Tensor, *shape: int | str, empty: bool = False) -> None:
    """Require a finite tensor of this shape. A letter stands for any size, from 1 by default."""
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, got a {type(value).__name__}")
    if value.ndim != len(shape) or not all(
        (got > 0 or empty) if isinstance(want, str) else got == want
        for got, want in zip(value.shape, shape, strict=True)
    ):
        wanted = ", ".join(map(str, shape))
        raise ValueError(f"{name} must have shape [{wanted}], got {list(value.shape)}")
    # A finite sum settles it in one cheap pass; an infinite one may only have overflowed.
    if value.is_floating_point() and not (
        math.isfinite(value.detach().sum()) or value.isfinite().all()
    ):
        raise ValueError(f"{name} holds NaN or infinity")


def check_indices(name: str, value: Tensor, *shape: int | str, below: int) -> None:
    """Require a tensor of whole numbers from 0 to ``below - 1``."""
    check_tensor(name, value, *shape)
    if value.is_floating_point() or int(value.min()) < 0 or int(value.max()) >= below:
        raise ValueError(f"{name} must hold integers from 0 to {below - 1}")


def check_whole(name: str, value: int, low: int = 1, high: float = math.inf) -> None:
    if not isinstance(value, Integral) or not low <= value <= high:
        raise ValueError(f"{name} must be a whole number in [{low}, {high}], got {value!r}")


def check_number(
    name: str, value: float, low: float = -math.inf, high: float = math.inf, *, strict: bool = False
) -> None:
    """Require a finite number in [low, high], or with ``strict`` in (low, high]."""
    finite = isinstance(value, Real) and math.isfinite(value)
    if not (finite and low <= value <= high) or (strict and value == low):
        span = f"{'(' if strict else '['}{low}, {high}]"
        raise ValueError(f"{name} must be a finite number in {span}, got {value!r}")


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, got {value!r}")
