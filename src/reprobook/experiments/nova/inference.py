"""Scale-by-scale inference, in which pruned tokens are never computed.

Each image has its own schedule, as at batch size 1. A batch packs its M kept tokens into one
matrix [M, C]. Only attention pads them to the longest image's count, and hides the padding.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from reprobook.papers.nova import layer_keep, predictive_entropy, resize, restore, top_tokens

from .model import Block, NextScaleModel, attend
from .pruning import Adaptive, Fixed, Pruning


class Generation(NamedTuple):
    """What ``generate`` returns, for the T tokens of the scales that ran.

    ``flops`` counts the transformer's matrix products, at two for each multiply-add, and the
    arithmetic of scoring. It leaves out normalisation, softmax, sorting, resizing and padding.
    """

    tokens: Tensor  # [B, T]
    logits: Tensor  # [B, T, V], after the temperature
    images: Tensor  # [B, S, S]
    entropies: Tensor  # [B, scales]: H_k on the garment, in bits
    kept: Tensor  # [B, sub-layers, T]: true where a token was computed
    flops: Tensor  # [B]


class _Attention:
    """A block's attention, with the keys and values of the tokens that it has computed."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.keys: list[Tensor] = []  # [B, n, H, 16] for each scale
        self.values: list[Tensor] = []
        self.real: list[Tensor] = []  # [B, n]: false at padding

    def __call__(self, x: Tensor, angles: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
        """The output [M, C] for packed ``x``, and each image's number of query-key pairs [B]."""
        real = torch.arange(int(count.max()), device=x.device) < count[:, None]
        places = None if len(x) == real.numel() else real.flatten().nonzero()[:, 0]

        def pad(z: Tensor) -> Tensor:
            if places is not None:
                z = z.new_zeros(real.numel(), *z.shape[1:]).index_copy_(0, places, z)
            return z.unflatten(0, real.shape)

        q, k, v = map(pad, self.block.project(x, angles))
        for cache, new in ((self.keys, k), (self.values, v), (self.real, real)):
            cache.append(new)
        seen = torch.cat(self.real, 1)
        mask = None if seen.all() else seen[:, None, None]
        y = attend(q, torch.cat(self.keys, 1), torch.cat(self.values, 1), mask).flatten(0, 1)
        return self.block.out(y if places is None else y[places]), count * seen.sum(1)


class _Run:
    """The caches and counts of one call to ``generate``."""

    def __init__(self, model: NextScaleModel, images: int, pruning: Pruning, seed: int) -> None:
        self.model, self.pruning, device = model, pruning, model.scale.device
        self.attention = [_Attention(block) for block in model.blocks]  # type: ignore[arg-type]
        self.pruned = range(2, 2 * len(model.blocks) - 2)
        self.outputs: dict[int, list[Tensor]] = {i: [] for i in self.pruned}  # for each scale
        self.whole = torch.zeros(images, dtype=torch.long, device=device)  # last unpruned scale
        self.flops = torch.zeros_like(self.whole)
        self.entropies = torch.zeros(images, 0, device=device)
        self.generator = torch.Generator().manual_seed(2 * seed + 1)

    def scale(self, x: Tensor, k: int, temperature: float) -> tuple[Tensor, Tensor]:
        """Logits [B, N, V] and the masks [B, sub-layers, N] of scale k, from its input."""
        model, pruning, (images, tokens, width) = self.model, self.pruning, x.shape
        active, base = pruning.schedule.plan(self.entropies, tokens)
        pruned = self.pruned if active.any() else ()
        everyone = x.new_ones(images, tokens, dtype=torch.bool)
        means, masks = x.new_zeros(2, images), []
        for i in range(2 * len(model.blocks)):
            if i in pruned:
                score, cost = self.score(x)
                self.flops += active * tokens * cost
                count = base
                if pruning.layer_linkage:
                    linked, means[i % 2] = layer_keep(count, score, means[i % 2])
                    count = torch.where(active, linked, count)
                keep = top_tokens(score, count)
                y = restore(self.compute(i, k, x, keep), keep, self.stale(i, k, x))
            else:
                keep, y = everyone, self.compute(i, k, x, None).view_as(x)
            if i in self.outputs:
                self.outputs[i].append(y)
            x = x + y
            masks.append(keep)
        logits = model.logits(x) / temperature
        self.whole = self.whole.masked_fill(~active, k)
        self.flops += 2 * tokens * width * (model.patch.in_features + logits.shape[-1])
        if isinstance(pruning.schedule, Adaptive):
            self.flops += 4 * tokens * logits.shape[-1]
        return logits, torch.stack(masks, 1)

    def note_entropy(self, logits: Tensor, garment: Tensor) -> None:
        """Append H_k, the mean over the ``garment`` [B, N], or over all if none is on it."""
        weight = garment + 1e-6
        entropy = (predictive_entropy(logits) * weight).sum(1) / weight.sum(1)
        self.entropies = torch.cat([self.entropies, entropy[:, None]], 1)

    def compute(self, i: int, k: int, x: Tensor, keep: Tensor | None) -> Tensor:
        """Sub-layer i's output [M, C], for the kept tokens alone."""
        (images, tokens, width), attention = x.shape, self.attention[i // 2]
        if keep is None:
            places = torch.arange(images * tokens, device=x.device)
            x, count = x.flatten(0, 1), torch.full_like(self.flops, tokens)
        else:
            places = keep.flatten().nonzero()[:, 0]
            x, count = x.flatten(0, 1).index_select(0, places), keep.sum(1)
        if len(x) == 0:
            return x
        if i % 2:
            self.flops += 16 * width**2 * count
            return attention.block.mlp(x)
        angles = self.model.angles.split(self.model.tokenizer.sizes)[k]
        y, pairs = attention(x, angles.index_select(0, places % tokens), count)
        self.flops += 8 * width**2 * count + 4 * width * pairs
        return y

    def score(self, x: Tensor) -> tuple[Tensor, int]:
        """The tokens' scores [B, N], and the FLOPs that each one is charged."""
        rule, width = self.pruning.score, x.shape[-1]
        if callable(rule):
            return rule(x), 8 * width
        if rule == "predictive":
            logits = self.model.logits(x)
            return predictive_entropy(logits), (2 * width + 4) * logits.shape[-1]
        return torch.rand(x.shape[:2], generator=self.generator).to(x.device), 0

    def stale(self, i: int, k: int, x: Tensor) -> Tensor:
        """What stands in [B, N, C] for sub-layer i's output at the pruned tokens."""
        if self.pruning.fill == "rolling":
            return self.enlarge(self.outputs[i][k - 1], k - 1, k)
        stale = torch.zeros_like(x)
        if self.pruning.fill == "frozen":
            for source in self.whole.unique().tolist():
                chosen = (self.whole == source)[:, None, None]
                stale = torch.where(chosen, self.enlarge(self.outputs[i][source], source, k), stale)
        return stale

    def enlarge(self, cache: Tensor, source: int, k: int) -> Tensor:
        sides = self.model.tokenizer.sides
        return resize(cache, (sides[source], sides[source]), (sides[k], sides[k]))


@torch.no_grad()
def generate(
    model: NextScaleModel,
    labels: Tensor,
    pruning: Pruning | None = None,
    *,
    seed: int = 0,
    temperature: float = 1.0,
    tokens: Tensor | None = None,
    scales: int | None = None,
) -> Generation:
    """Sample an image for each of ``labels`` [B], stopping after ``scales`` scales if given.

    Calls with the same ``seed`` and B share their sampling noise, whatever the ``pruning``.
    Given ``tokens`` [B, T] are followed in place of the samples (teacher forcing).
    """
    tokenizer, device = model.tokenizer, model.scale.device
    scales = len(tokenizer.sides) if scales is None else scales
    pruning = pruning or Pruning(Fixed([]))
    run = _Run(model, len(labels), pruning, seed)
    noise = torch.Generator().manual_seed(2 * seed)
    image = torch.zeros(len(labels), tokenizer.pixels, tokenizer.pixels, device=device)
    steps = []
    for k in range(scales):
        logits, kept = run.scale(model.embed(labels.to(device), image, k), k, temperature)
        if tokens is None:  # the Gumbel-max trick: similar logits mostly give the same token
            uniform = torch.rand(logits.shape, generator=noise).to(device)
            chosen = (logits - (-uniform.log()).log()).argmax(-1)
        else:
            chosen = tokens.to(device).split(tokenizer.sizes, 1)[k]
        image = image + tokenizer.layer(chosen, k)
        run.note_entropy(logits, tokenizer.garment(image, k))
        steps.append((chosen, logits, kept))
    all_tokens, all_logits, all_kept = zip(*steps, strict=True)
    return Generation(
        torch.cat(all_tokens, 1),
        torch.cat(all_logits, 1),
        image,
        run.entropies,
        torch.cat(all_kept, 2),
        run.flops,
    )
