"""Guessing a pretrained model's later tokens: by a probe, by counting, and by its own head.

Guesses are five tokens for each place and offset, [B, T, m, 5].
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.data.language_models import load_language_model, load_tokenizer
from reprobook.papers.tele_lens import Probe, Traces, fit, record

HORIZON = 8
CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"


def reply(name: str, asked: list[str], length: int, seed: int, device: str) -> Traces:
    """Replies at temperature 0.7, with the states three quarters of the way up and at the top."""
    model: Any = load_language_model(name).to(device)
    tokenizer = load_tokenizer(name)
    prompts, depth = [tokenizer.encode(CHAT.format(q)) for q in asked], len(model.model.layers)
    layers, stop = [3 * depth // 4, depth], [tokenizer.eos_token_id]
    traces = record(model, prompts, length, layers, stop=stop, temperature=0.7, seed=seed)
    return traces._replace(scores={})


def output_head(name: str) -> Tensor:
    """The model's head L [d, V]."""
    model: Any = load_language_model(name)
    return model.get_output_embeddings().weight.detach().T


def probe_guesses(
    L: Tensor,
    sets: list[Traces],
    layer: int,
    new_probe: Callable[[Tensor], Probe],
    steps: int,
    rate: float,
) -> Tensor:
    """Fit to the first two ``sets``, and guess for the third, among the tokens seen in training."""
    kinds = sets[0].written[sets[0].mask].unique()

    def examples(traces: Traces) -> tuple[Tensor, Tensor]:
        future = traces.future(HORIZON)[traces.mask]
        columns = torch.searchsorted(kinds, future).where(torch.isin(future, kinds), -1)
        return traces.states[layer][traces.mask], columns

    training, development = map(examples, sets[:2])
    probe = new_probe(L[:, kinds])
    fit(probe, training, development, steps=steps, batch=512, learning_rate=rate)
    best = [probe(sets[2].states[layer], d + 1).topk(5).indices.cpu() for d in range(HORIZON)]
    return kinds[torch.stack(best, 2)]


def head_guesses(L: Tensor, traces: Traces) -> Tensor:
    """The model's own five likeliest next tokens, [B, T, 1, 5]."""
    states = traces.states[max(traces.states)]
    return torch.stack([(h @ L).topk(5).indices for h in states])[:, :, None]


def counted_guesses(training: Traces, traces: Traces) -> Tensor:
    """What most often came that far after the last three tokens, or else two, one or none."""

    def contexts(t: Traces) -> list[list[tuple[int, ...]]]:
        last = F.pad(t.read, (2, 0), value=-1).unfold(1, 3, 1).flatten(0, 1).tolist()
        return [[tuple(three[i:]) for i in range(4)] for three in last]

    seen, asked, guesses = contexts(training), contexts(traces), []
    for targets in training.future(HORIZON).flatten(0, 1).T.tolist():
        counts: dict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        for keys, target in zip(seen, targets, strict=True):
            for key in keys if target >= 0 else ():
                counts[key][target] += 1
        top = {key: [token for token, _ in count.most_common(5)] for key, count in counts.items()}
        found = [dict.fromkeys(x for key in keys for x in top.get(key, ())) for keys in asked]
        guesses.append([[*tokens, *[-2] * 5][:5] for tokens in found])
    return torch.tensor(guesses).transpose(0, 1).unflatten(0, traces.read.shape)


def top_five(guesses: Tensor, traces: Traces) -> Tensor:
    """The per cent [B, m] of right guesses, at the places that have all their later tokens."""
    future = traces.future(HORIZON)
    hits, full = (guesses == future[:, :, : guesses.shape[2], None]).any(3), future[..., -1:] >= 0
    return 100 * (hits & full).sum(1) / full.sum(1).clamp_min(1)
