"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
import torch
from analysis import check_comparison, check_published, key_function
from torch.nn import functional as F

from reprobook.papers.dil import dcd_loss


def versus(a, b, metric="accuracy", noise="== 0"):
    return "Tasks", [metric], [tuple(f"arm == '{arm}' and noise {noise}" for arm in (a, b))]


# For each claim: its measurement, its metrics, and the pairs of arms that it compares.
COMPARISONS = {
    "usp": versus("DiL", "USP"),
    "robust": versus("DiL", "USP", noise=">= 0"),
    "fixmatch": versus("DiL", "replay and FixMatch"),
    "chunks": versus("DiL", "USP with DCD", "crossed"),
    "retention": versus("USP with DCD", "USP", "old"),
    "any": versus("USP with DCD", "USP, not distilled"),
    "distils": versus("USP", "USP, not distilled"),
}


def test_the_stored_runs_give_the_published_effects():
    check_published("dil")


@pytest.mark.parametrize("id", COMPARISONS)
def test_swapped_arms_flip_an_effect_and_identical_arms_give_zero(id):
    check_comparison("dil", id, *COMPARISONS[id])


def test_the_chapters_loss_is_the_librarys():
    teacher, student, anchors = F.normalize(torch.arange(54.0).square().cos().view(9, 6)).split(3)
    found = key_function("dil", "distil")(teacher, student, anchors, torch.tensor([1, 1, 0.3]), 3)
    torch.testing.assert_close(found, dcd_loss(teacher, student, anchors, 2, k=3))
