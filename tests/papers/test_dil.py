import itertools
import math
from functools import partial

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from reprobook.papers.dil import (
    allocate_blocks,
    anchor_log_probs,
    chunked_targets,
    class_masks,
    class_means,
    dcd_loss,
    discrete_anchors,
    discretise,
    etf_targets,
    target_loss,
)

LABELS = torch.arange(12) % 4


def stream(seed=0):
    return torch.Generator().manual_seed(seed)


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=stream(seed), dtype=torch.float64)


def cases(reference, kind):
    data = reference("dil")
    assert {case["kind"] for case in data["cases"]} <= {"dcd", "allocation"}
    found = [(c["input"], c["expected"], data["rtol"]) for c in data["cases"] if c["kind"] == kind]
    assert found
    return found


@pytest.mark.reference
def test_masks_and_losses_match_the_authors(reference):
    for given, expected, rtol in cases(reference, "dcd"):
        features, teacher, student = (
            torch.tensor(given[name], dtype=torch.float64)
            for name in ("labelled_features", "teacher", "student")
        )
        grouping = (features, torch.tensor(given["labels"]), max(given["labels"]) + 1)
        anchors = discrete_anchors(*grouping, given["k_class"])
        options = {name: given[name] for name in ("alpha", "tau", "w_old", "w_new")}
        loss = partial(
            dcd_loss, teacher, student, anchors, given["n_old"], k=given["k_sample"], **options
        )
        assert expected == {
            "class_masks": class_masks(*grouping, given["k_class"]).tolist(),
            "loss_old": pytest.approx(loss(w_new=0).item(), rel=rtol),
            "loss_new": pytest.approx(loss(w_old=0).item(), rel=rtol),
            "loss": pytest.approx(loss().item(), rel=rtol),
        }


@pytest.mark.reference
def test_allocations_match_the_authors(reference):
    for given, expected, _ in cases(reference, "allocation"):
        sizes = given["n_classes"], given["n_blocks"], given["blocks_per_class"]
        vectors = torch.tensor(given["class_vectors"], dtype=torch.float64)
        aware = allocate_blocks(*sizes, vectors, rivals=given["confusion_top_k"])
        assert expected == {
            "blocks": list(map(list, aware)),
            "blocks_without_vectors": list(map(list, allocate_blocks(*sizes))),
        }


def test_masks_and_anchors_match_a_loop_over_classes():
    features = randn(12, 40) * (1 + LABELS[:, None])
    masks, anchors = class_masks(features, LABELS, 4, 9), discrete_anchors(features, LABELS, 4, 9)
    for c in range(4):
        rows = features[c::4]
        score = 0.6 * rows.abs().mean(0) + 0.4 * (rows.abs() > rows.abs().mean()).double().mean(0)
        assert masks[c].tolist() == (score >= score.sort().values[-9]).tolist()
        kept = rows.mean(0) * masks[c]
        assert_close(anchors[c], kept / kept.norm())


def test_discretise_keeps_the_largest_magnitudes_and_is_the_identity_at_its_limits():
    z = torch.tensor([[3.0, -4, 1, 2], [0, 1, -2, 0.5]])
    assert_close(discretise(z, 2, 0.1), torch.tensor([[3, -4, 0.1, 0.2], [0, 1, -2, 0.05]]))
    assert_close(discretise(z, 2, alpha=1), z)
    assert_close(discretise(z, k=4), z)


def test_dcd_matches_its_equation_term_by_term():
    teacher, student, anchors = randn(3, 8), randn(3, 8, seed=1), randn(4, 8, seed=2)

    def probabilities(z):
        z = torch.where(z.abs() >= z.abs().sort().values[-3], z, 0.01 * z)
        scores = [math.exp(z @ a / z.norm() / a.norm() / 0.1) for a in anchors]
        return [score / sum(scores) for score in scores]

    total = sum(
        w * p * math.log(p / q)
        for t, s in zip(teacher, student, strict=True)
        for w, p, q in zip([1, 0.3, 0.3, 0.3], probabilities(t), probabilities(s), strict=True)
    )
    assert dcd_loss(teacher, student, anchors, 1, k=3).item() == pytest.approx(total / 3)


