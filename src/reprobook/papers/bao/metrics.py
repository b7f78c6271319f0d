"""Success against the user's effort. Every measure reads the task's reward, never a shaped one."""

import torch
from torch import Tensor

from reprobook.blocks.checks import check_counts, check_fits

from .episodes import Episodes

__all__: list[str] = []


def pass_at_u(episodes: Episodes, most: int = 15) -> Tensor:
    """Pass@U-k [most] for k = 1, 2, ...: the share of episodes solved within k answers.

    An episode is solved at its first reward.
    """
    check_counts(most=most)
    check_fits("the passes", len(episodes.reward), most)
    first = (episodes.reward > 0).byte().argmax(1, keepdim=True)
    used = episodes.answer.cumsum(1).gather(1, first)
    k = torch.arange(1, most + 1, device=used.device)
    return (episodes.solved[:, None] & (used <= k)).to(episodes.reward).mean(0)


def involvement(episodes: Episodes) -> tuple[float, float]:
    """The mean number of answers U, and the mean share UR of an episode's turns that answer."""
    U = episodes.answer.sum(1).to(episodes.reward)
    return U.mean().item(), (U / episodes.turns).mean().item()
