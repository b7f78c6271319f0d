"""The parallel samplers against exact cases, plain loops and diffusers."""

import math

import pytest
import torch

from reprobook.blocks.flow import integrate
from reprobook.experiments.ropa.ddpm import load_ddpm
from reprobook.experiments.ropa.problems import mixture_velocity
from reprobook.experiments.ropa.race import measure, scalar_newton, tune
from reprobook.papers import ropa

PARALLEL = ropa.METHODS[1:]
SLIDING = ("paradigms", "parataa", "ropa")


def randn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


CENTRES, NOISE = 2 * randn(6, 4, seed=1), randn(5, 4)
FIELD = mixture_velocity(CENTRES, 0.2)
UNEVEN = torch.linspace(0, 1, 24, dtype=torch.float64) ** 1.3


def plain_window(method, noise, times, K, tolerance, init):
    """One sample, one state at a time, straight from the equations."""
    N, h = len(times) - 1, times.diff()
    x, b, rounds, last = dict.fromkeys(range(K + 1), noise), 0, 0, {}
    while b < N:
        steps = range(b, min(b + K, N))
        v = {n: FIELD(x[n][None], times[n][None])[0] for n in steps}
        d = {n: x[n + 1] - x[n] - h[n] * v[n] for n in steps}
        r = {n: x[b] + sum(h[j] * v[j] for j in range(b, n + 1)) - x[n + 1] for n in steps}
        change, M, top, bottom = dict(r), {}, 0, 1e-3
        for n in steps:
            M[n], width = torch.eye(4).double(), K
            if n in last:
                dx, dy, dv, dr = (
                    a - b for a, b in zip((x[n], x[n + 1], v[n], r[n]), last[n], strict=True)
                )
                top, bottom = top + dr @ r[n], bottom + dr @ dr
                if method == "parataa" and n > b:
                    change[n] = r[n] - top / bottom * (dy + dr)
                width = min(max(int(0.5 * dx.norm() / (h[n] * dv.norm())), 1), K)
                u = x[n] - times[n] * v[n]
                u = u / u.norm()
                kappa = h[n] * (u @ dv) * (u @ dx) / ((u @ dx) ** 2 + 0.01 * dx @ dx)
                M[n] = M[n] + kappa.clamp(-1, 1) * u.outer(u)
            if method == "ropa":
                z = 0 * noise
                for j in range(max(b, n - width + 1), n + 1):
                    z = M[j] @ z - d[j]
                change[n] = z / (1.01 if n > b else 1)
        last = {n: (x[n], x[n + 1], v[n], r[n]) for n in steps}
        x |= {n + 1: x[n + 1] + change[n] for n in steps}
        failed = [n for n in steps if change[n].square().mean().sqrt() > tolerance]
        end, b, rounds = steps[-1] + 1, min([*failed, steps[-1]]) + 1, rounds + 1
        for n in range(end + 1, min(b + K, N) + 1):
            x[n] = x[end] + (init == "extrapolate") * (times[n] - times[end]) * v[end - 1]
    return x[N], rounds


@pytest.mark.parametrize("init", ["copy", "extrapolate"])
@pytest.mark.parametrize("method", SLIDING)
def test_the_batched_window_matches_a_plain_loop(method, init):
    narrow = {"c": 0.5} if method == "ropa" else {}  # so that the band does adapt
    result = ropa.sample(
        FIELD, NOISE, UNEVEN, method, window=6, tolerance=0.003, init=init, **narrow
    )
    for i, noise in enumerate(NOISE):
        x, rounds = plain_window(method, noise, UNEVEN, 6, 0.003, init)
        torch.testing.assert_close(result.samples[i], x, atol=1e-9, rtol=0)
        assert result.rounds[i] == rounds


@pytest.mark.parametrize("method", ropa.METHODS)
def test_a_window_of_one_is_sequential(method):
    result = ropa.sample(FIELD, NOISE, UNEVEN, method, window=1, tolerance=1.0)
    torch.testing.assert_close(result.samples, [*integrate(FIELD, NOISE, UNEVEN)][-1])
    assert result.rounds.tolist() == result.evaluations.tolist() == [23] * 5


@pytest.mark.parametrize("steps", [1, 2, 3, 7, 20])
@pytest.mark.parametrize("window", [2, 8, 64])
@pytest.mark.parametrize(
    ("method", "order"), [*((m, 1) for m in PARALLEL), *((m, 2) for m in SLIDING)]
)
def test_zero_tolerance_is_sequential_within_n_rounds(method, order, window, steps):
    times = torch.linspace(0, 1, steps + 1) ** 1.3
    result = ropa.sample(FIELD, NOISE, times, method, window=window, tolerance=0, order=order)
    exact = ropa.sample(FIELD, NOISE, times, "sequential", order=order)
    torch.testing.assert_close(result.samples, exact.samples, atol=1e-9, rtol=0)
    assert result.rounds.max() <= steps


