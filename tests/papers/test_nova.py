import itertools
import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from reprobook.experiments.critic import kernel_distance, train_classifier
from reprobook.experiments.nova.inference import generate
from reprobook.experiments.nova.model import NextScaleModel
from reprobook.experiments.nova.pruning import Adaptive, Fixed, Pruning
from reprobook.experiments.nova.tokenizer import PyramidTokenizer
from reprobook.experiments.nova.training import fit
from reprobook.experiments.nova.trials import Trial, calibrate, texture_distance, token_kl
from reprobook.papers.nova import (
    activation_scale,
    base_keep,
    channel_entropy,
    entropy_change,
    fastvar_score,
    layer_keep,
    predictive_entropy,
    resize,
    restore,
    scale_ratio,
    top_tokens,
)

SIDES, SIZES = (1, 2, 3, 4, 5, 6), (1, 4, 9, 16, 25, 36)
HALF = Fixed([0.5, 0.5], scales=6)
LABELS = torch.arange(6) % 3


def rand(*shape, seed=0):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(seed))


def pictures(count=60):
    return F.interpolate(rand(count, 1, 4, 4), 12, mode="bilinear")[:, 0] - 0.3


def new_model(seed=0):
    torch.manual_seed(seed)
    tokenizer = PyramidTokenizer(SIDES, patch=2, vocabulary=8).fit(pictures())
    return NextScaleModel(tokenizer, width=32, layers=4)


@pytest.fixture(scope="module")
def model():
    return new_model().requires_grad_(False)


@pytest.fixture(scope="module")
def dense(model):
    return generate(model, LABELS)


@pytest.fixture(scope="module")
def mixed(dense):
    """A schedule under which the images activate at different scales."""
    change = entropy_change(dense.entropies[:, :3]).unique()
    schedule = Adaptive(change[:2].mean().item(), lag=0.5)
    assert len(schedule.start(dense.entropies[:, :4]).unique()) > 1
    return schedule


def plain(schedule, **options):
    return Pruning(schedule, layer_linkage=False, **options)


@pytest.mark.reference
def test_reference_values(reference):
    data = reference("nova")
    assert data["cases"]
    for case in data["cases"]:
        given = case["inputs"]
        x, cache, fresh, mean = (
            torch.tensor(given[name]) for name in ("x", "cache", "fresh", "running_mean")
        )
        ratio = scale_ratio(
            torch.full((len(x),), given["scale_index"] - given["start_index"], dtype=torch.float64),
            torch.full((len(x),), given["delta"], dtype=torch.float64),
            **{name: given[name] for name in ("lag", "temperature", "sensitivity")},
        )
        base, entropy = base_keep(x.shape[1], ratio), channel_entropy(x)
        count, new_mean = layer_keep(base, entropy, mean, shared=True)
        keep = top_tokens(entropy, count)
        stale = resize(cache, given["cache_grid"], given["grid"])
        found = {
            "ratio": ratio,
            "base_keep": base,
            "entropy": entropy,
            "keep_count": count,
            "kept": keep.nonzero()[:, 1].view(len(x), -1),
            "new_running_mean": new_mean,
            "restored": restore(fresh[keep], keep, stale),
            "fastvar_kept": top_tokens(fastvar_score(x), base).nonzero()[:, 1].view(len(x), -1),
        }
        assert set(found) == set(case["outputs"])
        for name, expected in case["outputs"].items():
            np.testing.assert_allclose(
                found[name], expected, atol=data["tolerance"], rtol=0, err_msg=name
            )


def test_entropies_by_hand():
    x = torch.tensor([[[1.0, -1, 1, -1], [2, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0]]])
    assert_close(channel_entropy(x), torch.tensor([[1, 0, 0.5, 1]]), atol=1e-4, rtol=0)
    x = rand(2, 5, 8) + 0.1
    assert_close(channel_entropy(-7 * x), channel_entropy(x))
    logits = torch.tensor([[[0.0, 0, 0, 0], [500, 0, 0, 0], [500, 500, 0, 0]]])
    assert_close(predictive_entropy(logits), torch.tensor([[2.0, 0, 1]]))


