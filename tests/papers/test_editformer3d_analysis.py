"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
import torch
from analysis import check_comparison, check_published, check_saving, key_function

from reprobook.papers.editformer3d import Block, DualGuidance


def test_the_stored_runs_give_the_published_effects():
    check_published("editformer3d")


@pytest.mark.parametrize(("id", "rival"), [("plain", "plain"), ("gates", "shared gate")])
def test_swapped_editors_invert_a_saving_and_identical_ones_save_nothing(id, rival):
    check_saving("editformer3d", id, "Editors", "chamfer", "full", rival)


def test_swapped_editors_flip_the_overlap():
    pair = ("arm == 'full'", "arm == 'plain'")
    check_comparison("editformer3d", "inside", "Editors", ["inside"], [pair])


def test_the_key_function_is_the_librarys():
    torch.manual_seed(0)
    adapter, (h, fine, semantic) = DualGuidance(Block(8, 2, 8)), torch.randn(3, 2, 5, 8)
    adapter.gates.reset_parameters()
    given = h, torch.randn(2, 8), fine, semantic
    found = key_function("editformer3d", "dual_guidance")(adapter, *given)
    torch.testing.assert_close(found, adapter(*given))
