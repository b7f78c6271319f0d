from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from reprobook.blocks.diffusion import alpha_bar, diffusion_loss
from reprobook.experiments.sad import training
from reprobook.experiments.sad.data import (
    clusters,
    digits,
    gaussian_denoiser,
    gaussian_fit,
    mixture_denoiser,
    mixture_fit,
    rank_one,
)
from reprobook.experiments.sad.dit import DiT
from reprobook.experiments.sad.unet import UNet
from reprobook.papers.sad import (
    alignment,
    average_geometry,
    extreme_rotations,
    initial_outputs,
    random_rotation,
    second_moment,
    sliced_wasserstein,
    spectrum,
)
from reprobook.papers.sad._population import stacked

WEIGHT = (1 / (1 - alpha_bar())).mean()  # E[1 / σ²]
LAMBDA = torch.tensor([1.0, 0.5, 0.2], dtype=torch.float64)


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def randn(*shape):
    return torch.randn(*shape, dtype=torch.float64)


def relative(a, b):
    return ((a - b).norm() / b.norm()).item()


class Net(nn.Module):
    """Computes `rule(self, x, t)` from a weight w, by default one standard normal draw."""

    def __init__(self, rule=lambda net, x, t: net.w + 0 * x, w=None):
        super().__init__()
        self.rule = rule
        self.w = nn.Parameter(torch.empty(2).normal_() if w is None else w)

    def forward(self, x, t):
        return self.rule(self, x, t)


@pytest.mark.reference
def test_reference_geometry_rotations_and_distances(reference):
    stored = reference("sad")
    assert stored["cases"]
    for case in stored["cases"]:
        given = {k: torch.tensor(v, dtype=torch.float64) for k, v in case["inputs"].items()}
        geometry, moment = second_moment(given["network_outputs"]), second_moment(given["data"])
        w_min, w_max = extreme_rotations(geometry, moment)
        sw, msw = sliced_wasserstein(given["data"], given["generated"], given["projections"])
        found = {
            "geometry": geometry,
            "geometry_eigenvalues": spectrum(geometry).values,
            "data_eigenvalues": spectrum(moment).values,
            "W_max": w_max,
            "W_min": w_min,
            "data_min": given["data"] @ w_min.T,
            "sw2": sw,
            "msw2": msw,
        }
        assert set(found) == set(case["outputs"])
        for name, value in found.items():
            expected = case["outputs"][name]
            np.testing.assert_allclose(
                value, expected, atol=stored["tolerance"], rtol=0, err_msg=name
            )


def test_the_geometry_is_positive_semidefinite_with_the_mean_squared_norm_as_its_trace():
    outputs = initial_outputs(DiT, torch.zeros(20, 1, 8, 8), torch.arange(20))
    geometry = second_moment(outputs)
    values, vectors = spectrum(geometry)
    assert values[-1] > -1e-12 and (values.diff() <= 0).all()
    assert_close(vectors * values @ vectors.T, geometry)
    assert_close(geometry.trace(), outputs.double().square().sum() / 20)


def test_the_linear_networks_geometry_is_phi_phi_transposed():
    phi = torch.randn(3, 3)

    def factory():
        return Net(lambda net, x, t: x @ (phi @ net.w).T, torch.empty(3, 3).normal_())

    geometry = average_geometry(factory, (3,), 50_000, probe=2.0)
    assert relative(geometry, WEIGHT * 12 * phi @ phi.T) < 0.04  # E‖x‖² = 3 × 2²


def test_drawing_steps_by_weight_equals_dividing_by_sigma():
    factory = partial(Net, lambda net, x, t: net.w * (1 + (t[:, None] > 3)) + 0 * x)
    expected = ((1 + (torch.arange(1000) > 3)) ** 2 / (1 - alpha_bar())).mean()
    assert relative(average_geometry(factory, (2,), 50_000, seed=3), expected * torch.eye(2)) < 0.04


def test_the_geometry_follows_its_seed_and_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    a, b, c = (average_geometry(Net, (2,), 10, seed=seed) for seed in (1, 1, 2))
    assert torch.equal(a, b) and not torch.equal(a, c)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    "factory",
    [partial(UNet, width=4, groups=2, levels=1), partial(DiT, size=4, width=8, layers=1)],
    ids=["unet", "dit"],
)
def test_stacked_networks_have_the_geometry_of_a_plain_loop(factory):
    x, t = torch.zeros(4000, 1, 4, 4), torch.zeros(4000).long()
    fast = stacked(factory, x, t).detach()
    slow = initial_outputs(factory, x[:400], t[:400], stack=False)
    assert len(fast.unique(dim=0)) == 4000
    assert relative(second_moment(slow), second_moment(fast)) < 0.25
    assert slow.square().mean().item() == pytest.approx(fast.square().mean().item(), rel=0.15)


