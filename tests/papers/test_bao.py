import math
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from reprobook.papers.bao import (
    charged_rewards,
    from_turns,
    involvement,
    pass_at_u,
    penalties,
    reward_to_go,
    shaped_rewards,
    standard_scores,
    turn_advantages,
)

GROUP = ("ppppA", "paaaaA", "pp" + "a" * 13, "pppaa!", "p" * 15, "p!")


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def scripted(*scripts):
    """p probes, a answers wrongly, A rightly, and a final ! runs out of tokens."""
    logs = []
    for script in scripts:
        turns = enumerate(script.rstrip("!"))
        logs.append(
            [{"answer": c != "p", "reward": c == "A", "tokens": 1 + t % 3} for t, c in turns]
        )
        logs[-1][-1]["exhausted"] = script.endswith("!")
    return from_turns(logs)


def close(found, expected, atol=1e-9):
    assert_close(found, torch.as_tensor(expected, dtype=found.dtype), atol=atol, rtol=0)


@pytest.mark.reference
def test_shaping_and_advantages_match_the_released_code(reference):
    data = reference("bao")
    assert data["cases"]
    for case in data["cases"]:
        given = case["input"]
        rows = zip(given["is_answer"], given["reward"], given["tokens"], strict=True)
        episodes = from_turns(
            [
                [{"answer": a, "reward": r, "tokens": m} for a, r, m in zip(*row, strict=True)]
                for row in rows
            ]
        )
        group, gamma = len(episodes.reward), given["gamma"]
        rewards = shaped_rewards(
            episodes, lambda_ans=given["lambda_ans"], lambda_think=given["lambda_think"]
        )
        found = {
            "shaped_reward": rewards,
            "reward_to_go": reward_to_go(rewards, gamma),
            "score": standard_scores(rewards, group)[0],
            "advantage": turn_advantages(rewards, episodes.tokens, group, gamma=gamma),
        }
        assert set(found) == set(case["output"])
        for name, expected in case["output"].items():
            if name != "score":
                expected = [row + [0] * (rewards.shape[1] - len(row)) for row in expected]
            close(found[name], expected, data["atol"])


@pytest.mark.parametrize("form", ["released", "paper"])
def test_zero_coefficients_change_nothing(form):
    episodes = scripted(*GROUP)
    close(shaped_rewards(episodes, form=form, lambda_ans=0, lambda_think=0), episodes.reward)


def test_only_the_papers_form_penalises_a_success():
    episodes = scripted("aapaA")
    close(shaped_rewards(episodes), episodes.reward)
    close(shaped_rewards(episodes, form="paper"), [[0, -0.005, 0, 0, 0.995]])


def test_the_papers_thinking_penalty_needs_exhaustion_and_sums_to_the_unused_turns():
    episodes = scripted("pppaa!", "p!", "pppaa", "p" * 15 + "!", "p" * 16 + "!", "pA!")
    thinking = penalties(episodes, form="paper", lambda_think=0.1)[1]
    close(thinking.sum(1), [1.0, 1.4, 0, 0, 0, 0])
    close(thinking[0, :6], [0.2] * 5 + [0])


def test_a_five_turn_failure_with_one_repeat_has_the_known_score():
    close(standard_scores(shaped_rewards(scripted("pppaa", "A")), 2)[0], [-0.4717, 1])


def test_the_plain_cost_charges_every_answer_in_the_last_turn():
    rewards = charged_rewards(scripted("apA", "aa", "p"), 0.1)
    close(rewards, [[0, 0, 0.8], [0, -0.2, 0], [0, 0, 0]])


@pytest.mark.parametrize("gamma", [0, 0.8, 1])
def test_reward_to_go_matches_the_recursion(gamma):
    rewards = torch.randn(3, 7, generator=seeded())
    expected = rewards.clone()
    for t in reversed(range(6)):
        expected[:, t] += gamma * expected[:, t + 1]
    assert_close(reward_to_go(rewards, gamma), expected)


