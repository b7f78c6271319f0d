"""Decentralized SGD, and how every eigenvalue of the mixing matrix affects it.

After Takezawa, Koloskova and Stich, *Improved Convergence Analysis of Topology
Dependence in Decentralized SGD* (ICML 2026). The nodes' models are a dictionary of
tensors, named as in ``model.named_parameters()``, whose first axis is the node.
Graphs and their matrices are in ``reprobook.blocks.gossip``.
"""

from .algorithm import average, consensus_error, decentralized_sgd, replicate
from .convnet import lenet, lenet_gradients
from .linear import Regression, digit_features
from .modules import node_gradients, node_outputs
from .shards import node_batches, split_by_class, split_dirichlet
from .theory import Spectrum, consensus_bound, fixed_gap_matrix, spectrum

__all__ = [
    "Regression",
    "Spectrum",
    "average",
    "consensus_bound",
    "consensus_error",
    "decentralized_sgd",
    "digit_features",
    "fixed_gap_matrix",
    "lenet",
    "lenet_gradients",
    "node_batches",
    "node_gradients",
    "node_outputs",
    "replicate",
    "spectrum",
    "split_by_class",
    "split_dirichlet",
]
