"""NOVA: entropy-guided token reduction for next-scale image models (Zhang et al., ICML 2026).

The rules are plain functions on tensors, and fit around any model's sub-layer::

    ratio = scale_ratio(scale - activation_scale(entropies, threshold), delta)
    score = channel_entropy(x)
    count, mean = layer_keep(base_keep(x.shape[1], ratio), score, mean)
    keep = top_tokens(score, count)
    cache = restore(sublayer(x[keep]), keep, resize(cache, old_grid, grid))
    x = x + cache
"""

from .linkage import activation_scale, base_keep, entropy_change, layer_keep, scale_ratio
from .tokens import (
    channel_entropy,
    fastvar_score,
    predictive_entropy,
    resize,
    restore,
    top_tokens,
)

__all__ = [
    "activation_scale",
    "base_keep",
    "channel_entropy",
    "entropy_change",
    "fastvar_score",
    "layer_keep",
    "predictive_entropy",
    "resize",
    "restore",
    "scale_ratio",
    "top_tokens",
]
