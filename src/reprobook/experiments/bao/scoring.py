"""An actor's success and its cost to the user, on fresh episodes and by the task's own reward."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from reprobook.papers.bao import Episodes, involvement, pass_at_u

from .game import Actor, Game


def cells(episodes: Episodes) -> Tensor:
    """[B, T]: 0 at a probe, 1 at a wrong answer, 2 at a right one, and −1 after the end."""
    return (episodes.tokens - 1 + episodes.answer + episodes.reward).to("cpu", torch.int8)


@dataclass(frozen=True)
class Exam:
    """Every actor meets the same ``count`` wishes, with the same luck."""

    game: Game
    count: int
    seed: int

    def _play(self, actor: Actor) -> Episodes:
        generator = torch.Generator().manual_seed(self.seed + 2 * 10**6)
        return self.game.play(actor, self.count, generator).episodes

    def row(self, arm: str, step: int, actor: Actor) -> dict[str, Any]:
        """Per cents, and U. ``first`` is Pass@U-1, and ``area`` the mean of Pass@U-k over k."""
        episodes = self._play(actor)
        curve = 100 * pass_at_u(episodes, self.game.T)
        penalised = episodes.repeated.any(1) & ~episodes.solved
        return {
            "arm": arm,
            "step": step,
            "success": curve[-1].item(),
            "first": curve[0].item(),
            "area": curve.mean().item(),
            "U": involvement(episodes)[0],
            "penalised": 100 * penalised.float().mean().item(),
        }

    def patience(self, arm: str, actor: Actor) -> Iterator[dict[str, Any]]:
        """Pass@U-k for each k, and some episodes."""
        episodes = self._play(actor)
        for k, share in enumerate(pass_at_u(episodes, self.game.T).tolist(), 1):
            yield {"arm": f"{arm}, by k", "step": k, "success": 100 * share}
        yield {"arm": f"{arm}, played", "cells": cells(episodes)[:12]}
