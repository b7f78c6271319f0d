import pytest
import torch
from torch.testing import assert_close

from reprobook.blocks.diffusion import add_noise, alpha_bar, ancestral_sample, diffusion_loss


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def exact(mean, std):
    """The best noise predictor for independent N(mean, std²) coordinates."""

    def predict(x, t):
        a = alpha_bar()[t, None].to(x)
        return (1 - a).sqrt() * (x - a.sqrt() * mean) / (a * std**2 + 1 - a)

    return predict


def test_the_schedule_is_ddpms_and_cannot_be_changed_from_outside():
    a = alpha_bar()
    beta = 1 - a / torch.cat([torch.ones(1), a[:-1]])
    assert_close(beta, torch.linspace(1e-4, 0.02, 1000, dtype=torch.float64))
    a.zero_()
    assert alpha_bar()[-1].rsqrt().item() == pytest.approx(157.4, abs=0.1)


def test_each_row_gets_its_own_noise_level():
    t, ones = torch.tensor([0, 500, 999]), torch.ones(3, 2, 2)
    assert_close(add_noise(ones, t, 0 * ones)[:, 1, 1], alpha_bar()[t].sqrt().float())
    assert_close(add_noise(0 * ones, t, ones)[:, 1, 1], (1 - alpha_bar()[t]).sqrt().float())


def test_losses_with_known_values():
    data = torch.randn(20_000, 4, generator=seeded(1))
    assert diffusion_loss(lambda x, t: 0 * x, data, seeded()).item() == pytest.approx(1, abs=0.02)
    best = diffusion_loss(exact(0, 1), data, seeded())
    assert best.item() == pytest.approx(alpha_bar().mean().item(), abs=0.01)
    fixed = diffusion_loss(exact(0, 1), data, seeded(), torch.full((20_000,), 100))
    assert fixed.item() == pytest.approx(alpha_bar()[100].item(), abs=0.02)


def test_the_exact_denoiser_samples_its_gaussian():
    mean, std = torch.tensor([2.0, -1]), torch.tensor([0.5, 3])
    x = ancestral_sample(exact(mean, std), torch.randn(4000, 2, generator=seeded(1)), 300, seeded())
    assert_close(x.mean(0), mean, atol=0.15, rtol=0)
    assert_close(x.std(0), std, atol=0, rtol=0.05)


@pytest.mark.parametrize("steps", [1, 2, 7])
def test_any_number_of_steps_lands_on_a_point_mass(steps):
    noise = torch.randn(5, 2, generator=seeded(1), dtype=torch.float64)
    assert_close(
        ancestral_sample(exact(3.0, 0.0), noise, steps, seeded()), torch.full_like(noise, 3)
    )


@pytest.mark.parametrize(
    ("steps", "expected"), [(4, [999, 749, 499, 249]), (1000, range(999, -1, -1))]
)
def test_the_levels_visited(steps, expected):
    seen = []
    ancestral_sample(lambda x, t: seen.append(t.item()) or x, torch.ones(1, 1), steps, seeded())
    assert seen == list(expected)


def test_nothing_is_clamped():
    x = ancestral_sample(lambda x, t: 0 * x, torch.ones(1, 1), 1, seeded())
    assert x.item() == pytest.approx(157.4, abs=0.1)


X, T = torch.ones(2, 3), torch.tensor([0, 1])


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: add_noise(X / 0, T, X), "data"),
        (lambda: add_noise(X, T, X[:, :1]), "noise"),
        (lambda: add_noise(X, T.float(), X), "t"),
        (lambda: add_noise(X, T - 1, X), "t"),
        (lambda: add_noise(X, T + 999, X), "t"),
        (lambda: add_noise(X, T[:1], X), "t"),
        (lambda: diffusion_loss(exact(0, 1), X[0], seeded()), "data"),
        (lambda: diffusion_loss(lambda x, t: x[:, :1], X, seeded()), "model"),
        (lambda: ancestral_sample(lambda x, t: x / 0, X, 2, seeded()), "model"),
        (lambda: ancestral_sample(exact(0, 1), X / 0, 2, seeded()), "noise"),
        (lambda: ancestral_sample(exact(0, 1), X, 0, seeded()), "steps"),
        (lambda: ancestral_sample(exact(0, 1), X, 1001, seeded()), "steps"),
    ],
)
def test_bad_input_is_named(call, name):
    with pytest.raises(ValueError, match=rf"^{name} "):
        call()
