"""Layers that read a growing prefix tree, as when a model writes, and read no node twice."""

from collections.abc import Callable, Sequence

from torch import Tensor

from .llama import Llama
from .trees import Tree, pack


class Reader:
    """Consecutive ``layers``, whose input [N, C] at a tree's nodes is ``below(tree)``."""

    def __init__(
        self,
        llama: Llama,
        layers: range,
        below: Callable[[Tree], Tensor],
        update: Callable[[Tensor, str], Tensor] | None = None,
    ) -> None:
        self.llama, self.layers, self.below, self.update = llama, layers, below, update
        self._nodes: dict[bytes, int] = {}
        self._past: dict[int, Tensor] = {}

    def read(self, sequences: Sequence[Sequence[int]]) -> dict[bytes, Tensor]:
        """The output [C] at each prefix that this reader has not met before."""
        tree = pack(sequences, self.llama.embedding.device, self._nodes)
        if not tree.keys:
            return {}
        x = self.below(tree)
        for i in self.layers:
            x = self.llama.layer(i, x, tree, update=self.update, past=self._past)
        return dict(zip(tree.keys, x, strict=True))
