"""The data engine: the most plausible grades that the rules accept."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from reprobook.blocks.checks import check_floats, check_scores
from reprobook.blocks.precision import promoted

from .rules import RULES, STATES, Notes, Rule, rule_masks

__all__: list[str] = []


class Labels(NamedTuple):
    """The engine's answer. A record that it did not accept keeps its likeliest proposals."""

    grades: Tensor  # [N, T, 2]
    accepted: Tensor  # [N], boolean
    score: Tensor  # [N], the log-probability less all costs; minus infinity if not accepted


def state_scores(q: Tensor, *shape: int | str) -> Tensor:
    """Log-probabilities [N, T, 9] of the states, from those of the grades, ``q`` [N, T, 2, 3].

    They are floored, so that the rules can overrule a proposer that is certain.
    """
    check_floats("q", q, *shape, 2, 3)
    if q.min() < 0 or (q.sum(-1) - 1).abs().max() > 0.01:
        raise ValueError("q must hold probabilities that sum to 1 over the three grades")
    log_q = q.float().clamp_min(1e-9).log()
    return (log_q[..., 0, :, None] + log_q[..., 1, None, :]).flatten(-2)


@promoted
def viterbi(scores: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
    """The best paths [N, T] and their totals [N].

    A path earns ``scores`` [N, T, S] for its states and ``steps`` [N, T, S, S] for its moves.
    Either is −∞ where it is forbidden.
    """
    check_scores("scores", scores, "N", "T", "S")
    check_scores("steps", steps, "N", "T", "S", "S")
    best, came_from = torch.zeros_like(scores[:, 0]), []
    for t in range(scores.shape[1]):
        best, origin = (best[:, :, None] + steps[:, t]).max(1)
        best = best + scores[:, t]
        came_from.append(origin)
    total, state = best.max(1, keepdim=True)
    path = [state]
    for origin in reversed(came_from[1:]):
        path.append(origin.gather(1, path[-1]))
    return torch.cat(path[::-1], 1), total[:, 0]


def abduce(
    q: Tensor,
    notes: Notes,
    rules: Mapping[str, Rule] = RULES,
    *,
    penalties: Mapping[str, float] | None = None,
    smoothing: float = 0.0,
) -> Labels:
    """The likeliest grades under the proposals ``q`` [N, T, 2, 3], given the rules, exactly.

    A rule that ``penalties`` names may be broken at that price, and the others must hold. Each
    change of a grade costs ``smoothing``. A record is rejected if no grades could obey the rules.
    """
    prices = dict.fromkeys(rules, torch.inf) | dict(penalties or {})
    if len(prices) > len(rules) or not all(x >= 0 for x in (*prices.values(), smoothing)):
        raise ValueError("penalties must name rules, and neither they nor smoothing be negative")
    scores, states = state_scores(q, *notes.injected.shape), STATES.to(q.device)
    steps = -smoothing * (states[:, None] - states).abs().sum(-1).expand(*scores.shape, 9).float()
    for obeyed, price in zip(rule_masks(notes, rules), prices.values(), strict=True):
        steps = torch.where(obeyed.to(q.device), steps, steps - price)
    path, score = viterbi(scores, steps)
    accepted = score > -torch.inf
    return Labels(torch.where(accepted[:, None, None], states[path], q.argmax(-1)), accepted, score)
