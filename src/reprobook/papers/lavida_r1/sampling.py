"""Sampling by unmasking, and the two guided forms of it: answer-forcing and tree search.

Shapes use B sequences, or G groups of K, with n response tokens from a vocabulary of V.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from reprobook.blocks.checks import (
    check_counts,
    check_fits,
    check_floats,
    check_numbers,
    check_tensor,
)
from reprobook.blocks.precision import widen
from reprobook.blocks.sampling import choose

__all__ = ["MASK", "Samples", "force_answers", "rewind", "tree_search", "unmask"]

#: Stands for a masked token. It is outside every vocabulary, so it cannot be predicted.
MASK = -1

#: Maps prompts [B, ...] and partly masked responses [B, n] to logits [B, n, V].
Denoiser = Callable[[Tensor, Tensor], Tensor]
#: Maps each prompt's responses [G, K, n] to their rewards [G, K].
Reward = Callable[[Tensor], Tensor]


class Samples(NamedTuple):
    """Responses [..., n], and the step from 1 that revealed each token (0 if it was given)."""

    tokens: Tensor
    revealed: Tensor


def check_responses(name: str, y: Tensor, *leading: int | str, masks: bool = True) -> None:
    """Require non-empty token sequences [*leading, n], which may hold ``MASK`` if ``masks``."""
    check_tensor(name, y, *leading, "n")
    if y.dtype != torch.long or int(y.min()) < (MASK if masks else 0):
        raise ValueError(f"{name} must hold int64 tokens from 0{', or MASK' if masks else ''}")


def predict(model: Denoiser, x: Tensor, y: Tensor) -> Tensor:
    logits = model(x, y)
    if logits.ndim != 3 or logits.shape[:2] != y.shape:
        raise ValueError(
            f"the model must return logits [{len(y)}, {y.shape[1]}, V], not {list(logits.shape)}"
        )
    if not logits.detach().amax(2).isfinite().all():
        raise ValueError("the model returned NaN or infinity")
    return widen(logits)


@torch.no_grad()
def unmask(
    model: Denoiser,
    x: Tensor,
    start: Tensor,
    *,
    temperature: float = 1.0,
    generator: torch.Generator | None = None,
) -> Samples:
    """Fill the masks of ``start`` [B, n], most confident first, at one pass for each token.

    The place is chosen before its token is drawn. Drawing at every blank and keeping the likeliest
    draw would sharpen the sampling, and the more so the more blanks there are.
    """
    check_responses("start", start, len(x))
    check_numbers(0, temperature=temperature)
    y, revealed = start.clone(), torch.zeros_like(start)
    for step in range(1, int((start == MASK).sum(1).max()) + 1):
        (rows,) = (y == MASK).any(1).nonzero(as_tuple=True)
        logits = predict(model, x[rows], y[rows])
        k = logits.softmax(2).amax(2).masked_fill(y[rows] != MASK, -1).argmax(1)
        uniform = torch.rand(len(rows), generator=generator).to(y.device)
        y[rows, k] = choose(logits[torch.arange(len(rows)), k], temperature, uniform)
        revealed[rows, k] = step
    return Samples(y, revealed)


def rewind(samples: Samples, step: int) -> Tensor:
    """The state [..., n] after ``step`` steps: every token revealed later is masked again."""
    check_counts(0, step=step)
    return samples.tokens.masked_fill(samples.revealed > step, MASK)


def _check_search(x: Tensor, length: int, branches: int, restarts: Sequence[int]) -> None:
    check_counts(length=length, branches=branches, prompts=len(x))
    if not restarts or restarts[0] != 0:
        raise ValueError(f"restarts must begin with 0, not {list(restarts)}")
    for step in restarts:
        check_counts(0, length, restart=step)
    check_fits("the samples", len(x), branches * len(restarts), length, device=x.device)


def tree_search(
    model: Denoiser,
    x: Tensor,
    reward: Reward,
    *,
    length: int,
    branches: int,
    restarts: Sequence[int] = (0,),
    temperature: float = 1.0,
    generator: torch.Generator | None = None,
) -> tuple[Samples, Tensor]:
    """Samples [G, K, n] and rewards [G, K] for prompts ``x`` [G, ...], round after round.

    Each round rewinds the best sample so far to its step in ``restarts``, and completes that
    state ``branches`` times. A restart at 0 is independent sampling, and must come first.
    """
    _check_search(x, length, branches, restarts)
    rows, prompts = torch.arange(len(x), device=x.device), x.repeat_interleave(branches, 0)
    blank = torch.full((len(x), length), MASK, device=x.device)
    best, rounds = Samples(blank, torch.ones_like(blank)), []
    for step in restarts:
        start = rewind(best, step).repeat_interleave(branches, 0)
        new = unmask(model, prompts, start, temperature=temperature, generator=generator)
        y, when = (part.view(len(x), branches, length) for part in new)
        when = torch.where(when > 0, when + step, best.revealed[:, None])
        check_floats("the reward", r := reward(y), len(x), branches)
        rounds.append((y, when, r))
        tokens, revealed, rewards = (torch.cat(parts, 1) for parts in zip(*rounds, strict=True))
        winner = rewards.argmax(1)
        best = Samples(tokens[rows, winner], revealed[rows, winner])
    return Samples(tokens, revealed), rewards


def force_answers(
    model: Denoiser,
    x: Tensor,
    responses: Tensor,
    rewards: Tensor,
    answers: Tensor,
    *,
    beta: float = 0.1,
    tau: float = 0.5,
    generator: torch.Generator | None = None,
) -> tuple[Tensor, Tensor]:
    """Groups [G, K, n] after answer-forcing, and which of them [G] changed. Score those afresh.

    ``answers`` [G, n] holds each true answer in its place and ``MASK`` elsewhere, or only masks
    where none is known. Where the best of ``rewards`` [G, K] is below ``tau``, then with
    probability ``beta`` an infilled sample replaces the first response.
    """
    check_responses("responses", responses, len(x), "K", masks=False)
    check_floats("rewards", rewards, *responses.shape[:2])
    check_tensor("answers", answers, len(x), responses.shape[2])
    check_numbers(0, 1, beta=beta)
    check_numbers(tau=tau)
    stuck = (rewards.amax(1) < tau) & (answers != MASK).any(1)
    forced = stuck & (torch.rand(len(x), generator=generator) < beta).to(x.device)
    responses = responses.clone()
    if forced.any():
        responses[forced, 0] = unmask(model, x[forced], answers[forced], generator=generator).tokens
    return responses, forced
