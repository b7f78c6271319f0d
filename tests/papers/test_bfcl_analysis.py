"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
import torch
from analysis import check_comparison, check_published, key_function

from reprobook.papers.bfcl_audio import add_noise


def test_the_stored_runs_give_the_published_effects():
    check_published("bfcl_audio")


@pytest.mark.parametrize(
    ("id", "arms"),
    [
        ("noise", ("clean", "loud cafe")),
        ("repair", ("fillers", "repair")),
        ("rival", ("loud cafe", "rival")),
        ("perfect", ("perfect", "written")),
    ],
)
def test_swapped_conditions_flip_an_effect_and_identical_ones_give_zero(id, arms):
    check_comparison("bfcl_audio", id, "Tasks", ["right"], [[f"arm == {arm!r}" for arm in arms]])


def test_swapped_speakers_flip_their_effect_and_identical_ones_give_zero():
    rooms = "", ", loud cafe"
    pairs = [[f"arm == '{who}{room}'" for who in ("real", "synthetic")] for room in rooms]
    check_comparison("bfcl_audio", "flatters", "Coffee", ["right"], pairs)


@pytest.mark.parametrize("length", [30, 100, 250])
def test_the_key_function_is_the_librarys(length):
    x, noise = torch.randn(100 + length, generator=torch.Generator().manual_seed(0)).tensor_split(
        [100]
    )
    torch.testing.assert_close(
        key_function("bfcl_audio", "mix")(x, noise, 5), add_noise(x, noise, 5)
    )
