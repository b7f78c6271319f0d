"""TRUCE's reconstruction, on made-up requests and a bag-of-words encoder."""

import random
import zlib

import numpy as np
import pytest
import torch

from reprobook.papers.truce import (
    Edit,
    Episode,
    Lexicon,
    PhraseEditor,
    Review,
    Rule,
    Step,
    Task,
    ValueCritic,
    aggregate,
    apply_edit,
    help_desk,
    optimise,
    phrases,
    play,
    prompt_diff,
    segment,
    segment_credit,
)
from reprobook.papers.truce.requests import LABELS, service_requests
from reprobook.papers.truce.team import edit_fault, message

KIN = {"wifi": "network", "printer": "hardware", "salary": "pay", "holiday": "leave"}


def bag_of_words(texts):
    """Random word vectors, in which each cue leans a little towards its label."""

    def word(w):
        own = torch.randn(384, generator=torch.Generator().manual_seed(zlib.crc32(w.encode())))
        return own + 0.2 * word(KIN[w]) if w in KIN else own

    return torch.stack([sum(map(word, text.split())) for text in texts])


EMBED = Lexicon(bag_of_words)
TEAM = help_desk({"tech": ["network", "hardware"], "people": ["pay", "leave"]})
TASKS = [Task(f"{cue} {n}", label) for cue, label in KIN.items() for n in range(8)]
EPISODES = play(TEAM, TASKS * 2, EMBED, 0)
REVIEWS = ValueCritic(EMBED)(EPISODES)
PROPOSALS = PhraseEditor(EMBED)(TEAM, REVIEWS)
FAILURE = next(e for e in EPISODES if not e.success)
BLAMED = Review(FAILURE, (-1.0, *[0.0] * (len(FAILURE.steps) - 1)))


def chances(team, name, request, answer=None):
    """The probability of each message, by the page's formula."""
    found = {}
    for rule in team[name].rules:
        x, y = EMBED([request, rule.phrase]).astype(float)
        said = message(rule.action, answer)
        found[said] = found.get(said, 0) + np.exp(x @ y / 0.05)
    return {said: weight / sum(found.values()) for said, weight in found.items()}


def exact(task, said, answer, left):
    """The chance of success after a message, by enumeration."""
    if said == "accept":
        return float(answer == task.label)
    if not left:
        return 0.0
    name, answer = "dispatcher" if said == "return" else said.removeprefix("send to "), None
    if said.startswith("answer "):
        name, answer = "reviewer", said.removeprefix("answer ")
    options = chances(TEAM, name, task.request, answer)
    return sum(p * exact(task, m, answer, left - 1) for m, p in options.items())


def success(team):
    return np.mean([e.success for e in play(team, TASKS * 10, EMBED, 99)])


def test_episodes_follow_the_protocol_and_repeat_with_the_seed():
    assert play(TEAM, TASKS * 2, EMBED, 0) == EPISODES != play(TEAM, TASKS * 2, EMBED, 1)
    for task, episode in zip(TASKS * 2, EPISODES, strict=True):
        last = episode.steps[-1]
        assert episode.steps[0].agent == "dispatcher"
        assert last.message == "accept" or len(episode.steps) == 8
        assert episode.success == (last.message == "accept" and last.answer == task.label)
    assert Episode._fields == ("request", "steps", "success")


def test_sampled_success_matches_enumeration():
    for task in TASKS[::8]:
        sampled = np.mean([e.success for e in play(TEAM, [task] * 3000, EMBED, 0, turns=6)])
        assert sampled == pytest.approx(exact(task, "return", None, 6), abs=0.025)


