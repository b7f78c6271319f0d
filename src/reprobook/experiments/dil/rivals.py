"""Classifiers with no features to forget, refitted after each task to the labels that fit."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from .sequence import WAYS, Protocol, percent

PENALTY = 3.0  # on the squared weights, against the summed loss


def _overlaid(images: Tensor) -> Tensor:
    """The sum ``[N, 196]`` of an outfit's two garments, which spares a rival their order."""
    return (images[..., :14] + images[..., -14:]).flatten(1)


def logistic(x: Tensor, y: Tensor, penalty: float) -> torch.nn.Linear:
    """Logistic regression on ``x`` ``[N, d]``, with equal weight for each class."""
    balance = 1 / y.bincount()
    model = torch.nn.Linear(x.shape[1], len(balance), device=x.device)
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = F.cross_entropy(model(x), y, balance)
        value = value + penalty * model.weight.square().sum() / len(y)
        value.backward()
        return value.detach()

    optimizer.step(loss)
    return model


def simple_rivals(protocol: Protocol, seed: int) -> Iterator[dict[str, float]]:
    """Each one's accuracy after each task. Class means need no buffer, so they use every label."""
    xs, ys = [], []
    for old in range(0, protocol.tasks * WAYS, WAYS):
        images, labels = protocol.lesson(old, seed)[0]
        xs.append(_overlaid(images))
        ys.append(labels)
        x, y, exam = torch.cat(xs), torch.cat(ys), protocol.exam(old + WAYS, seed)
        draw = torch.arange(len(y), device=y.device) % protocol.labels
        kept = (y >= old) | (draw < protocol.capacity // max(old, 1))
        queries, means = _overlaid(exam.images), x.view(old + WAYS, protocol.labels, -1).mean(1)
        guesses = {
            "linear": logistic(x[kept], y[kept], PENALTY)(queries).argmax(1),
            "means": torch.cdist(queries, means).argmin(1),
        }
        yield {"step": old + WAYS} | {k: percent(g == exam.labels) for k, g in guesses.items()}
