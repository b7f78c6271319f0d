"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
import torch
from analysis import check_comparison, check_published, effects, key_function

from reprobook.papers.tele_lens import lens


def test_the_stored_runs_give_the_published_effects():
    check_published("tele_lens")


def test_swapped_arms_flip_the_gain_of_pivots_and_identical_ones_give_zero():
    pairs = [
        (f"arm == 'pivots of {name}'", f"arm == '{name}' and step == 100")
        for name in ("surprisal", "entropy")
    ]
    check_comparison("tele_lens", "pivots", "Apprentices", ["auroc"], pairs)


def test_one_far_sighted_layer_refutes_the_horizon():
    def change(name, runs):
        if name == "Reasoners":
            runs.loc[runs.arm == "layer 1", "parity"] = 90.0
        return runs

    assert effects("tele_lens", change)["horizon"] == pytest.approx(-40)


def test_a_lead_that_never_falls_has_not_faded():
    def change(name, runs):
        if name == "Foresight":
            runs["top 5"] = 50.0 + 10 * (runs.arm != "rival")
        return runs

    assert effects("tele_lens", change)["fades"] == pytest.approx(-10)


def test_the_key_function_is_the_librarys():
    given = torch.randn(5, 4, 4, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(key_function("tele_lens", "lens")(*given), lens(*given))