def test_dense_dcd_is_usps_loss_less_the_teachers_entropy():
    features, teacher = randn(12, 8), randn(5, 8, seed=1).requires_grad_()
    student = randn(5, 8, seed=2).requires_grad_()
    means = class_means(features, LABELS, 4)
    p, q = (
        (F.cosine_similarity(z[:, None], means, 2) / 0.1).softmax(1) for z in (teacher, student)
    )
    usp, entropy = -(p * q.log()).sum(1).mean(), -(p * p.log()).sum(1).mean()
    anchors = discrete_anchors(features, LABELS, 4, k=8)
    for options in ({"k": 3, "alpha": 1}, {"k": 8}):
        ours = dcd_loss(teacher, student, anchors, 2, w_new=1, **options)
        assert_close(ours, usp - entropy)
        to_student, to_teacher = torch.autograd.grad(ours, [student, teacher], allow_unused=True)
        assert_close(to_student, torch.autograd.grad(usp, student, retain_graph=True)[0])
        assert to_teacher is None


@pytest.mark.parametrize(("w_new", "moves"), [(1.0, False), (0.3, True)])
def test_a_perfect_copy_has_no_loss_but_unequal_weights_still_move_it(w_new, moves):
    z = randn(5, 8).requires_grad_()
    loss = dcd_loss(z, z, randn(4, 8, seed=1), 2, k=4, w_new=w_new)
    assert loss == 0
    assert (torch.autograd.grad(loss, z)[0].norm() > 1e-6) == moves


def test_dcds_minimum_is_negative_and_favours_old_classes():
    anchors, teacher = torch.eye(4).double(), torch.ones(1, 4).double()
    student = teacher.clone().requires_grad_()
    for _ in range(200):
        loss = dcd_loss(teacher, student, anchors, 2, k=4)
        student.data -= 0.1 * torch.autograd.grad(loss, student)[0]
    assert loss.item() == pytest.approx(-0.0994, abs=5e-5)
    q = anchor_log_probs(student, anchors, k=4).exp()[0]
    assert q.tolist() == pytest.approx([5 / 13, 5 / 13, 1.5 / 13, 1.5 / 13], abs=1e-5)


@pytest.mark.parametrize(("classes", "blocks", "each"), [(10, 10, 1), (10, 6, 2), (200, 12, 3)])
def test_chunked_targets_are_unit_sparse_and_orthogonal_where_disjoint(classes, blocks, each):
    allocation = allocate_blocks(classes, blocks, each)
    targets, size = chunked_targets(allocation, blocks), 512 // blocks
    assert len(set(allocation)) == classes
    assert (targets != 0).sum(1).tolist() == [each * size] * classes
    lengths = targets[:, : blocks * size].reshape(classes, blocks, size).norm(dim=2)
    used = torch.zeros(classes, blocks).scatter_(1, torch.tensor(allocation), 1)
    assert_close(lengths, used / math.sqrt(each))
    assert torch.equal(targets @ targets.T == 0, used @ used.T == 0)


def test_with_100_classes_the_first_task_shares_a_block():
    assert all(subset[0] == 0 for subset in allocate_blocks(100, 15, 2)[:10])


def test_avoidance_changes_nothing_when_every_class_has_its_own_block():
    assert allocate_blocks(10, 10, 1, randn(10, 5)) == allocate_blocks(10, 10, 1)


@pytest.mark.parametrize("rivals", [1, 2, 4])
def test_allocation_matches_a_search_of_the_whole_list(rivals):
    vectors, subsets, chosen = randn(14, 5), list(itertools.combinations(range(6), 2)), []
    for c in range(14):
        nearest = F.cosine_similarity(vectors[:c], vectors[c, None]).argsort(descending=True)
        avoid = {block for rival in nearest[:rivals] for block in chosen[rival]}
        unused = [s for s in subsets if s not in chosen]
        chosen.append(([s for s in unused if not avoid & set(s)] or unused)[0])
    assert allocate_blocks(14, 6, 2, vectors, rivals=rivals) == chosen


