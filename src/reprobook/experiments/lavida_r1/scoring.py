"""A model's scores on held-out digits, in per cent."""

import torch
from torch import Tensor

from reprobook.blocks.scores import percent
from reprobook.papers.lavida_r1 import MASK, Samples, unmask

from .language import ADD, BOX
from .model import DigitDenoiser
from .tasks import Problems, reward


@torch.no_grad()
def respond(
    model: DigitDenoiser,
    problems: Problems,
    start: Tensor | None = None,
    *,
    temperature: float = 0.0,
    seed: int = 0,
) -> Samples:
    """One response [B, 7] to each problem, on the CPU, from ``start`` [B, 7] or from all masks."""
    x = model.encode(problems)
    start = torch.full_like(problems.solutions, MASK) if start is None else start
    generator = torch.Generator().manual_seed(seed)
    samples = unmask(model, x, start.to(x.device), temperature=temperature, generator=generator)
    return Samples(*(part.cpu() for part in samples))


def grade(problems: Problems, y: Tensor) -> dict[str, float]:
    """The rewards of responses ``y`` [B, 7] on each task, and their mean."""
    rewards = reward(problems, y[:, None])[:, 0]
    sums, boxes = (percent(rewards[problems.task == task]) for task in (ADD, BOX))
    return {"sums": sums, "boxes": boxes, "reward": (sums + boxes) / 2}


def score(model: DigitDenoiser, problems: Problems) -> dict[str, float]:
    """Greedy rewards; how often a sum's reasoning is right; and how often its total then is."""
    y = respond(model, problems).tokens
    right = (y == problems.solutions)[problems.task == ADD]
    sound = right[:, :-1].all(1)
    return grade(problems, y) | {"reasoning": percent(sound), "adds": percent(right[sound, -1])}
