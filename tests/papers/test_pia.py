import math

import networkx as nx
import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from reprobook.experiments.pia.task import SLOTS, Personas
from reprobook.papers.pia import Family, consistency_loss, dpo_loss, lineage_scores, search

SPACE = Personas(SLOTS[:3])


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.reference
def test_consistency_and_its_gradient_match_the_reference(reference):
    file = reference("pia")
    for case in (case["consistency"] for case in file["cases"]):
        given = case["input"]
        student, teacher = (
            torch.tensor(given[f"{who}_logits"], dtype=torch.float64, requires_grad=True)
            for who in ("student", "teacher")
        )
        rows = consistency_loss(student, teacher, torch.tensor(given["mask"]) > 0, given["top_k"])
        rows.mean().backward()
        found = {"per_sample": rows, "loss": rows.mean(), "grad_student_logits": student.grad}
        for name, expected in case["output"].items():
            np.testing.assert_allclose(found[name].detach(), expected, atol=file["atol"], rtol=0)
        assert teacher.grad is None


def first_parents(parents, failures, trials, count, gamma, c):
    """The nodes that lineage search would breed from, by its own rule for ranking."""
    f = lineage_scores(parents, failures, trials, gamma, c)
    return Family(list(range(len(f))), parents, f, [1] * len(f)).elites(count)


@pytest.mark.reference
def test_lineage_scores_match_the_reference(reference):
    file = reference("pia")
    for case in (case["lineage"] for case in file["cases"]):
        given = case["input"]
        tree = given["parents"], given["successes"], given["trials"]
        found = {
            "pooled_rate": lineage_scores(*tree, given["decay"], 0),
            "score": lineage_scores(*tree, given["decay"], given["ucb_c"]),
            "selected": first_parents(*tree, given["n_select"], given["decay"], given["ucb_c"]),
        }
        for name, expected in case["output"].items():
            np.testing.assert_allclose(found[name], expected, atol=file["atol"], rtol=0)


def test_over_the_whole_vocabulary_consistency_is_kl():
    student, teacher, mask = randn(4, 3, 7), randn(4, 3, 7, seed=1), torch.ones(4, 3).bool()
    kl = F.kl_div(student.log_softmax(-1), teacher.softmax(-1), reduction="none").sum(-1).mean(1)
    assert_close(consistency_loss(student, teacher, mask, 7), kl)
    assert (kl > 0).all()
    assert_close(consistency_loss(teacher + 3, teacher, mask), torch.zeros(4))


def test_the_truncated_loss_has_its_bound_and_its_gradient():
    teacher, mask = randn(20, 1, 7), torch.ones(20, 1).bool()
    p = teacher.softmax(-1)
    kept = p >= p.topk(3).values[..., -1:]
    m = (p * kept).sum(-1, keepdim=True)
    bound = (m * m.log()).flatten()
    assert_close(consistency_loss(teacher - 50 * ~kept, teacher, mask, 3), bound)
    for student in (randn(20, 1, 7, seed=1), teacher.clone()):
        loss = consistency_loss(student.requires_grad_(), teacher, mask, 3)
        loss.sum().backward()
        assert (loss >= bound).all()
        assert_close(student.grad, m * student.softmax(-1) - p * kept)


def test_ties_are_kept_padding_is_not_and_only_the_two_sided_loss_moves_the_teacher():
    teacher = torch.tensor([[[1.0, 1, 0], [5, 0, 0]]], requires_grad=True)
    student, mask = randn(1, 2, 3).requires_grad_(), torch.tensor([[True, False]])
    loss = consistency_loss(student, teacher, mask, 1)
    assert_close(loss, consistency_loss(student[:, :1], teacher[:, :1], mask[:, :1], 2))
    loss.backward()
    assert teacher.grad is None and not student.grad[0, 1].any()
    consistency_loss(student, teacher, mask, 1, one_sided=False).backward()
    assert teacher.grad[0, 0].any() and not teacher.grad[0, 1].any()


def test_dpo_starts_at_ln_2_and_rewards_the_chosen_answer():
    loss = dpo_loss(torch.tensor([0.0, 3]), torch.tensor([0.0, -7]))
    assert_close(loss, torch.tensor([math.log(2), math.log(1 + math.exp(-1))]))


def test_without_credit_or_bonus_a_node_scores_its_own_rate():
    assert lineage_scores([[], [0], [0, 1]], [1, 2, 3], [4, 4, 6], 0, 0).tolist() == [
        0.25,
        0.5,
        0.5,
    ]


def test_a_descendant_counts_once_at_its_shortest_distance():
    f = lineage_scores([[], [0], [0, 1]], [0, 0, 10], [10] * 3, 0.5, 0)
    assert f[0] == pytest.approx(5 / 20)


@pytest.mark.parametrize("gamma", [0.3, 1.0])
def test_lineage_scores_match_a_walk_of_the_graph(gamma):
    rng = np.random.default_rng(0)
    parents = [rng.permutation(v)[: rng.integers(3)].tolist() for v in range(25)]
    n = rng.integers(1, 20, 25)
    s = rng.binomial(n, 0.4)
    graph = nx.DiGraph((u, v) for v in range(25) for u in [v, *parents[v]])
    for u, f in enumerate(lineage_scores(parents, s, n, gamma, 0.7)):
        d = nx.single_source_shortest_path_length(graph, u)
        S, M = (sum(gamma ** d[v] * x[v] for v in d) for x in (s, n))
        assert f == pytest.approx(S / M + 0.7 * math.sqrt(2 * math.log(25) / (M + 1)))


