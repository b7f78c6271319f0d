import math
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from reprobook.experiments.gpua.geometry import modality_gap, neighbour_overlap
from reprobook.papers.gpua import (
    PAPER,
    RELEASED,
    Recipe,
    align,
    blend_identity,
    embed_images,
    embed_prompts,
    features,
    hinges,
    hubness,
    mine,
    mining_scores,
    nearest_prototypes,
    procrustes,
    refine,
    ridge,
    sinkhorn,
    targets,
)
from reprobook.papers.gpua.mining import first_centres, mean_centres

RECIPES = pytest.mark.parametrize("recipe", [PAPER, RELEASED], ids=["paper", "released"])


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def unit(*shape, seed=0):
    return F.normalize(randn(*shape, seed=seed), dim=-1)


def eye(n):
    return torch.eye(n, dtype=torch.float64)


def problem(n=80, d_v=12, d_t=16, classes=4):
    """Tight unnamed clusters Z, and loose named ones X."""
    labels, Y = torch.arange(n) % classes, unit(classes, d_t, seed=1)
    Z = F.normalize(unit(classes, d_v, seed=2)[labels] + 0.1 * randn(n, d_v, seed=3), dim=1)
    return Z, F.normalize(Y[labels] + 0.5 * randn(n, d_t, seed=4), dim=1), Y, labels


def stopped_as_released(scores, epsilon, **_):
    """The authors stop after 50 iterations, or once no entry of the plan moves by N / 100,000."""
    before = ((scores - scores.amax(1, keepdim=True)) / epsilon).exp()
    before *= len(scores) / before.sum()
    for iterations in range(1, 51):
        plan, offsets = sinkhorn(scores, epsilon, iterations, tolerance=0)
        if (plan - before).abs().max() < len(scores) * 1e-5:
            break
        before = plan
    return plan, offsets


@pytest.mark.reference
def test_reference_values(reference, monkeypatch):
    monkeypatch.setattr("reprobook.papers.gpua.mining.sinkhorn", stopped_as_released)
    data = reference("gpua")
    assert data["cases"]
    for case in data["cases"]:
        Z, X, Y, S = (torch.tensor(case["inputs"][name], dtype=torch.float64) for name in "ZXYS")
        recipe = replace(RELEASED, rounds=case["inputs"]["rounds"])
        Q = recipe.source(Z, X)
        plan = mine(Q, X, Y, recipe).plan
        labels, start = plan.argmax(1), procrustes(Q, targets(plan, Y, recipe))
        W = blend_identity(start, recipe.blend)
        found = {
            "sinkhorn_S": stopped_as_released(S, 0.05)[0],
            "C0": first_centres(Q, X, Y),
            "P": plan,
            "C": mean_centres(Q, plan, unit=True),
            "labels": labels,
            "W0": start,
            "W_blend": W,
            "ths": hinges(Q @ W, Y, labels, recipe).mean(),
            "ths_no_hub": hinges(Q @ W, Y, labels, replace(recipe, hub_weight=0)).mean(),
        }
        assert found.keys() == case["outputs"].keys()
        for name, value in found.items():
            expected = torch.tensor(case["outputs"][name], dtype=value.dtype)
            assert_close(value, expected, atol=data["tolerance"], rtol=0, msg=name)


def test_sinkhorn_matches_plain_scaling_and_its_offsets_give_its_plan():
    S = randn(12, 4)
    plain = (S / 0.5 - S.amax(1, keepdim=True) / 0.5).exp()
    for _ in range(7):
        plain = plain / plain.sum(0)
        plain = plain / plain.sum(1, keepdim=True)
    plan, offsets = sinkhorn(S, 0.5, iterations=7, tolerance=0)
    assert_close(plan, plain)
    assert_close(plan, ((S + offsets) / 0.5).softmax(1))


def test_sinkhorn_balances_and_ignores_row_constants():
    S = randn(12, 4)
    plan, _ = sinkhorn(S, 0.5, iterations=500, tolerance=1e-12)
    assert_close(plan.sum(1), torch.ones(12).double())
    assert_close(plan.sum(0), torch.full((4,), 3.0).double())
    assert_close(sinkhorn(S + 50 * randn(12, 1, seed=1), 0.5)[0], sinkhorn(S, 0.5)[0])