def test_activation_is_the_first_scale_that_passes():
    h = torch.tensor([[0, 2, 3, 3.2, 3.3, 9], [1, 1, 1, 5, 9, 1], [0, 2, 0, 2, 0, 2]])
    assert entropy_change(h[:, :4]).tolist() == pytest.approx([1.2, 4, 4])
    assert activation_scale(h, 0.5).tolist() == [5, 3, math.inf]
    assert activation_scale(h, 0.5, earliest=4).tolist() == [5, math.inf, math.inf]
    assert activation_scale(h[:, :4], 0.5).tolist() == [math.inf, 3, math.inf]
    assert activation_scale(h[:1], 0.5, rule="growth").tolist() == [4]
    assert activation_scale(h[:, :0], 0.5).isinf().all()


def test_linkages_by_hand():
    assert scale_ratio(torch.tensor([2, 50]), torch.zeros(2), lag=2).tolist() == pytest.approx(
        [0.5, 0.95]
    )
    base, score = torch.tensor([3, 3, 7]), torch.full((3, 10), 0.5)
    count, mean = layer_keep(base, score, torch.tensor([0.5, 0, 0]))
    assert count.tolist() == [3, 6, 10]
    assert mean.tolist() == [0.5, 0.25, 0.25]


def test_the_tokenizer_is_residual(model):
    tokenizer, images = model.tokenizer, pictures()
    tokens = tokenizer.encode(images)
    stages = tokenizer.decode(tokens)
    assert tokens.shape == (60, sum(SIZES))
    assert ((stages - images[:, None]).square().mean((0, 2, 3)).diff() < 0).all()
    assert_close(tokenizer.decode(tokens[:, :14]), stages[:, :3])
    residual = tokenizer.patches(images - stages[:, 1], 2)
    assert torch.equal(tokens[:, 5:14], torch.cdist(residual, tokenizer.codebook).argmin(-1))


def test_cached_inference_equals_the_block_causal_pass(model, dense):
    assert_close(model(LABELS, dense.tokens), dense.logits)
    assert_close(model.tokenizer.decode(dense.tokens)[:, -1], dense.images)
    changed = dense.tokens.clone()
    changed[:, 5:14] = (changed[:, 5:14] + 1) % 8
    logits = model(LABELS, changed)
    assert_close(logits[:, :14], dense.logits[:, :14])
    assert not torch.allclose(logits[:, 14:30], dense.logits[:, 14:30], atol=1e-3)


def test_keeping_every_token_is_the_dense_model(model, dense):
    for pruning in (Pruning(Adaptive(0.0)), plain(Adaptive(99.0, lag=99))):
        out = generate(model, LABELS, pruning)
        assert out.kept.all()
        assert_close(out.logits, dense.logits)


