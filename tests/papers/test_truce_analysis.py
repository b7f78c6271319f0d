"""The signs and pairing of the chapter's effects, on its stored runs."""

import numpy as np
import pytest
from analysis import check_comparison, check_published, key_function


def test_the_stored_runs_give_the_published_effects():
    check_published("truce")


@pytest.mark.parametrize(
    ("id", "rival"), [("credit", "outcome only"), ("length", "one score"), ("pooling", "one batch")]
)
def test_swapped_arms_flip_an_effect_and_identical_ones_give_zero(id, rival):
    pairs = [
        [f"arm == {arm!r} and desks == {K} and clues == 0.5" for arm in ("credit", rival)]
        for K in ([3, 12] if id == "length" else [12])
    ]
    check_comparison("truce", id, "Teams", ["success"], pairs)


def test_the_key_function_runs_from_surprises_to_the_unexpected_outcome():
    V, credit = np.random.default_rng(0).random((3, 6)), key_function("truce", "credit")
    assert credit(V, 0).sum(1) == pytest.approx(V[:, -1] - V[:, 0])
    assert credit(V, 1) == pytest.approx(V[:, -1:] - V[:, :-1])
