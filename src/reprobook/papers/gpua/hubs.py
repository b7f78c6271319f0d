"""Hubness, and the refinement that is meant to suppress it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.checks import check_counts, check_floats, check_indices
from reprobook.blocks.descent import cosine, descend, with_gradients
from reprobook.blocks.precision import promoted

from .recipes import RELEASED, Recipe

__all__ = ["hinges", "hubness", "nearest_prototypes", "refine"]

_BATCH_SHARE, _DECAY, _LAST_RATE = 0.75, 5e-4, 1e-7


@promoted
def nearest_prototypes(mapped: Tensor, Y: Tensor, neighbours: int = 3) -> Tensor:
    """For each mapped image ``[N, d_t]``, the classes ``[N, k]`` of its k nearest prototypes."""
    check_floats("mapped", mapped, "N", "d_t")
    check_floats("Y", Y, "K", mapped.shape[1])
    check_counts(neighbours=neighbours)
    return (mapped @ F.normalize(Y, dim=1).T).topk(min(neighbours, len(Y))).indices


def hubness(near: Tensor, classes: int) -> Tensor:
    """The share ``[K]`` of images that have each class among their nearest, ``[N, k]``."""
    check_indices("near", near, "N", "k", below=classes)
    return near.flatten().bincount(minlength=classes).double() / len(near)


@promoted
def hinges(mapped: Tensor, Y: Tensor, labels: Tensor, recipe: Recipe = RELEASED) -> Tensor:
    """The terms ``[N, k]`` whose mean is the loss, for pseudo-labels ``[N]``."""
    near = nearest_prototypes(mapped, Y, recipe.neighbours)
    check_indices("labels", labels, len(mapped), below=len(Y))
    Y = F.normalize(Y, dim=1)
    d = torch.cdist(F.normalize(mapped, dim=1), Y)  # [N, K]
    m = (1 - Y @ Y.T)[labels].gather(1, near) / 2 + recipe.margin
    h = hubness(near, len(Y)).to(d.dtype)[near]
    return F.relu(d.gather(1, labels[:, None]) + m + recipe.hub_weight * h - d.gather(1, near))


def _straighten(W: Tensor) -> Tensor:
    """One Newton–Schulz step towards the nearest orthogonal matrix."""
    return 1.5 * W - 0.5 * (W @ W.T @ W if W.shape[0] < W.shape[1] else W @ (W.T @ W))


@with_gradients
@promoted
def refine(
    W: Tensor, Q: Tensor, Y: Tensor, labels: Tensor, recipe: Recipe = RELEASED, seed: int = 0
) -> Tensor:
    """Descend the mean of :func:`hinges` from W ``[d, d_t]``, on features Q ``[N, d]``.

    With ``recipe.orthogonal``, W is pulled back after each step, and projected exactly at the end.
    """
    check_floats("Q", Q, "N", "d")
    check_floats("Y", Y, "K", "d_t")
    check_floats("W", W, Q.shape[1], Y.shape[1])
    check_indices("labels", labels, len(Q), below=len(Y))
    Q, Y, W = Q.detach(), Y.detach(), W.detach().clone(memory_format=torch.contiguous_format)
    optimizer = torch.optim.AdamW([W.requires_grad_()], weight_decay=_DECAY, fused=True)
    random = torch.Generator().manual_seed(seed)
    for step in range(recipe.steps):
        rows = torch.randperm(len(Q), generator=random)[: max(1, int(_BATCH_SHARE * len(Q)))]
        batch, (noisy, dropped) = Q[rows], torch.rand(2, generator=random) < 0.5
        if noisy:
            batch = batch + recipe.noise * torch.randn(batch.shape, generator=random).to(Q)
        if dropped:  # the loss normalises its input, so the rest needs no rescaling
            batch = batch * (torch.rand(batch.shape, generator=random) >= recipe.dropout).to(Q)
        share = cosine(step, recipe.steps)
        loss = hinges(batch @ W, Y, labels[rows], recipe).mean()
        descend(optimizer, loss, _LAST_RATE + (recipe.learning_rate - _LAST_RATE) * share)
        if recipe.orthogonal:
            with torch.no_grad():
                W.copy_(_straighten(W))
    if recipe.orthogonal and recipe.steps:
        U, _, Vt = torch.linalg.svd(W.detach(), full_matrices=False)
        return U @ Vt
    return W.detach()
