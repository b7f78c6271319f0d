"""Learning five tasks of two classes, and the rivals that need no stream."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from reprobook.papers import dcu

from .world import COMPONENTS, World

SIZES = (COMPONENTS, 128, 32, 10)
LOCAL_STEPS = 2  # between two rounds of gossip


def among(data: tuple[Tensor, Tensor], classes: Sequence[int]) -> tuple[Tensor, Tensor]:
    keep = torch.isin(data[1], data[1].new_tensor(classes))
    return data[0][keep], data[1][keep]


def accuracy(model: dcu.Clients, world: World, classes: list[int]) -> Tensor:
    """Per cent ``[clients, classes]`` on real held-out images, choosing among these classes."""
    return 100 * dcu.confusion(model, *among(world.held, classes), classes)[:, classes, classes]


def fresh(world: World) -> dcu.Clients:
    return dcu.Clients(len(world.W), SIZES, world.seed).to(world.mean.device)


def teach(
    model: dcu.Clients,
    world: World,
    task: int,
    replay: str,
    *,
    steps: int,
    gone: Sequence[int] = (),
    requested: int | None = None,
    **settings: Any,
) -> None:
    """Task 0 to 4, with ``"synthetic"``, ``"real"`` or ``"no"`` replay, less what is ``gone``.

    A class that is gone stays out of the softmax, so nothing holds it down. If that leaves the
    first task a single class, and so no gradient, the second gets twice the steps. A class that is
    only ``requested`` is gone from client 0's replay, and stays in all the others'.
    """
    old = [c for c in world.order[: 2 * task] if c not in gone]
    classes = [c for c in world.order[2 * task : 2 * task + 2] if c not in gone]
    new, kept = world.real.select(classes), None
    if replay == "synthetic":
        new = new + world.shelf.replay(classes)
    if old and replay != "no":
        kept = (world.real.select if replay == "real" else world.shelf.replay)(old)
    if kept and requested is not None:
        rows = (kept.labels.cpu() != requested) | (kept.owners != 0)
        kept = dcu.LocalData(kept.images[rows], kept.labels[rows], kept.owners[rows], kept.clients)
    rounds = max(steps // LOCAL_STEPS, 1) * (2 if len(old) == 1 else 1)
    settings |= {"rounds": rounds, "steps": LOCAL_STEPS, "batch": 16}
    settings["replay_weight"] = len(old) / len(classes)
    dcu.learn_task(model, new, kept, world.W, old=old, seed=10 * world.seed + task, **settings)


def stream(world: World, replay: str, tasks: int = 5, **settings: Any) -> Iterator[dcu.Clients]:
    """The clients' models after each task."""
    model = fresh(world)
    for task in range(tasks):
        teach(model, world, task, replay, **settings)
        yield copy.deepcopy(model)


def joint(world: World, steps: int, rate: float) -> float:
    """The accuracy of the same clients when they have all ten classes from the start."""
    model, rounds = fresh(world), max(5 * steps // LOCAL_STEPS, 1)
    options: dict[str, Any] = {"rate": rate, "rounds": rounds, "steps": LOCAL_STEPS}
    dcu.learn_task(model, world.real, None, world.W, old=[], seed=world.seed, **options)
    return accuracy(model, world, world.order).mean().item()


def tables(world: World, classes: list[int]) -> dict[str, float]:
    """The accuracy of rivals that keep a summary of each class, and so can neither forget a class
    by accident nor keep a deleted one: its whitened mean, or its mean and covariance."""
    encode, (queries, truth) = world.shelf.generator.encode, among(world.held, classes)
    members, z = [encode(world.real.select([c]).images) for c in classes], encode(queries).cpu()
    means = torch.stack([x.mean(0) for x in members]).cpu()
    covariances = torch.stack([x.T.cov() for x in members]).cpu()
    scores = {
        "means": -torch.cdist(z, means),
        "gaussians": torch.distributions.MultivariateNormal(means, covariances).log_prob(
            z[:, None]
        ),
    }
    found = {name: torch.tensor(classes)[s.argmax(1)] == truth.cpu() for name, s in scores.items()}
    return {name: 100 * right.float().mean().item() for name, right in found.items()}
