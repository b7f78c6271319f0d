"""Exams for the policy and the critic, and the programs that only guess. Scores are per cent."""

import torch
from torch import Tensor

from reprobook.blocks.scores import percent
from reprobook.blocks.transformer import TokenTransformer
from reprobook.papers.raro import shuffle_slots, tournament

from .countdown import all_answers, demonstrate, verify, working
from .pretraining import Corpus
from .roles import final_answers, final_verdicts, judge, solve
from .tokens import ANSWER, ATTEMPT, ATTEMPTS, EQUAL, SUBMIT, ZERO


def score_policy(
    model: TokenTransformer, questions: Tensor, attempts: int = ATTEMPTS
) -> dict[str, float]:
    """Accuracy on ``questions`` [Q, 4] in several senses, and how the policy ends its attempts."""
    noise, asked = torch.Generator().manual_seed(0), questions.repeat_interleave(4, 0)
    rollouts = solve(model, questions, group=4, attempts=attempts, generator=noise)
    greedy = solve(model, questions, attempts=attempts, temperature=0)
    hits = verify(asked, final_answers(rollouts))
    lines = rollouts.tokens.cpu().unflatten(1, (-1, ATTEMPT))  # [4 Q, attempts, 9]
    free = lines[:, : attempts - 1][rollouts.mask[:, ::ATTEMPT][:, : attempts - 1].cpu()]
    equal, submitted = free[:, -2] == EQUAL, free[:, -1] == SUBMIT
    first = lines[:, 0, :ANSWER]
    return {
        "sampled": percent(hits),
        "greedy": percent(verify(questions, final_answers(greedy))),
        "first": percent(verify(asked, first)),
        "any of four": percent(hits.view(-1, 4).any(1)),
        "working": percent((lines[:, 0, ANSWER:-1] == working(asked, first)).all(1)),
        "submits hits": percent(submitted[equal]),
        "submits misses": percent(submitted[~equal]),
    }


def score_critic(model: TokenTransformer, questions: Tensor, ties: bool = True) -> dict[str, float]:
    """Its verdicts on a right answer against an early mistake: a miss like the base model's."""
    noise = torch.Generator().manual_seed(0)
    legal, correct = all_answers(questions)
    misses = (Corpus(questions, noise).near + 1e-9) * ~correct
    wrong, right = (
        torch.multinomial(misses, 1, generator=noise)[:, 0],
        demonstrate(questions, noise),
    )
    first, second, slot = shuffle_slots(right, legal[torch.arange(len(legal)), wrong], noise)
    verdicts = final_verdicts(judge(model, questions, first, second, ties=ties, generator=noise))
    return {"picks right": percent(verdicts == slot), "picks wrong": percent(verdicts == 1 - slot)}


def rerank(model: TokenTransformer, questions: Tensor, n: int) -> dict[str, float]:
    """Accuracy under four ways to choose among n samples. Only pass@n asks the verifier."""
    noise, Q = torch.Generator().manual_seed(n), len(questions)
    rollouts = solve(model, questions, group=n, generator=noise)
    answers = final_answers(rollouts)
    hits = verify(questions.repeat_interleave(n, 0), answers).view(Q, n)
    value, sign = torch.tensor([row[-3:-1] for row in rollouts.responses()]).T.reshape(2, Q, n)

    def critic(rows: Tensor, first: Tensor, second: Tensor) -> Tensor:
        return final_verdicts(judge(model, questions[rows], first, second, generator=noise))

    def best(points: Tensor) -> float:
        return percent(hits.gather(1, points.argmax(1, keepdim=True)))

    return {
        "one sample": percent(hits),
        "pass@n": percent(hits.any(1)),
        "tournament": percent(verify(questions, tournament(answers.view(Q, n, -1), critic, noise))),
        "own check": best((sign == EQUAL).int()),
        "vote": best((value[:, :, None] == value[:, None]).sum(2)),
    }


def _best_forms(correct: Tensor) -> list[int]:
    """Four forms, each of which solves most of the puzzles [P, 54] that the earlier ones left."""
    forms = []
    for _ in range(ATTEMPTS):
        forms.append(int(correct.sum(0).argmax()))
        correct = correct[~correct[:, forms[-1]]]
    return forms


def guessing(training: Tensor, questions: Tensor) -> dict[str, float]:
    """Accuracy of programs that try four forms of answer, and keep one that the verifier passes.

    A form is an order of the sorted numbers and two signs. They are drawn at random, or are the
    best for all ``training`` puzzles [P, 4], or the best for the 30 most like the question.
    """
    known, correct = all_answers(training)[1], all_answers(questions)[1]
    a, b = ((x - ZERO + 1.0).log() * torch.tensor([1, 1, 1, 2]) for x in (questions, training))
    alike = torch.cdist(a, b).topk(30, largest=False).indices
    looked_up = torch.tensor([_best_forms(known[rows]) for rows in alike])
    return {
        "random": percent(1 - (1 - correct.float().mean(1)) ** ATTEMPTS),
        "fixed": percent(correct[:, _best_forms(known)].any(1)),
        "looked up": percent(correct.gather(1, looked_up).any(1)),
    }
