import itertools
import math
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from reprobook.papers.dispersion import (
    angular_distance,
    condensation,
    condensation_score,
    cosine_histogram,
    decorrelation_loss,
    dispersion_loss,
    l2_repel_loss,
    mean_cosine,
    mean_offset,
    orthogonalization_loss,
    over_layers,
)

LOSSES = [dispersion_loss, orthogonalization_loss, decorrelation_loss, l2_repel_loss]
# Full, right-padded, left-padded, with holes, one token, empty.
MASK = torch.tensor(
    [[int(c) for c in row] for row in ["11111", "11100", "00011", "10101", "00100", "00000"]]
)
exact = partial(dispersion_loss, epsilon=0.0, clamp=0.0)


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=seeded(seed), dtype=torch.float64)


def value_and_grad(loss, z, *args):
    z = z.clone().requires_grad_()
    value = loss(z, *args)
    return value.detach(), torch.autograd.grad(value, z)[0]


def padded():
    z = (0.5 * randn(6, 5, 4) + 0.3).masked_fill(MASK[..., None] == 0, torch.nan)
    return z, [z[b, MASK[b] == 1][None] for b in range(4)]


@pytest.mark.reference
def test_reference_values_and_gradients(reference):
    cases = reference("dispersion")["cases"]
    assert cases
    for case in cases:
        given, expected = case["input"], case["output"]
        angular = {"epsilon": given["epsilon"], "clamp": given["clamp_threshold"]}
        losses = {
            "angular_spread": partial(dispersion_loss, tau=given["tau_cos"], **angular),
            "orthogonalization": partial(orthogonalization_loss, margin=given["margin"], **angular),
            "decorrelation": decorrelation_loss,
            "l2_repel": partial(l2_repel_loss, tau=given["tau_l2"], epsilon=given["epsilon"]),
        }
        assert set(expected) == {"loss", "grad"}
        assert set(expected["loss"]) == set(expected["grad"]) == set(losses)
        for name, loss in losses.items():
            found = value_and_grad(loss, torch.tensor(given["z"], dtype=torch.float64))
            for kind, value in zip(("loss", "grad"), found, strict=True):
                np.testing.assert_allclose(
                    value, expected[kind][name], atol=1e-6, rtol=0, err_msg=f"{case['name']} {name}"
                )


def test_mean_cosine_is_the_mean_of_all_cosines():
    z = randn(3, 6, 4) + 1
    loop = [np.mean([F.cosine_similarity(a, b, dim=0) for a in s for b in s]) for s in z]
    assert_close(mean_cosine(z), torch.tensor(loop))
    assert_close(mean_cosine(z), F.normalize(z, dim=-1).mean(1).square().sum(1))
    assert_close(condensation([z, 3 * z]), torch.tensor([np.mean(loop)] * 2))
    assert mean_cosine(torch.eye(5)[None]).item() == pytest.approx(1 / 5)


def test_tokens_are_never_pooled_across_sequences():
    z = torch.stack([torch.ones(4, 3), -torch.ones(4, 3)])
    assert condensation([z]).item() == pytest.approx(1)
    assert_close(dispersion_loss(z), dispersion_loss(z[:1]))


def test_measure_ignores_padding_and_short_sequences():
    z, alone = padded()
    expected = torch.cat([mean_cosine(s) for s in alone])
    assert_close(condensation([z], MASK)[0], expected.mean())
    assert_close(mean_offset(z, MASK), torch.cat([s[0, 1:] for s in alone]).mean(0))
    assert_close(mean_cosine(z, MASK)[:4], expected)
    assert mean_cosine(z, MASK)[4:].isnan().all()


def test_histogram_counts_distinct_real_pairs():
    z, alone = padded()
    cosines = [
        F.cosine_similarity(a, b, dim=0) for s in alone for a, b in itertools.combinations(s[0], 2)
    ]
    counts, _ = np.histogram(cosines, 8, (-1, 1))
    np.testing.assert_allclose(cosine_histogram(z, MASK, bins=8), counts / counts.sum())


