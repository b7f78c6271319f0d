"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
from analysis import check_comparison, check_published

OWN, OTHER = (f"arm == 'AlignG' and context == '{context}'" for context in ("own", "other"))
# For each claim: its measurement, its metrics, and the pairs of arms that it compares.
COMPARISONS = {
    "static": ("VRD", ["F"], [(OWN, "arm == 'PE-Net'")]),
    "pooling": ("VRD", ["F"], [(OWN, "arm == 'mean pooling'")]),
    "swap": ("VRD", ["F"], [(OWN, OTHER)]),
    "generated": ("Generated", ["F"], [(OWN, "arm == 'PE-Net'")]),
}


def test_the_stored_runs_give_the_published_effects():
    check_published("aligng")


@pytest.mark.parametrize("id", COMPARISONS)
def test_swapped_arms_flip_an_effect_and_identical_arms_give_zero(id):
    check_comparison("aligng", id, *COMPARISONS[id])