@pytest.mark.parametrize("factory", [UNet, partial(UNet, padding="circular", levels=3), DiT])
def test_the_books_networks_take_the_fast_path(factory):
    assert stacked(factory, torch.zeros(2, 1, 8, 8), torch.arange(2)) is not None


def test_stacking_repeats_the_last_draw_and_gives_each_network_its_own_input():
    def factory():
        return Net(lambda net, x, t: net.w + x + t, torch.empty(2).normal_().uniform_(5, 6))

    x, t = 10 * torch.randn(2000, 2), torch.arange(2000) % 7
    w = stacked(factory, x, t) - x - t[:, None]
    assert 4.999 < w.min() < 5.01 and 5.99 < w.max() < 6.001


def hidden_state():
    net = Net(lambda net, x, t: net.w + net.extra + 0 * x)
    net.extra = torch.randn(2) * 8**0.5
    return net


@pytest.mark.parametrize(
    "factory",
    [
        lambda: Net(w=torch.empty(2).normal_().mul_(3)),
        lambda: Net(w=3 * torch.randn(2)),
        lambda: Net(w=torch.empty(2).normal_(0, 3 + torch.rand(1).item() / 100)),
        lambda: Net(lambda net, x, t: net.w * (3 if x.sum() > -1e9 else 0) + 0 * x),
        hidden_state,
    ],
    ids=["rescaled", "derived", "random scale", "branch", "hidden state"],
)
def test_networks_that_cannot_be_stacked_are_built_one_by_one(factory):
    assert stacked(factory, torch.zeros(2, 2), torch.arange(2)) is None
    assert relative(average_geometry(factory, (2,), 500), 9 * WEIGHT * torch.eye(2)) < 0.25


def test_the_dits_eigenvalues_come_in_fours():
    values = spectrum(average_geometry(partial(DiT, size=4, width=8), (1, 4, 4), 10_000)).values
    fours = values.view(4, 4)
    assert (fours[:, 0] / fours[:, 3] < 1.2).all() and fours[0, 3] > 2 * fours[1, 0]


def test_the_dit_puts_each_patch_back_where_it_was():
    model, x, t = DiT(), torch.randn(1, 1, 8, 8), torch.tensor([5])
    for block in model.body.blocks:
        nn.init.zeros_(block.attention_out.weight)
    moved = x.clone()
    moved[0, 0, 2, 5] += 1
    changed = (model(moved, t) != model(x, t))[0, 0]
    assert changed.nonzero().tolist() == [[2, 4], [2, 5], [3, 4], [3, 5]]


def test_the_extreme_rotations_bound_the_alignment():
    geometry, moment = second_moment(randn(9, 5)), second_moment(randn(9, 5))
    lam, c = spectrum(geometry).values, spectrum(moment).values
    low, high = (alignment(w, geometry, moment) for w in extreme_rotations(geometry, moment))
    assert (low, high) == pytest.approx(((lam @ c.flip(0)).item(), (lam @ c).item()))
    others = torch.stack([random_rotation(5, seeded(seed)) for seed in range(200)])
    assert all(low < alignment(w, geometry, moment) < high for w in others)
    assert others.mean(0).abs().max() < 0.12  # a plain QR would favour one sign
    for w in (*extreme_rotations(geometry, moment), others[0]):
        assert_close(w.T @ w, torch.eye(5).double())


def test_distances_with_known_values():
    x, shift = randn(50, 16), randn(16)
    assert sliced_wasserstein(x, x.flip(0)) == pytest.approx((0, 0), abs=1e-12)
    sw, msw = sliced_wasserstein(x, x + shift)
    assert sw == pytest.approx(shift.norm().item() / 4, rel=0.06)
    assert sw < msw <= shift.norm()
    zeros = sliced_wasserstein(0 * x, x).sw
    assert zeros == pytest.approx(x.square().mean().sqrt().item(), rel=0.02)


