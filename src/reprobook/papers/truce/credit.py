"""Cutting a trajectory into segments, and sharing the outcome among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from reprobook.blocks.checks import check_choice, check_positive

from .episodes import Episode, Step
from .lexicon import Lexicon

__all__: list[str] = []

CUTS: dict[str, Callable[[Step, Step], bool]] = {
    "hand-over": lambda step, following: step.agent != following.agent,
    "attempt": lambda step, following: step.message == "return",
    "none": lambda step, following: False,
}


class Review(NamedTuple):
    """An episode with a credit for each turn."""

    episode: Episode
    credits: tuple[float, ...]


# From this round's episodes and all earlier ones, a review of each of this round's.
Critic = Callable[[Sequence[Episode], Sequence[Episode]], list[Review]]


def segment(steps: Sequence[Step], cut: str = "hand-over") -> list[range]:
    """The turns of each segment. Cut at each "hand-over", after each "attempt", or "none"."""
    check_choice("cut", cut, CUTS)
    inner = [t for t, pair in enumerate(pairwise(steps), 1) if CUTS[cut](*pair)]
    return [range(start, stop) for start, stop in pairwise([0, *inner, len(steps)]) if stop]


def segment_credit(values: Sequence[float], segments: Sequence[range]) -> tuple[float, ...]:
    """Give every turn its segment's change in value. ``values[t]`` is V after t turns."""
    if len(values) != sum(map(len, segments)) + 1:
        raise ValueError("values needs one number before the first turn, and one after each")
    return tuple(values[s.stop] - values[s.start] for s in segments for _ in s)


def _situations(episode: Episode) -> list[tuple[str, str | None, int]]:
    """Before each turn: who holds the request, with what answer, after how many returns."""
    found, returns = [], 0
    for step in episode.steps:
        found.append((step.agent, step.answer, returns))
        returns += step.message == "return"
    return found


@dataclass(frozen=True)
class ValueCritic:
    """Credit as the change in the predicted chance of success, learned from outcomes alone.

    The prediction is the mean outcome of the *other* episodes that met the same situation, each
    weighted by ``exp((cosine - 1) / bandwidth)`` between the requests. The situation's unweighted
    mean joins them with the weight ``prior``.
    """

    embed: Lexicon
    cut: str = "hand-over"
    bandwidth: float = 0.12
    prior: float = 0.01

    def __post_init__(self) -> None:
        check_choice("cut", self.cut, CUTS)
        check_positive(bandwidth=self.bandwidth, prior=self.prior)

    def values(self, batch: Sequence[Episode], past: Sequence[Episode] = ()) -> list[list[float]]:
        """For each episode of the batch, V before each turn and then the outcome itself."""
        episodes = [*batch, *past]
        columns: dict[tuple[str, str | None, int], int] = {}
        visits = [[columns.setdefault(s, len(columns)) for s in _situations(e)] for e in episodes]
        met = np.zeros((len(episodes), len(columns)))  # [E, S]
        met[[e for e, row in enumerate(visits) for _ in row], np.concatenate(visits)] = 1
        won = met * np.array([episode.success for episode in episodes])[:, None]
        x = self.embed([episode.request for episode in episodes])
        others = 1 - np.eye(len(batch), len(episodes))  # [B, E]
        w = others * np.exp((x[: len(batch)] @ x.T - 1) / self.bandwidth)
        mean = (others @ won + 0.5) / (others @ met + 1)
        v = (w @ won + self.prior * mean) / (w @ met + self.prior)  # [B, S]
        return [[*v[b, visits[b]].tolist(), float(e.success)] for b, e in enumerate(batch)]

    def __call__(self, batch: Sequence[Episode], past: Sequence[Episode] = ()) -> list[Review]:
        return [
            Review(episode, segment_credit(values, segment(episode.steps, self.cut)))
            for episode, values in zip(batch, self.values(batch, past), strict=True)
        ]
