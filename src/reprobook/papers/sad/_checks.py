"""Checks on arguments, each of which names the argument that it refuses."""

from torch import Tensor

from reprobook.blocks.checks import check_batch

__all__: list[str] = []


def check_square(name: str, matrix: Tensor, size: int | None = None) -> None:
    check_batch(name, matrix)
    if matrix.shape != (size or len(matrix),) * 2:
        side = size or "D"
        raise ValueError(f"{name} must have shape [{side}, {side}], not {list(matrix.shape)}")


def check_symmetric(name: str, matrix: Tensor, size: int | None = None) -> None:
    check_square(name, matrix, size)
    if (matrix - matrix.T).abs().max() > 1e-4 * matrix.abs().max():
        raise ValueError(f"{name} must be symmetric")
