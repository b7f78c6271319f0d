"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
import torch
from analysis import check_comparison, check_published, key_function

from reprobook.papers.pia import consistency_loss


def test_the_stored_runs_give_the_published_effects():
    check_published("pia")


@pytest.mark.parametrize(("id", "rival"), [("sft", "SFT"), ("matched", "SFT"), ("dpo", "DPO")])
def test_swapped_defences_flip_an_effect_and_identical_ones_give_zero(id, rival):
    pair = [f"arm == {arm!r}" for arm in ("PICL", rival)]
    check_comparison("pia", id, "Games", ["leak", "false", "matched"], [pair])


def test_swapped_searches_flip_their_effect_and_identical_ones_give_zero():
    pair = "arm == 'lineage'", "arm == 'genetic'"
    check_comparison("pia", "genetic", "Games", ["elites"], [pair])


def test_the_key_function_is_the_librarys():
    given = torch.randn(2, 4, 3, 200, generator=torch.Generator().manual_seed(0))
    found = key_function("pia", "consistency")(*given)
    torch.testing.assert_close(found, consistency_loss(*given, torch.ones(4, 3)))
