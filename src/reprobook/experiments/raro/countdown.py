"""Small Countdown: reach a target from three numbers, with +, − and × taken from left to right.

This module holds all the arithmetic. RARO's training never calls it.
"""

from itertools import combinations_with_replacement, permutations, product

import torch
from torch import Tensor

from .tokens import ANSWER, EQUAL, HIGHEST, LOWEST, MINUS, PLUS, TIMES, ZERO

_PARTS = {"train": slice(600, None), "validation": slice(400, 600), "test": slice(400)}


def _running_values(answers: Tensor) -> Tensor:
    """The value [B, 2] after each operation."""
    values = [answers[:, 0] - ZERO]
    for sign, number in (answers[:, 1:3].T, answers[:, 3:].T):
        x, y = values[-1], number - ZERO
        values.append(torch.where(sign == PLUS, x + y, torch.where(sign == MINUS, x - y, x * y)))
    return torch.stack(values[1:], 1)


def verify(questions: Tensor, answers: Tensor) -> Tensor:
    """Whether [B] each answer [B, 5] uses its question's [B, 4] numbers and reaches its target."""
    same = (answers[:, ::2].sort().values == questions[:, :3].sort().values).all(1)
    return same & (_running_values(answers)[:, 1] == questions[:, 3] - ZERO)


def working(questions: Tensor, answers: Tensor) -> Tensor:
    """Tokens [B, 3]: the two running values, clipped, and how the last compares with the target."""
    values = _running_values(answers)
    comparison = EQUAL + (values[:, 1:] + ZERO - questions[:, 3:]).sign()
    return torch.cat([values.clamp(LOWEST, HIGHEST) + ZERO, comparison], 1)


def all_answers(questions: Tensor) -> tuple[Tensor, Tensor]:
    """The 54 legal answers [B, 54, 5] to each question, and which are correct [B, 54]."""
    orders = questions.new_tensor(list(permutations(range(3))))
    answers = questions.new_empty(len(questions), 6, 9, ANSWER)
    answers[..., ::2] = questions[:, orders][:, :, None]
    answers[..., 1::2] = questions.new_tensor(list(product((PLUS, MINUS, TIMES), repeat=2)))
    correct = verify(questions.repeat_interleave(54, 0), answers.view(-1, ANSWER))
    return answers.view(-1, 54, ANSWER), correct.view(-1, 54)


def puzzles(part: str) -> Tensor:
    """The questions [B, 4] of ``train``, ``validation`` or ``test``, in a fixed order.

    Together they are all the solvable ones with numbers from 1 to 9 and a target from 1 to 81.
    """
    triples = combinations_with_replacement(range(1, 10), 3)
    questions = ZERO + torch.tensor([(*n, target) for n in triples for target in range(1, 82)])
    solvable = questions[all_answers(questions)[1].any(1)]
    order = torch.randperm(len(solvable), generator=torch.Generator().manual_seed(0))
    return solvable[order[_PARTS[part]]]


def demonstrate(questions: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """The simulated expert: one correct answer [B, 5] to each question, drawn uniformly."""
    answers, correct = all_answers(questions)
    chosen = torch.multinomial(correct.float().cpu(), 1, generator=generator)[:, 0]
    return answers[torch.arange(len(answers)), chosen]
