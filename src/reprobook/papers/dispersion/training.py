"""Training and scoring a small language model, with the paper's loss or one of its baselines."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.precision import autocast
from reprobook.blocks.transformer import TokenTransformer

from .text import LastWords

__all__ = ["choice_accuracy", "count_model", "objective", "train", "windows"]

_BASE_MLP = 8  # the MLP width whose output matrix learns at the blocks' rate


def windows(tokens: Tensor, count: int, context: int, seed: int) -> Tensor:
    """``count`` windows [count, context + 1] of ``tokens`` [T], in an order set by ``seed``.

    No token is a target twice until the whole stream has been used.
    """
    if count < 1 or not 1 <= context < len(tokens):
        raise ValueError(f"cannot cut {count} windows of {context} from {len(tokens)} tokens")
    pool = tokens.unfold(0, context + 1, context)
    generator = torch.Generator().manual_seed(seed)
    epochs = math.ceil(count / len(pool))
    order = torch.cat([torch.randperm(len(pool), generator=generator) for _ in range(epochs)])
    return pool[order[:count]]


def objective(
    model: TokenTransformer,
    batch: Tensor,
    generator: torch.Generator,
    *,
    penalty: Callable[[Sequence[Tensor]], Tensor] | None = None,
    noise: float = 0.0,
    teacher: TokenTransformer | None = None,
) -> Tensor:
    """The training loss on ``batch`` [B, N + 1]: cross-entropy, and each arm's change."""
    inputs, targets = batch[:, :-1], batch[:, 1:].flatten()
    x = model.embedding(inputs)  # [B, N, d]
    if noise:  # uniform, within ±noise / sqrt(N d)
        u = 2 * torch.rand(x.shape, generator=generator).to(x.device) - 1
        x = x + noise / math.sqrt(x[0].numel()) * u
    logits, hidden_states = model(embeddings=x, hidden_states=True)
    log_p = logits.flatten(0, 1).float().log_softmax(-1)
    loss = F.nll_loss(log_p, targets)
    if teacher is not None:  # half the text's next token, half the teacher's prediction
        with torch.no_grad():
            q = teacher(inputs).output.flatten(0, 1).float().softmax(-1)
        loss = (loss - (q * log_p).sum(-1).mean()) / 2
    return loss if penalty is None else loss + penalty(hidden_states)


def train(
    model: TokenTransformer,
    batches: Tensor,
    *,
    learning_rate: float,
    seed: int,
    penalty: Callable[[Sequence[Tensor]], Tensor] | None = None,
    noise: float = 0.0,
    teacher: TokenTransformer | None = None,
) -> None:
    """Take one AdamW step on ``objective`` for each of ``batches`` [steps, B, N + 1], in place.

    As in the paper: betas (0.9, 0.95), 20% warm-up, cosine decay, gradients clipped to norm 1
    and weight decay 0.1. Unlike it, the token table and the output layer learn at ten times
    ``learning_rate``, which a run of a few hundred steps needs. And an MLP's output matrix learns
    at a rate inversely proportional to the MLP's width: Adam moves every weight about equally
    far, so one rate would overdrive a wide MLP. ``seed`` draws the noise.
    """
    if batches.ndim != 3:
        raise ValueError(f"expected batches of shape [steps, B, N + 1], got {list(batches.shape)}")
    parameters = list(model.parameters())
    device = parameters[0].device
    named = dict(model.body.named_parameters())
    mlp_out = [named.pop(name) for name in list(named) if name.endswith("mlp_out.weight")]
    inner = [model.position.weight, *named.values()]
    groups = [
        {"params": [model.embedding.weight, model.head.weight], "gain": 10, "weight_decay": 0.1},
        {"params": mlp_out, "gain": _BASE_MLP / mlp_out[0].shape[1], "weight_decay": 0.1},
        {"params": [p for p in inner if p.ndim > 1], "gain": 1, "weight_decay": 0.1},
        {"params": [p for p in inner if p.ndim == 1], "gain": 1, "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=learning_rate, betas=(0.9, 0.95), fused=True)
    generator = torch.Generator().manual_seed(seed)
    for step, batch in enumerate(batches.to(device)):
        for group in optimizer.param_groups:
            group["lr"] = learning_rate * group["gain"] * _schedule(step, len(batches))
        with autocast(device):
            loss = objective(model, batch, generator, penalty=penalty, noise=noise, teacher=teacher)
        optimizer.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=device.type != "mps")
        if not norm.isfinite():
            raise FloatingPointError(f"training diverged at step {step}; lower the learning rate")
        optimizer.step()


def _schedule(step: int, steps: int) -> float:
    warm_up = steps // 5
    if step < warm_up:
        return (step + 1) / warm_up
    return (1 + math.cos(math.pi * (step - warm_up) / (steps - warm_up))) / 2


def count_model(tokens: Tensor, vocabulary: int, order: int) -> Tensor:
    """Log-probabilities [V, V] of the next token given the previous one, counted in ``tokens``.

    ``tokens`` is [T], or [B, T] for separate windows.
    ``order`` 1 is a unigram model with add-one smoothing, whose rows are all alike. ``order`` 2
    is a bigram model that backs off to it with Witten-Bell smoothing.
    """
    if order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, got {order}")
    rows = tokens if tokens.ndim == 2 else tokens[None]
    previous, following = rows[:, :-1].flatten(), rows[:, 1:].flatten()
    unigram = (following.bincount(minlength=vocabulary) + 1) / (len(following) + vocabulary)
    if order == 1:
        return unigram.log().expand(vocabulary, -1)
    counts = (previous * vocabulary + following).bincount(minlength=vocabulary**2)
    counts = counts.view(vocabulary, vocabulary)
    kinds = (counts > 0).sum(1, keepdim=True).clamp_min(1)
    return ((counts + kinds * unigram) / (counts.sum(1, keepdim=True) + kinds)).log()


def choice_accuracy(logits: Tensor, questions: LastWords) -> float:
    """Share of ``questions`` whose answer has the highest of ``logits`` [Q, V]; ties share it."""
    scores = logits.gather(1, questions.choices.to(logits.device))
    if scores.isnan().any():
        raise ValueError("logits hold NaN")
    best = scores == scores.amax(1, keepdim=True)
    return (best[:, 0] / best.sum(1)).mean().item()
