import itertools
import math

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from reprobook.experiments.lavida_r1 import moments
from reprobook.experiments.lavida_r1.moments import all_masks, evidence_bound, exact_moments
from reprobook.papers.lavida_r1 import (
    MASK,
    Estimator,
    force_answers,
    likelihood,
    log_likelihood,
    masked_log_p,
    rewind,
    tree_search,
    unified_weights,
    unmask,
)

N = 4


def seeded(seed=1000):
    return torch.Generator().manual_seed(seed)


class Exact:
    """The true conditionals of a random distribution over N bits. It counts its passes."""

    def __init__(self):
        self.strings, self.passes = all_masks(N).long(), 0
        self.p = torch.randn(2**N, generator=seeded(), dtype=torch.double).softmax(0)

    def __call__(self, x, y):
        self.passes += len(y)
        fits = ((y[:, None] == self.strings) | (y[:, None] == MASK)).all(2)
        return torch.einsum("bs,snv->bnv", fits * self.p, F.one_hot(self.strings).double()).log()


def context_free(x, y):
    return x


def scores(model, y):
    masks = all_masks(y.shape[1])[:, None].expand(-1, len(y), -1)
    return masked_log_p(model, torch.zeros(len(y)), y, masks).sum(2)


def blank(count, length=N):
    return torch.full((count, length), MASK)


def test_complementary_views_partition_the_response_and_leave_the_prompt():
    views, seen = Estimator().draw(50, N, seeded()), []
    assert (views.masks.sum(0) == 1).all() and (views.weights == 0.5).all()
    x, y = torch.randn(50, N, 3, generator=seeded()), torch.randint(3, (50, N), generator=seeded())
    estimate = log_likelihood(lambda x, y: seen.append((x, y)) or x, x, y, views)
    assert torch.equal(seen[0][0], torch.cat([x, x]))
    assert torch.equal(seen[0][1], torch.where(views.masks, MASK, y).flatten(0, 1))
    assert_close(2 * estimate, -F.cross_entropy(x.mT, y, reduction="none"))


def test_a_context_free_predictor_has_no_bias_and_no_variance():
    tokens = -torch.rand(N, 1, generator=seeded(), dtype=torch.double)
    f = all_masks(N).double() @ tokens
    mean, variance = exact_moments(f, Estimator())
    assert_close(2 * mean, tokens.sum(0))
    assert_close(evidence_bound(f), tokens.sum(0))
    assert variance < 1e-8 and exact_moments(f, Estimator("independent"))[1] > 0.05


def test_masks_have_the_stated_probabilities():
    chance, _ = exact_moments(torch.eye(2**N, dtype=torch.double), Estimator("single"))
    fact = math.factorial
    expected = [fact(m) * fact(N - m) / fact(N + 1) for m in all_masks(N).sum(1).tolist()]
    assert chance.tolist() == pytest.approx(expected)
    assert torch.equal(all_masks(N).flip(0), ~all_masks(N))


def test_the_bound_is_tight_for_true_conditionals_and_one_over_t_estimates_it():
    model = Exact()
    f = scores(model, model.strings)
    assert_close(evidence_bound(f), model.p.log())
    assert_close(exact_moments(f, Estimator(inverse=True))[0], model.p.log(), rtol=2e-3, atol=0)


def test_equal_weights_tilt_the_bound_by_two_t():
    model = Exact()
    y, masks = model.strings[[5]], all_masks(N)
    log_p = masked_log_p(model, torch.zeros(1), y, masks[:, None])[:, 0]
    t, m = (torch.arange(2000).double()[:, None] + 0.5) / 2000, masks.sum(1)
    g = (t ** (m - 1) * (1 - t) ** (N - m) * log_p.sum(1)).sum(1)
    f = log_p.sum(1, keepdim=True)
    assert evidence_bound(f).item() == pytest.approx(g.mean().item())
    assert 2 * exact_moments(f, Estimator())[0].item() == pytest.approx((2 * t[:, 0] * g).mean())


@pytest.mark.parametrize(("views", "inverse"), list(itertools.product(likelihood.VIEWS, (0, 1))))
def test_exact_moments_agree_with_drawn_views(views, inverse, monkeypatch):
    monkeypatch.setattr(likelihood, "FLOOR", 0.05)  # the real tail is too heavy to sample
    monkeypatch.setattr(moments, "_coefficients", moments._coefficients.__wrapped__)
    model, estimator = Exact(), Estimator(views, bool(inverse))
    f = scores(model, model.strings[[5]])
    masks, weights = estimator.draw(400_000, N, seeded())
    drawn = (weights * f[(masks * 2 ** torch.arange(N)).sum(2), 0]).sum(0)
    mean, variance = exact_moments(f, estimator)
    assert drawn.mean().item() == pytest.approx(mean.item(), rel=0.01)
    assert drawn.var().item() == pytest.approx(variance.item(), rel=0.03)


def test_the_variance_of_one_over_t_grows_without_limit_as_the_floor_falls(monkeypatch):
    variances = []
    for floor in (1e-1, 1e-2, 1e-3):
        monkeypatch.setattr(likelihood, "FLOOR", floor)
        _, covariance = moments._coefficients.__wrapped__(Estimator("single", True), 1)
        variances.append(covariance[1, 1].item())
    assert torch.tensor(variances).diff().tolist() == pytest.approx([math.log(10)] * 2, rel=0.05)


def test_unified_weights_mix_grpo_with_the_best_response():
    rewards = torch.tensor([[0.0, 1, 0, 0, 0], [0.3] * 5, [0, 1, 1, 0, 0]])
    grpo = unified_weights(rewards, 0)
    assert_close(grpo[0], torch.tensor([-0.5, 2, -0.5, -0.5, -0.5]))
    best = torch.tensor([[0.0, 1, 0, 0, 0], [0] * 5, [0, 1, 0, 0, 0]])
    assert torch.equal(unified_weights(rewards, 1), best)
    assert_close(unified_weights(rewards, 0.25), 0.25 * best + 0.75 * grpo)
    assert not unified_weights(rewards)[1].any()


