"""Muon (Keller Jordan and colleagues, 2024): momentum, orthogonalised for each weight matrix.

PyTorch has its own only from version 2.9, and runs it in bfloat16, which most CPUs emulate. Ours
follows autocast.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

__all__: list[str] = []


def orthogonalise(X: Tensor) -> Tensor:
    """Matrices [B, m, n] with X's singular vectors and singular values near 1 (Newton-Schulz)."""
    if X.shape[1] > X.shape[2]:
        return orthogonalise(X.mT).mT
    X = X / (X.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = X @ X.mT
        X = X.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), X, beta=3.4445)
    return X


class Muon:
    def __init__(
        self, matrices: Iterable[Tensor], momentum: float = 0.95, weight_decay: float = 0.0
    ) -> None:
        self._beta, self._decay = momentum, weight_decay
        self._by_shape: dict[torch.Size, list[tuple[Tensor, Tensor]]] = {}  # to batch the products
        for W in matrices:
            self._by_shape.setdefault(W.shape, []).append((W, torch.zeros_like(W)))

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move each matrix against its Nesterov momentum, and clear its gradient."""
        for (rows, columns), pairs in self._by_shape.items():
            moved, directions = [], []
            for W, mean in pairs:
                if W.grad is not None:
                    moved.append(W)
                    directions.append(W.grad.lerp(mean.lerp_(W.grad, 1 - self._beta), self._beta))
            if moved:
                for W, update in zip(moved, orthogonalise(torch.stack(directions)), strict=True):
                    W.mul_(1 - rate * self._decay)
                    W.sub_(update, alpha=rate * max(1, rows / columns) ** 0.5)
                    W.grad = None
