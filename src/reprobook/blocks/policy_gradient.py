"""Group-relative policy gradients (GRPO), with one update for each batch of rollouts.

With one update the importance ratio is 1, so nothing is clipped. Shapes use G groups of K
responses, B = G K responses in all, and T tokens.
"""

import torch
from torch import Tensor

from .checks import check_floats, check_shape, checked_mask
from .precision import promoted

__all__ = ["group_advantages", "policy_loss", "sampled_kl"]


@promoted
def group_advantages(
    rewards: Tensor, *, standardise: bool = True, valid: Tensor | None = None
) -> Tensor:
    """Rewards [G, K] minus their group's mean, over its population deviation if ``standardise``.

    A group of rewards that are equal but for rounding (a millionth of their size, in float32) gets
    exactly 0. So does a response where ``valid`` [G, K] is false. It has no say in its group's mean
    or deviation, and its reward may be NaN.
    """
    rewards, valid = _checked(rewards, valid)
    count = valid.sum(1, keepdim=True).clamp_min(1)
    # Measured from one of their own, equal rewards cancel with no rounding error to magnify.
    shifted = (rewards - rewards.gather(1, valid.byte().argmax(1, keepdim=True))) * valid
    rounding = 8 * torch.finfo(rewards.dtype).eps * rewards.abs().amax(1, keepdim=True)
    differ = shifted.amax(1, keepdim=True) - shifted.amin(1, keepdim=True) > rounding
    centred = (shifted - shifted.sum(1, keepdim=True) / count) * (valid & differ)
    if not standardise:
        return centred
    deviation = (centred.square().sum(1, keepdim=True) / count).sqrt()
    return centred / deviation.masked_fill(deviation == 0, 1)


@promoted
def policy_loss(log_p: Tensor, advantages: Tensor) -> Tensor:
    """Minus the mean over responses of the advantage [B] times the summed ``log_p`` [B, T].

    ``log_p`` must be 0 at padding. To normalise by length, divide the advantages by it.
    """
    check_floats("advantages", advantages, *log_p.shape[:-1])
    return -(advantages.detach() * log_p.sum(-1)).mean()


@promoted
def sampled_kl(log_p: Tensor, log_reference: Tensor) -> Tensor:
    """GRPO's estimate [B] of KL(policy ‖ reference), from both models' ``log_p`` [B, T].

    With r the reference's probability over the policy's, it sums r − 1 − log r over the tokens.
    That is never negative, and is unbiased when the policy drew them.
    """
    check_floats("log_p", log_p, "B", "T")
    check_floats("log_reference", log_reference, *log_p.shape)
    log_r = log_reference.detach() - log_p
    return (log_r.expm1() - log_r).sum(1)


def _checked(rewards: Tensor, valid: Tensor | None) -> tuple[Tensor, Tensor]:
    """The rewards [G, K], with 0 where they are not valid, and the mask [G, K] as booleans."""
    check_shape("rewards", rewards, "G", "K")
    valid = torch.ones_like(rewards, dtype=torch.bool) if valid is None else valid
    valid = checked_mask("valid", valid, *rewards.shape)
    rewards = rewards.where(valid, 0)
    check_floats("rewards", rewards, "G", "K")
    return rewards, valid