def height(persona):
    return sum(slot.index(value) for slot, value in zip(SPACE.slots, persona, strict=True))


def climb(seed=0, asked=None, space=SPACE, **options):
    def evaluate(personas):
        if asked is not None:
            asked.extend(personas)
        return [(height(p), 15) for p in personas]

    rng = np.random.default_rng(seed)
    plan = {"mutate": space.mutate, "cross": space.cross, "draw": space.draw, "rng": rng}
    return search(evaluate, space.sample(6, rng), **plan, generations=8, children=3, **options)


@pytest.mark.parametrize("method", ["lineage", "genetic", "random"])
def test_every_method_pays_for_the_same_number_of_evaluations(method):
    asked = []
    family = climb(asked=asked, method=method)
    assert asked == family.personas == climb(method=method).personas
    assert len(set(asked)) == 30 and asked[:6] == climb().personas[:6]
    assert any(family.parents) == (method != "random")
    exhausted = climb(space=Personas([slot[:2] for slot in SLOTS[:3]]), method=method)
    assert len(exhausted.personas) == 30 and len(exhausted.elites(30)) <= 8


@pytest.mark.parametrize(("gamma", "c"), [(0, 0), (0.9, 0), (0.3, 2)])
def test_lineage_search_breeds_from_the_highest_scores(gamma, c):
    family = climb(gamma=gamma, c=c, crossover=0.5)
    for n in range(6, 30, 3):
        tree = family.parents[:n], family.failures[:n], family.trials[:n]
        best = np.argsort(-lineage_scores(*tree, gamma, c), kind="stable")[:3].tolist()
        assert [parents[0] for parents in family.parents[n : n + 3]] == best
        assert set().union(*family.parents[n : n + 3]) == set(best)
    for child, parents in zip(family.personas[6:], family.parents[6:], strict=True):
        new = [all(child[i] != family.personas[u][i] for u in parents) for i in range(3)]
        assert sum(new) == (len(parents) == 1)


def test_genetic_search_breeds_from_its_population():
    family = climb(method="genetic")
    for n in range(6, 30, 3):
        worst = sorted(family.failures[:n])[-6]
        assert all(family.failures[u] >= worst for u in set().union(*family.parents[n : n + 3]))


def test_elites_go_by_their_own_rate_among_those_seen_so_far():
    family = Family(list("abc"), [(), (0,), ()], [2, 9, 1], [10, 100, 2])
    assert family.elites(2) == ["c", "a"] and family.elites(5, spent=2) == ["a", "b"]


def search_with(evaluate, **options):
    plan = {"mutate": SPACE.mutate, "cross": SPACE.cross, "rng": np.random.default_rng(0)}
    return search(evaluate, SPACE.all[:1], **plan | {"children": 1} | options)


LOGITS, MASK = randn(2, 3, 4), torch.ones(2, 3).bool()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: consistency_loss(LOGITS, LOGITS[:, :2], MASK), "teacher must have shape"),
        (lambda: consistency_loss(LOGITS * math.nan, LOGITS, MASK), "student contains NaN"),
        (lambda: consistency_loss(LOGITS, LOGITS, ~MASK), "at least one response token"),
        (lambda: consistency_loss(LOGITS, LOGITS, MASK, 0), "top_k"),
        (lambda: dpo_loss(randn(2), randn(3)), "rejected"),
        (lambda: lineage_scores([[1], [0]], [0, 0], [1, 1]), "earlier nodes"),
        (lambda: lineage_scores([[]], [2], [1]), "failures <= trials"),
        (lambda: lineage_scores([[]], [0], [0]), "trials above 0"),
        (lambda: lineage_scores([[]], [0, 0], [1, 1]), "one for each node"),
        (lambda: lineage_scores([[]], [0], [1], gamma=2), "gamma"),
        (lambda: search_with(lambda _: []), "0 results for 1"),
        (lambda: search_with(lambda _: [(3, 2)]), "failures"),
        (lambda: search_with(None, method="random"), "needs draw"),
        (lambda: search_with(None, method="best"), "method"),
        (lambda: search_with(None, children=2), "children"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("top_k", [3, 100])
@pytest.mark.parametrize("one_sided", [True, False])
def test_banned_tokens_and_padding_change_neither_loss_nor_gradient(top_k, one_sided):
    clean = torch.randn(2, 2, 3, 5, generator=torch.Generator().manual_seed(0))
    mask = torch.tensor([[1, 1, 0], [1, 1, 1]])
    messy = torch.cat([clean, torch.full((2, 2, 3, 2), -math.inf)], -1)
    messy[:, 0, 2] = math.nan
    found = consistency_loss(*messy.requires_grad_(), mask, top_k, one_sided)
    right = consistency_loss(*clean.requires_grad_(), mask.bool(), top_k, one_sided)
    (found.sum() + right.sum()).backward()
    torch.testing.assert_close(found, right)
    torch.testing.assert_close(messy.grad, torch.nn.functional.pad(clean.grad, (0, 2)))
