"""Why an answer failed. The modes are ours, and are assigned by rule."""

import re
from collections.abc import Sequence
from itertools import combinations

from reprobook.blocks.chat import Call
from reprobook.papers.bfcl_audio.grading import first_fault, value_fault
from reprobook.papers.bfcl_audio.spoken import write_numbers

from .tasks import Task, locate

MODES = ("pass", "value lost", "value misused", "wrong function", "malformed")


def _pieces(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", write_numbers(text).lower())


def survives(value: object, text: str) -> bool:
    """Whether the text gives the value: as a whole number, or as words, however they are spaced."""
    if not isinstance(value, str):
        return bool(locate(value, write_numbers(text)))
    wanted, found = "".join(_pieces(value)), _pieces(text)
    return any("".join(found[i:j]) == wanted for i, j in combinations(range(len(found) + 1), 2))


def failure_mode(calls: Sequence[Call], task: Task, heard: str) -> str:
    """One of ``MODES``, for the calls that were made from the text ``heard``.

    A wrong argument was *lost* if the text lacks the true value, and *misused* if it has it. No
    call, too many, or arguments missing, unknown or of the wrong type are *malformed*.
    """
    fault = first_fault(calls, task.accepted, task.tools)
    if fault != "value":
        return {None: "pass", "function": "wrong function"}.get(fault, "malformed")
    name, given = calls[0].name, calls[0].arguments
    schemas = next(t for t in task.tools if t["name"] == name)["parameters"]["properties"]
    options = task.accepted[0][name]
    wrong = [key for key in task.values if value_fault(given[key], schemas[key], options[key])]
    return "value misused" if all(survives(task.values[k], heard) for k in wrong) else "value lost"