@pytest.mark.parametrize("epsilon", [0.05, 0.005, 0.001])
def test_sinkhorn_in_float32_follows_the_log_domain_loop_in_float64(epsilon):
    S = (unit(200, 8) @ unit(7, 8, seed=1).T + torch.linspace(0, 1.5, 7)).float()
    log_plan = (S.double() - S.amax(1, keepdim=True)) / epsilon
    for _ in range(400):
        log_plan = (log_plan - log_plan.logsumexp(0)).log_softmax(1)
    plan, offsets = sinkhorn(S, epsilon, 400, tolerance=0)
    assert_close(plan.double(), log_plan.exp(), atol=1e-3, rtol=0)
    assert_close(plan, ((S + offsets) / epsilon).softmax(1), atol=1e-3, rtol=0)


@pytest.mark.parametrize(("N", "epsilon"), [(50_000, 0.01), (500, 0.001)])
def test_sinkhorn_balances_at_any_size_and_temperature(N, epsilon):
    S = 0.05 * randn(N, 10).float()
    S[:, 0] += 0.15
    assert_close(sinkhorn(S, epsilon)[0].sum(0), torch.full((10,), N / 10), rtol=2e-4, atol=0)
    with pytest.warns(UserWarning, match="after 2 iterations, a class is still"):
        sinkhorn(S, epsilon, iterations=2)


def test_sinkhorn_keeps_an_image_from_a_forbidden_class():
    S = torch.tensor([[-math.inf, 0.0], [0.0, 1.0], [0.0, 1.0], [0.0, 1.0]])
    assert_close(sinkhorn(S, 0.5)[0][:, 0], torch.tensor([0, 2, 2, 2]) / 3, atol=1e-3, rtol=0)
    with pytest.raises(ValueError, match="forbids class 0"):
        sinkhorn(S[:1], 0.5)


def test_sinkhorn_has_the_gradient_of_its_plan():
    S = randn(5, 3).requires_grad_()
    assert torch.autograd.gradcheck(lambda S: sinkhorn(S, 0.5, 10, tolerance=0)[0], S)


def test_sinkhorn_fills_a_column_whose_exponentials_underflow():
    S = torch.tensor([[0.0, -5.0], [0.0, -5.1]])
    assert not (S[:, 1] / 0.005).exp().any()
    assert sinkhorn(S, 0.005)[0].argmax(1).tolist() == [1, 0]


@RECIPES
def test_at_lambda_one_the_plan_ignores_the_clusters(recipe):
    Z, X, Y, _ = problem()
    plans = [mine(Q, X, Y, replace(recipe, lam=1)).plan for Q in (Z, Z.flip(0))]
    assert_close(*plans)


@RECIPES
def test_the_mined_rule_gives_the_plan_and_only_true_clusters_mend_labels(recipe):
    Z, X, Y, labels = problem()
    recipe = replace(recipe, lam=0.3)
    plan, centres, offsets = mine(Z, X, Y, recipe)
    scores = mining_scores(Z, X, Y, centres, recipe)
    assert_close(plan, ((scores + offsets) / recipe.epsilon).softmax(1))
    assert (plan.argmax(1) == labels).float().mean() > 0.95
    shuffled = Z[randn(len(Z)).argsort()]
    assert (mine(shuffled, X, Y, recipe).plan.argmax(1) == labels).float().mean() < 0.85


def test_the_papers_round_follows_its_equations():
    Z, X, Y, _ = problem()
    P = mine(Z, X, Y, replace(PAPER, rounds=1)).plan
    C = torch.stack([(P[:, k, None] * Z).sum(0) / P[:, k].sum() for k in range(4)])
    expected, _ = sinkhorn(0.1 * Z @ C.T + 0.9 * X @ Y.T, PAPER.epsilon, tolerance=1e-3)
    assert_close(mine(Z, X, Y, replace(PAPER, rounds=2)).plan, expected, atol=1e-5, rtol=0)
    assert_close(targets(P, Y, PAPER), P @ Y)


@pytest.mark.parametrize("shape", [(9, 5), (5, 9), (6, 6)])
def test_procrustes_is_orthogonal_and_attains_the_nuclear_norm(shape):
    Q, T = randn(30, shape[0]), randn(30, shape[1], seed=1)
    W = procrustes(Q, T)
    assert_close(W.T @ W if shape[0] > shape[1] else W @ W.T, eye(min(shape)))
    assert_close((W.T @ Q.T @ T).trace(), torch.linalg.matrix_norm(Q.T @ T, "nuc"))


