"""Sentence vectors, each computed once."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.checks import check_floats

__all__: list[str] = []


class Lexicon:
    """Remembers what ``encoder`` returns. Calling it on N texts gives unit vectors [N, D]."""

    def __init__(self, encoder: Callable[[Sequence[str]], Tensor]) -> None:
        self._encoder = encoder
        self._rows: dict[str, int] = {}
        self._vectors = np.empty((0, 0), dtype=np.float32)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings, not one string")
        if new := list(dict.fromkeys(text for text in texts if text not in self._rows)):
            encoded = self._encoder(new)
            check_floats("the encoder's output", encoded, len(new), "D")
            vectors = F.normalize(encoded.detach().float()).cpu().numpy()
            self._vectors = np.concatenate([self._vectors, vectors]) if self._rows else vectors
            self._rows |= {text: row for row, text in enumerate(new, len(self._rows))}
        return self._vectors[[self._rows[text] for text in texts]]
