"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
import torch
from analysis import check_comparison, check_published, key_function

from reprobook.papers.dispersion import dispersion_loss

WEAK, STRONG = [("weight == 0", "weight == 1")], [("weight == 0", "weight == 4")]
# For each claim: its measurement, its metrics, and the pairs of arms that it compares.
COMPARISONS = {
    "widens": ("Training", ["last"], WEAK),
    "helps": ("Training", ["loss"], WEAK),
    "helps-strong": ("Training", ["loss"], STRONG),
    "accuracy": ("Training", ["accuracy"], WEAK),
}


def test_the_stored_runs_give_the_published_effects():
    check_published("dispersion")


@pytest.mark.parametrize("id", COMPARISONS)
def test_swapped_arms_flip_an_effect_and_identical_arms_give_zero(id):
    check_comparison("dispersion", id, *COMPARISONS[id])


def test_the_chapters_loss_is_the_librarys_less_a_constant():
    z = (torch.arange(120.0).square().cos().view(2, 6, 10) + 2).double().requires_grad_()
    ours, library = key_function("dispersion", "spread")(z, 0.5), dispersion_loss(z, tau=0.5)
    torch.testing.assert_close(ours + 0.01, library)
    torch.testing.assert_close(torch.autograd.grad(ours, z), torch.autograd.grad(library, z))
