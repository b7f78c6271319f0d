"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
import torch
from analysis import check_comparison, check_published, key_function

from reprobook.papers.wicat import WiCAT, masked_loss, random_mask

LAST = "arm == 'WiCAT' and step == step.max()"


def test_the_stored_runs_give_the_published_effects():
    check_published("wicat")


@pytest.mark.parametrize(
    ("id", "metric", "arm", "rival"),
    [
        ("pretraining", "0 labels", LAST, "untrained"),
        ("ridge", "0 labels", LAST, "pixels"),
        ("few", "20 labels", LAST, "pixels"),
        ("regions", "region", "arm == 'practised'", "pixels"),
        ("registration", "0 labels", "arm == 'pixels'", "unregistered"),
    ],
)
def test_swapped_arms_flip_an_effect_and_identical_ones_give_zero(id, metric, arm, rival):
    check_comparison("wicat", id, "Cohorts", [metric], [[arm, f"arm == {rival!r}"]])


def test_the_key_function_is_the_librarys():
    generator = torch.Generator().manual_seed(0)
    x, mask = torch.randn(2, 32, 64, generator=generator), random_mask(2, 32, 0.75, generator)
    given = WiCAT(width=16), x, *mask
    torch.testing.assert_close(key_function("wicat", "masked_loss")(*given), masked_loss(*given))
