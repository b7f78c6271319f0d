"""Tasks of our own, for the page: a booking, and a conversation about a shopping basket."""

from reprobook.blocks.chat import Call
from reprobook.papers.bfcl_audio.tools import Tool

from .tasks import Task


def tool(name: str, description: str, **types: str) -> Tool:
    """A tool whose parameters, of these JSON ``types``, are all required."""
    properties = {key: {"type": kind} for key, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": list(types)}
    return {"name": name, "description": description, "parameters": schema}


BOOKING = Task(
    "booking",
    "Book a table for 13 in Denver.",
    [tool("book_table", "Book a table.", seats="integer", city="string")],
    [{"book_table": {"seats": [13], "city": ["Denver"]}}],
    {"seats": 13, "city": "Denver"},
)
SHOP = [
    tool("add", "Add some items to the basket.", item="string", count="integer"),
    tool("remove", "Remove an item from the basket.", item="string"),
    tool("count", "Tell how many of an item the basket holds.", item="string"),
]
CONVERSATION = {  # each turn's request, and its gold calls
    "Please add six apples to my basket.": [Call("add", {"item": "apples", "count": 6})],
    "Now remove the milk from my basket.": [Call("remove", {"item": "milk"})],
    "Tell me how many apples I have.": [Call("count", {"item": "apples"})],
}


class Basket:
    """The service behind the ``SHOP``. To it, "Apple" and "apples" are one item."""

    def __init__(self) -> None:
        self.items = {"milk": 1}

    def add(self, item: str, count: int) -> None:
        self.items[_singular(item)] = self.count(item) + count

    def remove(self, item: str) -> None:
        self.items.pop(_singular(item), None)

    def count(self, item: str) -> int:
        return self.items.get(_singular(item), 0)


def _singular(item: str) -> str:
    return item.lower().removesuffix("s")
