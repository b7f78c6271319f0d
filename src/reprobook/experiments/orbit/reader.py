"""A small network that grades one scan, and how it is trained and scored."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reprobook.blocks.descent import descend, trapezoid

from .scans import SIDE

FEATURES = 48


class Reader(nn.Module):
    """Maps scans [..., 32, 32] in [0, 1] to the logits [..., 2, 3] of their two grades."""

    def __init__(self, width: int = 12) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in ((1, width), (width, 2 * width), (2 * width, FEATURES)):
            conv = nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False)
            layers += [conv, nn.BatchNorm2d(outputs), nn.ReLU()]
        self.body = nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.head = nn.Linear(FEATURES, 6)

    def features(self, scans: Tensor) -> Tensor:
        """What the last layer sees: [..., 48]."""
        parts = scans.reshape(-1, 1, SIDE, SIDE).split(128)  # small enough for the cache
        features = torch.cat([self.body(part.to(self.head.weight)).mean((2, 3)) for part in parts])
        return features.reshape(*scans.shape[:-2], FEATURES)

    def grades(self, features: Tensor) -> Tensor:
        return self.head(features).unflatten(-1, (2, 3))

    def forward(self, scans: Tensor) -> Tensor:
        return self.grades(self.features(scans))


def total_grade(logits: Tensor) -> Tensor:
    """The expected sum [...] of the two grades, from 0 to 4, given their logits [..., 2, 3]."""
    return (logits.softmax(-1) * torch.arange(3, device=logits.device)).sum((-2, -1))


def macro_f1(guess: Tensor, truth: Tensor) -> float:
    """The mean of the grades' F1 scores, in per cent."""
    hits = [(guess.cpu() == k, truth == k) for k in truth.unique()]
    return 100 * sum(float(2 * (a & b).sum() / (a.sum() + b.sum())) for a, b in hits) / len(hits)


def fit(model: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float) -> Iterator[int]:
    """Train with AdamW, and yield the number of steps taken after each."""
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    for step in range(steps):
        descend(optimizer, loss(), rate * trapezoid(step, steps, 20, 0.4 * steps), clip=1.0)
        yield step + 1


def jitter(scans: Tensor) -> Tensor:
    """Mirror each scan [B, 32, 32] at random, move it up to two pixels and vary its contrast."""
    count, line = len(scans), torch.arange(SIDE)
    y, x = (line + torch.randint(-2, 3, (2, count, 1))).clamp(0, SIDE - 1)
    x = torch.where(torch.rand(count, 1) < 0.5, x, x.flip(1))
    pixels = (SIDE * y[:, :, None] + x[:, None]).flatten(1)
    moved = scans.flatten(1).gather(1, pixels).view_as(scans)
    return moved ** (0.75 + 0.5 * torch.rand(count, 1, 1))


def train_reader(scans: Tensor, grades: Tensor, steps: int, seed: int, device: str) -> Reader:
    """A frozen reader of ``scans`` [..., 32, 32], from their ``grades`` [..., 2]."""
    torch.manual_seed(seed)
    reader, scans, grades = Reader().to(device), scans.flatten(0, -3), grades.flatten(0, -2)

    def loss() -> Tensor:
        rows = torch.randint(len(scans), (48,))
        return F.cross_entropy(reader(jitter(scans[rows])).mT, grades[rows].to(device))

    for _ in fit(reader, loss, steps, 0.01):
        pass
    return reader.eval().requires_grad_(False)