def by_hand(model, label, tokens, pruning):
    """NOVA for one image, as the description has it: logits [T, V]."""
    schedule, stages = pruning.schedule, model.tokenizer.decode(tokens[None])[0]
    keys, values = ([torch.zeros(0, 2, 16)] * 4 for _ in range(2))
    h, start, cache, logits = [], None, {}, []
    for k, side in enumerate(SIDES):
        x = model.embed(label[None], (stages[k - 1] * (k > 0))[None], k)[0]
        active, means = start is not None, [0.0, 0.0]
        if k >= 3:
            delta = abs(h[-1] - h[-2]) + abs(h[-2] - h[-3])
            start = k if start is None and delta < schedule.threshold else start
        for i in range(8):
            block, kept, y = model.blocks[i // 2], torch.arange(len(x)), torch.zeros_like(x)
            if active and 2 <= i < 6:
                ramp = 1 / (1 + math.exp(-(k - start - schedule.lag) / 0.8))
                ratio = min(max(ramp - 0.1 * math.tanh(delta), 0), 0.95)
                score = channel_entropy(x[None])[0]
                e, m = score.mean().item(), means[i % 2]
                n = math.ceil((len(x) - int(len(x) * ratio)) * (1 + (e - m) / (e + m)))
                kept, means[i % 2] = score.topk(min(n, len(x))).indices, (e + m) / 2
                if pruning.fill != "zeros":
                    y = F.adaptive_avg_pool2d(cache[i], side).flatten(1).T.clone()
            if i % 2:
                y[kept] = block.mlp(x[kept])
            else:
                q, key, value = block.project(x[kept], model.angles[model.scale == k][kept])
                keys[i // 2] = torch.cat([keys[i // 2], key])
                values[i // 2] = torch.cat([values[i // 2], value])
                weights = (torch.einsum("nhe,mhe->hnm", q, keys[i // 2]) / 4).softmax(-1)
                y[kept] = block.out(
                    torch.einsum("hnm,mhe->nhe", weights, values[i // 2]).flatten(1)
                )
            if not active or pruning.fill == "rolling":
                cache[i] = y.T.reshape(-1, side, side)
            x = x + y
        logits.append(model.logits(x[None])[0])
        bright = model.tokenizer.patches(stages[k][None], k)[0].mean(1) > 0.1
        h.append(predictive_entropy(logits[-1][None])[0, bright | ~bright.any()].mean().item())
    return torch.cat(logits)


@pytest.mark.parametrize("fill", ["rolling", "frozen", "zeros"])
def test_a_ragged_batch_equals_a_plain_loop(model, dense, mixed, fill):
    pruning = Pruning(mixed, fill=fill)
    out = generate(model, LABELS, pruning, tokens=dense.tokens)
    assert len(out.flops.unique()) > 1
    assert not torch.allclose(out.logits, dense.logits, atol=1e-3)
    for label, tokens, logits in zip(LABELS, dense.tokens, out.logits, strict=True):
        assert_close(logits, by_hand(model, label, tokens, pruning), atol=1e-4, rtol=0)


def test_flops_are_what_torch_really_spends(model):
    spent = []
    for schedule in (Fixed([]), HALF, Fixed([1, 1], scales=6)):
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            out = generate(model, LABELS[:2], plain(schedule, score="random"))
        spent.append(counter.get_total_flops())
        assert out.flops.sum() == spent[-1]
    assert spent[0] > spent[1] > spent[2]


def test_an_image_costs_the_same_alone_and_in_a_batch(model, dense, mixed):
    together = generate(model, LABELS, Pruning(mixed), tokens=dense.tokens)
    for i in range(3):
        alone = generate(model, LABELS[[i]], Pruning(mixed), tokens=dense.tokens[[i]])
        assert alone.flops == together.flops[i]
        assert torch.equal(alone.kept[0], together.kept[i])


def test_scores_keep_equal_counts_and_pay_for_themselves(model, dense):
    scores = ("predictive", channel_entropy, "random")
    runs = [generate(model, LABELS, plain(HALF, score=s), tokens=dense.tokens) for s in scores]
    for out in runs:
        assert (out.kept[:, 2:6].sum(2) == 30 + 13 + 18).all()
        assert out.kept[:, [0, 1, 6, 7]].all()
    for dear, cheap in itertools.pairwise(runs):
        assert (dear.flops > cheap.flops).all()
    backwards = plain(HALF, score=lambda x: -channel_entropy(x))
    kept = generate(model, LABELS, backwards, tokens=dense.tokens).kept
    assert (kept & runs[1].kept)[:, 2, 30:55].sum(1).tolist() == [1] * 6  # only the median token


def test_a_swap_gives_each_image_the_schedule_of_the_last_one_of_its_class():
    entropies = 3 * rand(30, 5)
    own, swapped = (Adaptive(2.0, swapped=s).plan(entropies, 36)[1] for s in (False, True))
    assert len(own.unique()) > 2
    assert torch.equal(swapped[10:], own[:20])


def test_a_trial_charges_only_for_pruning_and_enters_the_better_method(model):
    trial = Trial(model, 10, 0)
    assert trial(plain(Fixed([]))) == {"garment": 0, "whole": 0, "flops": 100}
    assert 0 < trial(plain(HALF))["garment"] < trial(plain(HALF))["whole"]
    methods = [lambda r, f=f: plain(Fixed([r], 6), fill=f) for f in ("zeros", "rolling")]
    best = trial.best(methods, 90, (0, 1), 1)
    assert trial(best)["flops"] == pytest.approx(90, abs=0.5)
    each = [trial(method(best.schedule.ratios[0]))["garment"] for method in methods]
    assert trial(best)["garment"] == min(each) < max(each)


def test_texture_distance_sees_blur_and_not_brightness():
    a, b = (0.2 + 0.5 * rand(20, 28, 28, seed=seed) for seed in (0, 1))
    assert texture_distance(a + 0.2, b) < 2 < 10 < texture_distance(F.avg_pool2d(a, 2, 1), b)


def test_methods_share_their_noise_and_dropping_is_a_prefix(model, dense):
    pruned = generate(model, LABELS, plain(HALF, score="random"))
    assert torch.equal(pruned.tokens[:, :30], dense.tokens[:, :30])
    short = generate(model, LABELS, scales=5)
    assert torch.equal(short.tokens, dense.tokens[:, :55])
    assert (short.flops < dense.flops).all()
    assert not torch.equal(generate(model, LABELS, seed=1).tokens, dense.tokens)


def test_samples_follow_the_tempered_logits(model, dense):
    out = generate(model, torch.zeros(2000, dtype=torch.long), temperature=0.5, scales=1)
    shares = out.tokens[:, 0].bincount(minlength=8) / 2000
    assert_close(shares, (2 * dense.logits[0, 0]).softmax(0), atol=0.04, rtol=0)


def test_calibration_meets_a_budget_or_returns_the_nearer_end():
    assert calibrate(lambda t: 1 - t**2, 0.75, 0, 1) == pytest.approx(0.5, abs=0.005)
    assert calibrate(lambda t: t, 5, 0, 1) == 1
    assert math.floor(calibrate(math.floor, 3.2, 0, 10)) == 3


def test_training_learns_and_is_reproducible():
    losses = []
    for steps in (1, 30, 30):
        model = new_model()
        assert list(fit(model, pictures(6), LABELS, steps, 0.005, batch=4))[-1] == steps
        tokens = model.tokenizer.encode(pictures(6))
        losses.append(F.cross_entropy(model(LABELS, tokens).mT, tokens).item())
    assert losses[1] == losses[2] < losses[0] - 0.1


def test_quality_measures():
    p, q = torch.tensor([[[0.5, 0.5]]]), torch.tensor([[[0.9, 0.1]]])
    assert token_kl(p.log(), q.log()).item() == pytest.approx(math.log(5 / 3))
    a, b = rand(200, 3), rand(200, 3, seed=1)
    assert abs(kernel_distance(a, b)) < 10
    assert min(kernel_distance(a + 0.3, b), kernel_distance(0 * a + 0.5, b)) > 100
    labels = torch.arange(20) % 2
    images = 0.3 * rand(20, 28, 28) + 0.7 * labels[:, None, None] * torch.eye(28)
    assert torch.equal(train_classifier(images, labels, steps=30)(images).argmax(1), labels)


X, SCORE, ONE, NAN = rand(1, 4, 3), rand(1, 4), torch.ones(1), torch.tensor([math.nan])
KEEP = torch.tensor([[True, False, False, True]])
BAD = [
    ("x", lambda: channel_entropy(X[0])),
    ("x", lambda: channel_entropy(X[..., :1])),
    ("x", lambda: channel_entropy(X / 0)),
    ("x", lambda: fastvar_score(X * NAN)),
    ("logits", lambda: predictive_entropy(X * NAN)),
    ("count", lambda: top_tokens(SCORE, torch.tensor([5]))),
    ("score", lambda: top_tokens(SCORE * NAN, torch.tensor([1]))),
    ("cache", lambda: resize(X, (3, 3), (4, 4))),
    ("grid", lambda: resize(X, (2, 2), (0, 4))),
    ("cache_grid", lambda: resize(X, 2, (4, 4))),
    ("fresh", lambda: restore(X[0], KEEP, X)),
    ("keep", lambda: restore(X[0, :2], 2 * KEEP, X)),
    ("entropies", lambda: entropy_change(SCORE[:, :2])),
    ("threshold", lambda: activation_scale(SCORE, None)),
    ("rule", lambda: activation_scale(SCORE, 1, rule="other")),
    ("lag", lambda: scale_ratio(ONE, ONE, lag=math.inf)),
    ("delta", lambda: scale_ratio(ONE, NAN)),
    ("temperature", lambda: scale_ratio(ONE, ONE, temperature=0)),
    ("ratio", lambda: base_keep(4, 2 * ONE)),
    ("base", lambda: layer_keep(torch.tensor([9]), SCORE, ONE)),
    ("mean", lambda: layer_keep(torch.tensor([2]), SCORE, NAN)),
    ("score", lambda: layer_keep(torch.tensor([2]), -SCORE, ONE)),
]


@pytest.mark.parametrize(("name", "call"), BAD, ids=[name for name, _ in BAD])
def test_bad_input_is_named(name, call):
    with pytest.raises((ValueError, TypeError), match=rf"\b{name}\b"):
        call()
