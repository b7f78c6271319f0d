"""Tests of arguments that several of this package's functions share."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

from torch import Tensor


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def is_size(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


# Each option's method, its test, and the test in words.
OPTIONS: dict[str, tuple[str, Callable[[Any], bool], str]] = {
    "ridge": ("parataa", lambda r: is_size(r) and r > 0, "a finite number above 0"),
    "c": ("ropa", lambda c: is_size(c) and c > 0, "a finite number above 0"),
    "damping": ("ropa", is_size, "a finite number from 0"),
    "rank_one": ("ropa", lambda r: isinstance(r, bool), "True or False"),
    "bandwidth": (
        "ropa",
        lambda b: is_count(b) or callable(b) or b in ("adaptive", "reversed"),
        '"adaptive", "reversed", a whole number from 1 or a function',
    ),
}


def check_options(**options: Any) -> None:
    for name, value in options.items():
        _, test, wanted = OPTIONS[name]
        if not test(value):
            raise ValueError(f"{name} must be {wanted}, not {value!r}")


def check_window(defect: Tensor, **others: Tensor) -> None:
    """`defect` and `u` must be [B, K, D], and the others [B, K, 1]."""
    for name, value in {"defect": defect, **others}.items():
        if not isinstance(value, Tensor) or value.ndim != 3:
            raise ValueError(f"{name} must be a tensor with three axes, [B, K, ...]")
        shape = defect.shape if name in ("defect", "u") else (*defect.shape[:2], 1)
        if value.shape != shape:
            raise ValueError(f"{name} must have the shape {list(shape)}, not {list(value.shape)}")
        if not value.sum().isfinite():
            raise ValueError(f"{name} contains NaN or infinity")


def check_condition(condition: Tensor | None, noise: Tensor) -> Tensor | None:
    if condition is None:
        return None
    if not isinstance(condition, Tensor) or condition.shape[:1] != noise.shape[:1]:
        raise ValueError(f"condition must be a tensor with {len(noise)} rows, as noise has")
    if not condition.isfinite().all():
        raise ValueError("condition contains NaN or infinity")
    return condition.to(noise.device)
