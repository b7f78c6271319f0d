"""The chapter's text: State of the Union messages, split by document."""

from functools import cache

import torch
from torch import Tensor

from reprobook.data.language_models import load_tokenizer
from reprobook.experiments.dispersion.sotu import state_of_the_union

_SPLITS = ("train", "train", "validation", "train", "train", "test")  # dealt in date order


def documents(split: str) -> dict[str, str]:
    """The messages of ``"train"``, ``"validation"`` or ``"test"`` by name, in a 4:1:1 ratio."""
    if split not in _SPLITS:
        raise ValueError(f"split must be one of {sorted(set(_SPLITS))}, got {split!r}")
    return {
        name: " ".join(text.split())
        for i, (name, text) in enumerate(state_of_the_union().items())
        if _SPLITS[i % len(_SPLITS)] == split
    }


def passages(split: str, count: int, seed: int, words: int) -> list[str]:
    """``count`` passages of ``words`` words, drawn at random from ``split`` without overlap."""
    if count < 1 or words < 1:
        raise ValueError(f"count and words must be at least 1, got {count} and {words}")
    pool = []
    for text in documents(split).values():
        parts = text.split()
        pool += [parts[i : i + words] for i in range(0, len(parts) - words + 1, words)]
    if count > len(pool):
        raise ValueError(f"{split} has {len(pool)} passages of {words} words, not {count}")
    order = torch.randperm(len(pool), generator=torch.Generator().manual_seed(seed))
    return [" ".join(pool[i]) for i in order[:count].tolist()]


@cache
def _encoded() -> tuple[Tensor, dict[str, Tensor]]:
    encode, streams = load_tokenizer("gpt2"), {}
    for split in dict.fromkeys(_SPLITS):
        rows = encode(list(documents(split).values()), verbose=False).input_ids
        streams[split] = torch.cat([torch.tensor(row) for row in rows])
    types = torch.cat(list(streams.values())).unique()
    return types, {split: torch.searchsorted(types, ids) for split, ids in streams.items()}


def vocabulary() -> Tensor:
    """Those of GPT-2's token ids ``[V]`` that occur in any message: about a quarter of them."""
    return _encoded()[0]


def token_stream(split: str) -> Tensor:
    """A split's tokens ``[T]`` end to end, as positions in :func:`vocabulary`."""
    return _encoded()[1][split]


def windows(split: str, count: int, context: int, seed: int) -> Tensor:
    """``count`` windows ``[count, context + 1]``. No token is a target twice in one pass."""
    pool = token_stream(split).unfold(0, context + 1, context)
    generator = torch.Generator().manual_seed(seed)
    passes = [torch.randperm(len(pool), generator=generator) for _ in range(0, count, len(pool))]
    return pool[torch.cat(passes)[:count]]
