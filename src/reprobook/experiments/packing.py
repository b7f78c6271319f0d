"""A model's weights at a byte each, so that a page's live panel can keep them with its runs."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn


def _rows(model: nn.Module) -> Iterator[Tensor]:
    """Views [rows, columns] of each floating-point tensor, in order."""
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            yield tensor.view(-1, tensor.shape[-1])


def pack(model: nn.Module) -> dict[str, Tensor]:
    """Whole numbers from -127 to 127, and the size of one unit in each row."""
    rows = list(_rows(model))
    units = [x.abs().amax(1, keepdim=True).clamp_min(1e-12) / 127 for x in rows]
    levels = [(x / unit).round().flatten() for x, unit in zip(rows, units, strict=True)]
    return {"levels": torch.cat(levels).to(torch.int8), "units": torch.cat(units)}


def unpack(model: nn.Module, packed: Mapping[str, Any]) -> None:
    """Load what :func:`pack` gave into a model of the same shape."""
    rows = list(_rows(model))
    levels = torch.tensor(packed["levels"]).split([x.numel() for x in rows])
    units = torch.tensor(packed["units"]).split([len(x) for x in rows])
    for x, level, unit in zip(rows, levels, units, strict=True):
        x.copy_(level.view_as(x) * unit)
