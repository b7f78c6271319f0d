"""One transformer block of the backbone, with a socket for an adapter.

Shapes use B assets, N tokens and width C.
"""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional as F

from reprobook.blocks.checks import check_counts
from reprobook.blocks.transformer import attend

__all__ = ["Attention", "Block"]

#: What an adapter adds to the stream, given the stream x, its modulated norm h and the gate a₁.
Addition = Callable[[Tensor, Tensor, Tensor], Tensor]


def normalise(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], eps=1e-6)


class Attention(nn.Module):
    """Tokens [B, N, C] attend to a context [B, M, C]. ``rms`` normalises queries and keys."""

    def __init__(self, width: int, heads: int, rms: bool = False) -> None:
        super().__init__()
        check_counts(width=width, heads=heads)
        if width % heads:
            raise ValueError(f"width {width} must be a multiple of heads {heads}")
        self.heads = heads
        self.q, self.k, self.v, self.o = (nn.Linear(width, width) for _ in range(4))
        ones = self.q.weight.new_ones(2, heads, 1, width // heads)
        self.gains = nn.Parameter(ones) if rms else None  # of queries, then keys

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        q, k, v = (
            z.unflatten(-1, (self.heads, -1)).transpose(1, 2)  # [B, heads, tokens, C / heads]
            for z in (self.q(x), self.k(context), self.v(context))
        )
        if self.gains is not None:
            q, k = (
                F.rms_norm(z, z.shape[-1:], eps=1e-12) * gain.to(z.dtype)
                for z, gain in zip((q, k), self.gains, strict=True)
            )
        return self.o(attend(q, k, v, None).transpose(1, 2).flatten(2))


class Block(nn.Module):
    """Self-attention, attention to the image and an MLP, modulated by the time embedding."""

    def __init__(self, width: int, heads: int, mlp_width: int) -> None:
        super().__init__()
        check_counts(mlp_width=mlp_width)
        self.width = width
        self.attention = Attention(width, heads, rms=True)
        self.image_attention = Attention(width, heads)
        self.image_norm = nn.LayerNorm(width, eps=1e-6)
        self.modulation = nn.Linear(width, 6 * width)
        self.mlp = nn.Sequential(
            nn.Linear(width, mlp_width), nn.GELU("tanh"), nn.Linear(mlp_width, width)
        )

    def forward(
        self, x: Tensor, e: Tensor, image: Tensor, addition: Addition | None = None
    ) -> tuple[Tensor, Tensor]:
        """The output for ``x`` [B, N, C], and the stream just before it reads the image."""
        b1, s1, a1, b2, s2, a2 = self.modulation(F.silu(e))[:, None].chunk(6, -1)
        h = normalise(x) * (1 + s1) + b1
        tapped = x + a1 * self.attention(h, h)
        if addition is not None:  # the editor's only way in
            tapped = tapped + addition(tapped, h, a1)
        x = tapped + self.image_attention(self.image_norm(tapped), image)
        return x + a2 * self.mlp(normalise(x) * (1 + s2) + b2), tapped
