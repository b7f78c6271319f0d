import copy
import math

import networkx as nx
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

from reprobook.blocks.gossip import TOPOLOGIES, metropolis, mixer, topology
from reprobook.experiments.dsgd import regression
from reprobook.experiments.dsgd.lenet import lenet, lenet_gradients, split_dirichlet
from reprobook.experiments.dsgd.networks import fixed_gap_matrix
from reprobook.papers import dsgd


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def last(states):
    *_, x = states
    return x


def noisy_quadratic(x, noise):
    return {"x": x["x"] + noise}


@pytest.mark.reference
def test_reference_quantities(reference):
    data = reference("dsgd")
    assert data["cases"]
    for case in data["cases"]:
        given = case["input"]
        if "rows" in given:
            graph = nx.grid_2d_graph(given["rows"], given["cols"], periodic=True)
        else:
            graph = topology(given["topology"], 2 ** given["dim"] if "dim" in given else given["n"])
        W = metropolis(graph)
        found = dsgd.spectrum(W)
        assert {
            "n": len(W),
            "spectral_gap_p": found.p,
            "gap_quantity": found.G,
            "spectrum_quantity": found.Q,
            "mean_square_eigenvalue": float(found.eigenvalues.square().sum()) / len(W),
        } == pytest.approx(case["expected"], rel=data["rtol"])


def test_eigenvalues_match_their_closed_forms():
    def cos(k, n):
        return 2 * math.cos(2 * math.pi * k / n)

    closed = {
        ("ring", 12): [(1 + cos(k, 12)) / 3 for k in range(12)],
        ("line", 12): [(1 + cos(k, 24)) / 3 for k in range(12)],
        ("torus", 12): [(1 + cos(a, 3) + cos(b, 4)) / 5 for a in range(3) for b in range(4)],
        ("hypercube", 16): [1 - 2 * k.bit_count() / 5 for k in range(16)],
        ("star", 12): [1, 0] + [11 / 12] * 10,
        ("complete", 12): [1] + [0] * 11,
    }
    for (name, n), values in closed.items():
        found = dsgd.spectrum(topology(name, n)).eigenvalues.tolist()
        assert found == pytest.approx(sorted(values, reverse=True)[1:], abs=1e-12)


def test_q_is_the_total_of_what_each_mixing_leaves_and_is_below_g():
    for name in TOPOLOGIES:
        W = metropolis(topology(name, 8))
        found = dsgd.spectrum(W)
        left = [float((W.matrix_power(k) - 1 / 8).square().sum()) for k in range(1, 300)]
        assert float(found.eigenvalues.square().sum()) == pytest.approx(left[0])
        assert sum(left) == pytest.approx(8 * found.Q)
        assert found.Q <= found.G * 7 / 8


def test_growth_on_the_ring():
    found = dsgd.spectrum(topology("ring", 400))
    assert pytest.approx(1 / 8, rel=0.02) == found.Q / 400
    assert pytest.approx(3 / (8 * math.pi**2), rel=0.001) == found.G / 400**2


@pytest.mark.parametrize("groups", [2, 4, 7, 25])
def test_the_fixed_gap_family_changes_only_q(groups):
    found = dsgd.spectrum(fixed_gap_matrix(25, groups, 0.9))
    assert found[1:] == pytest.approx((0.19, 0.81 / 0.19, 0.81 / 0.19 * (groups - 1) / 25))


def test_degenerate_networks_have_defined_answers():
    assert dsgd.spectrum(topology("complete", 7))[1:] == (1, 0, 0)
    assert dsgd.spectrum(nx.empty_graph(1))[1:] == (1, 0, 0)
    apart = metropolis(nx.disjoint_union(nx.cycle_graph(5), nx.star_graph(6)))
    for W in (apart, apart.float(), torch.eye(3), torch.tensor([[0, 1], [1, 0]])):
        assert dsgd.spectrum(W)[1:] == (0, math.inf, math.inf)


def test_the_gap_sees_negative_eigenvalues():
    assert dsgd.spectrum(torch.tensor([[1, 7], [7, 1]]) / 8).p == pytest.approx(1 - 0.75**2)


