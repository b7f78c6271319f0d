"""Argument checks whose messages name the argument."""

import math
from collections.abc import Sequence
from numbers import Integral, Real

import torch
from torch import Tensor

__all__: list[str] = []

Shape = Sequence[int | str]  # a string stands for any size from 1


def _check_shape(name: str, x: Tensor, shape: Shape) -> None:
    fits = x.ndim == len(shape) and all(
        found > 0 if isinstance(size, str) else found == size
        for found, size in zip(x.shape, shape, strict=True)
    )
    if not fits:
        wanted = ", ".join(map(str, shape))
        raise ValueError(f"{name} must be non-empty with shape [{wanted}], not {list(x.shape)}")


def _kind(x: object) -> object:
    return x.dtype if isinstance(x, Tensor) else type(x).__name__


def check_floats(name: str, x: Tensor, shape: Shape) -> None:
    if not isinstance(x, Tensor) or not x.is_floating_point():
        raise TypeError(f"{name} must be a floating-point tensor, not {_kind(x)}")
    _check_shape(name, x, shape)
    if not (math.isfinite(x.detach().sum()) or x.isfinite().all()):  # the sum is much faster
        raise ValueError(f"{name} contains NaN or infinity")


def check_unit(name: str, x: Tensor, shape: Shape = ("B", "X", "Y", "Z", 4)) -> None:
    """Voxels, images, colours and times all lie in [0, 1]."""
    check_floats(name, x, shape)
    low, high = map(float, x.detach().aminmax())
    if low < 0 or high > 1:
        raise ValueError(f"{name} must lie in [0, 1], but runs from {low:g} to {high:g}")


def check_mask(name: str, mask: Tensor, shape: Shape = ("B", "X", "Y", "Z")) -> None:
    if not isinstance(mask, Tensor) or mask.dtype != torch.bool:
        raise TypeError(f"{name} must be a boolean tensor, not {_kind(mask)}")
    _check_shape(name, mask, shape)


def check_counts(least: int = 1, **counts: int) -> None:
    for name, count in counts.items():
        if isinstance(count, bool) or not isinstance(count, Integral) or count < least:
            raise ValueError(f"{name} must be a whole number from {least}, not {count!r}")


def check_grid(grid: Sequence[int]) -> None:
    if not isinstance(grid, Sequence) or len(grid) != 3:
        raise ValueError(f"grid must be three sizes (X, Y, Z), not {grid!r}")
    check_counts(**{f"grid[{axis}]": size for axis, size in enumerate(grid)})


def check_shares(**shares: float) -> None:
    for name, share in shares.items():
        if not isinstance(share, Real) or not 0 <= share <= 1:
            raise ValueError(f"{name} must be a number in [0, 1], not {share!r}")


def check_positive(**numbers: float) -> None:
    for name, number in numbers.items():
        if not isinstance(number, Real) or not 0 < number < math.inf:
            raise ValueError(f"{name} must be a finite number above 0, not {number!r}")


def check_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