def test_the_mean_advantage_of_credited_tokens_is_z():
    episodes = scripted(*GROUP[:4], "paa" + "p" * 12, "p!")
    rewards = shaped_rewards(episodes)
    A, m = turn_advantages(rewards, episodes.tokens, 3), episodes.tokens
    credited = m * (reward_to_go(rewards) != 0)
    S = rewards.sum(1).round(decimals=4).view(2, 3)
    z = (S - S.mean(1, keepdim=True)) / (S.std(1, keepdim=True) + 1e-6)
    close((A * m).sum(1) / credited.sum(1), z.flatten())


def test_without_discount_a_success_is_credited_evenly():
    episodes = scripted("ppA", "ppp")
    A = turn_advantages(episodes.reward, episodes.tokens, 2, gamma=1)
    close(A[0], [math.sqrt(0.5)] * 3, 1e-5)


@pytest.mark.parametrize("fill", [False, True])
def test_equal_scores_give_no_advantage(fill):
    episodes = scripted("aA", "ppaA", "apA", "pp", "p", "ppp")
    assert not turn_advantages(
        charged_rewards(episodes, 0.1).float(), episodes.tokens, 3, fill=fill
    ).any()


def test_a_failure_counts_only_with_a_penalty_or_the_control():
    episodes, z = scripted("pppA", "paa"), -math.sqrt(0.5)
    plain = turn_advantages(episodes.reward, episodes.tokens, 2)
    filled = turn_advantages(episodes.reward, episodes.tokens, 2, fill=True)
    tiny = shaped_rewards(episodes, lambda_ans=1e-9, lambda_think=0)
    assert not plain[1].any()
    close(filled[0], plain[0])
    close(filled[1], [z, z, z, 0], 1e-5)
    close(turn_advantages(tiny, episodes.tokens, 2, gamma=1)[1], filled[1], 1e-5)


def test_pass_at_u_and_involvement_count_answers():
    episodes = scripted("ppA", "apaA", "aaaaa", "Aaa")
    close(pass_at_u(episodes, 5), [0.5, 0.5, 0.75, 0.75, 0.75])
    assert involvement(episodes) == pytest.approx((3, (1 / 3 + 3 / 4 + 2) / 4))


TURN = {"answer": True, "reward": 0, "tokens": 1}


@pytest.mark.parametrize(
    ("logs", "message"),
    [
        ([], "no episodes"),
        ([[]], "episode 0 must be a list"),
        ([TURN], "episode 0 must be a list"),
        ([[TURN, 3]], "turn 1: a turn must be a mapping"),
        ([[TURN], [{"answer": 1}]], "episode 1, turn 0: missing reward, tokens"),
        ([[TURN | {"reward": math.nan}]], "reward must be a finite"),
        ([[TURN | {"reward": -1}]], "reward must be a finite"),
        ([[TURN | {"tokens": 0}]], "tokens must be a whole"),
        ([[TURN | {"answer": "false"}]], "answer must be true or false"),
        ([[TURN | {"exhausted": True}, TURN]], "only the last"),
    ],
)
def test_bad_logs_are_refused(logs, message):
    with pytest.raises(ValueError, match=message):
        from_turns(logs)


def test_bad_arguments_are_refused():
    e = scripted("pa", "A")
    for message, call in {
        "form must be": lambda: penalties(e, form="code"),
        "lambda_ans must be": lambda: shaped_rewards(e, lambda_ans=-1),
        "w must be": lambda: charged_rewards(e, math.inf),
        "whole groups of 3": lambda: turn_advantages(e.reward, e.tokens, 3),
        "group must be": lambda: turn_advantages(e.reward, e.tokens, 1),
        "gamma must be": lambda: turn_advantages(e.reward, e.tokens, 2, gamma=2),
        "tokens must have shape": lambda: turn_advantages(e.reward, e.tokens[:1], 2),
        "first turn to its last": lambda: replace(e, tokens=e.tokens.flip(1)),
        "is padding": lambda: replace(e, answer=torch.ones_like(e.answer)),
        "not be negative": lambda: replace(e, reward=-e.reward),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
