"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
from analysis import check_comparison, check_published, copying, effects

EVERYONE = "arm == 'everyone' and step == 40"
# For each claim: its measurement, its metrics, and the pairs of arms that it compares.
COMPARISONS = {
    "replay": ("Clients", ["accuracy"], [("arm == 'DCU'", "arm == 'distillation alone'")]),
    "spared": ("Clients", ["retained"], [(EVERYONE, "arm == 'retraining'")]),
    "audit": ("Clients", ["relearning"], [("arm == 'no unlearning'", "arm == 'retraining'")]),
}


def test_the_stored_runs_give_the_published_effects():
    check_published("dcu")


@pytest.mark.parametrize("id", COMPARISONS)
def test_swapped_arms_flip_an_effect_and_identical_arms_give_zero(id):
    check_comparison("dcu", id, *COMPARISONS[id])


@pytest.mark.parametrize(("like", "sign"), [("retraining", 1), ("no unlearning", -1)])
def test_erasure_is_half_the_head_start_at_either_reference(like, sign):
    found = effects("dcu", copying("Clients", ["relearning"], (EVERYONE, f"arm == '{like}'")))
    assert found["erased"] == pytest.approx(sign * found["audit"] / 2, abs=1e-4)
