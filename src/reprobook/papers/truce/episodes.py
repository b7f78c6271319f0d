"""Running a team on tasks."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from reprobook.blocks.checks import check_counts

from .lexicon import Lexicon
from .team import ANSWER, DISPATCHER, EXPECT, REVIEWER, SEND, Rule, Team, message, rule_weights

__all__: list[str] = []

# For one request: each agent's rules, and the running sum of their weights.
Choices = Mapping[str, tuple[Sequence[Rule], Sequence[float]]]


class Task(NamedTuple):
    """A request and its right label, which only the grading of an episode reads."""

    request: str
    label: str


class Step(NamedTuple):
    """One turn: who spoke, the answer under review if any, the rule that fired, what was said."""

    agent: str
    answer: str | None
    rule: Rule
    message: str


class Episode(NamedTuple):
    """All that an optimiser may see of a task. It does not hold the right label."""

    request: str
    steps: tuple[Step, ...]
    success: bool


def _choices(team: Team, requests: Sequence[str], embed: Lexicon) -> list[Choices]:
    # Sorted by action, so that the same random number tends to give the same action after an edit.
    rules = {name: sorted(agent.rules, key=lambda r: r[::-1]) for name, agent in team.items()}
    sums = {name: rule_weights(requests, rules[name], embed).cumsum(1).tolist() for name in team}
    return [{name: (rules[name], sums[name][i]) for name in team} for i in range(len(requests))]


def _episode(task: Task, choices: Choices, luck: Sequence[float]) -> Episode:
    """``luck`` has one number in [0, 1) for each turn that is allowed."""
    steps: list[Step] = []
    for u in luck:
        said = steps[-1].message if steps else "return"
        if said == "accept":
            break
        if said.startswith(ANSWER):
            agent, answer = REVIEWER, said.removeprefix(ANSWER)
        else:
            agent, answer = DISPATCHER if said == "return" else said.removeprefix(SEND), None
        rules, sums = choices[agent]
        rule = rules[bisect_left(sums, u * sums[-1])]
        steps.append(Step(agent, answer, rule, message(rule.action, answer)))
    success = steps[-1].message == "accept" and steps[-1].answer == task.label
    return Episode(task.request, tuple(steps), success)


def play(
    team: Team, tasks: Sequence[Task], embed: Lexicon, seed: int, turns: int = 8
) -> list[Episode]:
    """One episode for each task. It succeeds if the right label is accepted within ``turns``."""
    check_counts(3, turns=turns)
    if not tasks or not all(isinstance(task, Task) for task in tasks):
        raise ValueError("tasks must be a list of one Task(request, label) or more")
    labels = {action.removeprefix(EXPECT) for action in team[REVIEWER].actions}
    if unknown := sorted({task.label for task in tasks} - labels):
        raise ValueError(f"no desk can answer with the label {unknown[0]!r}")
    requests = list(dict.fromkeys(task.request for task in tasks))
    choices = dict(zip(requests, _choices(team, requests, embed), strict=True))
    luck = np.random.default_rng(seed).random((len(tasks), turns)).tolist()
    return [_episode(t, choices[t.request], u) for t, u in zip(tasks, luck, strict=True)]
