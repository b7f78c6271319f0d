"""Many token sequences as one prefix tree, so that what they share is computed once."""

from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

NODES = 320  # tokens in one pass: attention's cost grows with the square of this


class Tree(NamedTuple):
    """One node for each of the N new prefixes of some sequences, after P earlier nodes."""

    keys: list[bytes]  # the prefix that ends at each node
    tokens: Tensor  # [N]
    positions: Tensor  # [N]
    visible: Tensor  # [N, P + N], true where the column is the row or an ancestor of it
    paths: list[list[int]]  # each sequence's nodes


def prefixes(sequence: Sequence[int]) -> list[bytes]:
    packed = array("i", sequence)
    whole = packed.tobytes()
    return [whole[: packed.itemsize * (i + 1)] for i in range(len(sequence))]


def pack(
    sequences: Sequence[Sequence[int]], device: torch.device, nodes: dict[bytes, int] | None = None
) -> Tree:
    """The sequences' tree, less the P earlier ``nodes``, to which the new ones are added."""
    nodes = {} if nodes is None else nodes
    old = len(nodes)
    paths = [[nodes.setdefault(key, len(nodes)) for key in prefixes(s)] for s in sequences]
    tokens, positions = torch.zeros(2, len(nodes), dtype=torch.long)
    visible = torch.zeros(len(nodes), len(nodes), dtype=torch.bool)
    for sequence, path in zip(sequences, map(torch.tensor, paths), strict=True):
        tokens[path], positions[path] = torch.tensor(sequence), torch.arange(len(path))
        visible[path[:, None], path] = path[:, None] >= path
    tokens, positions, visible = (part[old:].to(device) for part in (tokens, positions, visible))
    return Tree(list(nodes)[old:], tokens, positions, visible, paths)


def groups(sequences: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    """Indices of the sequences, in groups that share much and make small trees."""
    group: list[int] = []
    nodes: set[bytes] = set()
    for i in sorted(range(len(sequences)), key=lambda i: tuple(sequences[i])):
        if len(nodes) >= NODES:
            yield group
            group, nodes = [], set()
        group.append(i)
        nodes.update(prefixes(sequences[i]))
    if group:
        yield group
