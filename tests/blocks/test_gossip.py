import networkx as nx
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from reprobook.blocks.gossip import TOPOLOGIES, as_mixing_matrix, metropolis, mixer, topology


@pytest.mark.parametrize("name", TOPOLOGIES)
def test_every_topology_is_connected_and_gives_a_mixing_matrix(name):
    for n in [*range(1, 19), 200]:
        graph = topology(name, n)
        assert list(graph.nodes) == list(range(n))
        assert nx.is_connected(graph) and nx.number_of_selfloops(graph) == 0
        W = metropolis(graph)
        assert_close(W, W.T)
        assert_close(W.sum(1), torch.ones(n).double())
        assert W.min() >= 0


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ring", nx.cycle_graph(16)),
        ("line", nx.path_graph(16)),
        ("torus", nx.grid_2d_graph(4, 4, periodic=True)),
        ("hypercube", nx.hypercube_graph(4)),
        ("star", nx.star_graph(15)),
        ("complete", nx.complete_graph(16)),
    ],
)
def test_topologies_are_the_textbook_graphs(name, expected):
    assert nx.is_isomorphic(topology(name, 16), expected)


def test_a_torus_of_prime_size_is_a_ring():
    assert nx.is_isomorphic(topology("torus", 7), nx.cycle_graph(7))


def test_metropolis_matches_a_plain_loop():
    for seed in range(5):
        graph = nx.gnp_random_graph(12, 0.3, seed=seed)
        expected = torch.zeros(12, 12).double()
        for i, j in graph.edges:
            expected[i, j] = expected[j, i] = 1 / (1 + max(graph.degree[i], graph.degree[j]))
        for i in range(12):
            expected[i, i] = 1 - expected[i].sum()
        assert_close(metropolis(graph), expected)


def test_labels_loops_repeats_and_weights_do_not_matter():
    graph = nx.MultiGraph([("c", "a"), ("a", "c"), ("a", "a")])
    graph.add_edge("a", ("b", 1), weight=float("nan"))
    assert_close(metropolis(graph), torch.tensor([[2, 1, 0], [1, 1, 1], [0, 1, 2]]).double() / 3)


def test_isolated_nodes_keep_their_values():
    assert_close(metropolis(nx.empty_graph(3)), torch.eye(3).double())
    assert_close(mixer(nx.empty_graph(1))(torch.tensor([2.0])), torch.tensor([2.0]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: topology("rink", 5), ValueError, "choose from ring"),
        (lambda: topology("ring", 0), ValueError, "at least one node"),
        (lambda: metropolis(nx.DiGraph([(0, 1)])), ValueError, "directed"),
        (lambda: mixer(nx.DiGraph([(0, 1)])), ValueError, "directed"),
        (lambda: metropolis(nx.Graph()), ValueError, "no nodes"),
        (lambda: metropolis(torch.eye(2)), TypeError, "networkx graph"),
        (lambda: mixer(torch.eye(3))(torch.ones(6)), ValueError, "each of 3 nodes"),
        (lambda: mixer(torch.eye(3))(torch.arange(3)), TypeError, "floating-point"),
    ],
)
def test_bad_graphs_and_values_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.5, 0.5]], "square"),
        ([1.0], "square"),
        (np.zeros((0, 0)), "not empty"),
        ([[float("nan"), 0], [0, 1]], "NaN"),
        ([[0, 1, 0], [0, 0, 1], [1, 0, 0]], "not symmetric"),
        ([[1.5, -0.5], [-0.5, 1.5]], "an entry is -0.5"),
        ([[0.5, 0.5], [0.5, 0.4]], "row 1 sums to 0.9"),
    ],
)
def test_bad_matrices_are_refused(matrix, message):
    with pytest.raises(ValueError, match=message):
        as_mixing_matrix(matrix)


def test_arrays_float32_and_sparse_tensors_are_accepted():
    W = metropolis(topology("star", 200))
    for given in (W.numpy(), W.float(), W.to_sparse()):
        assert_close(as_mixing_matrix(given), W)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_mixing_is_the_matrix_product_and_keeps_the_mean(dtype):
    halves = torch.block_diag(torch.ones(15, 15), torch.ones(15, 15)).double() / 15
    matrices = [metropolis(topology(name, 30)) for name in TOPOLOGIES]
    matrices += [metropolis(nx.gnp_random_graph(30, 0.7, seed=0)), 0.9 * halves + 0.1 / 30]
    matrices += [0.9 * matrices[0] + 0.1 / 30]
    x = torch.randn(4, 3, 30, generator=torch.Generator().manual_seed(0), dtype=dtype)
    x = x.transpose(0, 2)  # not contiguous
    for W in matrices:
        mixed = mixer(W)(x)
        assert_close(mixed, torch.einsum("ij,jab->iab", W.to(dtype), x))
        assert_close(mixed.mean(0), x.mean(0))
        assert_close(mixer(W)(x[:, 0, 0]), mixed[:, 0, 0])
