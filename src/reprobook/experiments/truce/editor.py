"""The numeric loop: play a batch, edit the rules, and keep the team that has scored best."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray
from numpy.random import Generator
from scipy import special

from .chain import CHUTES, MISJUDGED, Batch, Chain

#: From the rules [K, M] and a batch that they played, each turn's credit [B, K].
Critic = Callable[[ndarray, Batch], ndarray]


#: From the rules [K, M] and a batch that they played, the next rules.
Editor = Callable[[ndarray, Batch], ndarray]


def improve(chain: Chain, editor: Editor, rng: Generator, rounds: int, batch: int) -> list[float]:
    """The true success of the team with the best sampled score, at first and after each round."""
    rules, top, curve = chain.start, -np.inf, list[float]()
    for _ in range(rounds + 1):
        played = chain.play(rules, batch, rng)
        curve.append(chain.success(rules) if played.outcome.mean() >= top else curve[-1])
        rules, top = editor(rules, played), max(top, played.outcome.mean())
    return curve


def _fired(rules: ndarray, batch: Batch) -> ndarray:
    """Each turn's place [B, K] in a flattened table [K, M, chutes]."""
    desk = np.arange(len(rules))
    return (desk * rules.shape[1] + batch.marks) * len(CHUTES) + rules[desk, batch.marks]


def pooling(
    critic: Critic, rng: Generator, edits: int, inertia: float, memory: bool = True
) -> Editor:
    """An editor, for one run, that makes the ``edits`` which gain most evidence.

    A rule's evidence is the sum of its standardised credits over the root of their number. An
    untried rule has minus the ``inertia``. Without ``memory``, only the latest batch counts.
    """
    total = count = np.zeros(1)

    def edit(rules: ndarray, batch: Batch) -> ndarray:
        nonlocal total, count
        credits, fired = critic(rules, batch), _fired(rules, batch).ravel()
        credits = (credits - credits.mean(0)) / (credits.std(0) + 1e-9)
        total = memory * total + np.bincount(fired, credits.ravel(), rules.size * len(CHUTES))
        count = memory * count + np.bincount(fired, minlength=len(total))
        z = np.where(count, total / np.sqrt(count.clip(1)), -inertia).reshape(*rules.shape, -1)
        z += 1e-9 * rng.random(z.shape)  # breaks ties among untried rules
        gain = z.max(2) - np.take_along_axis(z, rules[..., None], 2)[..., 0]
        chosen = (-gain).argsort(None).argsort().reshape(rules.shape) < edits
        return np.where(chosen, z.argmax(2), rules)

    return edit


def inferring(start: ndarray) -> Editor:
    """An editor, for one run, that reads only outcomes but knows how the chain works.

    It knows the judge's rate of error, the share of wrong rules, and that one of them is fatal.
    It picks each rule's likeliest chute, by damped belief propagation over all episodes so far.
    """
    K, wrong = len(start), 1 / len(start)
    prior = np.log(np.where(np.arange(len(CHUTES)) == start[..., None], 1 - wrong, wrong / 2))
    fired, messages, odds = np.zeros((0, K), int), np.zeros((0, K)), np.zeros(0)

    def logits() -> ndarray:
        return prior + np.bincount(fired.ravel(), messages.ravel(), prior.size).reshape(prior.shape)

    def edit(rules: ndarray, batch: Batch) -> ndarray:
        nonlocal fired, messages, odds
        fired, messages = np.r_[fired, _fired(rules, batch)], np.r_[messages, 0 * batch.marks]
        odds = np.r_[odds, (1 / MISJUDGED - 1) ** (2 * batch.outcome - 1)]  # for having arrived
        for _ in range(3):
            right = special.softmax(logits(), 2).ravel().clip(1e-9, 1 - 1e-9)
            elsewhere = special.expit(special.logit(right)[fired] - messages)  # but for this one
            rest = elsewhere.prod(1, keepdims=True) / elsewhere  # that the other turns were right
            messages = 0.4 * messages + 0.6 * np.log1p(rest * (odds[:, None] - 1))
        return logits().argmax(2)

    return edit
