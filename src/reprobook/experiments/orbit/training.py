"""Learning from the one future that each visit of a trial really had."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from .disease import AHEAD
from .reader import Reader, fit
from .world import Forecaster, WorldModel


class Trial(NamedTuple):
    """All that a forecaster may learn from."""

    scans: Tensor  # [N, T, 32, 32]
    injected: Tensor  # [N, T]
    features: Tensor  # [N, T, 48], the reader's


def disagreement(logits: Tensor, read: Tensor) -> Tensor:
    """The cross-entropy of grades' ``logits`` with those ``read`` from real scans: [..., 3]."""
    return F.cross_entropy(logits.flatten(0, -2), read.softmax(-1).flatten(0, -2))


def _forecast(
    forecaster: Forecaster, reader: Reader, trial: Trial, rows: Tensor
) -> tuple[Tensor, Tensor]:
    """The states [B, T - K, K, size] along the real injections, and the loss of their grades."""
    features, injected = trial.features[rows], trial.injected[rows]
    h = forecaster.beliefs(features[:, :-AHEAD], injected[:, :-AHEAD])
    states = forecaster.roll(h, injected[:, :-1].unfold(1, AHEAD, 1))
    read = reader.grades(features[:, 1:].unfold(1, AHEAD, 1).mT)
    return states, disagreement(forecaster.grades(states), read)


def train_forecaster(
    forecaster: Forecaster, reader: Reader, trial: Trial, steps: int, rate: float
) -> None:
    def loss() -> Tensor:
        return _forecast(forecaster, reader, trial, torch.randint(len(trial.scans), (32,)))[1]

    for _ in fit(forecaster, loss, steps, rate):
        pass


def train_world(
    world: WorldModel, reader: Reader, trial: Trial, steps: int, rate: float, pixels: float
) -> Iterator[int]:
    """Yields the steps taken. Of each patient in a batch, one visit's month ahead is drawn."""

    def loss() -> Tensor:
        rows = torch.randint(len(trial.scans), (32,))
        states, forecast_loss = _forecast(world.forecaster, reader, trial, rows)
        t, k = (torch.randint(size, (32,)) for size in states.shape[1:3])
        drawn = world.painter(trial.scans[rows, t], states[torch.arange(32), t, k])
        read = reader.grades(trial.features[rows, t + k + 1])
        error = F.mse_loss(drawn, trial.scans[rows, t + k + 1].to(drawn))
        return pixels * error + disagreement(reader(drawn), read) + forecast_loss

    return fit(world, loss, steps, rate)
