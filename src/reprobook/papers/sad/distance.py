"""Sliced Wasserstein distances between two sets of samples."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ._checks import rows

__all__ = ["Sliced", "sliced_wasserstein"]


class Sliced(NamedTuple):
    """The root mean square (SW₂) and the largest (MSW₂) of the one-dimensional distances."""

    sw: float
    msw: float


def sliced_wasserstein(x: Tensor, y: Tensor, projections: Tensor | None = None) -> Sliced:
    """Compare two sets of n samples, ``[n, ...]``, along each row of ``projections`` ``[L, D]``.

    The default is 64 D random directions, the same in every call.
    """
    x, y, projections = _checked(x, y, projections)
    gaps = (_sorted(lines, x) - _sorted(lines, y) for lines in F.normalize(projections).split(512))
    w = torch.cat([gap.square().mean(1) for gap in gaps])  # [L] squared distances
    return Sliced(w.mean().sqrt().item(), w.max().sqrt().item())


def _sorted(lines: Tensor, x: Tensor) -> Tensor:
    return torch.from_numpy(np.sort((lines @ x.T).numpy()))  # several times faster than torch.sort


def _checked(x: Tensor, y: Tensor, projections: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    x, y = rows("x", x), rows("y", y)
    if y.shape != x.shape:
        raise ValueError(
            f"y must be {len(x)} samples of size {x.shape[1]}, like x, not {list(y.shape)}"
        )
    size = x.shape[1]
    if projections is None:
        projections = torch.randn(64 * size, size, generator=torch.Generator().manual_seed(0))
    projections = rows("projections", projections)
    if projections.shape[1] != size or not projections.any(1).all():
        raise ValueError(f"projections must have shape [L, {size}], and no row of zeros")
    x, y, projections = (part.detach().cpu().double() for part in (x, y, projections))
    return x, y, projections
