"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
import torch
from analysis import check_published, check_saving, copying, effects, key_function

from reprobook.papers import ropa

PAIRS = {"adaptive": ("our ROPA", "our ROPA, full band"), "slope": ("one slope", "our ROPA")}


def test_the_stored_runs_give_the_published_effects():
    check_published("ropa")


@pytest.mark.parametrize("id", PAIRS)
def test_swapped_solvers_invert_a_saving_and_identical_ones_save_nothing(id):
    check_saving("ropa", id, "Mixtures", "rounds", *PAIRS[id])


@pytest.mark.parametrize("like", ["ParaDiGMS", "ParaDiGMS at 0.003"])
def test_a_solver_on_the_curve_of_paradigms_saves_nothing(like):
    moves = [(f"arm == '{arm}'", f"arm == '{like}'") for arm in ("our ROPA", "ParaDiGMS, copying")]
    found = effects("ropa", copying("Images", ["rounds", "errors"], *moves))
    assert [*found["images"], *found["guess"]] == pytest.approx([0] * 2 * len(found["guess"]))


def test_the_key_function_is_the_librarys():
    dx, dv = torch.randn(2, 3, 8, 4, generator=torch.Generator().manual_seed(0))
    w = ropa.Window(*[dx] * 10)._replace(h=torch.full((3, 8, 1), 0.2), dv=dv)
    assert torch.equal(key_function("ropa", "bandwidth")(w, 1), ropa.adaptive_width(w, 1))
