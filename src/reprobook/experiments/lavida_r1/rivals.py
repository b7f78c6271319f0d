"""Simple ways to do the new tasks, with no reinforcement learning."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.descent import descend, trapezoid
from reprobook.papers.lavida_r1 import MASK, Estimator, log_likelihood

from .language import ADD, BOX, FIRST_PLACE
from .model import DigitDenoiser
from .scoring import grade, respond
from .tasks import Digits, Problems, join

READ = [0, 1, 3, 5]  # where a sum's reasoning names the four digits


@torch.no_grad()
def _features(model: DigitDenoiser, problems: Problems) -> Tensor:
    """The frozen encoder's features [B, 4, d] of each panel."""
    return model.encode(problems)[:, :-1].cpu()


def nearest(model: DigitDenoiser, shown: Problems, problems: Problems) -> dict[str, float]:
    """The rewards for copying the response to the most similar of the ``shown`` scenes."""
    asked, known = (_features(model, p).flatten(1) for p in (problems, shown))
    distance = torch.cdist(asked, known)
    distance[problems.task[:, None] != shown.task] = torch.inf
    return grade(problems, shown.solutions[distance.argmin(1)])


def _ridge(X: Tensor, Y: Tensor, queries: Tensor) -> Tensor:
    """Predictions [..., k] for ``queries`` [..., d], from examples X [n, d] and Y [n, k]."""
    centred = X - X.mean(0)
    W = torch.linalg.solve(centred.T @ centred + torch.eye(X.shape[1]), centred.T @ Y)
    return (queries - X.mean(0)) @ W + Y.mean(0)


def hand_built(model: DigitDenoiser, shown: Problems, problems: Problems) -> dict[str, float]:
    """The rewards of a program that adds, or finds the largest, with linear maps to read a panel.

    The maps are fitted to the encoder's features of the ``shown`` problems.
    """
    sums, boxes = (shown.take(shown.task == task) for task in (ADD, BOX))
    asked, rows = _features(model, problems), torch.arange(len(problems.task))
    labels = F.one_hot(sums.solutions[:, READ].flatten(), 10).float()
    digits = _ridge(_features(model, sums).flatten(0, 1), labels, asked).argmax(2)
    boxed = _features(model, boxes)[range(len(boxes.task)), boxes.solutions[:, 2] - FIRST_PLACE]
    y, place = problems.solutions.clone(), digits.argmax(1)
    y[:, 2] = FIRST_PLACE + place
    y[:, 3:] = (
        _ridge(boxed, boxes.solutions[:, 3:].float(), asked[rows, place]).round().clamp(0, 10)
    )
    y[:, -1] = digits.sum(1).where(problems.task == ADD, y[:, -1])
    return grade(problems, y)


def train_totals(
    model: DigitDenoiser, digits: Digits, shown: Problems, steps: int, rate: float
) -> Iterator[int]:
    """Supervise each new sum's total, after the model's own greedy reasoning.

    A step has the same six sums and 32 worked examples as one of LaViDa-R1.
    """
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.99), fused=True)
    for step in range(steps):
        sums = digits.draw(12).take(slice(0, None, 2))
        y = respond(model, sums).tokens.index_fill(1, torch.tensor(-1), MASK)
        x = model.encode(sums)
        logits, totals = model(x, y.to(x.device))[:, -1], sums.solutions[:, -1].to(x.device)
        worked = join(shown.take(digits.pick(len(shown.task), 16)), digits.draw(16, new=False))
        x, y = model.encode(worked), worked.solutions.to(x.device)
        log_p = log_likelihood(model, x, y, Estimator().draw(*y.shape))
        loss = (F.cross_entropy(logits, totals, reduction="sum") - log_p.sum()) / 38
        descend(optimizer, loss, rate * trapezoid(step, steps, 10, steps / 2), clip=1)
        yield step + 1
