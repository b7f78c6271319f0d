"""Training on one task, with the terms that replay, FixMatch, USP and DiL share."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.descent import descend
from reprobook.papers.dil.anchors import class_means, cosines
from reprobook.papers.dil.targets import target_loss

from .network import CONFIDENT, Network, infer
from .task import Task
from .views import strong_view, weak_view

LABELLED, UNLABELLED = 32, 64  # images in a step
LOGIT_WEIGHT = 0.1  # of logit distillation, where USP has 1
EPOCH = 20  # steps whose views are made together, and which share the student's class means


class Guesses(NamedTuple):
    """For each unlabelled image drawn [M]: its row, the label that was trained on (-1 for none),
    and whether the head was confident."""

    rows: Tensor
    used: Tensor
    confident: Tensor


class Batch(NamedTuple):
    """Weak views [B, H, W] with their labels, and two views [U, H, W] of some unlabelled rows."""

    images: Tensor
    labels: Tensor
    rows: Tensor
    weak: Tensor
    strong: Tensor


def batches(task: Task, steps: int, seed: int) -> Iterator[Batch]:
    """Two random streams, so that the labelled batches do not depend on the unlabelled ones."""
    first, second = (torch.Generator().manual_seed(2 * seed + i) for i in range(2))
    images, labels = task.labelled
    for start in range(0, steps, EPOCH):
        count = min(EPOCH, steps - start)
        rows = torch.randint(len(images), (count * LABELLED,), generator=first).to(images.device)
        parts = [weak_view(images[rows], first), labels[rows].long()]
        rows = torch.randint(len(task.unlabelled), (count * UNLABELLED,), generator=second)
        drawn = task.unlabelled[rows := rows.to(images.device)]
        parts += [rows, weak_view(drawn, second), strong_view(drawn, second)]
        yield from map(Batch._make, zip(*(part.tensor_split(count) for part in parts), strict=True))


def pseudo_labels(logits: Tensor, history: deque[Tensor]) -> tuple[Tensor, Tensor]:
    """Labels [U] and whether each is confident, after dividing by the recent mean prediction."""
    p = logits.detach().softmax(1)
    history.append(p.mean(0))
    aligned = p / torch.stack(list(history)).mean(0).clamp_min(1e-12)
    confidence, labels = (aligned / aligned.sum(1, keepdim=True)).max(1)
    return labels, confidence >= CONFIDENT


def logit_distillation(teacher: Tensor, student: Tensor) -> Tensor:
    """The mean KL between old logits [B, old] at temperature T = 2, times T² × 0.25 × old."""
    log_p, log_q = (teacher / 2).log_softmax(1), (student / 2).log_softmax(1)
    return teacher.shape[1] * F.kl_div(log_q, log_p, reduction="batchmean", log_target=True)


def step_loss(
    network: Network,
    teacher: Network | None,
    task: Task,
    batch: Batch,
    history: deque[Tensor],
    targets: Tensor | None,
    means: Tensor | None,
    distil: Callable[[Tensor, Tensor], Tensor] | None,
) -> tuple[Tensor, Guesses]:
    """The sum of all terms, from one pass of the student over every view in the batch."""
    b, u, old = len(batch.labels), len(batch.rows), task.old
    projected = 0 if targets is None else b + u
    _, logits, z = network(torch.cat([batch.images, batch.weak, batch.strong]), projected)
    labelled, weak, strong = logits[:, : task.seen].split([b, u, u])
    loss = F.cross_entropy(labelled, batch.labels)
    guesses = Guesses(batch.rows, batch.rows, batch.rows.bool())
    labels, weight = batch.labels, logits.new_full((b,), 1 / b)
    if u:
        guessed, confident = pseudo_labels(weak[:, old:], history)
        guessed = guessed + old
        if means is not None:
            guessed = guessed.where(confident, cosines(z[b:].detach(), means).argmax(1))
        noisy = task.corrupt(guessed, batch.rows)
        used = noisy.where(confident, -1) if means is None else noisy
        loss = loss + F.cross_entropy(strong, used, ignore_index=-1, reduction="sum") / u
        labels, weight = torch.cat([labels, noisy]), torch.cat([weight, confident / u])
        guesses = Guesses(batch.rows, used, confident)
    if targets is not None:
        loss = loss + target_loss(z, labels, targets, weight=weight)
    if teacher is not None and (replayed := batch.labels < old).any():
        with torch.no_grad():
            before = teacher(torch.cat([batch.images, batch.strong]) if distil else batch.images)
        loss = loss + LOGIT_WEIGHT * logit_distillation(
            before.logits[:b][replayed, :old], labelled[replayed, :old]
        )
        if distil:
            loss = loss + distil(before.z, z)
    return loss, guesses


def learn_task(
    network: Network,
    teacher: Network | None,
    task: Task,
    targets: Tensor | None,
    distil: Callable[[Tensor, Tensor], Tensor] | None,
    *,
    steps: int,
    rate: float,
    seed: int,
) -> Guesses:
    """Train ``network`` in place, and return the pseudo-labels that it gave on the way.

    It always uses replay with FixMatch, and logit distillation from any ``teacher``. ``targets``
    [C, width] adds the target loss, and after the first task gives an image that the head doubts
    the label of the nearest mean projection. ``distil`` is a loss of the teacher's and the
    student's projections. The first tenth of the steps warms up, without unlabelled images or
    ``distil``.
    """
    if teacher is not None:
        teacher.eval()
    decay = 2e-4 if task.old else 5e-4
    weights = list(network.train().parameters())
    optimizer = torch.optim.SGD(weights, momentum=0.9, weight_decay=decay, fused=True)
    for weight in weights:  # the fused step cannot start a weight whose first gradient comes late
        optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
    history: deque[Tensor] = deque(maxlen=128)
    warm, means, log = steps // 10, None, []
    for step, drawn in enumerate(batches(task, steps, seed)):
        if step < warm:
            share = (step + 1) / warm
            drawn = Batch(drawn.images, drawn.labels, *(part[:0] for part in drawn[2:]))
        else:
            share = math.cos(7 * math.pi / 16 * (step - warm) / (steps - warm))
            if targets is not None and task.old and (step - warm) % EPOCH == 0:
                z = infer(network, task.labelled.images).z
                means = class_means(z, task.labelled.labels, task.seen)
        active = distil if step >= warm else None
        loss, guesses = step_loss(network, teacher, task, drawn, history, targets, means, active)
        descend(optimizer, loss, rate * share)
        log.append(guesses)
    return Guesses(*(torch.cat(part) for part in zip(*log, strict=True)))
