"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
import torch
from analysis import check_comparison, check_published, effects, key_function

from reprobook.papers.bao import from_turns, shaped_rewards


def test_the_stored_runs_give_the_published_effects():
    check_published("bao")


@pytest.mark.parametrize(
    ("id", "rival"), [("first", "RL alone"), ("score", "RL alone"), ("fewer", "no penalty")]
)
def test_swapped_arms_flip_an_effect_and_identical_ones_give_zero(id, rival):
    pair = "arm == 'BAO'", f"arm == {rival!r}"
    check_comparison("bao", id, "Agents", ["first", "success", "U"], [pair])


@pytest.mark.parametrize("id", ["price", "timetable"])
def test_a_rival_is_read_at_equal_effort(id):
    def change(name, runs):
        runs["success"] = 10 * runs.U + 3 * (runs.arm == "BAO")
        return runs

    assert effects("bao", change)[id] == pytest.approx(3)


@pytest.mark.parametrize("form", ["released", "paper"])
def test_the_key_function_is_the_librarys(form):
    scripts = ["apaaA", "aapaa", "pp"]
    e = from_turns(
        [[{"answer": c != "p", "reward": c == "A", "tokens": 1} for c in s] for s in scripts]
    )
    found = key_function("bao", "shape")(e.reward, e.answer, released=form == "released")
    torch.testing.assert_close(found, shaped_rewards(e, form=form, lambda_think=0))