def test_score():
    assert condensation_score([0.1, 0.2, 0.9]) == pytest.approx(1)
    assert condensation_score(torch.tensor([0.1, 0.3, 0.2])) == pytest.approx(1 / 2)
    assert condensation_score([0.1, 0.3, 0.2], "kendall") == pytest.approx(1 / 3)
    assert condensation_score([0.4, 0.4]) == 0


@pytest.mark.parametrize("tau", [0.3, 1.0])
def test_orthogonal_tokens_and_simplex(tau):
    eye = torch.eye(5, dtype=torch.float64)[None]
    assert exact(eye, tau=tau).item() == pytest.approx(-1 / (2 * tau))
    simplex = eye - 1 / 5
    assert exact(simplex, tau=tau).item() == pytest.approx(-math.acos(-1 / 4) / (math.pi * tau))


@pytest.mark.parametrize(("clamp", "expected"), [(0.1, -0.133566), (0.25, -0.220053)])
def test_identical_tokens(clamp, expected):
    value = dispersion_loss(torch.ones(1, 4, 3), clamp=clamp)
    assert value.item() == pytest.approx(expected, abs=1e-6)


def test_log_sum_differs_by_a_constant():
    def log_sum(z):
        u = F.normalize(z[0], dim=-1)
        angles = torch.stack([torch.arccos(a @ b) for a, b in itertools.permutations(u, 2)])
        return (-angles / math.pi).exp().sum().log()

    z = randn(1, 6, 4)
    (total, total_grad), (mean, mean_grad) = value_and_grad(log_sum, z), value_and_grad(exact, z)
    assert (total - mean).item() == pytest.approx(math.log(6 * 5))
    assert_close(total_grad, mean_grad)


@pytest.mark.parametrize("loss", [dispersion_loss, orthogonalization_loss])
def test_angular_invariances(loss):
    z, rotation = randn(2, 6, 4) + 1, torch.linalg.qr(randn(4, 4, seed=1)).Q
    assert_close(loss(z @ rotation), loss(z))
    assert_close(loss(z[:, torch.randperm(6, generator=seeded())]), loss(z))
    value, grad = value_and_grad(partial(loss, epsilon=0.0), z)
    assert_close(loss(z * randn(2, 6, 1, seed=2).exp(), epsilon=0.0), value)
    assert grad.abs().max() > 1e-4
    assert (grad * z).sum(-1).abs().max() < 1e-12


def test_temperature_limits():
    z = randn(1, 6, 4)
    D = angular_distance(z, 0.0, 0.0)[0][~torch.eye(6, dtype=torch.bool)]
    assert 1e6 * exact(z, tau=1e6).item() == pytest.approx(-D.mean().item(), abs=1e-5)
    assert 1e-6 * exact(z, tau=1e-6).item() == pytest.approx(-D.min().item(), abs=1e-5)


def test_orthogonalization_is_zero_without_positive_cosines():
    assert orthogonalization_loss((torch.eye(4) - 1 / 4)[None]) == 0


def test_clamped_pairs_keep_their_gradient():
    z = 1 + 0.05 * randn(1, 5, 8)
    value, grad = value_and_grad(dispersion_loss, z)
    assert value.item() == pytest.approx(-0.133566, abs=1e-6)
    assert mean_cosine(z - grad) < mean_cosine(z)


@pytest.mark.parametrize("loss", LOSSES)
def test_losses_ignore_padding_and_short_sequences(loss):
    z, alone = padded()
    value, grad = value_and_grad(loss, z, MASK)
    values, grads = zip(*(value_and_grad(loss, s) for s in alone), strict=True)
    assert_close(value, torch.stack(values).mean())
    expected = torch.zeros_like(z)
    expected[:4][MASK[:4] == 1] = torch.cat(grads, 1)[0] / 4
    assert_close(grad, expected)


@pytest.mark.parametrize("loss", LOSSES)
def test_no_pairs_give_zero(loss):
    for z, mask in ((padded()[0][4:], MASK[4:]), (randn(2, 1, 3), None)):
        value, grad = value_and_grad(loss, z, mask)
        assert value == 0
        assert not grad.any()


@pytest.mark.parametrize("loss", [*LOSSES, exact])
def test_degenerate_tokens_stay_finite(loss):
    for z in (torch.zeros(1, 3, 4), torch.ones(1, 3, 4)):
        assert all(x.isfinite().all() for x in value_and_grad(loss, z))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("loss", [*LOSSES, lambda z, mask: condensation([z], mask)[0]])
