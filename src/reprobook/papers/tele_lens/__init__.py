"""Tele-Lens: probing how far ahead a chain of thought plans (Xu et al., ICML 2026).

``record`` samples traces from any Hugging Face causal model, and a ``Probe`` reads later tokens or
the final answer from their hidden states::

    traces = record(model, prompts, length=64, layers=[12])
    seen, unseen = traces.rows(slice(100)), traces.rows(slice(100, None))  # split by problem
    examples = [(t.states[12][t.mask], t.future(8)[t.mask]) for t in (seen, unseen)]
    probe = fit(Probe(model.get_output_embeddings().weight.T, rank=64, horizon=8), *examples)
"""

from .fitting import fit
from .probe import Probe, lens
from .traces import Traces, record
from .uncertainty import bypass, normalised_entropy, pivot_mean, token_scores

__all__ = [
    "Probe",
    "Traces",
    "bypass",
    "fit",
    "lens",
    "normalised_entropy",
    "pivot_mean",
    "record",
    "token_scores",
]
