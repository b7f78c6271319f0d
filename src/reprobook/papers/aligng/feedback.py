"""Prototype feedback: the pairs of an image revise the prototypes, which revise the pairs."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from reprobook.blocks.checks import (
    check_choice,
    check_counts,
    check_floats,
    check_numbers,
    checked_output,
)

from ._packed import Rows, attend, check_packed, checked_context

__all__ = ["PrototypeFeedback"]

Rule = Callable[[Tensor, Tensor], Tensor]


def revise(P_hat: Tensor, E: Tensor, attend: Rule, norm: nn.Module, gru: Rule) -> Tensor:
    """P′ from the normalised prototypes P̂ [R, D] and an image's pairs E [N, D]."""
    U = norm(attend(P_hat, E))
    return gru(U, P_hat)


class _Concatenation(nn.Linear):
    def __init__(self, width: int) -> None:
        super().__init__(2 * width, width)

    def forward(self, evidence: Tensor, normed: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(torch.cat([normed, evidence], 1))


class PrototypeFeedback(nn.Module):
    """AlignG's block, for R prototypes and the packed pairs of B images, all of ``width`` D.

    ``update`` merges the evidence U into the normalised prototypes. It is "gru" as in the paper,
    "concat" for a linear map of both, "none" to leave the prototypes alone, or a function of
    (evidence, prototypes), each [B R, D]. ``revise`` takes the place of the whole first step.
    """

    def __init__(
        self,
        width: int,
        heads: int = 2,
        dropout: float = 0.2,
        update: str | Callable[[Tensor, Tensor], Tensor] = "gru",
        revise: Callable[..., Tensor] = revise,
    ) -> None:
        super().__init__()
        check_counts(width=width, heads=heads)
        check_numbers(0, 1, dropout=dropout)
        if width % heads:
            raise ValueError(f"a width of {width} cannot be split into {heads} heads")
        self.width, self.heads, self.dropout, self.revise = width, heads, dropout, revise
        self.norm_p, self.norm_e = nn.LayerNorm(width), nn.LayerNorm(width)
        self.q2, self.k2, self.v2 = (nn.Linear(width, width) for _ in range(3))
        self.out = nn.Linear(2 * width, width)
        if update != "none":
            self.q1, self.k1, self.v1 = (nn.Linear(width, width) for _ in range(3))
            self.norm_u = nn.LayerNorm(width)
        self.update: Callable[[Tensor, Tensor], Tensor] | None
        if callable(update):
            self.update = update
        else:
            check_choice("update", update, ("gru", "concat", "none"))
            rule = nn.GRUCell(width, width) if update == "gru" else _Concatenation(width)
            self.update = None if update == "none" else rule

    def adapt(self, prototypes: Tensor, relations: Tensor, sizes: Sequence[int]) -> Tensor:
        """P′ [B, R, D] from P [R, D] and E [N, D], where image b has ``sizes[b]`` rows of E."""
        check_floats("prototypes", prototypes, "R", self.width)
        check_packed(relations, sizes, self.width)
        B, R, normed = len(sizes), len(prototypes), self.norm_p(prototypes)
        if self.update is None:
            return normed.expand(B, R, -1)

        def gather(P_hat: Tensor, E: Tensor) -> Tensor:
            return self._attend(self.q1(P_hat), self.k1(E), self.v1(E), [R] * B, sizes)

        copies = normed.repeat(B, 1)  # one for each image, [B R, D]
        adapted = self.revise(copies, relations, gather, self.norm_u, self.update)
        return checked_output("update", adapted, copies).view(B, R, -1)

    def recalibrate(self, adapted: Tensor, relations: Tensor, sizes: Sequence[int]) -> Tensor:
        """Ẽ [N, D] from P′ [B, R, D] and E [N, D]."""
        check_floats("adapted", adapted, len(sizes), "R", self.width)
        check_packed(relations, sizes, self.width)
        B, R, normed = len(sizes), adapted.shape[1], self.norm_e(relations)
        q, k, v = self.q2(normed), self.k2(adapted), self.v2(adapted)
        return self.out(torch.cat([normed, self._attend(q, k, v, sizes, [R] * B)], 1))

    def forward(
        self,
        prototypes: Tensor,
        relations: Tensor,
        sizes: Sequence[int],
        context: Rows | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return Ẽ and P′. A ``context`` of other (relations, sizes) adapts the prototypes."""
        adapted = self.adapt(prototypes, *checked_context((relations, sizes), context))
        return self.recalibrate(adapted, relations, sizes), adapted

    def _attend(
        self, q: Tensor, k: Tensor, v: Tensor, q_sizes: Sequence[int], k_sizes: Sequence[int]
    ) -> Tensor:
        return attend(q, k, v, q_sizes, k_sizes, self.heads, self.dropout * self.training)