def test_dsgd_matches_a_loop_over_separate_models():
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2)).double()
    model[0].bias.requires_grad_(False)
    graph = nx.lollipop_graph(3, 2)
    W = metropolis(graph)
    batches = [(torch.randn(5, 6, 3).double(), torch.randn(5, 6, 2).double()) for _ in range(4)]
    start = dsgd.replicate(model, 5)
    gradients = dsgd.node_gradients(model, F.mse_loss)
    x = last(dsgd.decentralized_sgd(start, gradients, batches, graph, 0.1))

    nodes = [copy.deepcopy(model) for _ in range(5)]
    for inputs, targets in batches:
        for node, a, b in zip(nodes, inputs, targets, strict=True):
            node.zero_grad()
            F.mse_loss(node(a), b).backward()
            torch.optim.SGD(node.parameters(), 0.1).step()
        sent = [copy.deepcopy(node.state_dict()) for node in nodes]
        for i, node in enumerate(nodes):
            node.load_state_dict({k: sum(W[i, j] * sent[j][k] for j in range(5)) for k in sent[0]})
    assert set(x) == {"0.weight", "2.weight", "2.bias"}
    assert_close(x, {k: torch.stack([node.state_dict()[k] for node in nodes]) for k in x})
    outputs = torch.stack([node(a) for node, a in zip(nodes, inputs, strict=True)])
    assert_close(dsgd.node_outputs(model, x, inputs), outputs)
    assert_close(start, dsgd.replicate(model, 5))  # nothing changed in place


def test_the_complete_graph_is_minibatch_sgd():
    model = nn.Linear(3, 2)
    batches = [(torch.randn(4, 5, 3), torch.randint(2, (4, 5))) for _ in range(5)]
    gradients = dsgd.node_gradients(model, F.cross_entropy)
    start = dsgd.replicate(model, 4)
    x = last(dsgd.decentralized_sgd(start, gradients, batches, topology("complete", 4), 0.5))
    for inputs, labels in batches:
        model.zero_grad()
        F.cross_entropy(model(inputs.flatten(0, 1)), labels.flatten()).backward()
        torch.optim.SGD(model.parameters(), 0.5).step()
    assert_close(dsgd.average(x), dict(model.state_dict()))
    assert dsgd.consensus_error(x) < 1e-12


def test_on_a_quadratic_the_error_is_known_and_the_mean_ignores_the_graph():
    noise, lr, d = torch.randn(60, 8, 2000), 0.1, 2000
    means = []
    for name in ("ring", "star"):
        graph, start = topology(name, 8), {"x": torch.zeros(8, d)}
        x = last(dsgd.decentralized_sgd(start, noisy_quadratic, noise, graph, lr))
        square = dsgd.spectrum(graph).eigenvalues ** 2
        expected = lr**2 * d / 8 * float((square / (1 - (1 - lr) ** 2 * square)).sum())
        assert dsgd.consensus_error(x) == pytest.approx(expected, rel=0.06)
        means.append(dsgd.average(x))
    assert_close(*means)


def test_dropout_differs_between_nodes_and_running_statistics_are_refused():
    batch = torch.ones(2, 4, 30), torch.ones(2, 4, 1)
    model = nn.Sequential(nn.Dropout(), nn.Linear(30, 1))
    g = dsgd.node_gradients(model, F.mse_loss)(dsgd.replicate(model, 2), batch)
    assert not torch.equal(*g["1.weight"])
    model = nn.Sequential(nn.BatchNorm1d(30), nn.Linear(30, 1))
    gradients, x = dsgd.node_gradients(model, F.mse_loss), dsgd.replicate(model, 2)
    with pytest.raises(ValueError, match="running statistics"):
        gradients(x, batch)
    model.eval()
    assert gradients(x, batch).keys() == x.keys()


def test_grouped_lenet_matches_autograd_on_each_node():
    models = [lenet(seed) for seed in range(3)]
    for model in models:
        for name, value in model.named_parameters():
            if name.endswith("bias"):
                nn.init.normal_(value, std=0.1)
    x = {k: torch.stack([m.state_dict()[k] for m in models]) for k in models[0].state_dict()}
    images, labels = torch.randn(3, 2, 1, 28, 28), torch.randint(10, (3, 2))
    found = lenet_gradients(x, (images, labels))
    for i, model in enumerate(models):
        F.cross_entropy(model(images[i]), labels[i]).backward()
        for name, value in model.named_parameters():
            assert_close(found[name][i], value.grad, atol=1e-4, rtol=1e-4)


def test_lenet_is_seeded_and_leaves_the_global_generator_alone():
    state = torch.get_rng_state()
    assert_close(lenet(1).state_dict(), lenet(1).state_dict())
    assert not torch.equal(lenet(1).fc1.weight, lenet(2).fc1.weight)
    assert torch.equal(state, torch.get_rng_state())


def test_regression_matches_autograd():
    weight = torch.randn(4, 3, 5, requires_grad=True)
    inputs, labels = torch.randn(4, 6, 5), torch.randint(3, (4, 6))
    losses = [
        F.cross_entropy(a @ w.T, y) + regression.L2 / 2 * w.square().sum()
        for w, a, y in zip(weight, inputs, labels, strict=True)
    ]
    assert_close(regression.loss(weight, inputs[0], labels[0])[0], losses[0])
    sum(losses).backward()
    assert_close(regression.gradients({"weight": weight}, (inputs, labels))["weight"], weight.grad)


