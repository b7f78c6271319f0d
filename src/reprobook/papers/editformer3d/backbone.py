"""A small image-to-3D rectified-flow transformer on patches of coloured voxels.

As in the paper, time runs from clean at t = 0 to noise at t = 1. The network predicts the clean
latent: a narrow token could not carry all the noise that a velocity holds.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from reprobook.blocks.checks import check_counts, check_floats

from ._checks import check_grid, check_unit
from .block import Addition, Block, normalise

__all__ = ["Backbone", "decode", "encode"]


def _centre(x: Tensor) -> Tensor:
    filled = (x[..., :1] > 0.5).to(x.dtype)
    return filled * torch.cat([filled, x[..., 1:] - 0.5], -1)


def encode(assets: Tensor) -> Tensor:
    """Latents [B, X, Y, Z, 4]: zero where empty, else occupancy 1 and colours centred on 0."""
    check_unit("assets", assets, "B", "X", "Y", "Z", 4)
    return _centre(assets)


def decode(latents: Tensor) -> Tensor:
    """The assets [B, X, Y, Z, 4] nearest to ``latents``, with occupancy 0 or 1."""
    check_floats("latents", latents, "B", "X", "Y", "Z", 4)
    filled = (latents[..., :1] > 0.5).to(latents.dtype)
    return filled * torch.cat([filled, (latents[..., 1:] + 0.5).clamp(0, 1)], -1)


class Backbone(nn.Module):
    """Predicts the clean latent from a noisy one [B, X, Y, Z, 4], given a front view.

    Each cube of voxels that is ``patch`` across is a token, and so is each such square of pixels.
    Weights are drawn from the global generator.
    """

    def __init__(
        self,
        grid: Sequence[int] = (12, 12, 6),
        *,
        patch: int = 3,
        width: int = 64,
        layers: int = 3,
        heads: int = 2,
    ) -> None:
        super().__init__()
        check_grid(grid)
        check_counts(patch=patch, layers=layers, width=width)
        if any(size % patch for size in grid):
            raise ValueError(f"each size in grid {tuple(grid)} must be a multiple of patch {patch}")
        self.grid, self.patch, self.width = tuple(grid), patch, width
        blocks = [Block(width, heads, 2 * width) for _ in range(layers)]
        self.blocks = nn.ModuleList(blocks)
        self.read, self.write = nn.Linear(4 * patch**3, width), nn.Linear(width, 4 * patch**3)
        self.see = nn.Linear(4 * patch**2, width)
        self.clock = nn.Sequential(nn.Linear(8, width), nn.SiLU(), nn.Linear(width, width))
        nx, ny, nz = (size // patch for size in grid)
        self.across = nn.Parameter(0.2 * torch.randn(nx * ny, 1, width))  # shared with the image
        self.deep = nn.Parameter(0.15 * torch.randn(nz, width))
        with torch.no_grad():
            self.write.weight.zero_()
            self.write.bias.zero_()
            for block in blocks:
                block.modulation.weight.zero_()
                block.modulation.bias.view(2, 3, width).copy_(torch.tensor([[0.0], [0], [1]]))
                # Equal query and key maps: a token starts by reading the pixels in front of it.
                nn.init.orthogonal_(block.image_attention.q.weight, 1.2)
                block.image_attention.k.weight.copy_(block.image_attention.q.weight)

    def patches(self, latents: Tensor) -> Tensor:
        """Latents [B, X, Y, Z, 4] as rows [B, N, 4 patch³]."""
        check_floats("latents", latents, "B", *self.grid, 4)
        sizes = [n for size in self.grid for n in (size // self.patch, self.patch)]
        cubes = latents.reshape(-1, *sizes, 4).permute(0, 1, 3, 5, 2, 4, 6, 7)
        return cubes.flatten(4).flatten(1, 3).to(self.across.dtype)

    def positions(self) -> Tensor:
        """The tokens' position vectors [N, C]."""
        return (self.across + self.deep).flatten(0, 1)

    def image_tokens(self, image: Tensor) -> Tensor:
        """Layer-normalised tokens [B, M, C] of front views [B, X, Y, 4]."""
        check_unit("image", image, "B", *self.grid[:2], 4)
        pixels = _centre(image).to(self.across.dtype)
        squares = pixels.unfold(1, self.patch, self.patch).unfold(2, self.patch, self.patch)
        return normalise(self.see(squares.flatten(3).flatten(1, 2)) + self.across[:, 0])

    def time_embedding(self, t: Tensor) -> Tensor:
        """Vectors e [B, C] for times [B]."""
        check_unit("t", t, "B")
        angles = t[:, None] * torch.arange(1, 5, device=t.device) * math.pi / 2
        return self.clock(torch.cat([angles.cos(), angles.sin()], 1).to(self.across.dtype))

    def forward(
        self, latents: Tensor, t: Tensor, tokens: Tensor, additions: Sequence[Addition] = ()
    ) -> tuple[Tensor, list[Tensor]]:
        """The clean latents [B, X, Y, Z, 4], and each block's tapped features [B, N, C].

        ``tokens`` are image tokens. ``additions`` is empty, or holds an adapter for each block.
        """
        x = self.read(self.patches(latents)) + self.positions()
        check_unit("t", t, len(x))
        check_floats("tokens", tokens, len(x), "M", self.width)
        if additions and len(additions) != len(self.blocks):
            raise ValueError(f"additions must hold one for each of {len(self.blocks)} blocks")
        e, features = self.time_embedding(t), []
        for i, block in enumerate(self.blocks):
            x, tapped = block(x, e, tokens, additions[i] if additions else None)
            features.append(tapped)
        sizes = [size // self.patch for size in self.grid] + [self.patch] * 3
        cubes = self.write(normalise(x)).view(-1, *sizes, 4)
        return cubes.permute(0, 1, 4, 2, 5, 3, 6, 7).reshape(latents.shape), features
