"""RARO: learning to reason from demonstrations, without a verifier (Cai et al., ICML 2026).

The rules are plain functions on tensors, and fit around any policy and critic::

    first, second, slot = shuffle_slots(expert_answers, policy_answers)
    r_policy, r_critic = payoffs(critic(first, second), slot)

The submodule ``text`` has the same rules for strings, and ``trainer`` plays them in TRL.
"""

from .game import TIE, Replay, payoffs, shuffle_slots, tournament

__all__ = ["TIE", "Replay", "payoffs", "shuffle_slots", "tournament"]
