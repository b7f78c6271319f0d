"""The replay buffer: which images to keep when a task ends."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .network import Examples, Network, infer
from .task import Task


def herding(features: Tensor, count: int) -> Tensor:
    """Rows [count] of ``features`` [N, d], each chosen to bring their mean nearest that of all."""
    centred = features - features.mean(0)
    gram = centred @ centred.T
    cost = gram.diagonal().clone()  # how much each row would add to the squared error of the sum
    chosen = []
    for _ in range(count):
        chosen.append(row := int(cost.argmin()))
        cost += 2 * gram[row]
        cost[row] = torch.inf
    return torch.tensor(chosen, device=features.device)


def surest(network: Network, task: Task, count: int) -> tuple[Tensor, Tensor]:
    """The rows and pseudo-labels of each new class's ``count`` most confident unlabelled images."""
    logits = infer(network, task.unlabelled, project=False).logits[:, task.old : task.seen]
    confidence, guesses = logits.log_softmax(1).max(1)
    order = confidence.argsort(descending=True, stable=True)
    rows = torch.cat([order[guesses[order] == c][:count] for c in range(logits.shape[1])])
    return rows, task.old + guesses[rows]


def remember(network: Network, task: Task, capacity: int, guessed: int) -> Examples:
    """The next buffer, in which each class has an equal share of the ``capacity``.

    The candidates are the task's labelled and replayed images and, for each new class, the
    ``guessed`` unlabelled images that the network most confidently assigns to it.
    """
    rows, labels = surest(network, task, guessed)
    pool = task.labelled.join(Examples(task.unlabelled[rows], task.corrupt(labels, rows)))
    h, share = F.normalize(infer(network, pool.images, project=False).h), capacity // task.seen
    members = [(pool.labels == c).nonzero()[:, 0] for c in range(task.seen)]
    kept = torch.cat([m[herding(h[m], share)] if len(m) > share else m for m in members])
    return Examples(pool.images[kept], pool.labels[kept])
