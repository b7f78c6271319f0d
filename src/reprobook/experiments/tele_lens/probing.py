"""Probes for a reasoner's answer, fitted to its own traces, and what they read on held-out ones."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from scipy import stats
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.scores import percent
from reprobook.blocks.transformer import TokenTransformer
from reprobook.papers.tele_lens import Probe, Traces, fit, pivot_mean

from .reasoner import POSITIONS, answer_directly, answer_head, think
from .tasks import COUNT, PARITY, SLOTS, TASKS, Problems, draw

STREAMS = ("training", "development", "validation", "test")


class Worked(NamedTuple):
    """B problems, a model's traces for them, and its answers [B] with and without thinking."""

    problems: Problems
    traces: Traces
    answers: Tensor
    direct: Tensor

    @property
    def left(self) -> Tensor:
        """The digits [B, T] still to write at each running count of parity, and −1 elsewhere."""
        position = torch.arange(POSITIONS)
        counts = self.traces.mask & (position % 2 == 0) & (self.problems.task == PARITY)[:, None]
        return (self.problems.size[:, None] - position // 2).where(counts, -1).clamp_min(-1)


def work(model: TokenTransformer, count: int, seed: int, stream: str) -> Worked:
    """What a model does with fresh problems of 30 to 40 digits, from one of the ``STREAMS``."""
    own = 1_000_003 * (1 + STREAMS.index(stream)) + seed
    problems = draw(count, 30, SLOTS, torch.Generator().manual_seed(own))
    return Worked(problems, *think(model, problems, own), answer_directly(model, problems))


def accuracies(worked: Worked) -> Iterator[dict[str, str | float]]:
    """For each task, the per cent of right answers with and without thinking."""
    for t, name in enumerate(TASKS):
        rows, gold = worked.problems.task == t, worked.problems.answer
        thinking, direct = (percent((x == gold)[rows]) for x in (worked.answers, worked.direct))
        yield {"task": name, "thinking": thinking, "direct": direct}


def answer_probe(
    model: TokenTransformer,
    sets: list[Worked],
    layer: int,
    new_probe: Callable[[Tensor], Probe],
    steps: int,
) -> Probe:
    """The paper's probe of one layer: every position is labelled with its trace's own answer."""
    training, development = (
        (w.traces.states[layer][m := w.traces.mask], w.answers[:, None].expand_as(m)[m])
        for w in sets
    )
    return fit(new_probe(answer_head(model)), training, development, steps=steps, batch=512)


def readings(logits: Tensor, worked: Worked) -> Iterator[dict[str, float]]:
    """How often a probe's ``logits`` [B, T, C] pick the trace's answer out of its task's two.

    For parity, a step is the number of digits left. For majority, it is the tokens written.
    """
    task = worked.problems.task
    pair = logits.unflatten(2, (2, 2))[torch.arange(len(task)), :, task]  # [B, T, 2]
    hits = 2 * task[:, None] + pair.argmax(2) == worked.answers[:, None]
    for n in range(7):
        parity, majority = hits[worked.left == n], hits[task != PARITY, n]
        yield {"step": n, "parity": percent(parity), "majority": percent(majority)}


def all_layers(traces: Traces, where: Tensor) -> Tensor:
    """The states [n, layers × d] of every block, side by side, at the places ``where`` [B, T]."""
    return torch.cat([h[where] for layer, h in traces.states.items() if layer], 1)


def specialist(training: Worked, held: Worked, ahead: int) -> float:
    """How often a linear probe of all layers names parity's answer with ``ahead`` digits left.

    It reads whether each coming digit is high, and we add those to the count in the text. It is
    fitted near the end of the ``training`` traces.
    """
    near, where = (ahead <= training.left) & (training.left <= ahead + 4), held.left == ahead
    counts = [F.pad(training.traces.read, (-2 * k, 2 * k))[near] for k in range(ahead + 1)]
    high = 2.0 * (torch.stack(counts, 1).diff(dim=1) == 1) - 1
    X, asked = all_layers(training.traces, near).double(), all_layers(held.traces, where)
    X, asked = ((x - X.mean(0)) / X.std(0) for x in (X, asked))
    W = torch.linalg.solve(X.T @ X + torch.eye(X.shape[1]), X.T @ high.double())
    total = held.traces.read[where] - COUNT + (asked @ W > 0).sum(1)
    return percent(total % 2 == held.answers[:, None].expand_as(where)[where])


def auroc(doubt: Tensor, wrong: Tensor, groups: Tensor) -> float:
    """How often a wrong answer has more ``doubt`` [B] than a right one of its group, in per cent.

    A tie counts as a half, and with no pair to compare the result is 50.
    """
    wins = pairs = 0.0
    for group in groups.unique():
        bad, good = (doubt[(wrong == kind) & (groups == group)] for kind in (True, False))
        if len(bad) and len(good):
            wins += stats.mannwhitneyu(bad, good, method="asymptotic").statistic
            pairs += len(bad) * len(good)
    return float(100 * wins / pairs) if pairs else 50.0


def spots_errors(worked: Worked, score: str, k: int) -> float:
    """The AUROC, within each task and size, of the mean of a trace's k largest token scores."""
    mean = pivot_mean(worked.traces.scores[score], worked.traces.mask, k)
    doubt = -mean if score == "self-certainty" else mean
    task, size, *_, gold = worked.problems
    return auroc(doubt, worked.answers != gold, 2 * size + task)
