"""Sets of samples as rows, and the sliced Wasserstein distances between two sets."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .checks import check_batch

__all__: list[str] = []  # promised as part of papers.sad

_MOST_PRODUCTS = 2e12
_DRAW = 256  # products that take as long as drawing one random number


class Sliced(NamedTuple):
    """The root mean square (SW₂) and the largest (MSW₂) of the one-dimensional distances."""

    sw: float
    msw: float


def rows(name: str, x: Tensor) -> Tensor:
    """A finite batch [n, ...], flattened to [n, D]."""
    check_batch(name, x)
    return x.flatten(1)


def sliced_wasserstein(x: Tensor, y: Tensor, projections: Tensor | None = None) -> Sliced:
    """Compare two sets of n samples, ``[n, ...]``, along each row of ``projections`` ``[L, D]``.

    The default is 64 D random directions, the same in every call. Where those would take more than
    a few minutes, it is refused. Directions are taken a few at a time, so memory stays bounded.
    """
    x, y = _checked(x, y)
    gaps = (_sorted(lines, x) - _sorted(lines, y) for lines in _directions(projections, *x.shape))
    w = torch.cat([gap.square().mean(1) for gap in gaps])  # [L] squared distances
    return Sliced(w.mean().sqrt().item(), w.max().sqrt().item())


def _sorted(lines: Tensor, x: Tensor) -> Tensor:
    return torch.from_numpy(np.sort((lines @ x.T).numpy()))  # several times faster than torch.sort


def _checked(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    x, y = rows("x", x), rows("y", y)
    if y.shape != x.shape:
        raise ValueError(
            f"y must be {len(x)} samples of size {x.shape[1]}, like x, not {list(y.shape)}"
        )
    return x.detach().cpu().double(), y.detach().cpu().double()


def _directions(projections: Tensor | None, n: int, D: int) -> Iterator[Tensor]:
    """Unit directions in float64, in parts ``[at most 512, D]``, for n samples."""
    # Torch draws normals 16 at a time, so with such parts the directions do not depend on n.
    part = 16 * min(max(2**20 // max(n, D), 1), 32)
    parts: Iterable[Tensor]
    if projections is None:
        if 64 * D * D * (n + _DRAW) > _MOST_PRODUCTS:
            raise ValueError(
                f"{64 * D:,} directions for {n:,} samples of size {D:,} would take too long; "
                f"pass fewer as projections, such as torch.randn(1000, {D})"
            )
        generator = torch.Generator().manual_seed(0)
        counts = (min(part, 64 * D - done) for done in range(0, 64 * D, part))
        parts = (torch.randn(count, D, generator=generator) for count in counts)
    else:
        projections = rows("projections", projections)
        if projections.shape[1] != D or not projections.any(1).all():
            raise ValueError(f"projections must have shape [L, {D}], and no row of zeros")
        parts = projections.detach().split(part)
    return (F.normalize(lines.cpu().double()) for lines in parts)
