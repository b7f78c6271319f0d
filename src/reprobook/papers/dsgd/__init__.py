"""Decentralized SGD, and how every eigenvalue of the mixing matrix affects it.

After Takezawa, Koloskova and Stich, *Improved Convergence Analysis of Topology
Dependence in Decentralized SGD* (ICML 2026). The nodes' models are a dictionary of
tensors, named as in ``model.named_parameters()``, whose first axis is the node.
Graphs and their matrices are in ``reprobook.blocks.gossip``.
"""

from .algorithm import average, consensus_error, decentralized_sgd, one_round, replicate
from .batches import node_batches
from .modules import node_gradients, node_outputs
from .theory import Spectrum, spectrum

__all__ = [
    "Spectrum",
    "average",
    "consensus_error",
    "decentralized_sgd",
    "node_batches",
    "node_gradients",
    "node_outputs",
    "one_round",
    "replicate",
    "spectrum",
]
