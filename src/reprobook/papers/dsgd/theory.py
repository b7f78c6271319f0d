"""What the eigenvalues of a mixing matrix say about Decentralized SGD."""

from __future__ import annotations

from typing import NamedTuple

import networkx as nx
import torch
from torch import Tensor

from reprobook.blocks.gossip import as_mixing_matrix

__all__ = ["Spectrum", "spectrum"]


class Spectrum(NamedTuple):
    """The quantities through which a mixing matrix enters the convergence bounds."""

    eigenvalues: Tensor
    """``[n - 1]``, descending: all but the leading eigenvalue 1."""
    p: float
    """The spectral gap, ``1 - max(eigenvalues**2)``."""
    G: float
    """The largest ``eigenvalue**2 / (1 - eigenvalue**2)``, which is ``(1 - p) / p``."""
    Q: float
    """The sum of those ratios, divided by ``n``."""


def spectrum(W: Tensor | nx.Graph) -> Spectrum:
    """The spectral gap p, G and Q of a mixing matrix ``[n, n]`` or a graph.

    A network that never agrees (a disconnected one, say) has p = 0 and infinite
    G and Q. A single node has p = 1 and G = Q = 0.
    """
    lam = _eigenvalues(W)  # [n - 1], without the leading 1
    ratio = lam**2 / (1 - lam**2)
    G = max(ratio.tolist(), default=0.0)
    Q = float(ratio.sum()) / (len(lam) + 1)
    return Spectrum(lam, p=1 / (1 + G), G=G, Q=Q)


def _eigenvalues(W: Tensor | nx.Graph) -> Tensor:
    """All but the largest eigenvalue, with those within rounding of 0 or 1 made exact."""
    matrix = as_mixing_matrix(W)
    matrix = (matrix + matrix.T) / 2
    matrix = matrix + torch.diag(1 - matrix.sum(1))  # undo any float32 rounding
    lam = torch.linalg.eigvalsh(matrix).flip(0)[1:].clamp(-1, 1)
    return torch.where((lam - lam.round()).abs() < 1e-12, lam.round(), lam)
