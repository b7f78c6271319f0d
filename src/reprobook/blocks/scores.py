"""Summaries of right and wrong answers."""

from torch import Tensor


def percent(hits: Tensor) -> float:
    """The per cent of ``hits`` that are true, or 0 if there are none."""
    return 100 * hits.sum().item() / max(1, hits.numel())
