"""The exact mean and variance of each likelihood estimate, by visiting all 2ⁿ masks.

Every estimate is a random linear combination of the scores f(S), so the moments of its 2ⁿ
coefficients settle those of its value and of its gradient alike.
"""

import math
from functools import cache

import torch
from torch import Tensor

from reprobook.blocks.checks import check_counts, check_floats
from reprobook.blocks.precision import promoted
from reprobook.papers.lavida_r1.likelihood import Estimator

LONGEST = 10
NODES = 100_000  # of the midpoint rule over the masking rate


def all_masks(length: int) -> Tensor:
    """Every mask [2ⁿ, n], the empty one first. Reversing their order complements each."""
    check_counts(1, LONGEST, length=length)
    return (torch.arange(2**length)[:, None] >> torch.arange(length)) % 2 == 1


def _length(f: Tensor) -> int:
    check_floats("f", f, "S", "D")
    n = len(f).bit_length() - 1
    if len(f) != 2**n or not 1 <= n <= LONGEST:
        raise ValueError(f"f needs 2ⁿ rows, with n from 1 to {LONGEST}, not {len(f)} rows")
    return n


@promoted
def evidence_bound(f: Tensor) -> Tensor:
    """The bound E[f(S) / t], as [D], from scores ``f`` [2ⁿ, D] in the order of ``all_masks``."""
    n = _length(f)
    by_size = f.new_tensor([0, *(1 / (m * math.comb(n, m)) for m in range(1, n + 1))])
    return by_size[all_masks(n).sum(1)] @ f


@cache
def _coefficients(estimator: Estimator, n: int) -> tuple[Tensor, Tensor]:
    """The mean [2ⁿ] and covariance [2ⁿ, 2ⁿ] of the coefficients of f(S)."""
    sizes = all_masks(n).sum(1)
    if estimator.views == "full":
        return (sizes == n).double(), torch.zeros(2**n, 2**n, dtype=torch.double)
    t, m = (torch.arange(NODES, dtype=torch.double) + 0.5) / NODES, torch.arange(n + 1)[:, None]
    chance, w = t**m * (1 - t) ** (n - m) / NODES, estimator.weight(t)
    mean, square, cross = ((chance @ part)[sizes] for part in (w, w * w, w * w.flip(0)))
    single = square.diag() - mean.outer(mean)
    if estimator.views == "single":
        return mean, single
    between = cross.diag().flip(0) - mean.outer(mean) if estimator.views == "complementary" else 0
    return mean, (single + between) / 2


@promoted
def exact_moments(f: Tensor, estimator: Estimator) -> tuple[Tensor, Tensor]:
    """An estimate's mean [D] and variance [D] over its masks, from scores ``f`` [2ⁿ, D]."""
    mean, covariance = _coefficients(estimator, _length(f))
    scores = f.cpu().double()
    variance = (scores * (covariance @ scores)).sum(0).clamp_min(0)
    return (mean @ scores).to(f), variance.to(f)
