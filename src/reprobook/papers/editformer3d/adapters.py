"""What the editor adds to one frozen block. Every adapter starts by adding exactly nothing."""

import copy

from torch import Tensor, nn
from torch.nn import functional as F

from reprobook.blocks.checks import check_floats

from .block import Block

__all__ = ["Branch", "DualGuidance"]


class Branch(nn.Module):
    """Cross-attention to source features, which starts as a copy of a block's image attention.

    ``silent`` zeroes its output projection.
    """

    def __init__(self, block: Block, silent: bool = False) -> None:
        super().__init__()
        self.attention = copy.deepcopy(block.image_attention).requires_grad_()
        self.norm = copy.deepcopy(block.image_norm).requires_grad_()
        if silent:
            nn.init.zeros_(self.attention.o.weight)
            nn.init.zeros_(self.attention.o.bias)

    def forward(self, h: Tensor, features: Tensor) -> Tensor:
        """What tokens ``h`` [B, N, C] read from ``features`` [B, M, C]."""
        return self.attention(h, self.norm(features))


class DualGuidance(nn.Module):
    """Two branches for ``block``, each behind a gate computed from the time embedding."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.fine, self.semantic = Branch(block), Branch(block)
        self.gates = nn.Linear(block.width, 2 * block.width).to(block.modulation.weight)
        nn.init.zeros_(self.gates.weight)
        nn.init.zeros_(self.gates.bias)

    def forward(self, h: Tensor, e: Tensor, fine: Tensor, semantic: Tensor) -> Tensor:
        """What joins self-attention, [B, N, C], for time embeddings ``e`` [B, C]."""
        self._check(h, e, fine, semantic)
        g1, g2 = self.gates(F.silu(e))[:, None].chunk(2, -1)  # each [B, 1, C]
        return g1 * self.fine(h, fine) + g2 * self.semantic(h, semantic)

    def _check(self, h: Tensor, e: Tensor, fine: Tensor, semantic: Tensor) -> None:
        width = self.gates.in_features
        check_floats("h", h, "B", "N", width)
        check_floats("e", e, len(h), width)
        check_floats("fine", fine, len(h), "M", width)
        check_floats("semantic", semantic, len(h), "M", width)
