import copy

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from reprobook.experiments.wicat.readout import fit_readout, principal_axes, window
from reprobook.experiments.wicat.rivals import best_gain, copy_nearest, interpolation_weights
from reprobook.papers.wicat import (
    WiCAT,
    fit_affine,
    fit_ridge,
    hide_region,
    masked_loss,
    patchify,
    pretrain,
    r_squared,
    random_mask,
    register,
    rms_norm,
    rotate,
    standardise,
    token_ids,
    unpatchify,
)

TEMPLATE = torch.tensor([[-0.5, -0.5], [0.5, -0.4], [0.0, 0.6], [0.1, 0.0]])


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def small(**options):
    return WiCAT(**{"size": 8, "patch": 4, "width": 16, "heads": 2} | options)


@pytest.fixture
def model():
    return small().requires_grad_(False)


@pytest.mark.reference
def test_the_released_codes_numbers(reference):
    file = reference("wicat")
    assert file["cases"]
    for case in file["cases"]:
        movie, q = (torch.tensor(case["inputs"][name]) for name in ("movie", "q"))
        patches = patchify(movie[None], case["inputs"]["patch_size"])[0]
        frame, place = token_ids(torch.arange(len(patches)), len(patches) // len(movie))
        found = {"patches": patches, "time_ids": frame, "patch_ids": place}
        found |= {"q_rotated": rotate(q, frame), "q_rmsnorm": rms_norm(q)}
        assert set(found) == set(case["outputs"])
        for name, expected in case["outputs"].items():
            assert_close(found[name], torch.tensor(expected), atol=file["tolerance"], rtol=0)


@pytest.mark.parametrize("shape", [(8, 8), (5, 7), (3, 9)])
def test_unpatching_undoes_patching(shape):
    movie = randn(2, 3, *shape)
    assert torch.equal(unpatchify(patchify(movie, 4), *shape), movie)


def test_the_encoder_against_a_plain_loop():
    model = small(layers=1).requires_grad_(False)
    patches, index, block = randn(3, 16), torch.tensor([1, 6, 11]), model.blocks[0]
    first, _, second = model.tokeniser
    x = (patches @ first.weight.T + first.bias).tanh() @ second.weight.T + second.bias
    x = x + model.place.weight[[1, 2, 3]]
    q, k, v = (f(rms_norm(x)).view(3, 2, 8) for f in (block.query, block.key, block.value))
    read = torch.zeros(3, 2, 8)
    for i, head in np.ndindex(3, 2):  # token i lies in frame i
        scores = [q[i, head] @ rotate(k[j, head], torch.tensor(j - i)) for j in range(3)]
        read[i, head] = (torch.stack(scores) / 8**0.5).softmax(0) @ v[:, head]
    x = x + block.out(read.flatten(1))
    x = x + block.down(F.gelu(block.gate(rms_norm(x))) * block.up(rms_norm(x)))
    assert_close(model.encode(patches[None], index[None])[0], rms_norm(x))


def test_only_gaps_between_frames_matter(model):
    patches, index = randn(1, 12, 16), torch.arange(12)[None]
    latents = model.encode(patches, index)
    assert_close(model.encode(patches, index + 4 * 7), latents, atol=1e-5, rtol=0)
    assert (model.encode(patches, index + 4 * (index // 4)) - latents).abs().max() > 1e-3


def test_place_enters_only_through_its_vectors(model):
    movies = randn(2, 3, 8, 8)
    swapped = movies.clone()
    swapped[:, 1] = movies[:, 1].roll(4, -1)
    assert (model.features(swapped) - model.features(movies)).abs().max() > 1e-3
    model.place.weight.zero_()
    assert_close(model.features(swapped), model.features(movies))


def test_features_are_each_frames_mean_latent_and_repeat_exactly(model):
    movies = randn(20, 3, 8, 8)
    features = model.train().features(movies)
    assert torch.equal(features, model.features(movies))
    latents = model.encode(patchify(movies[19:], 4), torch.arange(12)[None])
    assert_close(features[19, 1], latents[0, 4:8].mean(0))
    assert_close(model.features(movies, mean=False)[19, 1], latents[0, 4:8].flatten())


def test_hidden_pixels_change_no_prediction(model):
    movies, (visible, hidden) = randn(20, 3, 8, 8), random_mask(20, 12, 0.75)
    changed = patchify(movies, 4).scatter(1, hidden[..., None].expand(-1, -1, 16), 9.0)
    expected = model.reconstruct(movies, visible)
    assert torch.equal(model.reconstruct(unpatchify(changed, 8, 8), visible), expected)
    assert not torch.allclose(model.reconstruct(movies + 1, visible), expected)


def test_the_loss_scores_hidden_tokens_alone_and_a_sample_of_them_is_unbiased(model):
    movies, (visible, hidden) = randn(2, 3, 8, 8), random_mask(2, 12, 0.75)
    patches = patchify(movies, 4)
    errors = (patchify(model.reconstruct(movies, visible), 4) - patches).square()
    expected = torch.stack([errors[b, i].mean() for b in range(2) for i in hidden[b]]).mean()
    assert_close(masked_loss(model, patches, visible, hidden), expected)
    parts = [masked_loss(model, patches, visible, part) for part in hidden.split(3, 1)]
    assert_close(torch.stack(parts).mean(), expected)


def test_a_mask_splits_the_tokens():
    visible, hidden = random_mask(3, 256, 0.9, torch.Generator().manual_seed(0))
    assert visible.shape == (3, 26)
    assert not torch.equal(visible[0], visible[1])
    assert (torch.cat([visible, hidden], 1).sort().values == torch.arange(256)).all()
    assert [random_mask(1, 4, ratio)[0].numel() for ratio in (0, 1)] == [3, 1]


def test_a_region_is_hidden_with_its_neighbourhood():
    region = torch.zeros(8, 8, dtype=torch.bool)
    region[1, 3] = True
    visible, pixels = hide_region(region, 4, frames=2)
    assert visible.tolist() == [2, 3, 6, 7]
    assert pixels[:4].all() and not pixels[4:].any()
    assert hide_region(region, 4, frames=1, margin=0)[0].tolist() == [1, 2, 3]


def test_pretraining_learns_is_seeded_and_adds_no_weight_for_more_animals():
    movies = randn(64, 1, 1, 1) * randn(1, 1, 8, 8, seed=1).expand(1, 3, 8, 8)
    first, state = small(layers=1), torch.get_rng_state()
    second, third = small(layers=1), small(layers=1)
    pretrain(first, movies, steps=80, ratio=0.75)
    assert (
        masked_loss(
            first, patchify(movies, 4), *random_mask(64, 12, 0.75, torch.Generator().manual_seed(0))
        )
        < 0.5 * movies.var()
    )
    assert torch.equal(pretrain(second, movies[:4], steps=2), pretrain(third, movies[:4], steps=2))
    assert [w.shape for w in first.parameters()] == [w.shape for w in second.parameters()]
    assert torch.equal(torch.get_rng_state(), state)


def test_practice_reads_inside_a_view_and_predicts_outside_it():
    model, views, calls = small(layers=1), [torch.arange(6), torch.arange(4, 12)], []
    model.register_forward_pre_hook(lambda _, arguments: calls.append(arguments[1:]))
    pretrain(model, randn(4, 3, 8, 8), steps=2, ratio=0.75, views=views)
    for view, (visible, wanted) in zip(views, calls, strict=True):
        assert torch.isin(visible, view).all() and not torch.isin(wanted, view).any()


def test_pretraining_takes_a_loss_of_ones_own_and_reports_each_step():
    def doubled(*given):
        return 2 * masked_loss(*given)

    movies, seen = randn(4, 3, 8, 8), []
    losses = pretrain(small(), movies, steps=2, loss=doubled, watch=seen.append)
    assert seen == [1, 2] and losses[0] == 2 * pretrain(small(), movies, steps=2)[0]


def test_three_exact_landmarks_recover_an_affine_map():
    affine = torch.tensor([[2.0, -1, 5], [0.5, 3, -7]])
    assert_close(fit_affine(TEMPLATE[:3], TEMPLATE[:3] @ affine[:, :2].T + affine[:, 2]), affine)


@pytest.mark.parametrize("zoom", [1, 8])
def test_registration_reads_each_atlas_position_from_the_camera(zoom):
    matrix, shift = zoom * torch.tensor([[8.0, 2], [-3, 7]]), zoom * torch.tensor([20.0, 14])
    ramps = torch.meshgrid(torch.arange(40.0 * zoom), torch.arange(30.0 * zoom), indexing="xy")
    found = register(torch.stack(ramps), TEMPLATE @ matrix.T + shift, TEMPLATE, size=16)
    axis = (2 * torch.arange(16) + 1) / 16 - 1
    expected = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1) @ matrix.T + shift
    assert_close(found.permute(1, 2, 0), expected, atol=0.1, rtol=0)


def test_a_fine_movie_is_averaged_and_missing_pixels_become_zero():
    assert register(randn(2, 128, 128), 64 * TEMPLATE + 63.5, TEMPLATE, size=16).std() < 0.15
    movie = 10 + randn(5, 8, 8)
    movie[:, 0, 0] = torch.nan
    found = standardise(register(movie, 4 * TEMPLATE + 3.5, TEMPLATE, size=8))
    assert found.isfinite().all() and not found[:, 0, 0].any()
    movie[2, 4, 4] = torch.nan
    with pytest.raises(ValueError, match="NaN"):
        register(movie, 4 * TEMPLATE + 3.5, TEMPLATE)


def test_standardising_removes_each_pixels_brightness():
    change = randn(2, 5, 4, 4)
    change -= change.mean((0, 1))
    expected = change / change.std(correction=0)
    assert_close(standardise(randn(4, 4, seed=1).mul(0.3).exp() * (1 + change / 10)), expected)
    assert_close(standardise(3 * change + 1, raw=False), expected)


def test_ridge_against_plain_cross_validation():
    x = randn(6, 4, 10).double() + 3
    y = x[..., :2] + randn(6, 4, 2, seed=1) - 5

    def solve(x, y, penalty):
        x, y = x.flatten(0, 1), y.flatten(0, 1)
        gram = (x - x.mean(0)).T @ (x - x.mean(0))
        gram += penalty * gram.diag().mean() * torch.eye(10)
        weight = torch.linalg.solve(gram, (x - x.mean(0)).T @ y)
        return lambda new: (new - x.mean(0)) @ weight + y.mean(0)

    def error(penalty):
        outs = [torch.arange(6) // 2 == fold for fold in range(3)]
        return sum((solve(x[~o], y[~o], penalty)(x[o]) - y[o]).square().sum() for o in outs)

    best, ridge = min(np.logspace(-5, 3, 17), key=error), fit_ridge(x, y)
    assert 1e-5 < best < 1e3 and ridge.penalty == pytest.approx(best)
    assert_close(ridge(x), solve(x, y, best)(x), atol=1e-5, rtol=0)
    assert_close(fit_ridge(0 * x, y)(x)[0, 0], y.mean((0, 1)))


def test_r_squared_averages_over_channels():
    truth = torch.tensor([[[0.0, 0], [2, 20]]])
    assert r_squared(torch.tensor([[[0.0, 10], [2, 10]]]), truth) == 0.5
    assert r_squared(truth + torch.tensor([2, 20]), truth) == -3


def test_the_window_spans_the_whole_trial():
    found = window(torch.arange(1.0, 11).view(1, 10, 1))[0]
    assert_close(found[5], torch.tensor([3, 4, 5, 6, 7, 8, 9, 0.3, 1]))
    assert_close(found[0], torch.tensor([1, 1, 1, 1, 2, 3, 4, 0, 4.5]))


@pytest.mark.parametrize("trials", [2, 30])
def test_principal_axes_against_numpy(trials):
    x = randn(trials, 4, 20) * torch.arange(20) + 50
    expected = np.linalg.eigh(np.cov(x.flatten(0, 1).numpy().T))[1][:, :-4:-1]
    assert np.allclose(abs(expected.T @ principal_axes(x, 3).numpy()), np.eye(3), atol=1e-3)


def test_the_readout_finds_a_lag_along_its_axes_alone():
    x = randn(60, 8, 3)
    y = x[:, [1, 2, 3, 4, 5, 6, 7, 7], :1]
    with_it, without = (fit_readout(x[:40], y[:40], axes) for axes in torch.eye(3).split([2, 1], 1))
    assert r_squared(with_it(x[40:]), y[40:]) > 0.99 and r_squared(without(x[40:]), y[40:]) < 0.1


def test_copying_takes_the_nearest_visible_frame_of_each_place():
    patches = torch.arange(1.0, 16).view(1, 15, 1)
    found = copy_nearest(patches, torch.tensor([[0, 12, 10]]), places=3).view(5, 3).T
    assert found.tolist() == [[1, 1, 1, 13, 13], [11] * 5, [0] * 5]
    assert best_gain(patches, 3 * patches) == 3


def test_interpolation_favours_near_pixels():
    known = torch.tensor([[True, False, False, True]])
    assert_close(interpolation_weights(known, ~known), torch.tensor([[16, 1], [1, 16]]) / 17)


MOVIES, LINE = randn(4, 3, 8, 8), torch.arange(4.0)[:, None].repeat(1, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: WiCAT(width=12), "multiple of twice"),
        (lambda m: m.features(MOVIES[0]), "movies must have shape"),
        (lambda m: m.features(MOVIES / 0), "NaN or infinity"),
        (lambda m: m.reconstruct(MOVIES, torch.tensor([12])), "from 0 to 11"),
        (lambda m: pretrain(m, MOVIES, steps=0), "steps"),
        (lambda m: pretrain(m, MOVIES, steps=1, ratio=90), "ratio"),
        (lambda m: pretrain(m, MOVIES, steps=1, views=[torch.arange(12)]), "some token hidden"),
        (lambda m: rotate(randn(2, 3), torch.arange(2)), "even width"),
        (lambda m: unpatchify(randn(1, 5, 16), 8, 8), "do not tile"),
        (lambda m: hide_region(torch.ones(8, 8, dtype=torch.bool), 4, 1), "no patch visible"),
        (lambda m: register(MOVIES, LINE, TEMPLATE), "one line"),
        (lambda m: register(MOVIES, 100 * TEMPLATE, TEMPLATE), "far outside the 8 x 8"),
        (lambda m: register(MOVIES, TEMPLATE[:3], TEMPLATE), "landmarks must have shape"),
        (lambda m: register(MOVIES.long(), TEMPLATE, TEMPLATE), "floating-point"),
        (lambda m: standardise(MOVIES), "raw=False"),
        (lambda m: standardise(torch.full((3, 2, 2), 0.1)), "never changes"),
        (lambda m: fit_ridge(randn(2, 3, 4), randn(2, 3, 1)), "at least 3 trials"),
        (lambda m: fit_ridge(randn(4, 3, 4), randn(4, 2, 1)), "y must have shape"),
        (lambda m: r_squared(randn(1, 3, 1), torch.ones(1, 3, 1)), "constant"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    before = copy.deepcopy(model := small(layers=1))
    with pytest.raises((TypeError, ValueError), match=message):
        call(model)
    assert all(map(torch.equal, model.parameters(), before.parameters()))
