"""A request to forget a class, and the audits that ask whether it is erased."""

import copy
from typing import Any

import torch
from torch import Tensor

from reprobook.papers import dcu

from .stream import LOCAL_STEPS, accuracy, among
from .world import World


def forget(
    model: dcu.Clients,
    world: World,
    target: int,
    classes: list[int],
    *,
    steps: int,
    everyone: bool = True,
    **settings: Any,
) -> dcu.Clients:
    """The models after a request from client 0, on which ``everyone`` acts or that client alone."""
    model, n = copy.deepcopy(model), len(world.W)
    settings["participants"] = dcu.informed(world.W, 0, n // 2 if everyone else 0)
    settings |= {"rounds": max(steps // LOCAL_STEPS, 1), "steps": LOCAL_STEPS, "batch": 16}
    retained = [c for c in classes if c != target]
    dcu.unlearn(model, world.shelf.copy(), target, retained, world.W, seed=world.seed, **settings)
    return model


def outcome(model: dcu.Clients, world: World, target: int, classes: list[int]) -> dict[str, Any]:
    """Accuracy on the target, at each client and at the worst, and on the other classes."""
    found, k = accuracy(model, world, classes), classes.index(target)
    others = torch.arange(len(classes)) != k
    return {"each": found[:, k], "target": found[:, k].max(), "retained": found[:, others].mean()}


def settled(model: dcu.Clients, world: World, rounds: int) -> dcu.Clients:
    """The models after more gossip, with no training."""
    model = copy.deepcopy(model)
    dcu.gossip(model.parameters(), torch.matrix_power(world.W, rounds))
    return model


@torch.no_grad()
def probe(model: dcu.Clients, world: World, target: int, classes: list[int]) -> float:
    """How well a logistic regression on the last hidden layer finds the target, in per cent."""
    (x, y), (queries, truth) = among(world.spare, classes), among(world.held, classes)
    features, asked = (model.features(part.expand(len(world.W), -1, -1)) for part in (x, queries))
    scores = dcu.linear_probe(features, y == target, asked)
    return 100 * dcu.average_precision(scores, truth.cpu() == target).mean().item()


def relearn(model: dcu.Clients, world: World, target: int, classes: list[int]) -> Tensor:
    """The target's F1 ``[5]`` after every ten steps on ten real images, from wiped output weights.

    The other classes are replayed, so that always answering with the target does not pay.
    """
    model, n, scores = copy.deepcopy(model), len(world.W), []
    with torch.no_grad():
        model.weights[-1][..., target] = model.biases[-1][..., target] = 0
    x, y = (part[:10] for part in among(world.spare, [target]))
    owners = torch.arange(n).repeat_interleave(len(y))
    ten = dcu.LocalData(x.repeat(n, 1), y.repeat(n), owners, n)
    old = [c for c in classes if c != target]
    options: dict[str, Any] = {"rate": 0.004, "rounds": 1, "steps": 10, "distil_weight": 0}
    for i in range(5):
        options |= {"old": old, "replay_weight": len(old), "seed": world.seed + i}
        dcu.learn_task(model, ten, world.shelf.replay(old), world.W, **options)
        shares = dcu.confusion(model, *among(world.held, classes), classes)[..., target]
        scores.append((200 * shares[:, target] / (1 + shares.sum(1))).mean())
    return torch.stack(scores)
