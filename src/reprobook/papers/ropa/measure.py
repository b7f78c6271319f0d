"""The distance between two samples."""

from torch import Tensor

from reprobook.blocks.precision import promoted

__all__ = ["rmse"]


@promoted
def rmse(a: Tensor, b: Tensor) -> Tensor:
    """Root mean square difference ``[B]`` between the rows of two batches ``[B, ...]``."""
    if a.shape != b.shape or a.ndim < 2:
        raise ValueError(f"a and b must share a shape [B, ...], not {a.shape} and {b.shape}")
    return (a - b).flatten(1).square().mean(1).sqrt()