@pytest.mark.parametrize("cut", ["hand-over", "attempt", "none"])
def test_segments_rebuild_the_trajectory_and_their_credits_telescope(cut):
    critic = ValueCritic(EMBED, cut)
    for review, values in zip(critic(EPISODES), critic.values(EPISODES), strict=True):
        steps = review.episode.steps
        pieces = segment(steps, cut)
        assert tuple(steps[t] for piece in pieces for t in piece) == steps
        attempts = sum(step.agent == "dispatcher" for step in steps)
        assert len(pieces) == {"hand-over": len(steps), "attempt": attempts, "none": 1}[cut]
        total = sum(review.credits[piece.start] for piece in pieces)
        assert total == pytest.approx(review.episode.success - values[0])


def test_credit_is_the_change_in_value():
    assert segment_credit([0.75, 0.25, 0.5, 0], [range(2), range(2, 3)]) == (-0.25, -0.25, -0.5)


def test_the_critic_matches_a_plain_loop_that_leaves_the_episode_out():
    def situations(e):
        returns = np.cumsum([0] + [s.message == "return" for s in e.steps])
        return [(s.agent, s.answer, n) for s, n in zip(e.steps, returns, strict=False)]

    found = ValueCritic(EMBED).values(EPISODES[:5], EPISODES[5:])
    for b, episode in enumerate(EPISODES[:5]):
        for t, situation in enumerate(situations(episode)):
            peers = [e for i, e in enumerate(EPISODES) if i != b and situation in situations(e)]
            won = np.array([e.success for e in peers], dtype=float)
            cosines = EMBED([e.request for e in peers]) @ EMBED([episode.request])[0]
            w, mean = np.exp((cosines - 1) / 0.12), (won.sum() + 0.5) / (len(won) + 1)
            assert found[b][t] == pytest.approx((w @ won + 0.01 * mean) / (w.sum() + 0.01), 1e-4)


def test_a_constant_value_gives_no_credit_and_no_edits():
    flat = [
        Review(e, segment_credit([0.4] * (len(e.steps) + 1), segment(e.steps))) for e in EPISODES
    ]
    assert {c for review in flat for c in review.credits} == {0}
    assert PhraseEditor(EMBED)(TEAM, flat) == []


def test_the_editor_takes_phrases_from_the_request_and_moves_away_from_blame():
    assert phrases("Can I get 2 train tickets, please?") == ("train", "tickets", "train tickets")
    fired = FAILURE.steps[0].rule
    (other,) = set(TEAM["dispatcher"].actions) - {fired.action}
    (cue,) = phrases(FAILURE.request)
    assert set(PhraseEditor(EMBED)(TEAM, [BLAMED])) == {
        Edit("dispatcher", fired, None),
        Edit("dispatcher", fired, Rule(fired.phrase, other)),
        Edit("dispatcher", None, Rule(cue, other)),
    }
    praised = BLAMED._replace(credits=tuple(-c for c in BLAMED.credits))
    assert PhraseEditor(EMBED)(TEAM, [praised]) == [
        Edit("dispatcher", None, Rule(cue, fired.action))
    ]


def test_the_edit_with_the_most_votes_by_the_equation_wins():
    reviews = ValueCritic(EMBED)(EPISODES[:32])
    edits = [e for e in dict.fromkeys(PROPOSALS) if e.agent == "tech" and not edit_fault(TEAM, e)]
    assert len({(e.old is None, e.new is None) for e in edits}) == 3

    def total(edit):
        teams, votes = (TEAM, apply_edit(TEAM, edit)), 0
        for episode, credits in reviews:
            for step, credit in zip(episode.steps, credits, strict=True):
                if step.agent == "tech":
                    options = (chances(team, "tech", episode.request) for team in teams)
                    before, after = (p.get(step.message, 0) for p in options)
                    votes += (credit + 0.3) * (after - before)
        return votes

    edits.sort(key=total, reverse=True)
    assert total(edits[2]) > 0.05
    for n in range(3):
        found = aggregate(TEAM, reviews, edits[n:], EMBED, inertia=0.3, edits=1, support=1)
        assert found == apply_edit(TEAM, edits[n])


