"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
import torch
from analysis import check_comparison, check_published, effects, key_function

from reprobook.papers.sad import extreme_rotations, second_moment

COMPARISONS = {
    "minimal": ("sw", "unrotated"),
    "random": ("sw", "random"),
    "features": ("features", "unrotated"),
}


def test_the_stored_runs_give_the_published_effects():
    check_published("sad")


@pytest.mark.parametrize("id", COMPARISONS)
def test_swapped_rotations_flip_an_effect_and_identical_ones_give_zero(id):
    metric, rival = COMPARISONS[id]
    pair = [f"arm == '{arm}' and step == step.max()" for arm in ("minimal", rival)]
    check_comparison("sad", id, "Digits", [metric], [pair])


@pytest.mark.parametrize("slope", [-1, 0, 2])
def test_the_trend_recovers_a_planted_slope(slope):
    def plant(name, runs):
        if name != "Directions":
            return runs
        eigenvalue = runs.groupby(["unit", "ranks"]).eigenvalue.transform("max")
        return runs.assign(msw=eigenvalue ** (slope * 0.4342945))  # log₁₀ e

    found = effects("sad", plant)
    assert found["trend"] == pytest.approx(slope, abs=1e-5)
    assert found["graded"] == pytest.approx(slope, abs=1e-5)


def test_the_key_function_is_the_librarys():
    G, C = map(second_moment, torch.randn(2, 9, 5, generator=torch.Generator().manual_seed(0)))
    found = key_function("sad", "least_aligned")(G, C)
    torch.testing.assert_close(found, extreme_rotations(G, C)[0])
