"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
from analysis import check_comparison, check_published

LAST = "arm == 'ORBIT' and step == step.max()"


def test_the_stored_runs_give_the_published_effects():
    check_published("orbit")


@pytest.mark.parametrize(
    ("id", "metric", "arm", "rival"),
    [
        ("engine", "labels", "arm == 'engine'", "smoothing"),
        ("verified", "reader", "arm == 'engine'", "smoothing"),
        ("calendar", "burden", LAST, "calendar"),
        ("wet", "burden", LAST, "wet"),
        ("rule", "burden", LAST, "rule"),
        ("pictures", "burden", LAST, "numbers"),
        ("history", "burden", "arm == 'numbers'", "one scan"),
    ],
)
def test_swapped_arms_flip_an_effect_and_identical_ones_give_zero(id, metric, arm, rival):
    check_comparison("orbit", id, "Clinics", [metric], [[arm, f"arm == {rival!r}"]])
