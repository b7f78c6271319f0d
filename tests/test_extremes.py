"""Across the library: banned tokens, tiny scales, tensors from inference mode and absurd sizes."""

import math

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from reprobook.blocks import flow, sampling
from reprobook.blocks.transformer import TokenTransformer
from reprobook.experiments.sad.unet import UNet
from reprobook.papers import bao, dcu, dil, dispersion, gpua, nova, pia, ropa, sad, tele_lens, wicat

MASK = torch.tensor([[1, 1, 0], [1, 1, 1]])
HUGE = 10**12


def randn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def transformer(width=8):
    return TokenTransformer(vocabulary=5, context=9, width=width, layers=1, heads=1)


@pytest.mark.parametrize(
    "function",
    [
        dcu.distillation,
        lambda p, q: nova.predictive_entropy(p),
        lambda p, q: torch.stack([*tele_lens.token_scores(p, MASK).values()]),
    ],
)
def test_a_banned_token_is_as_good_as_absent(function):
    logits = randn(2, 2, 3, 5).requires_grad_()
    found, right = function(*F.pad(logits, (0, 2), value=-math.inf)), function(*logits)
    assert_close(found, right)
    assert_close(*(torch.autograd.grad(value.sum(), logits) for value in (found, right)))
    with pytest.raises(ValueError, match="bans every token"):
        function(*torch.full_like(logits, -math.inf))


def test_padding_may_be_nan_and_a_score_infinite():
    scores = torch.tensor([[1, 3, math.nan], [1, 2, 6]])
    assert tele_lens.pivot_mean(scores, MASK, 3).tolist() == [2, 3]
    forced = torch.tensor([[-math.inf, 0, math.inf]])
    assert nova.top_tokens(forced, torch.tensor([2])).tolist() == [[False, True, True]]


def test_an_additive_mask_is_not_read_inside_out():
    with pytest.raises(ValueError, match="only 0 and 1"):
        transformer()(MASK, -1e9 * (1 - MASK))


def test_small_rewards_have_the_advantages_of_large_ones():
    rewards, tokens = randn(4, 3).abs(), torch.ones(4, 3).long()
    found, right = (bao.turn_advantages(scale * rewards, tokens, 4) for scale in (1e-7, 1))
    assert_close(found, right, atol=1e-3, rtol=0)


def test_rewards_that_cancel_but_for_rounding_give_no_advantage():
    rewards = torch.tensor([[0.1, 0.2, -0.3], [1, 1, 1]], dtype=torch.float64)
    assert not bao.turn_advantages(rewards, torch.ones(2, 3).long(), 2, gamma=0)[0].any()


def test_a_probe_reads_small_states_as_it_reads_large_ones():
    def logits(h):
        probe = tele_lens.Probe(randn(4, 3), 2, generator=torch.Generator().manual_seed(0))
        examples = h, torch.arange(20) % 3
        return tele_lens.fit(probe, examples, examples, steps=2)(h)

    assert_close(logits(2.0**-30 * randn(20, 4)), logits(randn(20, 4)))


@pytest.mark.parametrize(
    "loss",
    [
        lambda x, fixed, mask: pia.consistency_loss(x, fixed, mask),
        lambda x, fixed, mask: dispersion.dispersion_loss(x, mask),
        lambda x, fixed, mask: dil.target_loss(x[0], mask[0].long(), fixed[0]),
        lambda x, fixed, mask: gpua.hinges(x[0], fixed[0], mask[0].long()),
    ],
)
def test_a_loss_takes_tensors_that_were_made_in_inference_mode(loss):
    x, usual = randn(2, 3, 5).requires_grad_(), (randn(2, 3, 5, seed=1), MASK.bool())
    with torch.inference_mode():
        frozen = [part.clone() for part in usual]
    assert_close(*(torch.autograd.grad(loss(x, *rest).sum(), x) for rest in (frozen, usual)))


@pytest.mark.parametrize(("n", "D"), [(5, 20), (70_000, 1)])
def test_the_default_directions_do_not_depend_on_how_they_are_split(n, D):
    x, y = randn(n, D), randn(n, D, seed=1)
    assert sad.sliced_wasserstein(x, y) == sad.sliced_wasserstein(x, y, randn(64 * D, D))


@pytest.mark.parametrize(
    "call",
    [
        lambda: transformer(width=10**6),
        lambda: sampling.sample(transformer(), [[0]], 4, group=HUGE),
        lambda: next(flow.integrate(lambda x, t: x, randn(1, 1), HUGE)),
        lambda: ropa.sample(lambda x, t: x, randn(1, 10**6), 10**6, window=10**6),
        lambda: ropa.sample(lambda x, t: x, randn(1, 100), 10**6, history=True),
        lambda: sad.sliced_wasserstein(randn(2, 3, 224, 224), randn(2, 3, 224, 224)),
        lambda: sad.second_moment(randn(2, 10**6)),
        lambda: sad.average_geometry(UNet, (1, 8, 8), HUGE),
        lambda: sad.random_rotation(10**6, torch.Generator()),
        lambda: dispersion.dispersion_loss(randn(1, 10**6, 1)),
        lambda: dispersion.mean_cosine(randn(1, 10**6, 1)),
        lambda: dispersion.cosine_histogram(randn(1, 3, 2), bins=HUGE),
        lambda: dil.allocate_blocks(HUGE, HUGE, 2),
        lambda: dil.chunked_targets([(0,)], 2, HUGE),
        lambda: dcu.Clients(HUGE, [2, 2]),
        lambda: dcu.pretrain(randn(2, 10**6), steps=1, seed=0),
        lambda: nova.resize(randn(1, 1, 1), (1, 1), (10**6, 10**6)),
        lambda: tele_lens.Probe(randn(2, 2), HUGE),
        lambda: wicat.register(randn(1, 9, 9), randn(3, 2), randn(3, 2), 10**6),
        lambda: wicat.fit_ridge(randn(3, 1, 10**6), randn(3, 1, 1)),
    ],
)
def test_an_absurd_size_is_refused_before_it_is_allocated(call):
    with pytest.raises(ValueError, match=r"GB of memory|too long|at most|whole number from 1 to"):
        call()
