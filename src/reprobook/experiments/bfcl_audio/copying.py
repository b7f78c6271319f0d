"""The simple rival: a caller with no language model, which copies what stands out."""

import re
from collections.abc import Sequence

from reprobook.blocks.chat import Call
from reprobook.papers.bfcl_audio.recognition import words
from reprobook.papers.bfcl_audio.schemas import python_type
from reprobook.papers.bfcl_audio.tools import Tool

_NAME = re.compile(r"""(?<!\w)['"](.+?)['"](?!\w)|(?<= )((?!I\b)[A-Z]\w*(?: [A-Z]\w*)*)""")


def copied_call(request: str, tools: Sequence[Tool]) -> Call:
    """The tool that shares most words with the request, given its numbers and names in order."""
    said = set(words(request))
    tool = max(tools, key=lambda t: len(said & set(words(f"{t['name']} {t['description']}"))))
    numbers = (n.replace(",", "") for n in re.findall(r"-?\d+(?:,\d{3})*(?:\.\d+)?", request))
    names = (quoted or capitals for quoted, capitals in _NAME.findall(request))
    schema = tool["parameters"]
    kinds = {key: python_type(schema["properties"][key]) for key in schema["required"]}
    arguments = {
        key: kind(float(next(numbers, "0"))) if kind in (int, float) else next(names, "")
        for key, kind in kinds.items()
    }
    return Call(tool["name"], arguments)
