"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
import torch
from analysis import check_comparison, check_published, check_saving, key_function

from reprobook.papers.nova import channel_entropy

SAVINGS = {
    "ranking": ("garment", "NOVA's entropy", "chance"),
    "cache-whole": ("whole", "NOVA's entropy", "NOVA's entropy, no cache"),
    "adaptive": ("garment", "the paper's rule", "swapped"),
    "fastvar": ("garment", "NOVA", "FastVAR"),
}


def test_the_stored_runs_give_the_published_effects():
    check_published("nova")


@pytest.mark.parametrize("id", SAVINGS)
def test_swapped_arms_invert_a_saving_and_identical_arms_save_nothing(id):
    check_saving("nova", id, "Models", *SAVINGS[id])


def test_swapping_nova_with_stopping_early_flips_the_effect():
    pair = ("arm == 'NOVA, drawing'", "arm == 'stopping early, drawing'")
    check_comparison("nova", "drop", "Models", ["texture"], [pair])


def test_the_key_function_is_the_librarys():
    x = torch.randn(2, 5, 8, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(key_function("nova", "token_score")(x), channel_entropy(x))