def test_procrustes_recovers_a_rotation():
    Q, R = randn(30, 6), torch.linalg.qr(randn(6, 6, seed=1)).Q
    assert_close(procrustes(Q, Q @ R), R)


def test_few_classes_fix_the_classifier_but_not_the_map():
    Z, _, Y, labels = problem(d_v=20)
    assert torch.linalg.matrix_rank(Z.T @ Y[labels]) == 4
    R = torch.linalg.qr(randn(20, 20, seed=5)).Q
    one, other = procrustes(Z, Y[labels]), R @ procrustes(Z @ R, Y[labels])
    assert_close(one @ Y.T, other @ Y.T)
    assert (one - other).norm() > 0.5


def test_a_tall_map_keeps_only_the_lengths_in_its_column_space():
    W, z = procrustes(randn(30, 9), randn(30, 5, seed=1)), unit(20, 9, seed=2)
    assert ((z @ W).norm(dim=1) < 1).all()
    inside = z @ W @ W.T
    assert_close((inside @ W).norm(dim=1), inside.norm(dim=1))


@pytest.mark.parametrize("count", [4, 30])
def test_ridge_has_no_gradient_at_its_answer(count):
    Q, T = randn(count, 7), randn(count, 3, seed=1)
    W = ridge(Q, T, 0.3)
    assert_close(Q.T @ (Q @ W - T), -0.3 * W)


def orthogonality_error(W):
    squares = torch.linalg.svdvals(W) ** 2
    return (squares / squares.mean()).std()


def test_the_blend_breaks_orthogonality_and_fits_a_wide_map():
    W = procrustes(randn(30, 9), randn(30, 5, seed=1))
    assert orthogonality_error(3 * W) < 1e-12 < 0.05 < orthogonality_error(blend_identity(W, 0.9))
    assert_close(blend_identity(W.T, 1), eye(9)[:5])


def test_hinges_match_a_plain_loop():
    v, Y, labels = unit(15, 4), unit(6, 4, seed=1), torch.arange(15) % 6
    d = [[math.dist(a, y) for y in Y.tolist()] for a in v.tolist()]
    near = [sorted(range(6), key=row.__getitem__)[:3] for row in d]
    h = [sum(c in n for n in near) / 15 for c in range(6)]
    plain = [
        [max(0, d[i][k] + (1 - float(Y[c] @ Y[k])) / 2 + 0.1 + 2 * h[c] - d[i][c]) for c in near[i]]
        for i, k in enumerate(labels.tolist())
    ]
    found = hinges(3 * v, 2 * Y, labels, replace(RELEASED, margin=0.1))
    assert_close(found, torch.tensor(plain, dtype=torch.float64))
    assert hubness(nearest_prototypes(v, Y), 6).tolist() == pytest.approx(h)
    assert sum(h) == pytest.approx(3)


def test_the_hub_term_acts_only_by_switching_hinges_on():
    _, _, Y, labels = problem()
    v = (Y[labels] + 0.1 * randn(80, 16)).requires_grad_()

    def gradient(**changes):
        terms = hinges(v, Y, labels, replace(RELEASED, **changes))
        return torch.autograd.grad(terms.mean(), v)[0]

    assert_close(gradient(margin=3, hub_weight=0), gradient(margin=3, hub_weight=2))
    assert not torch.allclose(gradient(hub_weight=0), gradient(hub_weight=2))


def test_refine_matches_a_plain_loop_with_torchs_schedule():
    Z, _, Y, labels = problem()
    recipe, start = replace(RELEASED, steps=5, learning_rate=0.01), randn(12, 16)
    W, random = start.clone().requires_grad_(), torch.Generator().manual_seed(3)
    optimizer = torch.optim.AdamW([W], lr=0.01, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 5, eta_min=1e-7)
    for _ in range(5):
        rows = torch.randperm(80, generator=random)[:60]
        batch, coins = Z[rows], torch.rand(2, generator=random)
        if coins[0] < 0.5:
            batch = batch + 0.035 * torch.randn(60, 12, generator=random).double()
        if coins[1] < 0.5:
            batch = batch * (torch.rand(60, 12, generator=random) >= 0.05) / 0.95
        optimizer.zero_grad()
        hinges(batch @ W, Y, labels[rows], recipe).mean().backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        assert_close(refine(start, Z, Y, labels, recipe, seed=3), W, atol=1e-6, rtol=0)
    assert_close(start, randn(12, 16))


