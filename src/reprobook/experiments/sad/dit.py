"""A small diffusion transformer."""

import torch
from torch import Tensor, nn

from reprobook.blocks.transformer import Transformer
from reprobook.experiments.sad.unet import sinusoids


class DiT(nn.Module):
    """Maps images ``[B, 1, size, size]`` and steps ``[B]`` to images, one token for each patch.

    As in the original DiT, positions are fixed sinusoids and all tokens share one linear output
    layer, whose bias starts at zero. Unlike it, the time step is added to the tokens, and does
    not modulate the layer norms. Weights are drawn from the global generator.
    """

    positions: Tensor

    def __init__(
        self, *, size: int = 8, patch: int = 2, width: int = 32, layers: int = 2, heads: int = 2
    ) -> None:
        super().__init__()
        self.size, self.patch, self.width = size, patch, width
        side = size // patch
        tokens = torch.arange(side * side)
        places = [sinusoids(place, width // 2) for place in (tokens // side, tokens % side)]
        self.register_buffer("positions", torch.cat(places, 1))
        self.embed = nn.Linear(patch**2, width)
        self.time = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        self.body = Transformer(width=width, layers=layers, heads=heads, mlp_width=2 * width)
        self.head = nn.Linear(width, patch**2)
        nn.init.zeros_(self.head.bias)

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        """Predict the noise in ``x`` at steps ``t``."""
        side, patch = self.size // self.patch, self.patch
        patches = x.reshape(-1, side, patch, side, patch).transpose(2, 3)
        tokens = self.embed(patches.reshape(-1, side**2, patch**2)) + self.positions
        tokens = tokens + self.time(sinusoids(t, self.width).to(x.dtype))[:, None]
        patches = self.head(self.body(tokens).output)  # [B, side², patch²]
        return patches.reshape(-1, side, side, patch, patch).transpose(2, 3).reshape(x.shape)