def test_the_optimum_has_no_gradient():
    inputs, labels = torch.randn(80, 4).double(), torch.arange(80) % 10
    best = {"weight": regression.optimum(inputs, labels)[None]}
    assert regression.gradients(best, (inputs[None], labels[None]))["weight"].abs().max() < 1e-4


def test_a_replaced_round_is_the_one_that_runs():
    start, ring = {"x": torch.ones(3, 2)}, topology("ring", 3)
    states = dsgd.decentralized_sgd(
        start, noisy_quadratic, [0.0], ring, 0.5, update=lambda x, g, mix, lr: x + lr * g
    )
    assert last(states)["x"].unique().tolist() == [1.5]


def test_gossip_in_half_precision_keeps_the_mean():
    x, mix = torch.full((7, 1), 100.0, dtype=torch.bfloat16), mixer(topology("ring", 7))
    for _ in range(200):
        x = mix(x)
    assert x.dtype == torch.bfloat16 and x.unique().tolist() == [100]
    assert dsgd.consensus_error({"x": torch.tensor([[300.0], [-300.0]]).half()}) == 90000


def test_splits_are_seeded_partitions_with_the_intended_skew():
    labels = torch.arange(1000) % 10
    splits = [
        (lambda seed: regression.split_by_class(labels, 20, seed=seed), 1, 1),
        (lambda seed: split_dirichlet(labels, 20, 0.01, seed=seed), 0.7, 1),
        (lambda seed: split_dirichlet(labels, 20, 100, seed=seed), 0.1, 0.25),
    ]
    for split, low, high in splits:
        shards = split(0)
        assert len(shards) == 20 and min(map(len, shards)) >= 1
        assert torch.cat(shards).sort().values.tolist() == list(range(1000))
        assert low <= sum(int(labels[s].bincount().max()) / len(s) for s in shards) / 20 <= high
        assert torch.equal(torch.cat(shards), torch.cat(split(0)))
        assert not torch.equal(torch.cat(shards), torch.cat(split(1)))


def test_nodes_sample_independently_from_their_own_shards():
    data = torch.arange(10)
    shards = [data[:7], data[:7], data[7:]]
    batches = list(dsgd.node_batches(data, -data, shards, batch=50, rounds=20, seed=0))
    inputs, targets = (torch.cat(part, 1) for part in zip(*batches, strict=True))
    assert inputs.shape == (3, 1000) and torch.equal(inputs, -targets)
    assert [set(row.tolist()) for row in inputs] == [set(s.tolist()) for s in shards]
    assert float((inputs[0] == inputs[1]).float().mean()) == pytest.approx(1 / 7, abs=0.04)


def train(gradients=noisy_quadratic, n=3, lr=0.1):
    start = {"x": torch.zeros(n, 2)}
    return last(dsgd.decentralized_sgd(start, gradients, [0.0], topology("ring", 3), lr))


def draw(shards, targets=4, batch=1):
    data = torch.ones(4), torch.ones(targets)
    return list(dsgd.node_batches(*data, shards, batch=batch, rounds=1, seed=0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dsgd.spectrum(torch.tensor([[0.5, 0.5], [0.0, 1.0]])), "not symmetric"),
        (lambda: dsgd.spectrum(torch.full((2, 2), math.nan)), "NaN"),
        (lambda: dsgd.spectrum(nx.DiGraph([(0, 1)])), "directed"),
        (lambda: train(lr=math.nan), "lr"),
        (lambda: train(n=4), "each of 3 nodes"),
        (lambda: train(lambda x, _: {"x": torch.ones(2)}), r"gradient of shape \[3, 2\]"),
        (lambda: train(lambda x, _: {}), "got none"),
        (lambda: dsgd.replicate(nn.ReLU(), 2), "no trainable"),
        (lambda: dsgd.replicate(nn.Linear(1, 1), 0), "at least one node"),
        (lambda: dsgd.node_outputs(nn.ReLU(), {"x": torch.ones(2)}, torch.ones(3)), r"\[2, batch"),
        (lambda: draw([torch.arange(0)]), "every shard"),
        (lambda: draw([torch.arange(5)]), "from 0 to 3"),
        (lambda: draw([torch.ones(4, dtype=torch.bool)]), "integer indices"),
        (lambda: draw([torch.arange(4)], targets=3), "3 targets"),
        (lambda: draw([torch.arange(4)], batch=0), "batch >= 1"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
