"""Coloured voxels: their views, their surface, and the consistency of two assets across views.

Assets are [B, X, Y, Z, 4], with x to the right, y up and z towards the camera. The channels are
occupancy (filled above ½) and red, green and blue, all in [0, 1]. Images are [B, X, Y, 4], with
the silhouette in place of occupancy.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.checks import (
    check_choice,
    check_numbers,
    checked_mask,
)

from ._checks import check_unit

__all__ = ["PALETTE", "VIEWS", "Surface", "consistency", "render", "surface"]

#: Five colours [5, 3] that are easy to tell apart.
PALETTE = torch.tensor(
    [[0.1, 0.3, 0.85], [0.9, 0.25, 0.1], [0.95, 0.85, 0.15], [0.1, 0.7, 0.4], [0.85, 0.7, 0.95]]
)
#: The axis along which each camera looks, and whether it stands at that axis's high end.
VIEWS = {
    "front": (3, True),
    "back": (3, False),
    "right": (1, True),
    "left": (1, False),
    "top": (2, True),
    "bottom": (2, False),
}


class Surface(NamedTuple):
    """F square faces: centres in voxels from the grid's corner, outward normals and colours."""

    points: Tensor  # [F, 3]
    normals: Tensor  # [F, 3]
    colours: Tensor  # [F, 3]


def render(assets: Tensor, view: str = "front") -> Tensor:
    """The first filled voxel along each ray, with no shading or depth; zeros where there is none.

    The image [B, ·, ·, 4] keeps the other two axes of ``assets`` in their order and direction.
    """
    check_unit("assets", assets, "B", "X", "Y", "Z", 4)
    check_choice("view", view, list(VIEWS))
    axis, high = VIEWS[view]
    layers = assets.unbind(axis)
    image = torch.zeros_like(layers[0])
    for layer in layers if high else reversed(layers):  # from far to near
        image = torch.where(layer[..., :1] > 0.5, layer, image)
    image[..., 0] = image[..., 0] > 0.5
    return image


def consistency(
    source: Tensor,
    target: Tensor,
    region: Tensor,
    views: Sequence[str] = tuple(VIEWS),
    tolerance: float = 0.1,
) -> Tensor:
    """In the worst view, the share [B] of pixels away from the edit that have not changed.

    Pixels count if either asset covers them and their ray misses ``region`` [B, X, Y, Z].
    A pixel has changed if a channel differs by more than ``tolerance``.
    """
    check_unit("source", source, "B", "X", "Y", "Z", 4)
    check_unit("target", target, *source.shape)
    region = checked_mask("region", region, *source.shape[:-1])
    check_numbers(0, 1, tolerance=tolerance)
    if isinstance(views, str) or not views or not set(views) <= set(VIEWS):
        raise ValueError(f"views must be a list drawn from {', '.join(VIEWS)}, not {views!r}")
    scores = []
    for view in views:
        before, after = render(source, view), render(target, view)
        counted = (before[..., 0] + after[..., 0] > 0) & ~region.any(VIEWS[view][0])
        changed = counted & ((before - after).abs().amax(-1) > tolerance)
        scores.append(1 - changed.sum((1, 2)) / counted.sum((1, 2)).clamp_min(1))
    return torch.stack(scores).amin(0)


def surface(asset: Tensor) -> Surface:
    """The faces between a filled voxel and an empty one, for one ``asset`` [X, Y, Z, 4]."""
    check_unit("asset", asset, "X", "Y", "Z", 4)
    filled = asset[..., 0] > 0.5
    padded, index = F.pad(filled, (1,) * 6), filled.nonzero()
    axes = torch.eye(3, dtype=torch.long, device=asset.device)
    steps = torch.cat([axes, -axes])
    voxel, side = (~padded[(index[:, None] + 1 + steps).unbind(-1)]).nonzero().T
    normals = steps[side].to(asset.dtype)
    return Surface(index[voxel] + (1 + normals) / 2, normals, asset[filled][voxel, 1:])
