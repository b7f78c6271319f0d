"""A class-conditional transformer that predicts a whole scale of tokens at a time.

Shapes use B images, T tokens in all, N in one scale, C channels, H heads and V codes.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .tokenizer import PyramidTokenizer

HEAD = 16  # channels of one attention head


class Block(nn.Module):
    """Two pre-norm sub-layers: attention with rotary positions, then an MLP."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.ReLU(inplace=True),
            nn.Linear(4 * width, width),
        )
        # Equal queries and keys, once rotated, make attention start out local.
        nn.init.ones_(self.qkv.bias[: 2 * width])

    def project(self, x: Tensor, angles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Queries, keys and values [..., H, 16] of ``x`` [..., C] at ``angles`` [..., 8]."""
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, -1, HEAD)).unbind(-3)
        turn = torch.complex(angles.cos(), angles.sin()).unsqueeze(-2)
        q, k = (
            torch.view_as_real(torch.view_as_complex(z.unflatten(-1, (-1, 2))) * turn).flatten(-2)
            for z in (q, k)
        )
        return q, k, v

    def forward(self, x: Tensor, angles: Tensor, visible: Tensor) -> Tensor:
        """Both sub-layers on all of ``x`` [B, T, C], attending where ``visible`` [T, T]."""
        q, k, v = self.project(x, angles)
        x = x + self.out(attend(q, k, v, visible))
        return x + self.mlp(x)


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
    """Attention [B, n, C] of ``q`` [B, n, H, 16] over ``k`` and ``v`` [B, m, H, 16]."""
    q, k, v = (z.transpose(1, 2) for z in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)


class NextScaleModel(nn.Module):
    """A small VAR over a fitted ``tokenizer``, with weights from the global generator.

    The input of a scale is the image so far, shrunk to that scale's grid. Its tokens attend to one
    another and to all earlier scales. All scales share one output layer.
    """

    angles: Tensor
    scale: Tensor

    def __init__(
        self,
        tokenizer: PyramidTokenizer,
        *,
        classes: int = 10,
        width: int = 48,
        layers: int = 6,
    ) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        sides, sizes = tokenizer.sides, torch.tensor(tokenizer.sizes)
        centres = torch.cat(
            [torch.cartesian_prod(*[(torch.arange(s) + 0.5) / s] * 2) for s in sides]
        )
        frequencies = math.pi * torch.tensor([0.5, 1.0, 2.0, 3.5])
        self.register_buffer("angles", (centres[..., None] * frequencies).flatten(1))  # [T, 8]
        self.register_buffer("scale", torch.arange(len(sides)).repeat_interleave(sizes))  # [T]
        self.patch = nn.Linear(tokenizer.patch**2, width)
        self.label = nn.Parameter(0.3 * torch.randn(classes, width))
        self.level = nn.Parameter(0.3 * torch.randn(len(sides), width))
        self.position = nn.Parameter(0.1 * torch.randn(len(centres), width))
        self.blocks = nn.ModuleList(Block(width) for _ in range(layers))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, tokenizer.vocabulary)
        # Similar codes start with similar output weights, which a short run could not learn.
        codes = F.normalize(tokenizer.codebook.cpu(), dim=1, eps=0.1)
        self.head.weight.data = codes @ torch.randn(codes.shape[1], width) / math.sqrt(width)

    def embed(self, labels: Tensor, image: Tensor, k: int) -> Tensor:
        """Scale k's input [B, N, C], from ``labels`` [B] and the ``image`` so far [B, S, S]."""
        x = self.patch(4 * self.tokenizer.patches(image, k) - 1)
        position = self.position.split(self.tokenizer.sizes)[k] + self.level[k]
        return x + position + F.embedding(labels, self.label)[:, None]

    def logits(self, x: Tensor) -> Tensor:
        """The output layer, from ``x`` [B, N, C] to [B, N, V]."""
        return self.head(self.norm(x))

    def forward(self, labels: Tensor, tokens: Tensor) -> Tensor:
        """Logits [B, T, V] of all scales in one pass, each given the earlier ones' ``tokens``."""
        after = self.tokenizer.decode(tokens).unbind(1)
        before = (torch.zeros_like(after[0]), *after[:-1])
        x = torch.cat([self.embed(labels, image, k) for k, image in enumerate(before)], 1)
        visible = self.scale[None, :] <= self.scale[:, None]
        for block in self.blocks:
            x = block(x, self.angles, visible)
        return self.logits(x)