@pytest.mark.parametrize("d_v", [12, 20])
def test_pulling_back_matches_an_exact_projection_after_every_step(d_v):
    Z, _, Y, labels = problem(d_v=d_v)
    recipe = replace(PAPER, steps=20, learning_rate=0.005, noise=0, dropout=0)
    start = procrustes(Z, randn(80, 16, seed=7))
    W, random = start.clone().requires_grad_(), torch.Generator().manual_seed(0)
    optimizer = torch.optim.AdamW([W], lr=0.005, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 20, eta_min=1e-7)
    for _ in range(20):
        rows = torch.randperm(80, generator=random)[:60]
        noisy, dropped = torch.rand(2, generator=random) < 0.5
        for draw in [torch.randn] * int(noisy) + [torch.rand] * int(dropped):
            draw(60, d_v, generator=random)
        optimizer.zero_grad()
        hinges(Z[rows] @ W, Y, labels[rows], recipe).mean().backward()
        optimizer.step()
        schedule.step()
        W.data.copy_(procrustes(eye(d_v), W.data))
    assert_close(refine(start, Z, Y, labels, recipe), W.data, atol=5e-4, rtol=0)


def test_align_warns_of_a_class_that_zero_shot_never_picks():
    Z, X, Y, _ = problem()
    present = (X @ Y.T).argmax(1) != 2
    with pytest.warns(UserWarning, match="class 2 .* may be empty"):
        align(Z[present], X[present], Y, replace(RELEASED, steps=0))


@pytest.mark.parametrize("d_v", [12, 20])
def test_orthogonal_refinement_lowers_the_loss_and_stays_orthogonal(d_v):
    Z, _, Y, labels = problem(d_v=d_v)
    start = procrustes(Z, randn(80, 16, seed=7))
    recipe = replace(PAPER, steps=30, learning_rate=0.02)
    W = refine(start, Z, Y, labels, recipe)
    assert (
        hinges(Z @ W, Y, labels, recipe).mean() < 0.7 * hinges(Z @ start, Y, labels, recipe).mean()
    )
    free = refine(start, Z, Y, labels, replace(recipe, orthogonal=False))
    assert orthogonality_error(W) < 1e-10 < 0.05 < orthogonality_error(free)


@RECIPES
def test_align_is_its_steps_and_takes_arrays_of_any_scale(recipe):
    Z, X, Y, labels = problem(d_v=3, d_t=3, classes=3)  # full rank, so that W is unique
    recipe = replace(recipe, steps=3)
    fitted = align((1e30 * Z).numpy(), X.tolist(), 0.1 * Y, recipe)
    Z, X, Y = Z.float(), X.float(), Y.float()
    plan = mine(Q := recipe.source(Z, X), X, Y, recipe).plan
    start = blend_identity(procrustes(Q, targets(plan, Y, recipe)), recipe.blend)
    assert_close(fitted.W, refine(start, Q, Y, plan.argmax(1), recipe), atol=1e-3, rtol=0)
    patches = fitted.scores(Z.view(5, 4, 4, 3), X.view(5, 4, 4, 3))
    assert_close(patches.view(len(labels), 3), fitted.scores(Z, X))


def test_the_papers_map_names_clusters_without_the_other_model():
    Z, X, Y, labels = problem()
    fitted = align(Z[:60], X[:60], Y, replace(PAPER, steps=5))
    assert fitted.scores(Z[60:]).argmax(1).tolist() == labels[60:].tolist()


def test_geometry_measures_match_plain_ones():
    queries, gallery, W = unit(6, 5), unit(30, 5, seed=1), randn(5, 3, seed=2)
    before = queries @ gallery.T
    after = F.cosine_similarity((queries @ W)[:, None], gallery @ W, dim=2)
    shared = [
        len(set(a.argsort()[-4:].tolist()) & set(b.argsort()[-4:].tolist())) / 4
        for a, b in zip(before, after, strict=True)
    ]
    assert neighbour_overlap(W, queries, gallery, 4).tolist() == shared != [1] * 6
    assert neighbour_overlap(torch.linalg.qr(randn(5, 5)).Q, queries, gallery).min() == 1


def test_the_modality_gap_compares_mean_directions():
    assert modality_gap(3 * eye(2)[:1], -eye(2)[:1]) == 2
    assert modality_gap(eye(2) * torch.tensor([1, 9]), eye(2)[:1]) == pytest.approx(0.5**0.5)


