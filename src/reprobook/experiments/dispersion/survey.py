"""How condensed a pretrained model is, layer by layer."""

from collections.abc import Iterator
from typing import Any

import torch

from reprobook.data.language_models import LANGUAGE_MODELS, load_language_model, load_tokenizer
from reprobook.papers.dispersion import cosine_histogram, mean_cosine, mean_offset

from .text import passages

HALF_ABOVE = 2000  # megabytes. A larger model is read in bfloat16, to fit in memory.


@torch.no_grad()
def survey(
    model: str, split: str, count: int, tokens: int, seed: int, device: str
) -> Iterator[dict[str, Any]]:
    """Each passage's mean cosine at each layer, as it is and less an offset from other text."""
    dtype = torch.bfloat16 if LANGUAGE_MODELS[model].megabytes > HALF_ABOVE else torch.float32
    body: Any = load_language_model(model, dtype=dtype).base_model
    texts = passages("train", 1, seed, tokens) + passages(split, count, seed, tokens)
    ids = load_tokenizer(model)(texts, truncation=True, max_length=tokens, return_tensors="pt")
    out = body.to(device)(ids.input_ids.to(device), output_hidden_states=True, use_cache=False)
    for layer, states in enumerate(out.hidden_states):
        other, z = states.float().cpu().split([1, count])
        curves = torch.stack([mean_cosine(z), mean_cosine(z - mean_offset(other))], 1)
        for passage, (mu, shifted) in enumerate(curves):
            row = {"unit": passage, "step": layer, "mu": mu, "shifted": shifted}
            yield row if passage else row | {"histogram": cosine_histogram(z, bins=64)}
