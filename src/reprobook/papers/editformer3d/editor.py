"""3DEditFormer and its ablations: a frozen backbone, source features, and adapters."""

import copy
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from reprobook.blocks.checks import check_choice, check_floats, check_numbers

from ._checks import check_unit
from .adapters import Branch, DualGuidance
from .backbone import Backbone, encode
from .block import Block

__all__ = ["VARIANTS", "Editor", "Guidance", "guidance"]

#: The four variants in the authors' code.
VARIANTS = ("A", "B", "C", "D")


class Guidance(NamedTuple):
    """All that an editor knows of B edits. It holds no mask."""

    tokens: Tensor  # [B, M, C], of the edited image
    latents: Tensor  # [B, X, Y, Z, 4], of the source; only A reads them
    fine: list[Tensor]  # [B, N, C] for each block
    semantic: list[Tensor]  # [B, N, C] for each block


@torch.no_grad()
def guidance(
    backbone: Backbone,
    source: Tensor,
    image: Tensor,
    fine_time: float = 0.05,
    semantic_time: float = 1.0,
) -> Guidance:
    """Pass the clean ``source`` [B, X, Y, Z, 4] through the backbone twice, and tap each block."""
    check_unit("source", source, "B", *backbone.grid, 4)
    check_unit("image", image, len(source), *backbone.grid[:2], 4)
    check_numbers(0, 1, fine_time=fine_time, semantic_time=semantic_time)
    latents, tokens = encode(source), backbone.image_tokens(image)
    ones = latents.new_ones(len(source))
    _, fine = backbone(latents, fine_time * ones, torch.zeros_like(tokens))
    _, semantic = backbone(latents, semantic_time * ones, tokens)
    return Guidance(tokens, latents, fine, semantic)


class Editor(nn.Module):
    """Adapters on ``backbone``, which is frozen in place and can be shared between editors.

    - ``A``: one attention, after self-attention, to the source as the backbone embeds it.
    - ``B``: a branch for the fine features, behind self-attention's frozen gate.
    - ``C``: as B, with a second branch for the semantic features.
    - ``D``: both branches behind gates of their own, which depend on time.

    ``rule(adapter, h, e, fine, semantic)`` replaces D's :meth:`DualGuidance.forward`.
    """

    def __init__(
        self, backbone: Backbone, variant: str = "D", rule: Callable[..., Tensor] | None = None
    ) -> None:
        super().__init__()
        if not isinstance(backbone, Backbone):
            raise TypeError(f"backbone must be a Backbone, not {type(backbone).__name__}")
        check_choice("variant", variant, VARIANTS)
        self.backbone, self.variant = backbone.requires_grad_(False), variant
        self.rule, self.adapters = rule, nn.ModuleList()
        for block in cast(list[Block], backbone.blocks):
            if variant == "D":
                self.adapters.append(DualGuidance(block))
                continue
            parts: dict[str, nn.Module] = {"fine": Branch(block, silent=True)}
            if variant == "A":
                parts["norm"] = copy.deepcopy(block.image_norm).requires_grad_()
            elif variant == "C":
                parts["semantic"] = Branch(block, silent=True)
            self.adapters.append(nn.ModuleDict(parts))

    def forward(self, latents: Tensor, t: Tensor, guide: Guidance) -> Tensor:
        """Clean edited latents, predicted from noisy ``latents`` [B, X, Y, Z, 4] at ``t`` [B]."""
        backbone = self.backbone
        if not isinstance(guide, Guidance):
            raise TypeError(f"guide must come from guidance(), not be a {type(guide).__name__}")
        check_floats("latents", latents, len(guide.tokens), *backbone.grid, 4)
        check_unit("t", t, len(latents))
        fine, semantic = guide.fine, guide.semantic
        if not len(fine) == len(semantic) == len(self.adapters):
            raise ValueError(f"guide must hold features for each of {len(self.adapters)} blocks")
        if self.variant == "A":
            embedded = backbone.read(backbone.patches(guide.latents)) + backbone.positions()
            fine = [embedded] * len(fine)
        e = backbone.time_embedding(t)
        additions = [
            partial(self._addition, adapter, e, f1, f2)
            for adapter, f1, f2 in zip(self.adapters, fine, semantic, strict=True)
        ]
        return backbone(latents, t, guide.tokens, additions)[0]

    def _addition(
        self,
        adapter: nn.Module,
        e: Tensor,
        f1: Tensor,
        f2: Tensor,
        x: Tensor,
        h: Tensor,
        a1: Tensor,
    ) -> Tensor:
        if isinstance(adapter, DualGuidance):
            return self.rule(adapter, h, e, f1, f2) if self.rule else adapter(h, e, f1, f2)
        parts = dict(adapter.named_children())
        if self.variant == "A":
            return parts["fine"](parts["norm"](x), f1)
        if self.variant == "B":
            return a1 * parts["fine"](h, f1)
        return a1 * (parts["fine"](h, f1) + parts["semantic"](h, f2))
