"""Tests of arguments that several of this package's functions share."""

import math
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from reprobook.blocks.flow import check_batch


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def is_size(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def check_noise(noise: Tensor) -> None:
    check_batch("noise", noise)
    if noise.dtype not in (torch.float32, torch.float64):  # too coarse for times and defects
        raise TypeError(f"noise must be float32 or float64, not {noise.dtype}; cast in your model")


def check_condition(condition: Tensor | None, noise: Tensor) -> Tensor | None:
    if condition is None:
        return None
    if not isinstance(condition, Tensor) or condition.shape[:1] != noise.shape[:1]:
        raise ValueError(f"condition must be a tensor with {len(noise)} rows, as noise has")
    if not condition.isfinite().all():
        raise ValueError("condition contains NaN or infinity")
    return condition.to(noise.device)