def test_allocating_task_by_task_leaves_old_targets_alone():
    before = allocate_blocks(10, 6, 2, randn(4, 5))
    after = allocate_blocks(10, 6, 2, torch.eye(4)[[0, 1, 2, 3, 0, 3]], fixed=before[:4])
    assert after[:4] == before[:4] and after != before and len(set(after)) == 10
    assert not set(after[4]) & set(after[0]) and not set(after[5]) & set(after[3])
    assert torch.equal(chunked_targets(after, 6)[:4], chunked_targets(before, 6)[:4])


def test_the_frame_is_equiangular():
    targets = etf_targets(10)
    assert_close(targets @ targets.T, (10 * torch.eye(10) - 1) / 9)


def test_target_loss_covers_every_class_and_ignores_a_rotation():
    z, targets, labels = randn(3, 8), randn(5, 8, seed=1), torch.tensor([0, 1, 0])
    each = F.cross_entropy(
        F.cosine_similarity(z[:, None], targets, 2) / 0.1, labels, reduction="none"
    )
    turn = torch.linalg.qr(randn(8, 8, seed=2)).Q
    assert_close(target_loss(z @ turn, labels, targets @ turn), each.mean())
    assert_close(target_loss(z, labels, targets, weight=torch.eye(3).double()[1]), each[1])


Z, BAD, A = randn(12, 8), randn(12, 8).fill_diagonal_(math.nan), randn(4, 8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: class_masks(Z[0], LABELS, 4, 2), r"features must have shape \[N, d\]"),
        (lambda: class_masks(Z, LABELS[:5], 4, 2), r"labels must have shape \[12\]"),
        (lambda: class_masks(Z, LABELS, 3, 2), "labels must hold integers from 0 to 2"),
        (lambda: class_masks(Z, LABELS, 4), "k must be a whole number from 1 to 8"),
        (lambda: discrete_anchors(BAD, LABELS, 4, 2), "features contains NaN"),
        (lambda: discrete_anchors(Z, LABELS, 6, 2), r"classes are empty: \[4, 5\]"),
        (lambda: discrete_anchors(Z * LABELS[:, None], LABELS, 4, 2), r"average to zero: \[0\]"),
        (lambda: discretise(Z, 2, alpha=2), "alpha must"),
        (lambda: dcd_loss(Z, Z[:3], A, 2, k=2), r"student must have shape \[12, 8\]"),
        (lambda: dcd_loss(Z, Z, A[:, :5], 2, k=2), r"anchors must have shape \[C, 8\]"),
        (lambda: dcd_loss(BAD, Z, A, 2, k=2), "teacher contains NaN"),
        (lambda: dcd_loss(Z, Z / 0, A, 2, k=2), "student contains NaN or infinity"),
        (lambda: dcd_loss(Z, Z, A, 5, k=2), "old must be a whole number from 0 to 4"),
        (lambda: dcd_loss(Z, Z, A, 2, k=2, tau=0), "tau must"),
        (lambda: dcd_loss(Z, Z, A, 2, k=2, w_new=-1), "w_new must"),
        (lambda: allocate_blocks(16, 6, 2), "15 subsets of 2: too few for 16 classes"),
        (lambda: allocate_blocks(12, 6, 2, BAD), "importance contains NaN"),
        (lambda: allocate_blocks(10, 6, 2, Z), "importance has 12 rows for 10 classes"),
        (lambda: allocate_blocks(4, 6, 2, fixed=[(0, 1), (1, 0)]), "two classes the same blocks"),
        (lambda: allocate_blocks(4, 6, 2, fixed=[(0,)]), "subsets of 2 blocks"),
        (lambda: chunked_targets([(0, 6)], 6), "distinct blocks from 0 to 5"),
        (
            lambda: chunked_targets([(0, 1)], 6, width=5),
            "blocks must be a whole number from 1 to 5",
        ),
        (lambda: etf_targets(10, 8), "classes must be a whole number from 2 to 8"),
        (lambda: target_loss(BAD, LABELS, A), "z contains NaN"),
        (lambda: target_loss(Z, LABELS, A[:3]), "labels must hold integers from 0 to 2"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
