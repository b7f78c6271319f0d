"""The words of the tasks."""

from torch import Tensor

from reprobook.papers.lavida_r1 import MASK

LENGTH = 7  # tokens in a response
NUMBERS = 37
PLACES = ("1st", "2nd", "3rd", "4th")
WORDS = (*map(str, range(NUMBERS)), "is", ".", *PLACES)
IS, STOP, FIRST_PLACE = (WORDS.index(word) for word in ("is", ".", "1st"))
INSTRUCTIONS = ("add the digits", "box the largest digit", "name the largest digit")
ADD, BOX, NAME = range(3)


def spell(tokens: Tensor) -> str:
    """The text of a response [7]."""
    return " ".join("_" if token == MASK else WORDS[token] for token in tokens.tolist())