def test_a_full_undamped_band_without_curvature_is_paradigms():
    bare = ropa.sample(FIELD, NOISE, 30, bandwidth=8, damping=0, rank_one=False)
    picard = ropa.sample(FIELD, NOISE, 30, "paradigms")
    torch.testing.assert_close(bare.samples, picard.samples)
    assert torch.equal(bare.rounds, picard.rounds)


@pytest.mark.parametrize(
    "option",
    [{"bandwidth": 2}, {"bandwidth": "reversed"}, {"c": 0.2}, {"damping": 0}, {"rank_one": False}],
)
def test_each_ablation_changes_the_solver(option):
    full, ablated = (ropa.sample(FIELD, NOISE, 30, **o).samples for o in ({}, option))
    assert ropa.rmse(full, ablated).max() > 1e-6


def test_a_rule_of_your_own_sees_whose_states_it_corrects():
    shifts = 3 * randn(5, 4, seed=4)

    def field(x, t, shift):
        return FIELD(x - shift, t)

    def rule(w):
        torch.testing.assert_close(w.v[:, 0], field(w.x[:, 0], w.t[:, 0, 0], shifts[w.owner]))
        return ropa.picard(w.defect)

    own, named = (ropa.sample(field, NOISE, 30, m, condition=shifts) for m in (rule, "paradigms"))
    assert own.rounds.unique().numel() > 1
    assert torch.equal(own.samples, named.samples)


@pytest.mark.parametrize(("width", "cut"), [(1, True), (6, False)])
def test_a_band_of_your_own_is_used_and_its_cuts_are_counted(width, cut):
    row = measure((FIELD, NOISE, 30), None, window=6, band=lambda w: torch.full_like(w.h, width))
    named = ropa.sample(FIELD, NOISE, 30, window=6, bandwidth=width)
    assert torch.equal(row["drawn"], named.samples)
    assert row["cut"] == pytest.approx(
        100 * (1 - named.rounds.sum() / named.evaluations.sum()) * cut
    )


def test_one_slope_is_exact_for_a_uniform_field_once_it_has_seen_a_move():
    problem = (lambda x, t: -3 * x, NOISE, 20)
    result = ropa.sample(*problem, scalar_newton, window=20, tolerance=1e-9)
    assert result.rounds.max() == 3  # to move, to solve, and to see that nothing is left
    torch.testing.assert_close(result.samples, 0.85**20 * NOISE)


def test_a_tuned_tolerance_meets_its_target_and_saves_rounds():
    problem, arm = (FIELD, NOISE, 30), {"method": "paradigms"}
    exact = ropa.sample(*problem, "sequential").samples
    row = measure(problem, exact, tolerance=tune(problem, 0.001, 5, **arm), **arm)
    assert row["errors"].quantile(0.9) <= 0.001 and row["rounds"] < 20


def test_exact_jacobians_solve_an_affine_window_in_one_round():
    u = torch.nn.functional.normalize(randn(2, 6, 4), dim=-1)
    kappa, shift, x = randn(2, 6, 1, seed=1), randn(2, 6, 4, seed=2), randn(2, 7, 4, seed=3)

    def defect(x):
        start = x[:, :-1]
        return x[:, 1:] - (start + kappa * u * (u * start).sum(-1, keepdim=True) + shift)

    x[:, 1:] += ropa.banded_solve(defect(x), kappa, u, torch.full_like(kappa, 6))
    assert defect(x).abs().max() < 1e-12


@pytest.mark.parametrize(
    ("tolerance", "rounds", "value"),
    [(math.inf, 17, 0.363541918998), (1e-3, 24, 0.364161301558), (0, 50, 0.98**50)],
)
def test_chords_gives_the_numbers_of_its_authors_code(tolerance, rounds, value):
    one = torch.ones(1, 1, dtype=torch.float64)
    result = ropa.sample(lambda x, t: -x, one, 50, "chords", tolerance=tolerance)
    assert result.samples.item() == pytest.approx(value, abs=1e-11)
    assert result.rounds.item() == rounds


@pytest.mark.parametrize("method", ropa.METHODS)
def test_every_model_call_is_counted_and_fits_the_window(method):
    calls = []

    def spy(x, t, owner):
        calls.append(owner.bincount(minlength=5))
        return FIELD(x, t)

    result = ropa.sample(spy, NOISE, 30, method, window=4, condition=torch.arange(5), history=True)
    calls = torch.stack(calls)
    assert calls.max() <= 4
    assert torch.equal(calls.sum(0), result.evaluations)
    assert torch.equal((calls > 0).sum(0), result.rounds)
    assert torch.equal(result.history[..., 0].isfinite().sum(2), calls)


@pytest.mark.parametrize("method", ropa.METHODS)
def test_images_and_conditions_stay_with_their_sample(method):
    def field(x, t, shift):
        return FIELD(x.flatten(1) - shift, t).view(x.shape)

    noise, shifts = NOISE.view(5, 2, 2).clone(), randn(5, 4, seed=4)
    together = ropa.sample(field, noise, 30, method, condition=shifts)
    assert torch.equal(noise.flatten(1), NOISE)
    for i in range(5):
        alone = ropa.sample(field, noise[i : i + 1], 30, method, condition=shifts[i : i + 1])
        torch.testing.assert_close(alone.samples[0], together.samples[i])
        assert alone.rounds[0] == together.rounds[i]