def test_rank_one_data_and_their_exact_denoiser():
    v = torch.tensor([0.6, 0, 0.8])
    data = rank_one(v, 40_000, seeded(1))
    assert relative(second_moment(data), 3 * v.outer(v)) < 0.03
    loss = diffusion_loss(gaussian_denoiser(3 * v.outer(v)), data, seeded())
    a = alpha_bar()
    assert loss.item() == pytest.approx((a / (3 * a + 1 - a)).mean().item(), rel=0.04)


def test_training_lowers_the_loss_and_follows_its_seed():
    x, network = rank_one(torch.ones(16) / 4, 100, seeded()), partial(DiT, size=4, layers=1)
    models = [training.fit(network, x, steps, 0.02, 1, "cpu") for steps in (1, 50, 50)]
    start, first, second = (training.held_out_loss(model, x, 0, "cpu") for model in models)
    assert first == second < 0.3 < start


def test_the_exact_denoiser_draws_its_data_and_a_gaussian_fit_has_their_moments():
    x = rank_one(torch.ones(4) / 2, 4000, seeded(1))
    drawn = training.draw(gaussian_denoiser(torch.ones(4, 4)), x, 100, 0, "cpu")
    for found in (drawn, gaussian_fit(x + 3, 4000) - 3):
        assert relative(second_moment(found), torch.ones(4, 4)) < 0.1


def test_a_mixture_finds_two_clouds_and_denoises_each_as_its_gaussian_would():
    near = torch.randn(300, 4)
    x = torch.cat([near - near.mean(0), 50 + torch.randn(100, 4)])
    groups, t = clusters(x, 2, 0), torch.arange(5) * 100
    assert (mixture_fit(groups, 4000)[:, 0] > 25).float().mean() == pytest.approx(0.25, abs=0.03)
    alone = gaussian_denoiser(near.T.cov(correction=0))
    assert_close(mixture_denoiser(groups, 0)(x[:5], t), alone(x[:5], t))


def test_the_splits_share_no_digit():
    parts = [digits(split) for split in ("train", "validation", "test")]
    assert [labels.bincount().tolist() for _, labels in parts] == [[300] * 5, [100] * 5, [100] * 5]
    assert len(torch.cat([pixels for pixels, _ in parts]).unique(dim=0)) == 2500


EYE, ROWS = torch.eye(2), torch.ones(3, 2)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: average_geometry(Net(), (2,), 5), "factory"),
        (lambda: average_geometry(lambda: 3, (2,), 5), "factory"),
        (lambda: average_geometry(lambda: Net(w=torch.zeros(2)), (2,), 5), "factory"),
        (lambda: average_geometry(lambda: Net(lambda net, x, t: net.w), (2,), 5), "factory"),
        (lambda: average_geometry(lambda: Net(lambda net, x, t: x / 0), (2,), 5), "factory"),
        (lambda: average_geometry(lambda: Net(lambda net, x, t: x * net.w), (2,), 5), "probe"),
        (lambda: average_geometry(UNet, (8, 8), 5), "shape"),
        (lambda: average_geometry(Net, 2, 5), "shape"),
        (lambda: average_geometry(Net, (0,), 5), "shape"),
        (lambda: average_geometry(Net, (2,), 0), "networks"),
        (lambda: average_geometry(Net, (2,), 5, probe=float("nan")), "probe"),
        (lambda: initial_outputs(Net, ROWS, torch.arange(2)), "t"),
        (lambda: second_moment(ROWS / 0), "x"),
        (lambda: second_moment(ROWS.long()), "x"),
        (lambda: spectrum(ROWS), "matrix"),
        (lambda: spectrum(ROWS[:2].tril()), "matrix"),
        (lambda: extreme_rotations(EYE / 0, EYE), "geometry"),
        (lambda: extreme_rotations(EYE, torch.eye(3)), "moment"),
        (lambda: alignment(2 * EYE, EYE, EYE), "rotation"),
        (lambda: alignment(torch.eye(3), EYE, EYE), "rotation"),
        (lambda: random_rotation(0, seeded()), "size"),
        (lambda: sliced_wasserstein(ROWS, ROWS[:2]), "y"),
        (lambda: sliced_wasserstein(ROWS, ROWS / 0), "y"),
        (lambda: sliced_wasserstein(ROWS, ROWS, 0 * ROWS), "projections"),
        (lambda: sliced_wasserstein(ROWS, ROWS, ROWS.T), "projections"),
    ],
)
def test_bad_input_is_named(call, name):
    with pytest.raises((ValueError, TypeError), match=rf"\b{name}\b"):
        call()
