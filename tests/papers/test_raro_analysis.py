"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
import torch
from analysis import check_published, copying, effects, key_function

from reprobook.papers.raro import payoffs


def test_the_stored_runs_give_the_published_effects():
    check_published("raro")


@pytest.mark.parametrize(("id", "rival"), [("replay", "no replay"), ("ties", "no ties")])
def test_swapped_arms_flip_an_effect_and_identical_ones_give_zero(id, rival):
    found = effects("raro")[id]
    pair = ("arm == 'RARO'", f"arm == {rival!r}")
    assert effects("raro", copying("Training", ["sampled"], pair))[id] == pytest.approx(0)
    swapped = effects("raro", copying("Training", ["sampled"], pair, pair[::-1]))[id]
    assert -swapped == pytest.approx(found)


def test_a_first_attempt_like_imitations_gains_nothing():
    def change(_, runs):
        return runs.assign(first=runs.unit.map(runs[runs.arm == "SFT"].set_index("unit").sampled))

    assert effects("raro", change)["first"] == pytest.approx(0)


def test_the_key_function_is_the_librarys():
    verdicts, slots = torch.cartesian_prod(torch.arange(3), torch.arange(2)).T
    found = key_function("raro", "pay")(verdicts, slots)
    torch.testing.assert_close(found, payoffs(verdicts, slots))
