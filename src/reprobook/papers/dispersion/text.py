"""The chapter's text: State of the Union messages split by document, and a last-word task."""

from functools import cache
from typing import NamedTuple

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import Tensor

from reprobook.data.sotu import state_of_the_union

__all__ = ["LastWords", "bpe_tokenizer", "documents", "last_words", "passages", "token_stream"]

_SPLITS = ("train", "train", "validation", "train", "train", "test")  # dealt in date order


class LastWords(NamedTuple):
    """Questions: ``context`` [Q, N] and ``choices`` [Q, K] are tokens; choice 0 is right."""

    context: Tensor
    choices: Tensor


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
def bpe_tokenizer(vocabulary: int) -> Tokenizer:
    """A byte-level BPE tokenizer of at most ``vocabulary`` types, fitted on the training split."""
    if vocabulary < 256:
        raise ValueError(f"vocabulary must cover the 256 bytes, got {vocabulary}")
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    trainer = trainers.BpeTrainer(
        vocab_size=vocabulary, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(documents("train").values(), trainer)
    return tokenizer


def token_stream(split: str, vocabulary: int) -> Tensor:
    """All tokens of ``split`` under ``bpe_tokenizer(vocabulary)``, end to end, as [T]."""
    return _encoded(split, vocabulary).clone()


@cache
def _encoded(split: str, vocabulary: int) -> Tensor:
    encodings = bpe_tokenizer(vocabulary).encode_batch_fast(list(documents(split).values()))
    return torch.cat([torch.tensor(encoding.ids) for encoding in encodings])


def last_words(
    tokens: Tensor, tokenizer: Tokenizer, seed: int, *, context: int = 16, choices: int = 4
) -> LastWords:
    """One question for each sentence in ``tokens`` [T] whose last word is a single token.

    A sentence ends at a full stop. The wrong choices are the answers of other questions, all
    different, so they are words that end sentences too.
    """
    if context < 1 or choices < 2:
        raise ValueError(f"need context >= 1 and choices >= 2, got {context} and {choices}")
    pieces = tokenizer.decode_batch([[i] for i in range(tokenizer.get_vocab_size())])
    is_word = torch.tensor([p[:1] == " " and p[1:].isalpha() and len(p) > 2 for p in pieces])
    is_stop = torch.tensor([p == "." for p in pieces])
    (ends,) = torch.where(is_word[tokens[:-1]] & is_stop[tokens[1:]])
    ends = ends[ends >= context]
    words, answer, counts = tokens[ends].unique(return_inverse=True, return_counts=True)
    if len(words) < choices:
        raise ValueError(f"only {len(words)} single-token words end a sentence; need {choices}")
    weights = counts.float().repeat(len(ends), 1).scatter_(1, answer[:, None], 0)
    wrong = torch.multinomial(weights, choices - 1, generator=torch.Generator().manual_seed(seed))
    before = ends[:, None] + torch.arange(-context, 0)
    return LastWords(tokens[before], words[torch.cat([answer[:, None], wrong], 1)])
