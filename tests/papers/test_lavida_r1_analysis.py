"""The signs and pairing of the chapter's effects, on its stored runs."""

import pytest
import torch
from analysis import check_comparison, check_published, key_function

from reprobook.blocks.policy_gradient import policy_loss
from reprobook.papers.lavida_r1 import Estimator, log_likelihood, masked_log_p


def test_the_stored_runs_give_the_published_effects():
    check_published("lavida_r1")


@pytest.mark.parametrize(
    ("id", "rival", "metric"),
    [
        ("grpo", "GRPO", "reward"),
        ("forcing", "never force", "sums"),
        ("excess", "always force", "sums"),
        ("views", "independent masks", "reward"),
        ("tree", "no tree search", "boxes"),
    ],
)
def test_swapped_arms_flip_an_effect_and_identical_ones_give_zero(id, rival, metric):
    pair = ("arm == 'LaViDa-R1'", f"arm == {rival!r}")
    check_comparison("lavida_r1", id, "Training", [metric], [pair])


def test_the_key_function_is_the_librarys():
    torch.manual_seed(0)
    x, y, A = torch.randn(6, 4, 3), torch.randint(3, (6, 4)), torch.randn(6)
    views = Estimator().draw(6, 4)

    def model(x, y):
        return x * y.sum(1)[:, None, None]

    def f(S):
        return masked_log_p(model, x, y, S[None])[0].sum(1)

    found = key_function("lavida_r1", "unified_loss")(f, views.masks[0], A)
    torch.testing.assert_close(found, policy_loss(log_likelihood(model, x, y, views), A))
