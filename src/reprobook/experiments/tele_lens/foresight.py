"""Guessing a pretrained model's later tokens: by a probe, and by a rival with no foresight.

Guesses are five tokens for each place and offset, [B, T, m, 5].
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from reprobook.data.language_models import load_language_model, load_tokenizer
from reprobook.papers.tele_lens import Probe, Traces, fit, record

HORIZON, TEMPERATURE = 8, 0.7
CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"


def reply(name: str, asked: list[str], length: int, seed: int, device: str) -> Traces:
    """Replies with the states three quarters of the way up and at the top."""
    model: Any = load_language_model(name).to(device)
    tokenizer = load_tokenizer(name)
    prompts, depth = [tokenizer.encode(CHAT.format(q)) for q in asked], len(model.model.layers)
    layers, stop = [3 * depth // 4, depth], [tokenizer.eos_token_id]
    traces = record(model, prompts, length, layers, stop=stop, temperature=TEMPERATURE, seed=seed)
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


def next_tokens(L: Tensor, traces: Traces) -> tuple[Tensor, Tensor]:
    """The model's own five likeliest next tokens: probabilities [B, T, 5], and the tokens."""
    states = traces.states[max(traces.states)]
    p, tokens = zip(*((h @ L / TEMPERATURE).softmax(1).topk(5) for h in states), strict=True)
    return torch.stack(p), torch.stack(tokens)


class _Counts:
    """What came ``gap`` places after the last three tokens, or two, one or none, in training."""

    def __init__(self, training: Traces, gap: int) -> None:
        counts: dict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        later = training.future(gap)[..., -1].tolist()
        for text, targets in zip(training.read.tolist(), later, strict=True):
            for end, target in enumerate(targets, 1):
                for start in range(max(0, end - 3), end + 1) if target >= 0 else ():
                    counts[tuple(text[start:end])][target] += 1
        self.table = {key: (c.total(), len(c), c.most_common(8)) for key, c in counts.items()}

    def vote(self, context: list[int], weight: float, votes: dict[int, float]) -> None:
        """Share ``weight`` among the followers of ever shorter contexts (Witten and Bell)."""
        for start in range(len(context) + 1):
            if found := self.table.get(tuple(context[start:])):
                total, kinds, common = found
                for token, count in common:
                    votes[token] += weight * count / (total + kinds)
                weight *= kinds / (total + kinds)


def short_sighted_guesses(training: Traces, traces: Traces, p: Tensor, tokens: Tensor) -> Tensor:
    """Guesses from the model's ``next_tokens`` and the text alone, which need no foresight.

    Each likely next token is continued by counts from ``training``. What followed the current
    token earlier in the same reply gets votes too.
    """
    guesses, texts, chances = [tokens], traces.read.tolist(), p.tolist()
    for gap in range(1, HORIZON):
        counts, rows = _Counts(training, gap), []
        for text, qs, ws in zip(texts, chances, tokens.tolist(), strict=True):
            for t, token in enumerate(text):
                votes: dict[int, float] = defaultdict(float)
                for q, w in zip(qs[t], ws[t], strict=True):
                    if q > 0.02:
                        counts.vote([*text[max(0, t - 1) : t + 1], w], q, votes)
                earlier = [s for s in range(1, t - gap) if text[s] == token]
                weights = [4 if text[s - 1] == text[t - 1] else 1 for s in earlier]
                for s, weight in zip(earlier, weights, strict=True):
                    votes[text[s + gap + 1]] += weight / (sum(weights) + 8)
                rows.append([*sorted(votes, key=votes.__getitem__, reverse=True), *[-2] * 5][:5])
        guesses.append(torch.tensor(rows).view_as(tokens))
    return torch.stack(guesses, 2)


def top_five(guesses: Tensor, traces: Traces) -> Tensor:
    """The per cent [B, m] of right guesses, at the places that have all their later tokens."""
    future = traces.future(HORIZON)
    hits, full = (guesses == future[..., None]).any(3), future[..., -1:] >= 0
    return 100 * (hits & full).sum(1) / full.sum(1).clamp_min(1)
