"""A simulated team: a parcel passes K desks, each of which sends it on by a table of rules.

A desk reads one of M marks, and its rule for that mark names one of the ``CHUTES``. Only one chute
is right, and a parcel that has gone astray stays so. Shapes use B parcels.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator

CHUTES = ("left", "middle", "right")
FALSE_ALARMS, MISJUDGED = 0.1, 0.15  # chances that a sound parcel is doubted, and the judge wrong


class Batch(NamedTuple):
    """All that an optimiser may see of B episodes."""

    marks: ndarray  # [B, K], which rule fired at each desk
    doubts: ndarray  # [B, K], whether the next in line then remarked that something looks wrong
    outcome: ndarray  # [B], the judge's verdict, 1 or 0


class Chain:
    """A team whose ``start`` [K, M] has M wrong rules, so that about a third of parcels arrive.

    A stray parcel draws a doubt with chance ``alarms`` at each hand-over.
    """

    def __init__(self, rng: Generator, desks: int, marks: int, alarms: float) -> None:
        self.alarms = alarms
        self.right = rng.integers(len(CHUTES), size=(desks, marks))
        wrong = rng.permutation(desks * marks).reshape(desks, marks) < marks
        self.start = (self.right + wrong * rng.integers(1, len(CHUTES), wrong.shape)) % len(CHUTES)

    def play(self, rules: ndarray, count: int, rng: Generator) -> Batch:
        marks = rng.integers(rules.shape[1], size=(count, len(rules)))
        sound = self._sound(rules, marks)
        doubts = rng.random(marks.shape) < np.where(sound, FALSE_ALARMS, self.alarms)
        return Batch(marks, doubts, 1.0 * (sound[:, -1] ^ (rng.random(count) < MISJUDGED)))

    def success(self, rules: ndarray) -> float:
        """The exact per cent of parcels that arrive. No optimiser may ask for it."""
        return float(100 * (rules == self.right).mean(1).prod())

    def true_values(self, rules: ndarray, batch: Batch) -> ndarray:
        """The chance [B, K + 1] of arriving after each number of turns, as replays would show."""
        ahead = np.r_[(rules == self.right).mean(1)[::-1].cumprod()[::-1], 1]
        return ahead * np.c_[np.ones(len(batch.marks)), self._sound(rules, batch.marks)]

    def _sound(self, rules: ndarray, marks: ndarray) -> ndarray:
        """Whether each parcel is still on course after each turn, [B, K]."""
        return np.logical_and.accumulate((rules == self.right)[range(len(rules)), marks], 1)
