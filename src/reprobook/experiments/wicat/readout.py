"""The one read-out that every decoder gets: principal components, a window of time, and ridge.

Shapes use B trials, T frames, D features and K targets.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from reprobook.blocks.seeding import seeded
from reprobook.papers.wicat import fit_ridge

REACH = 3  # frames on each side that get weights of their own


def window(z: Tensor) -> Tensor:
    """The whole trial as each frame sees it, from [B, T, C] to [B, T, 9 C].

    That is seven frames around it, with the trial's ends repeated, and the sums of all earlier
    and all later frames, divided by T.
    """
    frames = z.shape[1]
    time = torch.arange(frames, device=z.device)
    near = [z[:, (time + lag).clamp(0, frames - 1)] for lag in range(-REACH, REACH + 1)]
    lag = time - time[:, None]
    far = [side.to(z) @ z / frames for side in (lag < -REACH, lag > REACH)]
    return torch.cat(near + far, 2)


def principal_axes(x: Tensor, count: int) -> Tensor:
    """Up to ``count`` directions [D, count] in which x [B, T, D] varies most, by randomised SVD."""
    rows = x.flatten(0, 1)
    with seeded(0):
        return torch.pca_lowrank(rows, min(count + 16, *rows.shape), niter=4)[2][:, :count]


def fit_readout(x: Tensor, y: Tensor, axes: Tensor) -> Callable[[Tensor], Tensor]:
    """A map from features like x [B, T, D] to y [B, T, K], through their ``axes`` [D, C]."""
    ridge = fit_ridge(window(x @ axes), y)
    return lambda new: ridge(window(new @ axes))
