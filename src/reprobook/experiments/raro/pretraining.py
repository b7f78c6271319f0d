"""The base model: it learns to calculate, to compare and to estimate.

In its training text, attempts tend to land near the target. But its decisions to retry or submit
and its verdicts are all random, so it does not know that a hit matters.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.descent import trapezoid
from reprobook.blocks.stepper import stepper
from reprobook.blocks.transformer import TokenTransformer

from .countdown import all_answers, working
from .roles import prompt
from .tokens import ANSWER, ATTEMPT, ATTEMPTS, BELOW, CONTEXT, JUDGE, RETRY, SOLVE, VERDICT, V

SPREAD = 0.4  # of an attempt about its target, in log(value + 10)


class Corpus:
    """Random text for both roles about some questions, as inputs and next-token targets."""

    def __init__(self, questions: Tensor, generator: torch.Generator) -> None:
        self.questions, self.generator = questions, generator
        answers = all_answers(questions)[0].flatten(0, 1)
        worked = working(questions.repeat_interleave(54, 0), answers)
        self.lines = torch.cat([answers, worked], 1).unflatten(0, (-1, 54))  # [Q, 54, 8]
        kind = self.lines[..., -1] - BELOW
        self.balanced = 1 / F.one_hot(kind, 3).sum(1).gather(1, kind)  # <, = and > equally often
        size, aim = ((x + 1.0).log() for x in (self.lines[..., -2], questions[:, 3:]))
        self.near = (-(size - aim).square() / (2 * SPREAD**2)).exp()  # [Q, 54]

    def _draw(self, high: int, *shape: int) -> Tensor:
        return torch.randint(high, shape, generator=self.generator)

    def policy(self, count: int) -> tuple[Tensor, Tensor]:
        """Inputs always retry, which wastes no padding, but each decision's target is a coin."""
        rows = self._draw(len(self.questions), count)
        chosen = torch.multinomial(self.near[rows], ATTEMPTS, True, generator=self.generator)
        lines = self.lines[rows[:, None], chosen]
        response = F.pad(lines, (0, 1), value=RETRY).flatten(1)
        inputs = torch.cat([prompt(SOLVE, self.questions[rows]), response[:, :-1]], 1)
        response[:, ATTEMPT - 1 :: ATTEMPT] += self._draw(2, count, ATTEMPTS)
        return inputs, response

    def critic(self, count: int) -> tuple[Tensor, Tensor]:
        rows = self._draw(len(self.questions), count)
        chosen = torch.multinomial(self.balanced[rows], 2, True, generator=self.generator)
        lines = self.lines[rows[:, None], chosen]
        answers, worked = lines[..., :ANSWER].flatten(1), lines[..., ANSWER:].flatten(1)
        inputs = prompt(JUDGE, self.questions[rows], answers, worked)
        return inputs, torch.cat([worked, VERDICT + self._draw(3, count, 1)], 1)


def new_model(width: int, generator: torch.Generator | None = None) -> TokenTransformer:
    sizes = {"width": width, "layers": 2, "heads": 4, "mlp_width": 2 * width}
    model = TokenTransformer(
        vocabulary=V, context=CONTEXT, causal=True, generator=generator, **sizes
    )
    # Embeddings of unit size keep a token's identity legible at the output layer, even where
    # pre-training has no use for it, as with the comparison before a random decision.
    for table in (model.embedding, model.position):
        table.weight.data *= width**0.5
    return model


def pretrain(
    questions: Tensor, *, steps: int, width: int, seed: int, device: str = "cpu"
) -> TokenTransformer:
    """A new model, trained to predict the next token of random text about ``questions`` [Q, 4]."""
    generator = torch.Generator().manual_seed(seed)
    model, corpus = new_model(width, generator).to(device), Corpus(questions, generator)
    descend = stepper(model, model.body)

    def loss(inputs: Tensor, targets: Tensor) -> Tensor:
        logits = model(inputs.to(device), last=targets.shape[1]).output
        return F.cross_entropy(logits.flatten(0, 1), targets.flatten().to(device))

    for step in range(steps):
        rate = 0.01 * trapezoid(step, steps, rise=50, fall=steps / 2)
        descend(loss(*corpus.policy(24)) + 0.5 * loss(*corpus.critic(48)), rate)
    return model
