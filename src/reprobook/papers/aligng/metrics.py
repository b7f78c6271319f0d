"""Recall of scene graphs, and how far the adapted prototypes have moved."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from reprobook.blocks.checks import check_counts, check_floats, check_indices

from .scenes import Scenes

__all__ = [
    "Recall",
    "recall",
]


class Recall(NamedTuple):
    """R@K, mR@K and F@K, in per cent."""

    R: float
    mR: float
    F: float


def recall(
    probabilities: Tensor,
    scenes: Scenes,
    k: int = 20,
    *,
    predicates: Sequence[int] | Tensor | None = None,
    seed: int = 0,
) -> Recall:
    """Score ``probabilities`` [N, R] by the true triplets among each image's ``k`` best guesses.

    A pair makes one guess, its likeliest class other than 0, and ``seed`` breaks ties in the
    ranking. R averages over the images that have a triplet. For mR, each predicate's recall is
    averaged over the images that have it, and then over ``predicates``, which defaults to all.
    """
    (N, R), B, device = scenes.truth.shape, len(scenes), scenes.truth.device
    check_floats("probabilities", probabilities, N, R)
    check_counts(k=k)
    if probabilities.min() < 0 or probabilities.max() > 1:
        raise ValueError("probabilities must lie in [0, 1]; apply a softmax to logits")
    scored = torch.as_tensor(range(1, R) if predicates is None else predicates, device=device)
    check_indices("predicates", scored, "P", below=R)
    if not scored.all():
        raise ValueError("predicates must leave out class 0, which means no relation")

    image, (pair, label) = scenes.image, scenes.truth[:, 1:].nonzero().T
    score, guess = probabilities.to(device)[:, 1:].max(1)
    order = torch.randperm(N, generator=torch.Generator().manual_seed(seed)).to(device)
    order = order[score[order].argsort(descending=True, stable=True)]
    order = order[image[order].argsort(stable=True)]
    rank = order.argsort() - (scenes.pair_counts.cumsum(0) - scenes.pair_counts)[image]
    hit = (guess[pair] == label) & (rank[pair] < k)
    cells = image[pair] * R + label + 1
    total, found = (c.bincount(minlength=B * R).view(B, R).float() for c in (cells, cells[hit]))

    if empty := [scenes.predicates[p] for p in scored[total.sum(0)[scored] == 0].tolist()]:
        raise ValueError(
            f"mean recall is undefined, because these classes are empty: {', '.join(empty)}. "
            "Pass the numbers of those that occur as `predicates`."
        )
    r = 100 * (found.sum(1) / total.sum(1)).nanmean().item()
    mr = 100 * (found / total).nanmean(0)[scored].mean().item()
    return Recall(r, mr, 2 * r * mr / (r + mr) if r else 0.0)
