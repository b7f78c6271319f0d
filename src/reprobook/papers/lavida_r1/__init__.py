"""LaViDa-R1: unified post-training for masked diffusion models (Li et al., ICML 2026).

The method needs only a function from prompts and partly masked responses to logits::

    samples, rewards = tree_search(model, x, reward, length=n, branches=4, restarts=(0, 1))
    x, y = x.repeat_interleave(8, 0), samples.tokens.flatten(0, 1)
    log_p = log_likelihood(model, x, y, Estimator().draw(*y.shape))
    loss = policy_loss(log_p, unified_weights(rewards).flatten())
"""

from .likelihood import Estimator, Views, log_likelihood, masked_log_p
from .objective import unified_weights
from .sampling import MASK, Samples, force_answers, rewind, tree_search, unmask

__all__ = [
    "MASK",
    "Estimator",
    "Samples",
    "Views",
    "force_answers",
    "log_likelihood",
    "masked_log_p",
    "rewind",
    "tree_search",
    "unified_weights",
    "unmask",
]
