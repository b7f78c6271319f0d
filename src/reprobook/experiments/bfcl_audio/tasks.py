"""The BFCL tasks that are short enough to say, and simple enough for a small caller."""

import hashlib
import random
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from reprobook.blocks.checks import check_choice
from reprobook.data.bfcl import bfcl_tasks
from reprobook.papers.bfcl_audio.grading import Accepted
from reprobook.papers.bfcl_audio.schemas import python_type
from reprobook.papers.bfcl_audio.tools import Tool, checked_tools

# Where two tasks have the same function the first is kept, so those with a choice come first.
CATEGORIES = ("multiple", "live_multiple", "simple_python", "live_simple")
MOST_WORDS, MOST_TOOLS, MOST_REQUIRED = 20, 4, 3
# Codes, abbreviations and very long numbers, which a person would spell out or type.
_UNSPEAKABLE = re.compile(r"[A-Za-z]-?\d|\d-?[A-Za-z]|[A-Za-z][A-Z]|\d-\d|\d{8}")


@dataclass(frozen=True)
class Task:
    """A request and its tools. Only graders and the simulated user may read the other fields.

    ``values`` holds each required argument as the request gives it.
    """

    id: str
    request: str
    tools: list[Tool]
    accepted: list[Accepted]
    values: dict[str, Any]


def locate(value: Any, text: str) -> re.Match[str] | None:
    """Where ``text`` gives a value: as whole words, or as a whole number."""
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "":
        return None
    if isinstance(value, str):
        return re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE)
    numbers = re.finditer(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?", text)
    return next((n for n in numbers if float(n[0].replace(",", "")) == value), None)


def _suitable(entry: dict[str, Any]) -> Task | None:
    (message, *others), tools = entry["question"][0], checked_tools(entry["function"])
    request = message["content"].strip()
    if others or len(request.split()) > MOST_WORDS or len(tools) > MOST_TOOLS:
        return None
    if not re.fullmatch(r"[A-Za-z0-9 ,.?!'\"$%-]+", request):  # no formulas, paths or addresses
        return None
    ((name, options),) = entry["ground_truth"][0].items()
    schema = next(tool for tool in tools if tool["name"] == name)["parameters"]
    values = {}
    for key in schema["required"]:
        kind = python_type(schema["properties"][key])
        said = [o for o in options.get(key, []) if type(o) is kind and locate(o, request)]
        if not said:
            return None
        values[key] = said[0]
    if _UNSPEAKABLE.search(" ".join(map(str, values.values()))):
        return None
    complete = all(key in values or "" in options[key] for key in options)
    if not (complete and 1 <= len(values) <= MOST_REQUIRED):
        return None
    return Task(entry["id"], request, tools, entry["ground_truth"], values)


@cache
def _pools() -> dict[str, list[Task]]:
    pools: dict[str, list[Task]] = {"validation": [], "test": []}
    seen: set[str] = set()
    for entry in (entry for category in CATEGORIES for entry in bfcl_tasks(category)):
        if task := _suitable(entry):
            (name,) = task.accepted[0]
            if not {name, task.request.lower()} & seen:
                seen |= {name, task.request.lower()}
                held_out = hashlib.sha256(name.encode()).digest()[0] >= 64
                pools["test" if held_out else "validation"].append(task)
    return pools


def speakable_tasks(split: str, seed: int = 0) -> list[Task]:
    """The "validation" or "test" tasks, shuffled. No two tasks share a function or a request.

    A task is one message of at most 20 plain words, with at most four tools. Its call needs one
    to three strings or numbers, all of which stand in the request, and none of which is a code.
    """
    check_choice("split", split, ("validation", "test"))
    pool = _pools()[split]
    return random.Random(seed).sample(pool, len(pool))
