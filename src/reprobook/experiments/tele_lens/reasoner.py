"""A small transformer that learns the ``tasks``, both step by step and at once."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.descent import trapezoid
from reprobook.blocks.sampling import sample
from reprobook.blocks.stepper import stepper
from reprobook.blocks.transformer import TokenTransformer
from reprobook.papers.tele_lens import Traces, token_scores

from .tasks import ANSWER, ANSWERS, DIRECT, SLOTS, THINK, WORDS, Problems, draw

POSITIONS = 2 * SLOTS + 3  # THINK, and the longest solution less its answer
_ANSWERS = slice(ANSWER, ANSWER + len(ANSWERS))


def new_reasoner(width: int, layers: int) -> TokenTransformer:
    return TokenTransformer(
        vocabulary=len(WORDS),
        context=1 + SLOTS + POSITIONS,
        width=width,
        layers=layers,
        heads=2,
        mlp_width=2 * width,
    )


def _prompts(model: TokenTransformer, problems: Problems, mode: int) -> Tensor:
    return F.pad(problems.prompt, (0, 1), value=mode).to(model.head.weight.device)


def _direct_logits(model: TokenTransformer, prompts: Tensor) -> Tensor:
    return model(prompts, last=1).output[:, 0]


def train(model: TokenTransformer, steps: int, rate: float, seed: int) -> Iterator[int]:
    """Train in place on fresh problems, and yield the number of each finished step.

    A step has 12 worked solutions and 12 direct answers. The longest problem grows to ``SLOTS``
    digits over the first quarter of the steps.
    """
    generator, descend = torch.Generator().manual_seed(seed), stepper(model, model.body)
    for step in range(steps):
        largest = min(SLOTS, 6 + int(4 * SLOTS * step / steps))
        worked, asked = (draw(12, largest // 2, largest, generator) for _ in range(2))
        prompts = _prompts(model, worked, THINK)
        targets = worked.solution[:, : 2 * largest + 3].to(prompts.device)
        logits = model(torch.cat([prompts, targets[:, :-1]], 1), last=targets.shape[1]).output
        losses = F.cross_entropy(logits.mT, targets, ignore_index=0, reduction="none")
        ending = 2 * worked.size[:, None].to(losses.device) + torch.tensor([1, 2]).to(losses.device)
        last = losses.gather(1, ending)  # weighted more, or two tokens in eighty would drown
        direct = _direct_logits(model, _prompts(model, asked, DIRECT))
        answers = last.mean() + F.cross_entropy(direct, ANSWER + asked.answer.to(prompts.device))
        loss = losses.sum() / (targets > 0).sum() + 0.1 * answers
        descend(loss, rate * trapezoid(step, steps, rise=30, fall=0.4 * steps))
        yield step + 1


def answer_head(model: TokenTransformer) -> Tensor:
    """The columns [d, C] of the model's output head for the C ``ANSWERS``."""
    return model.head.weight[_ANSWERS].T


@torch.no_grad()
def answer_directly(model: TokenTransformer, problems: Problems) -> Tensor:
    """The model's answers [B] with no thinking, as indices into ``ANSWERS``."""
    parts = _prompts(model, problems, DIRECT).split(250)
    return torch.cat([_direct_logits(model, part)[:, _ANSWERS].argmax(1) for part in parts]).cpu()


def _think(
    model: TokenTransformer, prompts: Tensor, generator: torch.Generator
) -> tuple[Traces, Tensor]:
    stop = range(ANSWER, _ANSWERS.stop)
    out = sample(model, prompts, POSITIONS, stop=stop, generator=generator)
    rows, end = torch.arange(len(prompts)), out.mask.sum(1).cpu() - 1
    written = F.pad(out.tokens, (0, POSITIONS - out.tokens.shape[1]))
    tokens = torch.cat([prompts, written[:, :-1]], 1)
    output, states = model(tokens, hidden_states=True, last=POSITIONS)
    logits, written = output.cpu(), written.cpu()
    answers = logits[rows, end, _ANSWERS].argmax(1)
    written[rows, end] = ANSWER + answers
    traces = Traces(
        tokens[:, -POSITIONS:].cpu(),
        written,
        torch.arange(POSITIONS) <= end[:, None],
        {k: h[:, -POSITIONS:].cpu() for k, h in enumerate(states)},
        token_scores(logits, written),
    )
    return traces, answers


@torch.no_grad()
def think(model: TokenTransformer, problems: Problems, seed: int) -> tuple[Traces, Tensor]:
    """Sample a trace for each problem at temperature 1. Return them, and the model's answers [B].

    Where a trace reaches an answer, or runs out of room, it writes the likeliest of the
    ``ANSWERS``, whose index is returned.
    """
    prompts, generator = _prompts(model, problems, THINK), torch.Generator().manual_seed(seed)
    traces, answers = zip(*(_think(model, x, generator) for x in prompts.split(250)), strict=True)
    return Traces.join(traces), torch.cat(answers)
