"""Editing with a mask, which needs no adapter."""

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.papers.editformer3d import Backbone, encode, render
from reprobook.papers.editformer3d.sampling import euler


def dilate(mask: Tensor, radius: int) -> Tensor:
    """Grow ``mask`` [B, X, Y, Z] by ``radius`` voxels, diagonally too."""
    return F.max_pool3d(F.pad(mask[:, None].float(), (radius,) * 6), 2 * radius + 1, 1)[:, 0] > 0


@torch.no_grad()
def repaint(
    backbone: Backbone, source: Tensor, image: Tensor, mask: Tensor, noise: Tensor, steps: int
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
