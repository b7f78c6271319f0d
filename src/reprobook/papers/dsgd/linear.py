"""The convex tasks: logistic and ridge regression, with gradients in closed form."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from .algorithm import Params

__all__ = ["Regression", "digit_features"]


def digit_features(images: Tensor) -> Tensor:
    """Pool uint8 images ``[N, 28, 28]`` to 14 by 14 and append a 1, giving ``[N, 197]``."""
    pixels = F.avg_pool2d(images[:, None] / 255, 2).flatten(1)
    return F.pad(pixels, (0, 1), value=1.0)


@dataclass(frozen=True)
class Regression:
    """A linear classifier with the penalty ``l2 / 2`` times its squared weights.

    ``kind`` is ``"logistic"`` (softmax cross-entropy) or ``"ridge"`` (half the squared
    error on one-hot targets). The nodes' models are ``{"weight": [n, classes, d]}``.
    """

    kind: str
    l2: float = 1e-3

    def __post_init__(self) -> None:
        if self.kind not in ("logistic", "ridge"):
            raise ValueError(f"kind must be 'logistic' or 'ridge', got {self.kind!r}")
        if not 0 <= self.l2 < math.inf:
            raise ValueError(f"l2 must be finite and not negative, got {self.l2}")

    def loss(self, weight: Tensor, inputs: Tensor, labels: Tensor) -> Tensor:
        """Losses ``[...]`` of weights ``[..., classes, d]`` on inputs ``[..., batch, d]``.

        Labels are ``[..., batch]``; the leading axes broadcast.
        """
        scores = torch.einsum("...cd,...bd->...cb", weight, inputs)
        targets = F.one_hot(labels, weight.shape[-2]).mT.to(scores)
        if self.kind == "logistic":
            fit = -(scores.log_softmax(-2) * targets).sum(-2)
        else:
            fit = (scores - targets).square().sum(-2) / 2
        return fit.mean(-1) + self.l2 / 2 * weight.square().sum((-2, -1))

    def gradients(self, x: Params, batch: tuple[Tensor, Tensor]) -> Params:
        """Each node's gradient on its inputs ``[n, batch, d]`` and labels ``[n, batch]``."""
        weight, (inputs, labels) = x["weight"], batch
        residual = self._residual(weight, inputs, labels)
        scale = 1 / labels.shape[1]
        return {"weight": torch.baddbmm(weight, residual, inputs, beta=self.l2, alpha=scale)}

    def smoothness(self, inputs: Tensor) -> float:
        """A constant L for which the loss on every one of ``inputs`` ``[N, d]`` is L-smooth."""
        curvature = 0.5 if self.kind == "logistic" else 1.0
        return curvature * float(inputs.square().sum(1).max()) + self.l2

    def variances(
        self, weight: Tensor, inputs: Tensor, labels: Tensor, shards: Sequence[Tensor]
    ) -> tuple[float, float]:
        """The exact ``(sigma2, zeta2)`` at one model ``weight`` ``[classes, d]``.

        ``sigma2`` is the largest variance of a one-example gradient within a shard, and
        ``zeta2`` the variance of the shards' full gradients about their mean.
        """
        residual = self._residual(weight, inputs, labels)  # [classes, N]
        norms = residual.square().sum(0) * inputs.square().sum(1)  # of each gradient, squared
        means = torch.stack([residual[:, shard] @ inputs[shard] / len(shard) for shard in shards])
        second_moments = torch.stack([norms[shard].mean() for shard in shards])
        sigma2 = (second_moments - means.square().sum((1, 2))).max().clamp(min=0)
        return float(sigma2), float(means.var(0, correction=0).sum())

    def _residual(self, weight: Tensor, inputs: Tensor, labels: Tensor) -> Tensor:
        """The derivative of the loss with respect to the scores, ``[..., classes, batch]``."""
        scores = (inputs @ weight.mT).mT
        prediction = scores.softmax(-2) if self.kind == "logistic" else scores
        return prediction - F.one_hot(labels, weight.shape[-2]).mT.to(scores)
