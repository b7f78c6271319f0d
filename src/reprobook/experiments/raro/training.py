"""Ways to train the base model: RARO, RL with a given reward, and two kinds of imitation.

Each changes its model in place, and yields the number of each step that it has finished. This
module imports no arithmetic: a verifier enters only as an argument, and ``train_raro`` has none.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.descent import descend, trapezoid
from reprobook.blocks.policy_gradient import group_advantages, policy_loss, sampled_kl
from reprobook.blocks.sampling import Rollouts, log_probabilities, sample
from reprobook.blocks.transformer import TokenTransformer
from reprobook.papers.raro import Replay, shuffle_slots

from .roles import final_answers, final_verdicts, judge, prompt, solve
from .tokens import ANSWER, ATTEMPTS, QUESTION, RETRY, SOLVE, SUBMIT, WORKING

BATCH, GROUP, TRIPLES, VERDICTS = 16, 8, 32, 4
BETA, LAMBDA = 1e-3, 1 / 9
HEAD = 5  # how many times as fast the output layer learns

#: Maps verdicts [B] and the expert's slots [B] to the policy's and the critic's rewards [B].
Payoffs = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def grpo_loss(
    model: TokenTransformer,
    reference: TokenTransformer,
    rollouts: Rollouts,
    rewards: Tensor,
    weight: float,
) -> Tensor:
    """One role's part of the loss, −λ J + β KL, from the rewards [G, K] of its G K rollouts.

    Groups of equal rewards have no advantage. To save time they are left out of the KL term too.
    """
    advantages = group_advantages(rewards, standardise=False).to(rollouts.tokens.device)
    keep = advantages.any(1).repeat_interleave(rewards.shape[1])
    if not keep.any():
        return 0 * model.head.weight.sum()
    kept = Rollouts._make(x[keep] if isinstance(x, Tensor) else x for x in rollouts)
    log_p = log_probabilities(model, kept)
    with torch.no_grad():
        log_reference = log_probabilities(reference, kept)
    loss = weight * policy_loss(log_p, advantages.flatten()[keep])
    return (loss + BETA * sampled_kl(log_p, log_reference).mean()) * keep.float().mean()


def _descent(
    model: TokenTransformer, loss: Callable[[], Tensor], steps: int, rate: float
) -> Iterator[int]:
    body = [weight for weight in model.parameters() if weight is not model.head.weight]
    groups = [{"params": weights} for weights in (body, [model.head.weight])]
    adam = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
    for step in range(steps):
        now = rate * trapezoid(step, steps, rise=10, fall=0.3 * steps)
        descend(adam, loss(), [now, HEAD * now], clip=1)
        yield step + 1


def train_raro(
    model: TokenTransformer,
    questions: Tensor,
    experts: Tensor,
    payoffs: Payoffs,
    *,
    steps: int,
    rate: float,
    ties: bool = True,
    replay: float = 0.5,
    seed: int,
) -> Iterator[int]:
    """Play the game on ``questions`` [Q, 4] and the experts' answers [Q, 5], both on the CPU."""
    generator = torch.Generator().manual_seed(seed)
    reference, memory = deepcopy(model), Replay(replay)

    def trial(triples: Tensor, group: int) -> tuple[Rollouts, Tensor, Tensor]:
        q, expert, policy = triples.split([QUESTION, ANSWER, ANSWER], 1)
        first, second, slot = shuffle_slots(expert, policy, generator)
        critic = judge(model, q, first, second, group=group, ties=ties, generator=generator)
        return critic, *payoffs(final_verdicts(critic), slot.repeat_interleave(group))

    def loss() -> Tensor:
        # The policy answers, and one verdict on each answer is its reward.
        rows = torch.randint(len(questions), (BATCH,), generator=generator)
        policy = solve(model, questions[rows], group=GROUP, generator=generator)
        rows = rows.repeat_interleave(GROUP)
        triples = torch.cat([questions[rows], experts[rows], final_answers(policy)], 1)
        _, r_policy, _ = trial(triples, 1)
        # The critic practises on new and replayed triples, with a group of verdicts on each.
        critic, _, r_critic = trial(memory.mix(triples, TRIPLES, generator), VERDICTS)
        as_policy = grpo_loss(model, reference, policy, r_policy.view(-1, GROUP), LAMBDA)
        as_critic = grpo_loss(model, reference, critic, r_critic.view(-1, VERDICTS), 1 - LAMBDA)
        return as_policy + as_critic

    return _descent(model, loss, steps, rate)


