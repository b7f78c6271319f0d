"""The two stages: imitating a teacher, then group-relative policy gradients."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from reprobook.blocks.descent import descend, trapezoid
from reprobook.blocks.policy_gradient import policy_loss
from reprobook.papers.bao import Episodes

from .game import Game
from .policy import Policy
from .teachers import teacher

GROUP = 8  # episodes of one task


def imitate(
    policy: Policy, game: Game, enhanced: bool, steps: int, rate: float, seed: int
) -> Iterator[int]:
    """Train in place to match a teacher's probabilities on 64 fresh episodes a step.

    It yields the number of each finished step.
    """
    generator = torch.Generator().manual_seed(seed)
    optimizer = torch.optim.Adam(policy.parameters(), fused=True)
    for step in range(steps):
        if step % 16 == 0:
            shown = game.play(teacher(game, enhanced), 16 * 64, generator)
        events, chances, mask = (x[step % 16 :: 16] for x in (*shown[:2], shown.mask))
        loss = -(chances * policy(events)[0]).sum(2)[mask].mean()
        descend(optimizer, loss, rate * trapezoid(step, steps, rise=1, fall=steps / 2), clip=1)
        yield step + 1


def reinforce(
    policy: Policy,
    game: Game,
    credit: Callable[[Episodes], Tensor],
    updates: int,
    rate: float,
    seed: int,
) -> Iterator[int]:
    """Train in place on 16 groups an update, and yield the number of each finished one.

    ``credit(episodes)`` gives each turn's advantage [B, T]. A batch serves one update, so the
    importance ratio is 1 and GRPO's clipping never acts.
    """
    generator = torch.Generator().manual_seed(seed)
    optimizer = torch.optim.Adam(policy.parameters(), fused=True)
    for step in range(updates):
        play = game.play(policy.actor(), 16, generator, GROUP)
        log_p = policy(play.events)[0].gather(2, play.actions[..., None])  # [B, T, 1]
        loss = policy_loss(log_p[play.mask], credit(play.episodes)[play.mask])
        descend(optimizer, loss, rate * trapezoid(step, updates, rise=1, fall=updates / 2), clip=1)
        yield step + 1
