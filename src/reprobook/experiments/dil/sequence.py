"""One learner's way through the tasks, and what is measured after each."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.papers import dil

from .network import Examples, Network, infer, predict
from .outfits import outfits
from .replay import remember, surest
from .task import Task, label_noise
from .training import Guesses, learn_task

WAYS, WIDTH = 10, 512  # the classes in a task, and the channels of a projection
BLOCKS, PER_CLASS = 15, 2  # as released for CIFAR-100


class Method(NamedTuple):
    """Replay with FixMatch, and what a method adds to it."""

    targets: str = ""  # "frame" or "chunks". Either also labels doubtful images by class means.
    k: int = 0  # the channels that distillation keeps, or 0 for no distillation of projections
    w_new: float = 1.0


class Protocol(NamedTuple):
    """``labels``, ``unlabelled`` and ``held_out`` count the images of one class."""

    tasks: int
    labels: int
    unlabelled: int
    held_out: int
    capacity: int
    split: str
    device: str

    def lesson(self, old: int, seed: int) -> tuple[Examples, Examples]:
        """The labelled and the unlabelled images of the task that follows ``old`` classes."""
        count = self.labels + self.unlabelled
        x, y = outfits("train", range(old, old + WAYS), count, seed, self.device)
        given = torch.arange(len(y), device=y.device) % count < self.labels
        return Examples(x[given], y[given]), Examples(x[~given], y[~given])

    def exam(self, seen: int, seed: int) -> Examples:
        return outfits(self.split, range(seen), self.held_out, seed, self.device)


def _targets(kind: str, classes: int, seed: int) -> Tensor:
    if kind == "frame":
        return dil.etf_targets(classes, WIDTH, seed=seed)
    blocks = dil.allocate_blocks(classes, BLOCKS, PER_CLASS)
    return dil.chunked_targets(blocks, BLOCKS, WIDTH, seed=seed)


def percent(flags: Tensor) -> float:
    return 100 * flags.float().mean().item()


def _scores(network: Network, memory: Examples, task: Task, exam: Examples) -> dict[str, float]:
    found, y = predict(network, exam.images, memory, task.seen), exam.labels
    right, old = found["composite"] == y, y < task.old
    scores = {"accuracy": percent(right)}
    if task.old:
        crossed = (found["composite"] < task.old) != old
        scores |= {"old": percent(right[old]), "new": percent(right[~old])}
        scores |= {"crossed": percent(crossed)}
    return scores


def _guessing(guesses: Guesses, truth: Tensor) -> dict[str, float]:
    used = guesses.used >= 0
    wrong = (guesses.used != truth[guesses.rows])[used]
    return {"confident": percent(guesses.confident), "wrong": percent(wrong)}


def steadiness(network: Network, task: Task, share: float, k: int, seed: int) -> float:
    """The mean cosine of the new classes' anchors with themselves under corrupted pseudo-labels.

    An anchor is built from a class's labelled images and as many guesses, which is what a buffer
    of the released size would hold.
    """
    images, y = task.labelled
    images, y = images[y >= task.old], y[y >= task.old] - task.old
    rows, guessed = surest(network, task, len(y) // WAYS)
    z = infer(network, torch.cat([images, task.unlabelled[rows]])).z
    offsets = label_noise(len(rows), share, WAYS, seed).to(y.device)
    clean, noisy = (
        dil.discrete_anchors(z, torch.cat([y, (guessed - task.old + shift) % WAYS]), WAYS, k)
        for shift in (0, offsets)
    )
    return F.cosine_similarity(clean, noisy).mean().item()


def snapshot(teacher: Network, student: Network, task: Task) -> dict[str, Tensor]:
    """What the teacher builds anchors from, and both projections of twenty unlabelled images."""
    some = task.unlabelled[:: len(task.unlabelled) // 20][:20]
    return {
        "stored": infer(teacher, task.labelled.images).z.half(),
        "classes": task.labelled.labels,
        "teacher": infer(teacher, some).z.half(),
        "student": infer(student, some).z.half(),
    }


def learn_in_turn(
    distil: Callable[..., Tensor],
    method: Method,
    protocol: Protocol,
    *,
    steps: int,
    rate: float,
    noise: float = 0.0,
    seed: int,
) -> Iterator[tuple[dict[str, float], Network | None, Network, Task]]:
    """After each task, yield its scores, the teacher, the student and the task.

    ``distil(teacher, student, anchors, w, k)`` is the loss between two projections. A share
    ``noise`` of the unlabelled images always get a wrong pseudo-label of the same task.
    """
    classes, device = protocol.tasks * WAYS, protocol.device
    network = Network(classes, width=WIDTH, seed=seed).to(device)
    targets = _targets(method.targets, classes, seed).to(device) if method.targets else None
    memory = None
    for old in range(0, classes, WAYS):
        new, (pool, truth) = protocol.lesson(old, seed)
        offsets = label_noise(len(pool), noise, WAYS, seed + old).to(device)
        task = Task(old, old + WAYS, memory.join(new) if memory else new, pool, offsets)
        teacher, loss = copy.deepcopy(network) if old else None, None
        if teacher and method.k:
            z = infer(teacher, task.labelled.images).z
            anchors = dil.discrete_anchors(z, task.labelled.labels, task.seen, method.k)
            w = torch.tensor([1.0] * old + [method.w_new] * WAYS, device=device)
            loss = partial(distil, anchors=anchors, w=w, k=method.k)
        guesses = learn_task(
            network, teacher, task, targets, loss, steps=steps, rate=rate, seed=100 * seed + old
        )
        memory = remember(network, task, protocol.capacity, guessed=protocol.labels)
        scores = _scores(network, memory, task, protocol.exam(task.seen, seed))
        yield {"step": task.seen} | scores | _guessing(guesses, truth), teacher, network, task
