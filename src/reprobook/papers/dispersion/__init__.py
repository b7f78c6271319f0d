"""Embedding condensation and the dispersion loss (Liu et al., ICML 2026).

The measure and the losses take any model's hidden states, padded or not::

    out = model(**batch, labels=labels, output_hidden_states=True)
    mu = condensation(out.hidden_states, batch["attention_mask"])
    penalty = over_layers(dispersion_loss, out.hidden_states, batch["attention_mask"])
    (out.loss + 0.1 * penalty).backward()

The submodule ``trainer`` does the same inside a Hugging Face ``Trainer``.
"""

from .losses import (
    angular_distance,
    decorrelation_loss,
    dispersion_loss,
    l2_repel_loss,
    orthogonalization_loss,
    over_layers,
)
from .measure import condensation, condensation_score, cosine_histogram, mean_cosine, mean_offset

__all__ = [
    "angular_distance",
    "condensation",
    "condensation_score",
    "cosine_histogram",
    "decorrelation_loss",
    "dispersion_loss",
    "l2_repel_loss",
    "mean_cosine",
    "mean_offset",
    "orthogonalization_loss",
    "over_layers",
]
