"""A small pre-norm transformer, causal or bidirectional, written to train fast on a CPU.

``Transformer`` maps vectors to vectors. ``TokenTransformer`` adds token and position embeddings
and an output layer. Shapes use B sequences, N positions, width d and V token types.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .checks import check_counts, check_fits, checked_mask

__all__ = ["TokenTransformer", "Transformer", "TransformerOutput"]


class TransformerOutput(NamedTuple):
    """What a forward pass returns.

    ``output`` is [B, N, d] from a ``Transformer`` and logits [B, N, V] from a
    ``TokenTransformer``. ``hidden_states`` is empty unless requested. It follows Hugging Face:
    the input to the first block, then each block's output [B, N, d], the last one taken after
    the final normalisation.
    """

    output: Tensor
    hidden_states: tuple[Tensor, ...]


def attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
    """Attention of q [B, H, N, e] over k, v [B, H, M, e]; ``bias`` is added to the scores."""
    if q.device.type != "cpu" or q.dtype != torch.bfloat16:
        return F.scaled_dot_product_attention(q, k, v, None if bias is None else bias.to(q.dtype))
    # The fused CPU kernel's backward pass gains nothing from bf16; plain products do.
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    if bias is not None:
        scores = scores + bias.to(q.dtype)
    return scores.softmax(-1) @ v


def _attention_bias(x: Tensor, mask: Tensor | None, causal: bool) -> Tensor | None:
    """0 where a query may read a key and -inf elsewhere, broadcastable to [B, H, N, N]."""
    if mask is None and not causal:
        return None
    index = torch.arange(x.shape[1], device=x.device)
    query, key = index[:, None], index[None, :]
    allowed = key <= query if causal else torch.ones_like(key <= query)
    if mask is not None:
        # Padding reads itself, so that no row of the softmax is empty.
        allowed = (allowed & mask[:, None, None, :]) | (key == query)
    return x.new_zeros(allowed.shape).masked_fill_(~allowed, -torch.inf)


def _as_mask(mask: Tensor | None, x: Tensor) -> Tensor | None:
    if mask is None:
        return None
    if mask.shape != x.shape[:2]:
        raise ValueError(f"mask must have shape {list(x.shape[:2])}, got {list(mask.shape)}")
    return checked_mask("mask", mask, *x.shape[:2]).to(x.device)


def _check_vectors(x: Tensor, width: int) -> None:
    if x.ndim != 3 or x.shape[-1] != width:
        raise ValueError(f"expected vectors of shape [B, N, {width}], got {list(x.shape)}")


def _draw(weight: Tensor, gain: float, generator: torch.Generator | None) -> None:
    # GPT-2's fixed 0.02 suits widths near 1,000, and makes narrow models learn far more slowly.
    nn.init.normal_(weight, std=gain / weight.shape[1] ** 0.5, generator=generator)


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, mlp_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.attention_out = nn.Linear(width, width, bias=False)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp_in = nn.Linear(width, mlp_width, bias=False)
        self.mlp_out = nn.Linear(mlp_width, width, bias=False)

    def project(self, x: Tensor) -> tuple[Tensor, ...]:
        """The queries, keys and values of ``x`` [B, N, d], each [B, H, N, d / H]."""
        qkv = self.qkv(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1))
        return tuple(part.transpose(1, 2) for part in qkv.unbind(2))

    def update(
        self, x: Tensor, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, last: int | None
    ) -> Tensor:
        """``x`` after attention and the MLP: all of it, or only its ``last`` positions."""
        if last:
            x, q = x[:, -last:], q[:, :, -last:]
            bias = None if bias is None else bias[..., -last:, :]
        x = x + self.attention_out(attend(q, k, v, bias).transpose(1, 2).flatten(2))
        return x + self.mlp_out(F.gelu(self.mlp_in(self.mlp_norm(x))))

    def forward(self, x: Tensor, bias: Tensor | None, last: int | None = None) -> Tensor:
        q, k, v = self.project(x)
        return self.update(x, q, k, v, bias, last)


class Transformer(nn.Module):
    """A stack of pre-norm GELU blocks and a final layer norm, on vectors [B, N, d].

    It adds no positions of its own. ``mlp_width`` defaults to ``4 * width``. Weights are drawn
    from ``generator`` if given, with a variance that scales as one over the fan-in. The MLPs are
    drawn last, so models that differ only in ``mlp_width`` share all other initial weights.
    """

    def __init__(
        self,
        *,
        width: int,
        layers: int,
        heads: int,
        mlp_width: int | None = None,
        causal: bool = False,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        mlp_width = 4 * width if mlp_width is None else mlp_width
        sizes = {"width": width, "layers": layers, "heads": heads, "mlp_width": mlp_width}
        if min(sizes.values()) < 1:
            raise ValueError(f"every size must be at least 1, got {sizes}")
        if width % heads:
            raise ValueError(f"width {width} is not a multiple of heads {heads}")
        check_fits("the weights", layers, width, 4 * width + 2 * mlp_width)
        self.width, self.causal = width, causal
        blocks = [_Block(width, heads, mlp_width) for _ in range(layers)]
        self.blocks = nn.ModuleList(blocks)
        self.norm = nn.LayerNorm(width)
        attention = [(block.qkv, block.attention_out) for block in blocks]
        mlps = [(block.mlp_in, block.mlp_out) for block in blocks]
        for read, write in attention + mlps:
            _draw(read.weight, 0.5, generator)
            _draw(write.weight, 0.5 / (2 * layers) ** 0.5, generator)

    def forward(
        self,
        x: Tensor,
        mask: Tensor | None = None,
        *,
        hidden_states: bool = False,
        last: int | None = None,
    ) -> TransformerOutput:
        """Transform ``x`` [B, N, d]. ``mask`` [B, N] is true (or 1) at real positions.

        Padding may lie anywhere and hold anything. Its outputs are finite and mean nothing.
        With ``last``, the final block computes and returns only that many positions, at the end.
        """
        _check_vectors(x, self.width)
        if last is not None:
            check_counts(1, x.shape[1], last=last)
        mask = _as_mask(mask, x)
        if mask is not None:
            x = torch.where(mask[..., None], x, 0)
        bias = _attention_bias(x, mask, self.causal)
        states = []
        for depth, block in enumerate(self.blocks, 1):
            if hidden_states:
                states.append(x)
            x = block(x, bias, last if depth == len(self.blocks) else None)
        x = self.norm(x)
        return TransformerOutput(x, (*states, x) if hidden_states else ())


class TokenTransformer(nn.Module):
    """A ``Transformer`` from tokens [B, N] to logits [B, N, V], for N up to ``context``.

    Positions are learned and count real tokens only, so padding on either side changes nothing.
    ``embedding`` is the token table, and ``head`` the output layer, which has its own weights.
    """

    def __init__(
        self,
        *,
        vocabulary: int,
        context: int,
        width: int,
        layers: int,
        heads: int,
        mlp_width: int | None = None,
        causal: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        sizes = {"vocabulary": vocabulary, "context": context, "width": width}
        if min(sizes.values()) < 1:
            raise ValueError(f"every size must be at least 1, got {sizes}")
        check_fits("the embeddings", 2 * vocabulary + context, width)
        self.context = context
        self.embedding = nn.Embedding(vocabulary, width)
        self.position = nn.Embedding(context, width)
        self.head = nn.Linear(width, vocabulary, bias=False)
        for layer, gain in ((self.embedding, 1.0), (self.position, 0.5), (self.head, 0.5)):
            _draw(layer.weight, gain, generator)
        self.body = Transformer(
            width=width,
            layers=layers,
            heads=heads,
            mlp_width=mlp_width,
            causal=causal,
            generator=generator,
        )

    def forward(
        self,
        tokens: Tensor | None = None,
        mask: Tensor | None = None,
        *,
        embeddings: Tensor | None = None,
        hidden_states: bool = False,
        last: int | None = None,
    ) -> TransformerOutput:
        """Logits for ``tokens`` [B, N], or for ``embeddings`` [B, N, d] in their place.

        Positions are added to either. ``mask`` [B, N] is true (or 1) at real tokens. Ask for the
        ``last`` positions alone when the logits of a prompt are not needed: it saves work.
        """
        if tokens is not None and embeddings is None:
            if tokens.ndim != 2:
                raise ValueError(f"expected tokens of shape [B, N], got {list(tokens.shape)}")
            mask = _as_mask(mask, tokens)
            x = self.embedding(tokens if mask is None else tokens.masked_fill(~mask, 0))
        elif embeddings is not None and tokens is None:
            _check_vectors(embeddings, self.body.width)
            x, mask = embeddings, _as_mask(mask, embeddings)
        else:
            raise ValueError("give exactly one of tokens and embeddings")
        if x.shape[1] > self.context:
            raise ValueError(f"{x.shape[1]} positions exceed the context of {self.context}")
        if mask is None:
            x = x + self.position.weight[: x.shape[1]]
        else:
            x = x + self.position((mask.cumsum(1) - 1).clamp_min(0))
        z, states = self.body(x, mask, hidden_states=hidden_states, last=last)
        return TransformerOutput(self.head(z), states)
