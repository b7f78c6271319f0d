"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
from analysis import check_comparison, check_published


def versus(a, b, metric="accuracy"):
    """The last step of each, where a baseline has only step 0."""
    steps = {arm: 0 if arm in ("zero-shot", "balancing alone") else "step.max()" for arm in (a, b)}
    return "Alignment", [metric], [tuple(f'arm == "{x}" and step == {steps[x]}' for x in (a, b))]


# For each claim: its measurement, its metrics, and the pairs of arms that it compares.
COMPARISONS = {
    "released": versus("released recipe", "zero-shot"),
    "partner": versus("released recipe", "without DINOv2"),
    "balancing": versus("released recipe", "balancing alone"),
    "described": versus("paper's recipe", "zero-shot"),
    "gap": versus("released recipe", "zero-shot", "gap"),
    "orthogonal": versus("paper's recipe", "unconstrained"),
    "shuffled": versus("released recipe", "shuffled DINOv2"),
}


def test_the_stored_runs_give_the_published_effects():
    check_published("gpua")


@pytest.mark.parametrize("id", COMPARISONS)
def test_swapped_arms_flip_an_effect_and_identical_arms_give_zero(id):
    check_comparison("gpua", id, *COMPARISONS[id])
