"""Rivals of prototype feedback: a plain mean of the image's pairs, and counting."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from reprobook.papers.aligng import Scenes
from reprobook.papers.aligng.geometry import shared_area
from reprobook.papers.aligng.model import mlp


class MeanPooling(nn.Module):
    """``PrototypeFeedback`` with an MLP of as many parameters in place of all its attention.

    The MLP sees one normalised pair, and the normalised mean of the image's pairs.
    """

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        hidden = round((12 * width**2 + 13 * width) / (3 * width + 1))
        self.norm_e, self.norm_u = nn.LayerNorm(width), nn.LayerNorm(width)
        self.mlp, self.out = mlp(2 * width, hidden, width, dropout), nn.Linear(2 * width, width)

    def forward(
        self,
        prototypes: Tensor,
        relations: Tensor,
        sizes: Sequence[int],
        context: tuple[Tensor, Sequence[int]] | None = None,
    ) -> tuple[Tensor, None]:
        """Return new relations [N, D], and no adapted prototypes."""
        normed, (rows, counts) = self.norm_e(relations), context or (relations, sizes)
        means = self.norm_u(torch.stack([part.mean(0) for part in rows.split(counts)]))
        image = torch.repeat_interleave(torch.tensor(sizes, device=rows.device))
        mixed = self.mlp(torch.cat([normed, means.index_select(0, image)], 1))
        return self.out(torch.cat([normed, mixed], 1)), None


def frequency_baseline(seen: Scenes, scenes: Scenes, smoothing: float) -> Tensor:
    """Probabilities [N, R] for ``scenes``, by counting in ``seen`` the pairs of the same classes.

    Unrelated pairs count as class 0, and boxes that overlap are counted apart from those that do
    not. Each cell gets ``smoothing`` further pairs, spread as in the whole table.
    """
    C = len(seen.objects)

    def cell(of: Scenes) -> Tensor:
        s, o = of.pairs.T
        touch = shared_area(of.boxes[s], of.boxes[o]) > 0
        return 2 * (C * of.classes[s] + of.classes[o]) + touch

    rows, labels = seen.truth.nonzero().T
    counts = seen.boxes.new_zeros(2 * C * C, len(seen.predicates))
    counts.index_put_((cell(seen)[rows], labels), counts.new_ones(()), accumulate=True)
    counts += smoothing * counts.sum(0) / counts.sum()
    return (counts / counts.sum(1, keepdim=True))[cell(scenes)]
