"""Word problems for a pretrained chat model. They come from templates, and have no answer key."""

import random

_PEOPLE = ("Ada", "Ben", "Chen", "Dara", "Eli", "Fay", "Gus", "Hana", "Ivo", "Jo")
_THINGS = ("apples", "books", "coins", "eggs", "pens", "shells", "stamps", "tickets")
_TEMPLATES = (
    "{person} has {a} {things}, loses {x} and buys {b}. How many are there now?",
    "{x} boxes hold {a} {things} each. How many {things} is that?",
    "{person} walks {x} miles a day. How long do {a} miles take?",
    "Is the sum of {a}, {b} and {x} even or odd?",
    "Which is larger, {a} + {x} or {b} - {y}?",
    "{person} is {a} and {other} is {x} years older. How old is {other}?",
    "What is the area of a field {a} m long and {x} m wide?",
    "Solve {x}n + {a} = {b} for n.",
)


def questions(count: int, seed: int) -> list[str]:
    """Different questions, in random order, each asking for step-by-step reasoning."""
    rng, found = random.Random(seed), dict[str, None]()
    while len(found) < count:
        (person, other), (a, b) = rng.sample(_PEOPLE, 2), rng.sample(range(10, 100), 2)
        words = {"person": person, "other": other, "things": rng.choice(_THINGS)}
        numbers = {"a": a, "b": b, "x": rng.randint(2, 9), "y": rng.randint(2, 9)}
        found[rng.choice(_TEMPLATES).format(**words, **numbers) + " Think step by step."] = None
    return rng.sample(list(found), count)
