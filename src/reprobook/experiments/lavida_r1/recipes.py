"""Training on the new tasks, by supervision, by GRPO, or by anything between them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from reprobook.blocks.descent import descend, trapezoid
from reprobook.papers.lavida_r1 import force_answers, masked_log_p, tree_search, unified_weights

from .language import BOX, LENGTH
from .model import DigitDenoiser
from .tasks import Digits, Problems, join, reward

#: Maps f, a mask S [B, n] and weights [B] to a loss. f maps a mask to the scores [B] of its view.
Loss = Callable[[Callable[[Tensor], Tensor], Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Recipe:
    """What goes into an update.

    There are ``groups`` new problems with ``size`` rollouts each, and ``examples`` worked ones.
    ``gamma`` weights self-distillation, and ``beta`` is the chance of forcing a total. Half of the
    rollouts for a box start from step ``restart`` of the best of the other half.
    """

    loss: Loss
    groups: int = 12
    size: int = 8
    examples: int = 32
    gamma: float = 0.0
    beta: float = 0.0
    restart: int = 0


def random_mask(like: Tensor) -> Tensor:
    """A mask of the shape [B, n] of ``like``, at a uniform rate for each row."""
    return (torch.rand(like.shape) < torch.rand(len(like), 1)).to(like.device)


def roll_out(
    model: DigitDenoiser, x: Tensor, problems: Problems, recipe: Recipe
) -> tuple[Tensor, Tensor, Tensor]:
    """Responses [G, K, 7] to prompts ``x``, their rewards [G, K], and which groups were forced."""
    y = x.new_zeros(len(x), recipe.size, LENGTH, dtype=torch.long)
    branch = (problems.task == BOX) & (recipe.restart > 0)
    for rows, restarts in ((~branch, (0,)), (branch, (0, recipe.restart))):
        if rows.any():
            score, branches = partial(reward, problems.take(rows)), recipe.size // len(restarts)
            y[rows] = tree_search(
                model, x[rows], score, length=LENGTH, branches=branches, restarts=restarts
            )[0].tokens
    answers = problems.answers.to(x.device)
    y, forced = force_answers(model, x, y, reward(problems, y), answers, beta=recipe.beta)
    return y, reward(problems, y), forced


def post_train(
    model: DigitDenoiser,
    digits: Digits,
    demonstrations: Problems,
    recipe: Recipe,
    steps: int,
    rate: float,
) -> Iterator[tuple[int, int]]:
    """Train in place. After each step, yield its number and the count of forced samples so far.

    Half of the worked examples are ``demonstrations``, and half are fresh ones of the old tasks.
    """
    optimizer, count = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.99), fused=True), 0
    for step in range(steps):
        parts = []
        if recipe.groups:
            x = model.encode(problems := digits.draw(recipe.groups))
            y, rewards, forced = roll_out(model, x, problems, recipe)
            A = unified_weights(rewards, recipe.gamma).flatten()
            parts.append((x.repeat_interleave(recipe.size, 0), y.flatten(0, 1), A))
            count += int(forced.sum())
        if half := recipe.examples // 2:
            chosen = demonstrations.take(digits.pick(len(demonstrations.task), half))
            x = model.encode(shown := join(chosen, digits.draw(half, new=False)))
            parts.append((x, shown.solutions.to(x.device), x.new_ones(len(x))))
        x, y, A = map(torch.cat, zip(*parts, strict=True))
        if (rows := A != 0).any():  # the others add nothing, so they are not scored
            f = partial(_score, model, x[rows], y[rows])
            loss = recipe.loss(f, random_mask(y[rows]), A[rows]) * rows.float().mean()
            descend(optimizer, loss, rate * trapezoid(step, steps, 10, steps / 2), clip=1)
        yield step + 1, count


def _score(model: DigitDenoiser, x: Tensor, y: Tensor, S: Tensor) -> Tensor:
    return masked_log_p(model, x, y, S[None])[0].sum(1)
