"""One network in two roles, chosen by the first token of its prompt.

The policy writes ``3 + 4 × 2 7 14 < retry ... submit``, and its answer is its last attempt. The
critic reads two answers and writes ``7 14 < 12 24 = second``. Masks keep each to its grammar. They
know which kind of word comes next and which numbers are unused, and nothing about arithmetic.
"""

import torch
from torch import Tensor

from reprobook.blocks.sampling import Rollouts, sample
from reprobook.blocks.transformer import TokenTransformer

from .tokens import ANSWER, ATTEMPT, ATTEMPTS, BELOW, JUDGE, PLUS, RETRY, SOLVE, SUBMIT, VERDICT, V


def _kinds(*spans: tuple[int, int]) -> Tensor:
    """For each position, the legal tokens [T, V], from a first token and a count."""
    first, count = torch.tensor(spans).T[..., None]
    return (torch.arange(V) >= first) & (torch.arange(V) < first + count)


_VALUE, _SIGN = (0, PLUS), (PLUS, 3)
_WORKING = (_VALUE, _VALUE, (BELOW, 3))
_POLICY = _kinds(_VALUE, _SIGN, _VALUE, _SIGN, _VALUE, *_WORKING, (RETRY, 2))


def prompt(role: int, questions: Tensor, *answers: Tensor) -> Tensor:
    return torch.cat([torch.full_like(questions[:, :1], role), questions, *answers], 1)


def policy_grammar(prompts: Tensor, tokens: Tensor, attempts: int = ATTEMPTS) -> Tensor:
    """The policy's legal next tokens [B, V], after ``tokens`` [B, t]."""
    t = tokens.shape[1]
    place = t % ATTEMPT
    if place in (0, 2, 4):
        numbers, used = prompts[:, 1:4], tokens[:, t - place :: 2]
        left = prompts.new_zeros(len(prompts), V).scatter_add_(1, numbers, torch.ones_like(numbers))
        return left.scatter_add_(1, used, -torch.ones_like(used)) > 0
    legal = torch.arange(V) == SUBMIT if t == attempts * ATTEMPT - 1 else _POLICY[place]
    return legal.to(prompts.device).expand(len(prompts), V)


def solve(
    model: TokenTransformer,
    questions: Tensor,
    *,
    group: int = 1,
    attempts: int = ATTEMPTS,
    temperature: float = 1.0,
    generator: torch.Generator | None = None,
) -> Rollouts:
    """Sample ``group`` adjacent rollouts of the policy for each question [B, 4]."""
    return sample(
        model,
        prompt(SOLVE, questions),
        attempts * ATTEMPT,
        group=group,
        stop=[SUBMIT],
        temperature=temperature,
        allowed=lambda prompts, tokens: policy_grammar(prompts, tokens, attempts),
        generator=generator,
    )


def judge(
    model: TokenTransformer,
    questions: Tensor,
    first: Tensor,
    second: Tensor,
    *,
    group: int = 1,
    ties: bool = True,
    generator: torch.Generator | None = None,
) -> Rollouts:
    """Sample ``group`` adjacent rollouts of the critic for each question and two answers [B, 5]."""
    legal = _kinds(*_WORKING, *_WORKING, (VERDICT, 3 if ties else 2)).to(model.head.weight.device)
    return sample(
        model,
        prompt(JUDGE, questions, first, second),
        len(legal),
        group=group,
        stop=range(VERDICT, VERDICT + 3),
        allowed=lambda prompts, tokens: legal[tokens.shape[1]].expand(len(prompts), V),
        generator=generator,
    )


def final_answers(rollouts: Rollouts) -> Tensor:
    """The answer [B, 5] that each rollout of the policy submitted, on the CPU."""
    tokens, lengths = rollouts.tokens.cpu(), rollouts.mask.sum(1, keepdim=True).cpu()
    return tokens.gather(1, lengths - ATTEMPT + torch.arange(ANSWER))


def final_verdicts(rollouts: Rollouts) -> Tensor:
    """Each critic rollout's verdict [B], on the CPU: 0 or 1 for a slot, and 2 for a tie."""
    return rollouts.tokens[:, -1].cpu() - VERDICT