def test_the_mixtures_velocity_follows_from_its_score():
    x, t = NOISE.clone().requires_grad_(), 0.6
    variance = (1 - t) ** 2 + (0.2 * t) ** 2
    log_density = (-(x[:, None] - t * CENTRES).square().sum(-1) / (2 * variance)).logsumexp(1)
    (score,) = torch.autograd.grad(log_density.sum(), x)
    velocity = FIELD(NOISE, NOISE.new_full((5,), t))
    torch.testing.assert_close((t * velocity - NOISE) / (1 - t), score)


@pytest.mark.parametrize(("predicts", "theirs"), [("noise", "epsilon"), ("clean", "sample")])
def test_a_denoisers_euler_steps_are_diffusers_ddim(predicts, theirs):
    from diffusers import DDIMScheduler

    def denoiser(x, timestep):
        return (x * (1 + timestep.view(-1, 1) / 1000)).tanh()

    scheduler, x = DDIMScheduler(clip_sample=False, prediction_type=theirs), NOISE
    scheduler.set_timesteps(12)
    for timestep in scheduler.timesteps:
        x = scheduler.step(denoiser(x, timestep), timestep, x).prev_sample
    problem = ropa.from_denoiser(denoiser, NOISE, scheduler.alphas_cumprod, 12, predicts)
    torch.testing.assert_close(ropa.sample(*problem, tolerance=0).samples, x, atol=1e-4, rtol=1e-4)


@pytest.mark.full
def test_the_pretrained_model_finds_the_noise_on_a_grey_image():
    unet, signal = load_ddpm()
    noise = randn(1, 3, 32, 32).float()
    with torch.no_grad():
        found = unet((1 - signal[300]).sqrt() * noise, 300).sample
    assert ropa.rmse(found, noise) < 0.2


@pytest.mark.parametrize(
    "bad",
    [
        {"velocity": None},
        {"velocity": lambda x, t: x[:, :1]},
        {"velocity": lambda x, t: x / 0},
        {"noise": NOISE[0]},
        {"noise": NOISE[:0]},
        {"noise": NOISE.long()},
        {"noise": NOISE / 0},
        {"times": 0},
        {"times": UNEVEN.flip(0)},
        {"times": UNEVEN[None]},
        {"method": "newton"},
        {"method": lambda w: w.h},
        {"method": lambda w: None},
        {"window": 0},
        {"window": 2.5},
        {"tolerance": -1},
        {"tolerance": math.nan},
        {"init": "zeros"},
        {"order": 3},
        {"order": 2, "method": "chords"},
        {"condition": torch.ones(2)},
        {"condition": torch.ones(5) / 0},
        {"bandwidth": 0},
        {"bandwidth": "wide"},
        {"damping": -0.1},
        {"damping": 0.1, "method": "paradigms"},
        {"rank_one": 2},
        {"ridge": 0, "method": "parataa"},
    ],
)
def test_bad_input_to_sample_is_named(bad):
    with pytest.raises((ValueError, TypeError), match=f"^{next(iter(bad))} "):
        ropa.sample(**{"velocity": FIELD, "noise": NOISE, "times": 10} | bad)


SIGNAL, BAND = torch.linspace(0.99, 0.01, 10), torch.ones(2, 3, 4)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("times", lambda: ropa.sample(*ropa.from_denoiser(FIELD, NOISE, SIGNAL, 5)[:2], 7)),
        ("defect", lambda: ropa.picard(NOISE)),
        ("defect", lambda: ropa.picard(BAND / 0)),
        ("kappa", lambda: ropa.banded_solve(BAND, BAND, BAND, BAND[..., :1])),
        ("u", lambda: ropa.banded_solve(BAND, BAND[..., :1], BAND[:1], BAND[..., :1])),
        ("bandwidth", lambda: ropa.sample(FIELD, NOISE, 9, lambda w: ropa.banded_newton(w, "all"))),
        ("ridge", lambda: ropa.sample(FIELD, NOISE, 9, lambda w: ropa.anderson(w, -1))),
        ("a and b", lambda: ropa.rmse(NOISE, CENTRES)),
        ("alphas_cumprod", lambda: ropa.from_denoiser(FIELD, NOISE, SIGNAL.flip(0), 5)),
        ("steps", lambda: ropa.from_denoiser(FIELD, NOISE, SIGNAL, 11)),
        ("predicts", lambda: ropa.from_denoiser(FIELD, NOISE, SIGNAL, 5, "score")),
        ("denoiser", lambda: ropa.sample(*ropa.from_denoiser(lambda x, n: n, NOISE, SIGNAL, 5))),
    ],
)
def test_other_bad_input_is_named(name, call):
    with pytest.raises(ValueError, match=f"^{name} "):
        call()
