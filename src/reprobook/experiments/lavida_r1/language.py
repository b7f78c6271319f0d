"""The words of the tasks. Text is only ever looked up in a table."""

import torch
from torch import Tensor

from reprobook.papers.lavida_r1 import MASK

LENGTH = 7  # tokens in a response
NUMBERS = 37
PLACES = ("1st", "2nd", "3rd", "4th")
WORDS = (*map(str, range(NUMBERS)), "is", ".", *PLACES)
IS, STOP, FIRST_PLACE = (WORDS.index(word) for word in ("is", ".", "1st"))
TOKENS = {word: token for token, word in enumerate(WORDS)} | {"_": MASK}
INSTRUCTIONS = ("add the digits", "box the largest digit", "name the largest digit")
ADD, BOX, NAME = range(3)


def parse(text: str) -> Tensor:
    """The tokens [7] of a response such as ``"_ _ _ _ _ _ 12"``, where ``_`` is a mask."""
    words = text.split()
    if len(words) != LENGTH:
        raise ValueError(f"a response has {LENGTH} tokens, not {len(words)}")
    if unknown := [word for word in words if word not in TOKENS]:
        raise ValueError(f"{unknown[0][:20]!r} is not in the vocabulary")
    return torch.tensor([TOKENS[word] for word in words])


def spell(tokens: Tensor) -> str:
    """The text of a response [7]."""
    return " ".join("_" if token == MASK else WORDS[token] for token in tokens.tolist())
