"""What is said besides the request: disfluencies, and a rival talker's sentences."""

import random
from collections.abc import Sequence
from typing import Any

from reprobook.papers.bfcl_audio.spoken import say_numbers, spoken_style

from .tasks import Task, locate

_FILLERS = (  # by their number of words
    *("", "um,", "you know,", "um, you know,", "um, let me see,", "you know, let me see,"),
    "um, you know, let me see,",
)
_PHRASES = (
    "My sister|Our neighbour|The new manager|A friend of mine|His cousin|Somebody at work|"
    "The old teacher|Her husband",
    "painted the kitchen|lost an umbrella|missed the train|adopted a puppy|sold the piano|"
    "baked some bread|repaired the fence|forgot the keys",
    "last week|this morning|before lunch|over the holidays|after the storm|on the way home|"
    "a while ago|during the party",
    "and nobody noticed|but it hardly mattered|and we all laughed|so the plans changed|"
    "which surprised everyone|and then it rained|but I only just heard|and felt rather tired",
)


def small_talk(seed: int) -> str:
    """One of 4,096 sentences that have nothing to do with any request."""
    rng = random.Random(seed)
    return "{} {} {}, {}.".format(*(rng.choice(phrases.split("|")) for phrases in _PHRASES))


def _slip(value: Any, task: Task, others: Sequence[Task], rng: random.Random) -> str:
    """A wrong value: a nearby number, or another task's string, of this parameter if possible."""
    if not isinstance(value, str):
        return f"{value + rng.randint(1, 9):.6f}".rstrip("0").rstrip(".")
    keys = {key for key in task.values if task.values[key] == value}
    pool = [(k in keys, v) for other in others for k, v in other.values.items() if type(v) is str]
    pool = [(same, v) for same, v in pool if len(v.split()) <= 3 and not locate(v, task.request)]
    if not pool:
        raise ValueError("the other tasks have no short string to borrow for a slip")
    return rng.choice([v for same, v in pool if same] or [v for _, v in pool])


def disfluent(task: Task, others: Sequence[Task], seed: int = 0) -> tuple[str, str]:
    """The request in spoken style with fillers, and with a repair.

    Both add the same number of words, just before the same argument. The repair says a wrong
    value and takes it back, so the accepted answers still hold.
    """
    rng = random.Random(seed)
    value = rng.choice(list(task.values.values()))
    if not (place := locate(value, task.request)):
        raise ValueError(f"the request does not give the value {value!r}")
    before = task.request[: place.start()].rstrip("$'\"")
    after = task.request[len(before) :]
    repair = f"{say_numbers(_slip(value, task, others, rng))}, sorry, no,"
    whole, rest = divmod(len(repair.split()), 6)
    fillers = " ".join([*[_FILLERS[6]] * whole, _FILLERS[rest]]).strip()
    return spoken_style(f"{before}{fillers} {after}"), spoken_style(f"{before}{repair} {after}")
