"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
from analysis import check_comparison, check_published, effects, published


def arm(name, network):
    return f"arm == '{name}' and network == '{network}'"


FEW, MANY, NODES = "2 groups", "200 groups", "tuned at the nodes"
# For each claim: its measurement, its metrics, and the pairs of arms that it compares.
COMPARISONS = {
    "slow-modes": ("Regression", ["average"], [(arm("tuned", FEW), arm("tuned", MANY))]),
    "at-the-nodes": ("Regression", ["nodes"], [(arm(NODES, FEW), arm(NODES, MANY))]),
    "shared-step": ("Regression", ["average"], [(arm("tuned", FEW), arm("shared step", MANY))]),
    "no-links": ("Regression", ["nodes"], [(arm("short", "no links"), arm(NODES, "no links"))]),
    "heterogeneity": (
        "Regression",
        ["average"],
        [(arm("tuned", graph), arm("sorted", graph)) for graph in ("ring", "complete")],
    ),
    **{
        f"lenet-{data}": ("LeNet", ["average"], [(arm(data, FEW), arm(data, "25 groups"))])
        for data in ("similar", "skewed")
    },
}


def test_the_stored_runs_give_the_published_effects():
    check_published("dsgd")


@pytest.mark.parametrize("id", COMPARISONS)
def test_swapped_arms_flip_an_effect_and_identical_arms_give_zero(id):
    check_comparison("dsgd", id, *COMPARISONS[id])


def test_swapping_the_two_predictors_flips_the_ranking():
    swapped = effects("dsgd", lambda _, runs: runs.rename(columns={"G": "Q", "Q": "G"}))
    assert -swapped["ranking"] == pytest.approx(published("dsgd")["ranking"])
