"""TRUCE: from a team's trajectories to edits of single prompt rules (Wu et al., ICML 2026).

A reconstruction from the paper's abstract and second-hand outlines. ``improve_prompts`` is the
released loop, for your own language-model agents::

    *_, last = improve_prompts(prompts, run, train, validation, chat)
    prompts = last.best

The rest needs no language model. It improves a help desk of agents that match phrases, with a
numeric critic and editor. ``optimise`` repeats this round::

    episodes = play(team, tasks, embed, seed)
    reviews = critic(episodes, earlier_episodes)
    team = aggregate(team, reviews, editor(team, reviews), embed)
"""

from .aggregation import aggregate
from .credit import Review, ValueCritic, segment, segment_credit
from .editing import PhraseEditor, phrases
from .episodes import Episode, Step, Task, play
from .lexicon import Lexicon
from .reflection import Credit, Suggestion
from .rollouts import Rollout, Turn, relay
from .rounds import optimise
from .search import Attempt, improve_prompts
from .team import Agent, Edit, Rule, apply_edit, help_desk, prompt_diff

__all__ = [
    "Agent",
    "Attempt",
    "Credit",
    "Edit",
    "Episode",
    "Lexicon",
    "PhraseEditor",
    "Review",
    "Rollout",
    "Rule",
    "Step",
    "Suggestion",
    "Task",
    "Turn",
    "ValueCritic",
    "aggregate",
    "apply_edit",
    "help_desk",
    "improve_prompts",
    "optimise",
    "phrases",
    "play",
    "prompt_diff",
    "relay",
    "segment",
    "segment_credit",
]
