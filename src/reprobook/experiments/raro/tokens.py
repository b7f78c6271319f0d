"""The words of small Countdown. Each value from −9 to 82 is one token.

A *question* is three numbers and a target. An *answer* is five tokens, such as ``3 + 4 × 2``.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

LOWEST, HIGHEST = -9, 82
WORDS = (
    *(str(value) for value in range(LOWEST, HIGHEST + 1)),
    *("+", "−", "×", "<", "=", ">", "retry", "submit", "first", "second", "tie", "solve", "judge"),
)
V = len(WORDS)
PLUS, MINUS, TIMES, BELOW, EQUAL, ABOVE, RETRY, SUBMIT = range(V - 13, V - 5)
VERDICT, SOLVE, JUDGE = V - 5, V - 2, V - 1  # the three verdicts begin at VERDICT
ZERO = -LOWEST  # the token of the value 0

QUESTION, ANSWER, WORKING = 4, 5, 3  # lengths; working is two running values and a comparison
ATTEMPT, ATTEMPTS = ANSWER + WORKING + 1, 4
CONTEXT = 1 + QUESTION + ATTEMPTS * ATTEMPT

_TOKENS = {word: token for token, word in enumerate(WORDS)} | {"-": MINUS, "*": TIMES}


def encode(*texts: str) -> Tensor:
    """Tokens [B, N] of texts whose N words are separated by spaces. Nothing is executed."""
    rows = [text.split() for text in texts]
    if unknown := [word for row in rows for word in row if word not in _TOKENS]:
        raise ValueError(f"{unknown[0][:40]!r} is not a word of Countdown")
    return torch.tensor([[_TOKENS[word] for word in row] for row in rows])


def decode(tokens: Iterable[int] | Tensor) -> str:
    """The text of one sequence of tokens [N]."""
    return " ".join(WORDS[token] for token in tokens)
