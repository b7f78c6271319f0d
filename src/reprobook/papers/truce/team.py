"""A team whose prompts are lists of rules, and the edits that change one rule."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .lexicon import Lexicon

__all__: list[str] = []

TEMPERATURE = 0.05
DISPATCHER, REVIEWER = "dispatcher", "reviewer"
SEND, ANSWER, EXPECT = "send to ", "answer ", "accept only "


class Rule(NamedTuple):
    """If the request is about ``phrase``, take ``action``."""

    phrase: str
    action: str

    def __str__(self) -> str:
        return f'If it is about "{self.phrase}", {self.action}.'


class Agent(NamedTuple):
    """A fixed role and set of actions, and the rules that may be edited."""

    role: str
    actions: tuple[str, ...]
    rules: tuple[Rule, ...]


class Edit(NamedTuple):
    """Replace one rule of one agent. An addition has no ``old`` rule, a deletion no ``new``."""

    agent: str
    old: Rule | None
    new: Rule | None


Team = Mapping[str, Agent]


def _agent(role: str, *verbs: tuple[str, Sequence[str]]) -> Agent:
    rules = tuple(Rule(name, verb + name) for verb, names in verbs for name in dict.fromkeys(names))
    return Agent(role, tuple(rule.action for rule in rules), rules)


def help_desk(desks: Mapping[str, Sequence[str]]) -> dict[str, Agent]:
    """A dispatcher, a reviewer and these desks, each of which may answer with its own labels.

    Every action starts with one rule, whose phrase is the bare name of its desk or label.
    """
    if not desks or {DISPATCHER, REVIEWER} & set(desks):
        raise ValueError(f"give one desk or more, and call none {DISPATCHER!r} or {REVIEWER!r}")
    team = {DISPATCHER: _agent("Send each request to the right desk.", (SEND, list(desks)))}
    for desk, own in desks.items():
        if isinstance(own, str) or not own or not all(isinstance(x, str) and x for x in own):
            raise ValueError(f"the desk {desk!r} needs a list of labels, not {own!r}")
        others = [other for other in desks if other != desk]
        team[desk] = _agent("Label the request, or pass it on.", (ANSWER, own), (SEND, others))
    labels = [label for own in desks.values() for label in own]
    team[REVIEWER] = _agent("Accept the desk's label, or return the request.", (EXPECT, labels))
    return team


@lru_cache(maxsize=4096)
def message(action: str, answer: str | None) -> str:
    """What an action says. The reviewer's depends on the ``answer`` before it."""
    if action.startswith(EXPECT):
        return "accept" if action.removeprefix(EXPECT) == answer else "return"
    return action


def rule_weights(requests: Sequence[str], rules: Sequence[Rule], embed: Lexicon) -> np.ndarray:
    """Weights [requests, rules], in proportion to which an agent draws the rule to follow."""
    columns: dict[str, int] = {}  # many rules share a phrase
    order = [columns.setdefault(rule.phrase, len(columns)) for rule in rules]
    cosine = embed(requests) @ embed(list(columns)).T
    return np.exp(cosine / TEMPERATURE)[:, order]


def edit_fault(team: Team, edit: Edit) -> str | None:
    """Why an edit cannot be applied, or None if it can."""
    if (agent := team.get(edit.agent)) is None:
        return "the team has no such agent"
    if edit.old is not None and edit.old not in agent.rules:
        return "the agent has no such rule"
    if edit.new is None:
        if edit.old is None:
            return "it names no rule"
        return "an agent must keep one rule" if len(agent.rules) == 1 else None
    if edit.new.action not in agent.actions:
        return "the agent has no such action"
    return "the agent has that rule already" if edit.new in agent.rules else None


def apply_edit(team: Team, edit: Edit) -> dict[str, Agent]:
    """A new team that differs in this one rule."""
    if fault := edit_fault(team, edit):
        raise ValueError(f"cannot apply {edit}: {fault}")
    agent = team[edit.agent]
    rules = [edit.new if rule == edit.old else rule for rule in agent.rules]
    rules.append(edit.new if edit.old is None else None)
    return {**team, edit.agent: agent._replace(rules=tuple(filter(None, rules)))}


def prompt_diff(before: Agent, after: Agent) -> list[str]:
    """The rules removed (-) and added (+), one to a line. The order of rules has no effect."""
    removed = [f"- {rule}" for rule in before.rules if rule not in after.rules]
    return removed + [f"+ {rule}" for rule in after.rules if rule not in before.rules]
