"""Editors with no adapter: masked repainting, a rule and a linear map."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.papers.editformer3d import Backbone, decode, encode, render
from reprobook.papers.editformer3d.sampling import euler


def dilate(mask: Tensor, radius: int) -> Tensor:
    """Grow ``mask`` [B, X, Y, Z] by ``radius`` voxels, diagonally too."""
    return F.max_pool3d(F.pad(mask[:, None].float(), (radius,) * 6), 2 * radius + 1, 1)[:, 0] > 0


@torch.no_grad()
def repaint(
    backbone: Backbone, source: Tensor, image: Tensor, noise: Tensor, steps: int, mask: Tensor
) -> Tensor:
    """Generate inside ``mask`` [B, X, Y, Z]; after each step, the rest is the noised source."""
    tokens, known = backbone.image_tokens(image), encode(source)

    def paste(x: Tensor, t: float) -> Tensor:
        return torch.where(mask[..., None], x, (1 - t) * known + t * noise)

    return euler(lambda x, t: backbone(x, t, tokens)[0], noise, steps, paste)


def lift(source: Tensor, image: Tensor) -> Tensor:
    """An editor with no network, which uses only that ``image`` [B, X, Y, 4] is a front view.

    Where the silhouette shrank, it clears the column of voxels. Where it grew, it fills the depths
    of most cleared columns, or else those of a typical limb. Where the colour changed, it repaints
    the voxels of the column that had the old colour.
    """
    before, made = render(source), source
    was, now = before[..., 0] > 0.5, image[..., 0] > 0.5
    painted = (was & now)[..., None] & (source == before[..., None, :]).all(-1)
    made = torch.where(painted[..., None], image[..., None, :], made) * now[..., None, None]
    depth = (torch.arange(source.shape[3], device=source.device) + 0.5) / source.shape[3]
    for b in range(len(source)):
        cleared, grown = source[b, was[b] & ~now[b], :, 0], now[b] & ~was[b]
        filled = cleared.mean(0) >= 0.5 if len(cleared) else (depth - 2 / 3).abs() < 1 / 6
        made[b, grown] = image[b, grown][:, None] * filled[:, None]
    return made


def _columns(source: Tensor, image: Tensor) -> Tensor:
    """For each pixel: the source's voxels behind it, its colour before and after, and a 1."""
    views = [encode(view[:, :, :, None]) for view in (render(source), image)]
    return F.pad(torch.cat([encode(source), *views], 3).flatten(3), (0, 1), value=1.0)


def ridge(source: Tensor, target: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """An editor of (source, image) that is one linear map for every column of voxels.

    It is fitted to pairs [N, X, Y, Z, 4] by ridge regression.
    """
    x = _columns(source, render(target)).flatten(0, 2).double()
    y = encode(target).flatten(3).flatten(0, 2).double()
    W = torch.linalg.solve(x.T @ x + torch.eye(x.shape[1]), x.T @ y).float()
    return lambda source, image: decode((_columns(source, image) @ W.to(source)).view_as(source))