def spoilt(x, value):
    x = x.clone()
    x[2] = value
    return x


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda Z, X, Y: align(Z[1:], X, Y), "Z has 79 rows and X has 80"),
        (lambda Z, X, Y: align(Z[0], X, Y), r"Z must have shape \[N, d_v\]"),
        (lambda Z, X, Y: align(X, Z, Y), "X has 12 columns and Y 16"),
        (lambda Z, X, Y: align(Z[:0], X[:0], Y), "not be empty"),
        (lambda Z, X, Y: align(spoilt(Z, math.nan), X, Y), "Z contains NaN"),
        (lambda Z, X, Y: align(Z, spoilt(X, math.inf), Y), "X contains NaN or infinity"),
        (lambda Z, X, Y: align(Z, X, spoilt(Y, 0)), "row 2 of Y is all zeros"),
        (lambda Z, X, Y: align(Z, X, ["cat", "dog"]), "Y must be a tensor or an array of numbers"),
        (lambda Z, X, Y: align(Z, X, Y[:1]), "at least two classes"),
        (lambda Z, X, Y: align(Z[:3], X[:3], Y), "3 images for 4 classes"),
        (lambda Z, X, Y: align(Z, X, Y[[0, 1, 2, 2]], Recipe(lam=1)), "class 3 .* is empty"),
        (lambda Z, X, Y: align(Z, X, Y, Recipe(steps=0)).scores(Z), "needs X"),
        (lambda Z, X, Y: align(Z, X, Y, Recipe(steps=0)).scores(X, X), "fitted on 12"),
        (lambda Z, X, Y: align(Z, X, Y, Recipe(steps=0)).scores(Z, X[1:]), "X must have shape"),
        (lambda Z, X, Y: Recipe(lam=1.5), "lam must be"),
        (lambda Z, X, Y: Recipe(orthogonal=True), "set blend to 0"),
        (lambda Z, X, Y: sinkhorn(X, 0), "epsilon must be"),
        (lambda Z, X, Y: procrustes(Z, X[1:]), "T must have shape"),
        (lambda Z, X, Y: hinges(X, Y, torch.full((80,), 4)), "labels must hold"),
        (lambda Z, X, Y: embed_images(torch.zeros(1, 8, 8), "siglip"), "must be uint8"),
        (lambda Z, X, Y: embed_images(torch.zeros(1, 8, 8, 3).byte(), "siglip"), "N, 3, H, W"),
        (lambda Z, X, Y: embed_images(torch.zeros(1, 8, 8).byte(), "dinov2", 64), "multiple of"),
        (
            lambda Z, X, Y: embed_images(torch.zeros(1, 8, 8).byte(), "clip"),
            "dinov2, dinov2-base, siglip",
        ),
        (lambda Z, X, Y: embed_prompts(["cat", " "]), "class 1 is empty"),
        (lambda Z, X, Y: embed_prompts(["cat"], "a photo"), "template must have"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call(*problem()[:3])


def test_encoders_get_normalised_pixels(monkeypatch):
    def encoder(pixels):
        patches = F.avg_pool2d(pixels, 14).flatten(2).mT
        tokens = torch.cat([patches.mean(1, keepdim=True), patches], 1)
        return SimpleNamespace(pooler_output=tokens[:, 0], last_hidden_state=tokens)

    monkeypatch.setattr(features, "_model", lambda name, device: encoder)
    images = torch.zeros(9, 28, 28, dtype=torch.uint8)
    images[:, :14, 14:] = 255
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    expected = F.normalize((torch.tensor([0, 1, 0, 0, 0.25])[:, None] - mean) / deviation, dim=1)
    assert_close(embed_images(images, "dinov2", 28), expected[4].expand(9, 3))


@pytest.mark.full
def test_the_real_models_name_colours_and_refuse_names_that_read_alike():
    colours = (255 * torch.eye(3)).byte()[..., None, None].expand(3, 3, 8, 8)
    Y = embed_prompts(["red", "green", "blue"], "a plain {} background")
    assert (embed_images(colours, "siglip") @ Y.T).argmax(1).tolist() == [0, 1, 2]
    assert embed_images(colours, "dinov2", 28).shape == (3, 384)
    with pytest.raises(ValueError, match="as the same"):
        embed_prompts(["C", "C++"])
    with pytest.raises(ValueError, match="reads only 64"):
        embed_prompts(["very " * 70])
