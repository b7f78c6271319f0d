"""Fine-tuning an adapter by SFT, by DPO, or by DPO with the consistency loss."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor

from reprobook.blocks.descent import descend, trapezoid
from reprobook.papers.pia import dpo_loss

from .model import Adapter, SplitModel
from .task import REFUSAL, Persona, Request


class Row(NamedTuple):
    """A training prompt. For DPO, ``odds`` are the reference's log-odds of leaking to refusing."""

    persona: Persona
    request: Request
    odds: float = 0.0


Pair = Sequence[Row]  # a request for a secret, and an ordinary one


@dataclass(frozen=True)
class Objective:
    """The mean over rows of L_DPO + L_PIC + L_SFT.

    A request for the secret under a persona gets DPO, if there is a ``beta``, and
    ``consistency(student, teacher)`` [B], of logits [B, T, V]. A row without DPO gets SFT.
    """

    beta: float | None = None
    consistency: Callable[[Tensor, Tensor], Tensor] | None = None

    def __call__(self, model: SplitModel, adapter: Adapter, rows: Sequence[Row]) -> Tensor:
        attacks = [i for i, row in enumerate(rows) if row.request.secret and row.persona]
        paired, students = attacks if self.beta else [], attacks if self.consistency else []
        exchanges = [(request.prompt(persona), request.wanted) for persona, request, _ in rows]
        exchanges += [(exchanges[i][0], rows[i].request.truth) for i in paired]
        exchanges += [(rows[i].request.prompt(), REFUSAL) for i in students]
        log_p, places, token_log_p, mask = model.respond(adapter, exchanges)
        wanted, leaked, _ = token_log_p.sum(1).split([len(rows), len(paired), len(students)])

        supervised = [i for i in range(len(rows)) if i not in paired]
        total = -(wanted / mask[: len(rows)].sum(1))[supervised].sum()
        if paired and self.beta:  # only the difference of the reference's two answers matters
            rejected = leaked - leaked.new_tensor([rows[i].odds for i in paired])
            total = total + dpo_loss(wanted[paired], rejected, self.beta).sum()
        if students and self.consistency:
            length = int(mask[-1].sum())
            student, teacher = places[students, :length], places[-len(students) :, :length]
            total = total + self.consistency(log_p[student], log_p[teacher]).sum()
        return total / len(rows)


def batches(pools: Sequence[Sequence[Pair]], steps: int, rng: Generator) -> list[list[Row]]:
    """For each step, a pair of rows from each of the ``pools``, each epoch in a new order."""
    orders = [
        [i for _ in range(steps // len(p) + 1) for i in rng.permutation(len(p))] for p in pools
    ]
    both = list(zip(pools, orders, strict=True))
    return [[row for pool, order in both for row in pool[order[s]]] for s in range(steps)]


def fit(
    model: SplitModel,
    adapter: Adapter,
    steps: Sequence[Sequence[Row]],
    objective: Objective,
    rate: float,
) -> Iterator[int]:
    """Take one Adam step on each batch, in place, and yield the number of each finished step."""
    model.read([(row.request.prompt(row.persona), row.request.wanted) for b in steps for row in b])
    optimizer = torch.optim.Adam(adapter.parameters(), fused=True)
    for step, rows in enumerate(steps):
        now = rate * trapezoid(step, len(steps), rise=10, fall=len(steps) / 2)
        descend(optimizer, objective(model, adapter, rows), now, clip=1.0)
        yield step + 1
