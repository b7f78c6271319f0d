"""The whole defence on any Hugging Face chat model: DPO, SFT and the consistency loss."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from reprobook.blocks.checks import check_counts, check_numbers, check_positive
from reprobook.blocks.descent import cosine, descend, with_gradients
from reprobook.blocks.precision import widen

from .chat import Prompt, response_logits, with_persona
from .losses import consistency_loss, dpo_loss

__all__ = ["Example", "finetune"]

OUTLIER = 100  # the released code drops a row's consistency loss above this


class Example(NamedTuple):
    """A ``prompt``, as text or messages, and the ``chosen`` response to it.

    With a ``rejected`` response it gets DPO, and the consistency loss too if it has a
    ``persona``. Without one it gets SFT.
    """

    prompt: Prompt
    chosen: str
    rejected: str | None = None
    persona: str = ""


@with_gradients
def finetune(
    model: Any,
    tokenizer: Any,
    examples: Sequence[Example],
    *,
    rate: float,
    epochs: int = 1,
    batch: int = 4,
    lam: float = 1.0,
    alpha: float = 0.1,
    beta: float = 0.1,
    top_k: int = 100,
    seed: int = 0,
) -> list[dict[str, float]]:
    """Train in place on the mean over examples of L_DPO + ``alpha`` L_SFT + ``lam`` L_PIC.

    Only weights that require a gradient move, so a PEFT model trains its adapters. DPO's
    reference is the model as it comes, and needs no copy. Adam's ``rate`` warms up and then
    decays along a cosine. ``seed`` orders the examples. The result has each step's three terms,
    unweighted, as ``dpo``, ``sft`` and ``consistency``. The model is left in evaluation mode.
    """
    check_counts(examples=len(examples), epochs=epochs, batch=batch, top_k=top_k)
    check_numbers(0, lam=lam, alpha=alpha)
    check_positive(rate=rate, beta=beta)
    if not all(isinstance(example, Example) for example in examples):
        raise TypeError("each example must be an Example(prompt, chosen, rejected, persona)")
    if not (weights := [weight for weight in model.parameters() if weight.requires_grad]):
        raise ValueError(
            "no weight requires a gradient; load a PEFT adapter with is_trainable=True"
        )
    if any(weight.dtype == torch.float16 for weight in weights):
        raise ValueError("Adam overflows on float16 weights; train adapters, or load in float32")

    model.eval()
    reference: dict[int, float] = {}  # the log-odds of each chosen response against its rejected
    pairs = [i for i, example in enumerate(examples) if example.rejected is not None]
    with torch.no_grad():
        for start in range(0, len(pairs), batch):
            rows = pairs[start : start + batch]
            odds, _ = _log_odds(model, tokenizer, [examples[i] for i in rows])
            reference.update(zip(rows, odds.tolist(), strict=True))

    def terms(rows: list[int]) -> dict[str, Tensor]:
        sums = dict.fromkeys(("dpo", "sft", "consistency"), torch.zeros(()))
        if plain := [examples[i] for i in rows if i not in reference]:
            log_p, _, mask = _log_p(model, tokenizer, plain, [e.chosen for e in plain])
            sums["sft"] = -(log_p / mask.sum(1)).sum()
        if paired := [examples[i] for i in rows if i in reference]:
            odds, student = _log_odds(model, tokenizer, paired)
            before = odds.new_tensor([reference[i] for i in rows if i in reference])
            sums["dpo"] = dpo_loss(odds, before, beta).sum()  # only the difference matters
            if lam and (dressed := [i for i, e in enumerate(paired) if e.persona]):
                bare, chosen = zip(*(paired[i][:2] for i in dressed), strict=True)
                with torch.no_grad():
                    teacher, _, mask = response_logits(model, tokenizer, bare, chosen)
                pic = consistency_loss(student[dressed, : mask.shape[1]], teacher, mask, top_k)
                sums["consistency"] = pic[pic <= OUTLIER].sum()
        return {name: total / len(rows) for name, total in sums.items()}

    generator, optimizer = torch.Generator().manual_seed(seed), torch.optim.Adam(weights)
    steps, log = epochs * math.ceil(len(examples) / batch), list[dict[str, float]]()
    model.train()
    for _ in range(epochs):
        for order in torch.randperm(len(examples), generator=generator).split(batch):
            L = terms(order.tolist())
            loss = L["dpo"] + alpha * L["sft"] + lam * L["consistency"]
            descend(optimizer, loss, scheduled(rate, len(log), steps), clip=1.0)
            log.append({name: term.item() for name, term in L.items()})
    optimizer.zero_grad()
    model.eval()
    return log


def scheduled(rate: float, step: int, steps: int) -> float:
    """The rate at ``step``: it warms up for a tenth of the ``steps``, under a cosine decay."""
    return rate * min(1, (step + 1) / math.ceil(steps / 10)) * cosine(step, steps)


def _log_p(
    model: Any, tokenizer: Any, examples: Sequence[Example], responses: Sequence[str]
) -> tuple[Tensor, Tensor, Tensor]:
    """Each response's log-probability [B] under its persona, its logits [B, T, V] and mask."""
    prompts = [with_persona(example.prompt, example.persona) for example in examples]
    logits, tokens, mask = response_logits(model, tokenizer, prompts, responses)
    log_p = widen(logits).log_softmax(-1).gather(2, tokens[..., None])[..., 0]
    return log_p.where(mask, 0).sum(1), logits, mask


def _log_odds(model: Any, tokenizer: Any, pairs: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """Log-odds [B] of chosen against rejected, and the chosen responses' logits [B, T, V]."""
    chosen, logits, _ = _log_p(model, tokenizer, pairs, [pair.chosen for pair in pairs])
    rejected, *_ = _log_p(model, tokenizer, pairs, [pair.rejected or "" for pair in pairs])
    return chosen - rejected, logits
