"""The chapter's simulated team, its critics and its editor."""

import numpy as np
import pytest

from reprobook.blocks.chat import Reply
from reprobook.experiments.truce import office
from reprobook.experiments.truce.chain import Batch, Chain
from reprobook.experiments.truce.critics import first_doubt, learned_values
from reprobook.experiments.truce.editor import improve, inferring, pooling

CHAIN = Chain(np.random.default_rng(0), desks=4, marks=6, alarms=0.5)


def play(count):
    return CHAIN.play(CHAIN.start, count, np.random.default_rng(1))


def test_sampled_episodes_match_the_exact_chances():
    batch, arrives = play(20_000), CHAIN.success(CHAIN.start) / 100
    V = CHAIN.true_values(CHAIN.start, batch)
    assert (CHAIN.start != CHAIN.right).sum() == 6 and CHAIN.success(CHAIN.right) == 100
    assert V.mean(0) == pytest.approx([arrives] * 5, abs=0.015)
    assert (batch.outcome != V[:, -1]).mean() == pytest.approx(0.15, abs=0.01)
    sound = V[:, 1:] > 0
    doubted = [batch.doubts[sound].mean(), batch.doubts[~sound].mean()]
    assert doubted == pytest.approx([0.1, 0.5], abs=0.01)


def test_a_learned_value_sees_neither_its_own_outcome_nor_later_doubts():
    batch = play(300)
    V = learned_values(batch)
    assert V[batch.doubts[:, 1], 2].mean() < V[~batch.doubts[:, 1], 2].mean() - 0.1
    batch.outcome[0], batch.doubts[0, 2] = 1 - batch.outcome[0], not batch.doubts[0, 2]
    changed = learned_values(batch)[0]
    assert changed[:3] == pytest.approx(V[0, :3]) and changed[3] != pytest.approx(V[0, 3])


def test_the_rule_of_thumb_blames_the_way_to_a_failures_first_doubt():
    batch = Batch(np.zeros((2, 3)), np.array([[0, 1, 1]] * 2, bool), np.array([0.0, 1]))
    assert first_doubt(batch).tolist() == [[-0.6, -1, 0], [0, 0, 0]]


@pytest.mark.parametrize("memory", [True, False])
def test_true_credit_mends_every_rule_and_reversed_credit_does_not(memory):
    def curve(sign):
        def critic(rules, batch):
            return sign * np.diff(CHAIN.true_values(rules, batch))

        rng = np.random.default_rng(2)
        return improve(CHAIN, pooling(critic, rng, 6, 2.0, memory), rng, 16, 200)

    assert len(curve(1)) == 17 and curve(1)[0] == CHAIN.success(CHAIN.start)
    assert curve(1)[-1] == 100 and curve(-1)[-1] <= curve(-1)[0]


def test_the_editor_makes_only_as_many_edits_as_it_may():
    def critic(rules, batch):
        return np.diff(CHAIN.true_values(rules, batch))

    edited = pooling(critic, np.random.default_rng(0), 2, 1.0)(CHAIN.start, play(500))
    changed = edited != CHAIN.start
    assert changed.sum() == 2 and (CHAIN.start != CHAIN.right)[changed].all()


def test_inference_mends_every_rule_from_outcomes():
    assert improve(CHAIN, inferring(CHAIN.start), np.random.default_rng(2), 8, 200)[-1] == 100


@pytest.mark.parametrize(
    ("reply", "score"), [("Send it to Facilities.", 1), ("IT or facilities", 0), ("IT", 0), ("", 0)]
)
def test_a_ticket_scores_only_if_the_right_desk_alone_is_named(reply, score):
    def chat(messages, tools=(), max_tokens=256):
        return Reply(reply)

    assert office.route(chat, office.PROMPTS, office.TRAIN[:1])[0].score == score
