"""From many tasks' proposals to the next prompts, one edit at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reprobook.blocks.checks import check_counts, check_numbers

from .credit import Review
from .lexicon import Lexicon
from .team import Agent, Edit, Rule, Team, apply_edit, edit_fault, message, rule_weights

__all__: list[str] = []

NOTICEABLE = 0.01  # the smallest vote that counts as a task's support
NO_RULE = Rule("", "")


class _Turns(NamedTuple):
    """One agent's N turns in a batch of T distinct requests."""

    requests: list[str]  # [N]
    actions: tuple[str, ...]  # [A]
    same: np.ndarray  # [N, A]: would this action have said the same?
    stakes: np.ndarray  # [T, N]: credit plus inertia, in the row of the turn's request

    def weights(self, rules: Sequence[Rule], embed: Lexicon) -> tuple[np.ndarray, np.ndarray]:
        """The rules' weights [N, R], and the same with 0 where a rule says something else."""
        w = rule_weights(self.requests, rules, embed)
        return w, w * self.same[:, [self.actions.index(rule.action) for rule in rules]]


def _turns(team: Team, name: str, reviews: Sequence[Review], inertia: float) -> _Turns:
    check_numbers(inertia=inertia)
    rows = {r: i for i, r in enumerate(sorted({review.episode.request for review in reviews}))}
    # A set in a fixed order: neither the order of reviews nor a repeated one changes the votes.
    found = sorted(
        {
            (review.episode.request, t, step.answer or "", step.message, credit)
            for review in reviews
            for t, (step, credit) in enumerate(
                zip(review.episode.steps, review.credits, strict=True)
            )
            if step.agent == name
        }
    )
    actions = team[name].actions
    same = np.zeros((len(found), len(actions)), dtype=bool)
    stakes = np.zeros((len(rows), len(found)), dtype=np.float32)
    for n, (request, _, answer, said, credit) in enumerate(found):
        same[n] = [message(action, answer) == said for action in actions]
        stakes[rows[request], n] = credit + inertia
    if not np.isfinite(stakes).all():
        raise ValueError("a credit is NaN or infinite")
    return _Turns([turn[0] for turn in found], actions, same, stakes)


def _votes(agent: Agent, turns: _Turns, edits: Sequence[Edit], embed: Lexicon) -> np.ndarray:
    w, agreeing = turns.weights(agent.rules, embed)  # [N, R]
    olds = np.array([agent.rules.index(edit.old) if edit.old else -1 for edit in edits])
    kept = (np.arange(len(agent.rules))[:, None] != olds).astype(np.float32)  # [R, E]
    added, added_agreeing = turns.weights([edit.new or agent.rules[0] for edit in edits], embed)
    adds = np.array([edit.new is not None for edit in edits])
    before = agreeing.sum(1, keepdims=True) / w.sum(1, keepdims=True)
    after = (agreeing @ kept + adds * added_agreeing) / (w @ kept + adds * added)  # [N, E]
    return turns.stakes @ (after - before)


def _proposed(name: str, proposals: Sequence[Edit]) -> list[Edit]:
    own = {edit for edit in proposals if edit.agent == name}
    return sorted(own, key=lambda edit: (edit.old or NO_RULE) + (edit.new or NO_RULE))


def aggregate(
    team: Team,
    reviews: Sequence[Review],
    proposals: Sequence[Edit],
    embed: Lexicon,
    *,
    inertia: float = 0.1,
    edits: int = 2,
    support: int = 2,
) -> Team:
    """Apply up to ``edits`` proposals to each agent, one at a time, counting the votes afresh.

    The winner has the largest positive sum of votes, and the ``support`` of that many requests.
    A request's vote sums, over the agent's turns, the credit plus ``inertia``, times the edit's
    change to the probability of what the agent said. No new episode is played.
    """
    check_counts(edits=edits, support=support)
    for name in list(team):
        turns = _turns(team, name, reviews, inertia)
        own = _proposed(name, proposals)
        for _ in range(edits):
            if not (candidates := [edit for edit in own if not edit_fault(team, edit)]):
                break
            v = _votes(team[name], turns, candidates, embed)
            scores = np.where((v > NOTICEABLE).sum(0) >= support, v.sum(0), 0)
            if scores.max() <= 0:
                break
            team = apply_edit(team, candidates[scores.argmax()])
    return team
