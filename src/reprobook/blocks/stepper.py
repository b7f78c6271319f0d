"""Muon for a transformer's inner matrices and Adam for the rest: small models learn faster so."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from reprobook.blocks.descent import descend
from reprobook.blocks.muon import Muon


def stepper(model: nn.Module, body: nn.Module) -> Callable[[Tensor, float], None]:
    """A function that takes one clipped step down a loss, at a rate. ``body`` is in ``model``."""
    matrices = [W for W in body.parameters() if W.ndim == 2]
    rest = [W for W in model.parameters() if all(W is not matrix for matrix in matrices)]
    muon = Muon(matrices, momentum=0.9, weight_decay=0.01)
    adam = torch.optim.Adam(rest, betas=(0.9, 0.98), fused=True)

    def step(loss: Tensor, rate: float) -> None:
        descend(adam, loss, rate, clip=1)
        muon.step(rate)

    return step
