"""Further training of a pretrained GPT-2, with or without a loss on its hidden states."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reprobook.blocks.descent import cosine, descend
from reprobook.blocks.precision import autocast
from reprobook.data.language_models import load_language_model
from reprobook.papers.dispersion import condensation

from .text import token_stream, vocabulary, windows

CONTEXT, BATCH = 64, 8  # tokens in a window, and windows in a step


def narrowed(name: str) -> Any:
    """A GPT-2 whose token table, which is also its output layer, is frozen and cut to our text."""
    model: Any = load_language_model(name)
    table = nn.Embedding.from_pretrained(model.transformer.wte.weight[vocabulary()].detach())
    model.transformer.wte, model.lm_head.weight = table, table.weight
    return model


def _read(model: Any, batch: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
    """The logits ``[B N, V]`` and each layer's states ``[B, N, d]``, for windows ``[B, N + 1]``."""
    with autocast(batch.device):
        out = model.transformer(batch[:, :-1], output_hidden_states=True, use_cache=False)
    # GPT-2's logits reach 170, where bfloat16 would round them by as much as the effects we seek.
    return model.lm_head(out.last_hidden_state.float()).flatten(0, 1), out.hidden_states


@torch.no_grad()
def score(model: Any, held_out: Tensor) -> dict[str, Any]:
    """Cross-entropy, next-token accuracy and each layer's mean cosine, on ``[count, N + 1]``."""
    totals = []
    for batch in held_out.split(BATCH):
        (logits, states), targets = _read(model, batch), batch[:, 1:].flatten()
        right = (logits.argmax(1) == targets).float().mean()
        scores = torch.stack([F.cross_entropy(logits, targets), 100 * right])
        totals.append(len(batch) * torch.cat([scores, condensation(states)]))
    loss, accuracy, *mu = (torch.stack(totals).sum(0) / len(held_out)).tolist()
    return {"loss": loss, "accuracy": accuracy, "last": mu[-1], "mu": torch.tensor(mu)}


def _schedule(step: int, steps: int) -> float:
    warm_up = max(steps // 5, 1)
    if step < warm_up:
        return (step + 1) / warm_up
    return cosine(step - warm_up, steps - warm_up)


def train_further(
    name: str,
    spread: Callable[[Tensor], Tensor],
    weight: float,
    *,
    steps: int,
    rate: float,
    split: str,
    held_out: int,
    seed: int,
    device: str,
) -> Iterator[dict[str, Any]]:
    """Add ``weight`` times the mean of ``spread(z)`` over the blocks. Score halfway and at the end.

    The optimiser is the paper's: AdamW with betas (0.9, 0.95) and decay 0.1, a fifth of the steps
    to warm up, cosine decay, and gradients clipped to norm 1. Dropout is off. Without ``steps``,
    the model is scored as it is, beside the rivals that count.
    """
    model = narrowed(name).to(device)
    unseen = windows(split, held_out, CONTEXT, seed).to(device)
    if not steps:
        yield {"step": 0} | score(model, unseen) | counting_rivals(model, unseen)
        return
    weights = [p for p in model.parameters() if p.requires_grad]
    groups = [
        {"params": [p for p in weights if (p.ndim > 1) == matrix], "weight_decay": decay}
        for matrix, decay in ((True, 0.1), (False, 0.0))
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=True)
    batches = windows("train", steps * BATCH, CONTEXT, seed).to(device).split(BATCH)
    for step, batch in enumerate(batches):
        logits, states = _read(model, batch)
        loss = F.cross_entropy(logits, batch[:, 1:].flatten())
        if weight:
            loss = loss + weight * torch.stack([spread(z.float()) for z in states[1:]]).mean()
        descend(optimizer, loss, rate * _schedule(step, steps), clip=1.0)
        if step + 1 in (steps // 2, steps):
            yield {"step": step + 1} | score(model, unseen)


def bigram_chances(unseen: Tensor) -> Tensor:
    """Each target's probability ``[count N]`` by a Witten-Bell table of all the training text."""
    stream = token_stream("train")
    V = len(vocabulary())
    a, b = unseen[:, :-1].flatten(), unseen[:, 1:].flatten()
    pairs, counts = (stream[:-1] * V + stream[1:]).unique(return_counts=True)
    place = torch.searchsorted(pairs, a * V + b).clamp(max=len(pairs) - 1)
    together = counts[place] * (pairs[place] == a * V + b)
    single = stream[:-1].bincount(minlength=V)
    kinds = (pairs // V).bincount(minlength=V).clamp_min(1)
    unigram = (single + 1) / (single + 1).sum()
    return (together + kinds[a] * unigram[b]) / (single[a] + kinds[a])


@torch.no_grad()
def counting_rivals(model: Any, unseen: Tensor, share: float = 0.1) -> dict[str, float]:
    """The cross-entropy of the table alone, and of the model with a ``share`` of it mixed in."""
    losses = [
        F.cross_entropy(_read(model, batch)[0], batch[:, 1:].flatten(), reduction="none")
        for batch in unseen.split(BATCH)
    ]
    table = bigram_chances(unseen.cpu())
    mixed = torch.cat(losses).cpu().neg().exp().lerp(table, share)
    return {"table": -table.log().mean().item(), "mixed": -mixed.log().mean().item()}