def train_rlvr(
    model: TokenTransformer,
    questions: Tensor,
    verifier: Callable[[Tensor, Tensor], Tensor],
    *,
    steps: int,
    rate: float,
    seed: int,
) -> Iterator[int]:
    """The policy's half of RARO, with ``verifier(questions, answers)`` [B] as its reward."""
    generator, reference = torch.Generator().manual_seed(seed), deepcopy(model)

    def loss() -> Tensor:
        asked = questions[torch.randint(len(questions), (BATCH,), generator=generator)]
        policy = solve(model, asked, group=GROUP, generator=generator)
        rewards = verifier(asked.repeat_interleave(GROUP, 0), final_answers(policy)).float()
        return grpo_loss(model, reference, policy, rewards.view(-1, GROUP), LAMBDA)

    return _descent(model, loss, steps, rate)


def train_sft(
    model: TokenTransformer,
    questions: Tensor,
    experts: Tensor,
    *,
    steps: int,
    rate: float,
    seed: int,
) -> Iterator[int]:
    """Maximise the likelihood of the experts' answers as the first attempt."""
    generator = torch.Generator().manual_seed(seed)
    text = prompt(SOLVE, questions, experts).to(model.head.weight.device)

    def loss() -> Tensor:
        batch = text[torch.randint(len(text), (64,), generator=generator)]
        logits = model(batch[:, :-1], last=ANSWER).output.flatten(0, 1)
        return F.cross_entropy(logits, batch[:, -ANSWER:].flatten())

    return _descent(model, loss, steps, rate)


def train_searches(
    model: TokenTransformer,
    questions: Tensor,
    experts: Tensor,
    *,
    steps: int,
    rate: float,
    seed: int,
) -> Iterator[int]:
    """Imitate made-up searches: up to three of the model's own attempts, each retried, and then
    the expert's answer, which is submitted. All the working is the model's own."""
    generator, device = torch.Generator().manual_seed(seed), model.head.weight.device
    own = solve(model, questions, group=16, attempts=1, generator=generator).tokens[:, :-1]
    own = own.cpu().unflatten(0, (-1, 16))  # [Q, 16, 8]
    worked = sample(model, prompt(SOLVE, questions, experts), WORKING, temperature=0).tokens
    final = torch.cat([experts, worked.cpu()], 1)

    def loss() -> Tensor:
        rows = torch.randint(len(questions), (32,), generator=generator)
        lines = own[rows[:, None], torch.randint(16, (32, ATTEMPTS), generator=generator)]
        lines[torch.arange(32), torch.randint(ATTEMPTS, (32,), generator=generator)] = final[rows]
        found = (lines[..., :ANSWER] == experts[rows, None]).all(2, keepdim=True)
        lines = torch.cat([lines, torch.where(found, SUBMIT, RETRY)], 2)
        targets = lines.masked_fill(found.cumsum(1) > found, -1).flatten(1).to(device)
        text = prompt(SOLVE, questions[rows], lines.flatten(1)[:, :-1]).to(device)
        logits = model(text, last=targets.shape[1]).output
        return F.cross_entropy(logits.mT, targets, ignore_index=-1)

    return _descent(model, loss, steps, rate)


def matcher(questions: Tensor, experts: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """A reward that needs no arithmetic: whether an answer is the expert's, token for token."""

    def same(asked: Tensor, answers: Tensor) -> Tensor:
        rows = (asked[:, None] == questions).all(2).byte().argmax(1)
        return (answers == experts[rows]).all(1)

    return same
