"""Float32 arithmetic on bfloat16 weights, in half the memory that converting them would take."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

__all__: list[str] = []

ROWS = 256  # converted at a time, which fit the processor's cache


def _linear(weight: Tensor, x: Tensor) -> Tensor:
    return torch.cat([F.linear(x, rows.float()) for rows in weight.split(ROWS)], -1)


def compute_in_float32(body: nn.Module) -> None:
    """Change ``body`` in place. Its linear layers with no bias keep their weights as they are."""
    for module in body.modules():
        if isinstance(module, nn.Linear) and module.bias is None:
            vars(module)["forward"] = partial(_linear, module.weight)
        else:
            for weight in module.parameters(recurse=False):
                weight.data = weight.data.float()
