"""Two counting tasks with worked solutions, in a vocabulary of their own.

A prompt is a task's name and ``SLOTS`` places for its digits. One more token asks for a worked
solution, ``THINK``, or for the answer at once, ``DIRECT``. A worked solution writes each digit with
the count so far of *high* digits, from 5 to 9, then ``END``, the count again and the answer.
``parity`` asks whether that count is even or odd, and ``majority`` whether most digits are high.
"""

from typing import NamedTuple

import torch
from torch import Tensor

SLOTS = 40
TASKS, ANSWERS = ("parity", "majority"), ("even", "odd", "no", "yes")
WORDS = (
    *("_", "THINK", "DIRECT", "END", *TASKS, *ANSWERS, *"0123456789"),
    *(f"#{count}" for count in range(SLOTS + 1)),
)
PARITY, MAJORITY = range(2)
THINK, DIRECT, END, TASK, ANSWER, DIGIT, COUNT = map(
    WORDS.index, ("THINK", "DIRECT", "END", "parity", "even", "0", "#0")
)


class Problems(NamedTuple):
    task: Tensor  #: ``[B]``
    size: Tensor  #: ``[B]``, the number of digits
    prompt: Tensor  #: ``[B, 1 + SLOTS]``
    solution: Tensor  #: ``[B, 2 SLOTS + 3]``: the steps and the ending, padded with 0
    answer: Tensor  #: ``[B]``, an index into ``ANSWERS``


def draw(count: int, smallest: int, largest: int, generator: torch.Generator) -> Problems:
    """Random problems of both tasks.

    A digit of parity is high half of the time, so while one is unread, the count tells nothing.
    Each problem of majority has a chance of its own, so some are close and most are not.
    """
    task = torch.randint(2, (count,), generator=generator)
    size = torch.randint(smallest, largest + 1, (count,), generator=generator)
    chance = (0.1 + 0.8 * torch.rand(count, generator=generator)).where(task == MAJORITY, 0.5)
    real = torch.arange(SLOTS) < size[:, None]
    high = real & (torch.rand(count, SLOTS, generator=generator) < chance[:, None])
    digits = real * (DIGIT + 5 * high + torch.randint(5, (count, SLOTS), generator=generator))
    total = high.sum(1)
    answer = (total % 2).where(task == PARITY, 2 + (2 * total > size))
    solution = torch.zeros(count, 2 * SLOTS + 3, dtype=torch.long)
    solution[:, :-3] = torch.stack([digits, real * (COUNT + high.cumsum(1))], 2).flatten(1)
    ending = torch.stack([torch.full_like(total, END), COUNT + total, ANSWER + answer], 1)
    solution.scatter_(1, 2 * size[:, None] + torch.arange(3), ending)
    return Problems(task, size, torch.column_stack([TASK + task, digits]), solution, answer)
