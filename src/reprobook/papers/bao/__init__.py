"""BAO: training agents that solve tasks without wearing out the user (Yao et al., ICML 2026).

The rules are plain functions on a record of turns, and fit any multi-turn agent::

    episodes = from_turns(logs)
    rewards = shaped_rewards(episodes)
    advantages = turn_advantages(rewards, episodes.tokens, group=8)
"""

from .credit import reward_to_go, standard_scores, turn_advantages
from .episodes import Episodes, from_turns
from .metrics import involvement, pass_at_u
from .shaping import charged_rewards, penalties, shaped_rewards

__all__ = [
    "Episodes",
    "charged_rewards",
    "from_turns",
    "involvement",
    "pass_at_u",
    "penalties",
    "reward_to_go",
    "shaped_rewards",
    "standard_scores",
    "turn_advantages",
]