def test_half_precision_and_autocast(loss, dtype):
    z = (1000 * padded()[0]).to(dtype)  # squares overflow float16, as GPT-2's do
    with torch.autocast("cpu", dtype=torch.bfloat16):
        value, grad = value_and_grad(loss, z, MASK)
    assert_close(value, loss(z.double(), MASK).float())
    assert grad.isfinite().all()


def test_l2_repel_survives_a_large_offset():
    z = 0.3 * randn(2, 6, 8)
    found = l2_repel_loss((z + 3000).float(), norm_weight=0.0)
    assert found.item() == pytest.approx(l2_repel_loss(z, norm_weight=0.0).item(), abs=1e-3)


@pytest.mark.parametrize(
    ("layers", "expected"), [("all", 2.5), ("last", 4), ("early", 1.5), ("late", 3.5)]
)
def test_layer_ranges_skip_the_embedding(layers, expected):
    states = [torch.full((1, 2, 1), float(i)) for i in range(5)]
    assert over_layers(lambda z, mask: z.mean(), states, layers=layers) == expected


def test_subsampling_keeps_real_tokens_and_is_redrawn():
    position = torch.arange(40.0).expand(4, 40)
    mask = torch.stack([position[0] >= 0, position[0] >= 0, position[0] >= 30, position[0] < 3])
    seen = []

    def record(z, kept):
        seen.append([row[real, 0].tolist() for row, real in zip(z, kept, strict=True)])
        return z.sum()

    for _ in range(2):
        over_layers(record, [position[..., None]] * 3, mask, max_tokens=6, generator=seeded())
    for first, second, left, short in seen:
        assert first == second
        assert len(set(first)) == len(set(left)) == 6
        assert min(left) >= 30
        assert sorted(short) == [0, 1, 2]
    assert seen[0] != seen[1]
    assert seen[:2] == seen[2:]


@pytest.mark.parametrize("family", ["llama", "bert"])
def test_hugging_face_batch_equals_its_sequences(family):
    from transformers import AutoConfig, AutoModel

    size = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    torch.manual_seed(0)
    model = AutoModel.from_config(AutoConfig.for_model(family, vocab_size=20, **size)).eval()
    ids, mask = torch.randint(1, 20, (3, 5), generator=seeded()), MASK[:3]
    positions = (mask.cumsum(1) - 1).clamp_min(0)
    batch = model(ids, mask, position_ids=positions, output_hidden_states=True).hidden_states
    alone = [
        model(row[real == 1][None], output_hidden_states=True).hidden_states
        for row, real in zip(ids, mask, strict=True)
    ]
    for function in (condensation, partial(over_layers, dispersion_loss)):
        assert_close(function(batch, mask), torch.stack([function(h) for h in alone]).mean(0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda z: dispersion_loss(z[0]), r"shape \[B, N, d\]"),
        (lambda z: dispersion_loss((z, z)), "one layer's tensor"),
        (lambda z: dispersion_loss(z, torch.ones(2, 4)), "mask must have shape"),
        (lambda z: dispersion_loss(z, torch.full((2, 3), -1e9)), "1 at real tokens"),
        (lambda z: dispersion_loss(z, tau=0), "tau"),
        (lambda z: dispersion_loss(z, clamp=1), "clamp"),
        (lambda z: over_layers(dispersion_loss, None), "output_hidden_states"),
        (lambda z: over_layers(dispersion_loss, [z]), "at least one block"),
        (lambda z: over_layers(dispersion_loss, [z, z], layers="mid"), "one of"),
        (lambda z: over_layers(dispersion_loss, [z, z], max_tokens=1), "max_tokens"),
        (lambda z: condensation(z), "per layer"),
        (lambda z: condensation([z[:, :1]]), "two real tokens"),
        (lambda z: condensation([z * torch.nan]), "NaN"),
        (lambda z: condensation_score([0.1, math.nan]), "finite"),
        (lambda z: condensation_score([0.1, 0.2], "pearson"), "one of"),
        (lambda z: cosine_histogram(z, bins=0), "bins"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(randn(2, 3, 4))
