"""Tasks about a scene of four real digits, each in a panel of its own.

A response has seven tokens, the reasoning first and the answer last::

    add   3 5 8 2 10 7 17      each digit in turn, with the running sum
    box   7 is 4th 2 1 8 9     the largest digit, its panel, and x0 y0 x1 y1 within that panel
    name  7 is 4th . . . .     the same with no box

The *old* tasks are naming, and sums up to 15. The *new* tasks are boxes, and larger sums.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from reprobook.data.small_digits import small_digits
from reprobook.papers.lavida_r1 import MASK

from .language import ADD, BOX, FIRST_PLACE, IS, LENGTH, NAME, STOP

PANEL = 10  # the side of the square in which an 8 x 8 digit lies
INK = 0.25  # a box is drawn round the pixels brighter than this
SMALL = 15  # the largest total of an old sum
_TERMS = torch.cartesian_prod(*[torch.arange(10)] * 4)


class Problems(NamedTuple):
    """Scenes [B, 4, 10, 10], instructions [B], and the right responses [B, 7]."""

    scenes: Tensor
    task: Tensor
    solutions: Tensor

    def take(self, rows: Tensor | slice | list[int]) -> "Problems":
        return Problems(*(part[rows] for part in self))

    @property
    def answers(self) -> Tensor:
        """The totals in their place [B, 7], and masks elsewhere. A box is only ever scored."""
        known = (self.task == ADD)[:, None] & (torch.arange(LENGTH) == LENGTH - 1)
        return self.solutions.where(known, MASK)


def join(*parts: Problems) -> Problems:
    return Problems(*map(torch.cat, zip(*parts, strict=True)))


def box_of(panels: Tensor) -> Tensor:
    """The box [B, 4] round the ink of panels [B, 10, 10]."""
    columns, rows = ((panels > INK).any(axis).byte() for axis in (1, 2))
    x0, x1 = columns.argmax(1), PANEL - columns.flip(1).argmax(1)
    y0, y1 = rows.argmax(1), PANEL - rows.flip(1).argmax(1)
    return torch.stack([x0, y0, x1, y1], 1)


def overlap(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union of boxes [..., 4] as x0, y0, x1, y1. An inverted box scores 0."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        return (high - low).clamp_min(0).prod(-1)

    shared = area(torch.maximum(a[..., :2], b[..., :2]), torch.minimum(a[..., 2:], b[..., 2:]))
    union = area(a[..., :2], a[..., 2:]) + area(b[..., :2], b[..., 2:]) - shared
    return shared / union.masked_fill(union == 0, 1)


def reward(problems: Problems, responses: Tensor) -> Tensor:
    """Rewards [G, K] for responses [G, K, 7]: 1 for an exact total, or a box's overlap."""
    y, truth = responses.cpu(), problems.solutions[:, None]
    exact = (y[..., -1] == truth[..., -1]).float()
    placed = (y[..., 2] == truth[..., 2]) & (y[..., 3:] <= PANEL).all(2)
    boxed = placed * overlap(y[..., 3:], truth[..., 3:])
    return exact.where((problems.task == ADD)[:, None], boxed).to(responses.device)


class Digits:
    """Draws problems from the digits of one split, on the CPU."""

    def __init__(self, split: str, seed: int) -> None:
        self.images = (small_digits(split)[0].view(10, -1, 64) + 1) / 2
        self.generator = torch.Generator().manual_seed(seed)

    def pick(self, high: int, *shape: int) -> Tensor:
        return torch.randint(high, shape, generator=self.generator)

    def panels(self, labels: Tensor) -> Tensor:
        """A digit of each class in ``labels`` [...], at a random offset: [..., 10, 10]."""
        digits = self.images[labels, self.pick(self.images.shape[1], *labels.shape)]
        grid = (torch.arange(8)[:, None] * PANEL + torch.arange(8)).flatten()
        down, across = self.pick(PANEL - 7, 2, *labels.shape, 1)
        panels = digits.new_zeros(*labels.shape, PANEL**2)
        return panels.scatter(-1, grid + down * PANEL + across, digits).unflatten(-1, (-1, PANEL))

    def draw(self, count: int, *, new: bool = True) -> Problems:
        """``count`` problems, of which those at even places are sums."""
        rows = torch.arange(count)
        adding = (rows % 2 == 0)[:, None]
        order = torch.rand(count, 10, generator=self.generator).argsort(1)
        terms = _TERMS[(_TERMS.sum(1) > SMALL) == new]
        labels = terms[self.pick(len(terms), count)].where(adding, order[:, :4])  # one is largest
        scenes = self.panels(labels)
        sums = torch.stack([labels, labels.cumsum(1)], 2).flatten(1)[:, 1:]
        digit, place = labels.max(1)
        box = box_of(scenes[rows, place]) if new else torch.full((count, 4), STOP)
        found = torch.column_stack([digit, torch.full_like(digit, IS), FIRST_PLACE + place, box])
        task = torch.where(adding[:, 0], ADD, BOX if new else NAME)
        return Problems(scenes, task, sums.where(adding, found))