def test_unmasking_reveals_the_most_confident_token_and_agrees_with_a_plain_loop():
    model = Exact()
    start = torch.tensor([[MASK] * 4, [MASK, 1, MASK, 0], [1, 1, 0, 0]])
    samples = unmask(model, torch.zeros(3), start, temperature=0)
    assert model.passes == 6
    for y, tokens, revealed in zip(start.tolist(), *samples, strict=True):
        order = [0] * N
        while MASK in y:
            p = model(None, torch.tensor([y]))[0].softmax(1)
            k = max((k for k in range(N) if y[k] == MASK), key=lambda k: p[k].max())
            y[k], order[k] = int(p[k].argmax()), max(order) + 1
        assert (y, order) == (tokens.tolist(), revealed.tolist())


@pytest.mark.parametrize("temperature", [0.5, 1.0])
def test_a_token_follows_the_tempered_distribution(temperature):
    logits = torch.tensor([0.0, 0.2, 0.5, 0.3]).log()
    x = logits.expand(20_000, 1, 4)
    y = unmask(context_free, x, blank(len(x), 1), temperature=temperature, generator=seeded())
    shares = y.tokens.flatten().bincount() / len(x)
    assert_close(shares, (logits / temperature).softmax(0), atol=0.015, rtol=0)


@pytest.mark.parametrize("given", [0, N - 1])
def test_other_blanks_do_not_sharpen_a_draw(given):
    x, start = torch.tensor([0.3, 0.7]).log().expand(20_000, N, 2), blank(20_000)
    start[:, N - given :] = 0
    y = unmask(context_free, x, start, generator=seeded()).tokens
    assert y[:, 0].float().mean().item() == pytest.approx(0.7, abs=0.015)


@pytest.mark.parametrize("step", range(N + 1))
def test_children_share_their_parents_state_and_cost_only_the_remaining_steps(step):
    model, worth = Exact(), torch.tensor([1.0, 2, 4, 8])
    options = {"length": N, "branches": 3, "restarts": (0, step), "generator": seeded()}
    samples, rewards = tree_search(model, torch.zeros(20), lambda y: y.float() @ worth, **options)
    assert model.passes == 20 * 3 * (N + N - step)
    assert torch.equal(rewards, samples.tokens.float() @ worth)
    assert (samples.revealed.sort(2).values == torch.arange(1, N + 1)).all()
    states, rows, best = rewind(samples, step), torch.arange(20), rewards[:, :3].argmax(1)
    assert (states[:, 3:] == states[rows, best, None]).all()
    assert ((states == MASK).sum(2) == N - step).all()
    assert (samples.tokens[:, 3:] == samples.tokens[rows, best, None]).all() == (step == N)


def test_the_parent_is_the_best_of_all_rounds_so_far():
    rounds = iter(torch.tensor([[[0.0, 9]], [[1, 2]], [[0, 0]]]))
    options = {"length": N, "branches": 2, "restarts": (0, 0, N), "generator": seeded()}
    (y, _), _ = tree_search(context_free, torch.zeros(1, N, 50), lambda y: next(rounds), **options)
    assert (y[0, 4:] == y[0, 1]).all() and (y[0, 3] != y[0, 1]).any()


def test_forcing_infills_the_first_response_of_stuck_groups_with_known_answers():
    def echo(x, y):  # every slot repeats the last token
        return 50.0 * F.one_hot(y[:, -1:].clamp_min(0).expand_as(y), 9)

    responses, answers = torch.zeros(3, 2, N, dtype=torch.long), blank(3)
    answers[:2, -1] = 7
    rewards = torch.tensor([[0.1, 0.49], [0, 0.5], [0, 0]])
    after, forced = force_answers(echo, torch.zeros(3), responses, rewards, answers, beta=1)
    assert forced.tolist() == [True, False, False] and not responses.any()
    assert (after[0, 0] == 7).all() and after.count_nonzero() == N
    many = [part[:1].expand(4000, *part.shape[1:]) for part in (responses, rewards, answers)]
    for beta in (0, 0.1):
        _, forced = force_answers(echo, torch.zeros(4000), *many, beta=beta, generator=seeded())
        assert forced.float().mean().item() == pytest.approx(beta, rel=0.15)


def test_other_bad_input_names_its_cause():
    x, y = torch.zeros(1, N, 2), torch.zeros(1, N, dtype=torch.long)

    def search(restarts, reward=lambda y: y.sum(2).float()):
        return tree_search(context_free, x, reward, length=N, branches=2, restarts=restarts)

    for fault, call in {
        "begin with 0": lambda: search((1,)),
        "restart must": lambda: search((0, N + 1)),
        "reward contains NaN": lambda: search((0,), lambda y: y.sum(2) * torch.nan),
        "temperature": lambda: unmask(context_free, x, blank(1), temperature=-1),
        "returned NaN": lambda: unmask(context_free, x * torch.nan, blank(1)),
        "must return logits": lambda: unmask(context_free, x[0, :1], blank(1)),
        "vocabulary has 2": lambda: masked_log_p(context_free, x, y + 2, y[None] == 0),
        "int64 tokens": lambda: masked_log_p(context_free, x, blank(1), y[None] == 0),
        "views must": lambda: Estimator("three"),
        "rows": lambda: evidence_bound(torch.zeros(5, 1)),
        "gamma": lambda: unified_weights(torch.zeros(1, 2), 2),
    }.items():
        with pytest.raises(ValueError, match=fault):
            call()