def test_an_edit_leaves_everything_else_as_it_was():
    old, new = TEAM["tech"].rules[1], Rule("printer", "answer hardware")
    for edit in (Edit("tech", None, new), Edit("tech", old, new), Edit("tech", old, None)):
        after = apply_edit(TEAM, edit)
        assert {**after, "tech": after["tech"]._replace(rules=TEAM["tech"].rules)} == TEAM
        lines = [f"{sign} {rule}" for sign, rule in zip("-+", edit[1:], strict=True) if rule]
        assert prompt_diff(TEAM["tech"], after["tech"]) == lines


def test_updates_ignore_order_and_duplicates_and_keep_the_roles():
    after = aggregate(TEAM, REVIEWS, PROPOSALS, EMBED)
    assert after != TEAM
    assert [(n, *a[:2]) for n, a in after.items()] == [(n, *a[:2]) for n, a in TEAM.items()]
    assert all(len(after[name].rules) <= len(TEAM[name].rules) + 2 for name in TEAM)
    reviews, proposals = (random.Random(0).sample(x * 2, 2 * len(x)) for x in (REVIEWS, PROPOSALS))
    assert aggregate(TEAM, reviews, proposals, EMBED) == after


def test_an_edit_needs_the_support_of_distinct_tasks():
    assert aggregate(TEAM, REVIEWS, PROPOSALS, EMBED, support=len(REVIEWS) + 1) == TEAM
    proposals = PhraseEditor(EMBED)(TEAM, [BLAMED])
    assert aggregate(TEAM, [BLAMED] * 5, proposals, EMBED) == TEAM
    assert aggregate(TEAM, [BLAMED], proposals, EMBED, support=1) != TEAM


def test_the_opposition_is_heard():
    step = Step("dispatcher", None, Rule("tech", "send to tech"), "send to tech")
    reviews = [
        Review(Episode(f"wifi {n}", (step,), False), (-1.0 if n < 2 else 1.0,)) for n in range(8)
    ]
    edit = [Edit("dispatcher", None, Rule("wifi", "send to people"))]
    assert aggregate(TEAM, reviews, edit, EMBED) == TEAM
    assert aggregate(TEAM, reviews[:2], edit, EMBED) == apply_edit(TEAM, edit[0])


def test_the_loop_learns():
    parts = ValueCritic(EMBED), PhraseEditor(EMBED)
    *_, last = optimise(TEAM, TASKS, EMBED, *parts, seed=0, rounds=6, batch=24)
    assert success(last.after) > success(TEAM) + 0.15


@pytest.mark.full
def test_the_requests_are_the_662_of_ten_services():
    tasks = service_requests()
    assert len({task.request for task in tasks}) == len(tasks) == 662
    assert {task.label for task in tasks} == set(LABELS.values())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: help_desk({}), "one desk or more"),
        (lambda: help_desk({"reviewer": ["a"]}), "call none"),
        (lambda: help_desk({"a": "pay"}), "list of labels"),
        (lambda: play(TEAM, [], EMBED, 0), "tasks must be"),
        (lambda: play(TEAM, [Task("x", "lunch")], EMBED, 0), "label 'lunch'"),
        (lambda: play(TEAM, [Task("x", "tech")], EMBED, 0), "label 'tech'"),
        (lambda: play(TEAM, TASKS, EMBED, 0, turns=2), "turns"),
        (lambda: segment(FAILURE.steps, "word"), "cut must be"),
        (lambda: segment_credit([0, 1], [range(2)]), "values needs"),
        (lambda: ValueCritic(EMBED, bandwidth=0), "bandwidth"),
        (lambda: apply_edit(TEAM, Edit("boss", None, None)), "no such agent"),
        (lambda: apply_edit(TEAM, Edit("tech", Rule("a", "b"), None)), "no such rule"),
        (lambda: aggregate(TEAM, REVIEWS, PROPOSALS, EMBED, inertia=np.nan), "inertia"),
        (lambda: next(optimise(TEAM, TASKS, EMBED, list, list, seed=0)), "batch"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
