"""Who holds which examples, and the minibatches that the nodes draw from them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

__all__ = ["node_batches", "split_by_class", "split_dirichlet"]


def split_by_class(labels: Tensor, n: int, *, seed: int) -> list[Tensor]:
    """Sort by label ``[N]``, cut into ``n`` shards of indices, and deal them at random.

    Sizes differ by at most one. A shard holds one class unless it straddles a boundary.
    """
    _check(labels, n)
    generator = torch.Generator().manual_seed(seed)
    shuffled = torch.randperm(len(labels), generator=generator)
    shards = shuffled[labels.cpu()[shuffled].argsort(stable=True)].tensor_split(n)
    return [shards[i] for i in torch.randperm(n, generator=generator).tolist()]


def split_dirichlet(labels: Tensor, n: int, alpha: float, *, seed: int) -> list[Tensor]:
    """Share out each class among ``n`` nodes in Dirichlet(``alpha``) proportions.

    Returns ``n`` shards of indices into ``labels`` ``[N]``. The smaller ``alpha``, the
    fewer classes a node sees. Every node is first given one example, so none is empty.
    """
    _check(labels, n)
    if not 0 < alpha < math.inf:
        raise ValueError(f"alpha must be positive and finite, got {alpha}")
    rng = np.random.default_rng(seed)
    classes = labels.cpu().numpy()
    owner = np.empty(len(classes), dtype=np.int64)
    for label in np.unique(classes):
        members = classes == label
        owner[members] = rng.choice(n, members.sum(), p=rng.dirichlet(np.full(n, alpha)))
    owner[rng.choice(len(classes), n, replace=False)] = np.arange(n)
    return [torch.from_numpy(np.flatnonzero(owner == node)) for node in range(n)]


def _check(labels: Tensor, n: int) -> None:
    if labels.ndim != 1 or labels.is_floating_point():
        raise ValueError(f"labels must be integers [N], got {labels.dtype} {list(labels.shape)}")
    if not 1 <= n <= len(labels):
        raise ValueError(f"cannot split {len(labels)} examples among {n} nodes")


def node_batches(
    inputs: Tensor,
    targets: Tensor,
    shards: Sequence[Tensor],
    *,
    batch: int,
    rounds: int,
    seed: int,
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield ``rounds`` pairs ``(inputs, targets)``, each of shape ``[n, batch, ...]``.

    Node ``i`` samples from the indices ``shards[i]``, with replacement and independently
    of every other node. For homogeneous data, give every node all the indices.
    """
    if len(inputs) != len(targets):
        raise ValueError(f"got {len(inputs)} inputs but {len(targets)} targets")
    if batch < 1 or rounds < 0:
        raise ValueError(f"need batch >= 1 and rounds >= 0, got {batch} and {rounds}")
    if len(shards) == 0 or any(len(shard) == 0 for shard in shards):
        raise ValueError("need at least one node, and at least one example in every shard")
    generator = torch.Generator().manual_seed(seed)
    sizes = torch.tensor([len(shard) for shard in shards])[:, None]
    starts = sizes.cumsum(0) - sizes
    pool = torch.cat([torch.as_tensor(shard).cpu() for shard in shards])
    if pool.dtype not in (torch.int32, torch.int64) or pool.min() < 0 or pool.max() >= len(inputs):
        raise ValueError(f"shards must hold integer indices from 0 to {len(inputs) - 1}")
    for _ in range(rounds):
        draws = torch.randint(2**62, (len(shards), batch), generator=generator)
        index = pool[starts + draws % sizes]
        yield inputs[index], targets[index]
