"""The two sources of scenes, and the scores of a model on held-out ones."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.data.sentences import SentenceEncoder
from reprobook.data.store import DataUnavailable
from reprobook.experiments.aligng.vrd import visual_relationships
from reprobook.papers.aligng import Scenes, pack, recall

from .generated import generate_scenes

TILTS = (0.0, 0.125, 0.25, 0.5, 0.75, 1.0)


class Corpus(NamedTuple):
    """Training and held-out scenes, and the word vectors of their objects and predicates."""

    seen: Scenes
    unseen: Scenes
    objects: Tensor
    predicates: Tensor

    @property
    def counts(self) -> Tensor:
        """One more than the training pairs ``[R]`` of each class."""
        return self.seen.truth.sum(0) + 1.0

    def scores(self, chances: Tensor) -> dict[str, float]:
        """R@20, mR@20 and F@20 of probabilities ``[N, R]``, and the predicates ever guessed."""
        present = self.unseen.truth[:, 1:].any(0).nonzero()[:, 0] + 1
        found = recall(chances, self.unseen, predicates=present)._asdict()
        return found | {"guessed": len(chances[:, 1:].argmax(1).unique())}

    def tilted(self, chances: Tensor) -> Tensor:
        """R, mR and F ``[tilts, 3]``, once each predicate's probability is divided by its
        frequency to the power of each of the ``TILTS``."""
        relative = self.counts / self.counts[1:].max()
        relative[0] = 1  # "no relation" is not tilted
        scores = (self.scores(F.normalize(chances * relative**-tilt, p=1)) for tilt in TILTS)
        return torch.tensor([[score[key] for key in ("R", "mR", "F")] for score in scores])

    def others(self, seed: int) -> Scenes:
        """For each held-out image, a different one at random."""
        order = torch.randperm(len(self.unseen), generator=torch.Generator().manual_seed(seed))
        return self.unseen.select(order.roll(1)[order.argsort()])


@cache
def _annotations(split: str, download: bool) -> tuple[Scenes, Scenes, Tensor]:
    parts = (visual_relationships(part, download=download) for part in ("train", split))
    seen, unseen = (pack(*part, scale=1024) for part in parts)
    words = SentenceEncoder()([*seen.objects, *seen.predicates])
    return seen, unseen, 0.25 * (words - words.mean(0)) / words.std()


def have_vrd(download: bool) -> bool:
    try:
        return bool(visual_relationships("test", download=download))
    except DataUnavailable:
        return False


def vrd(split: str, download: bool, held_out: int, seed: int) -> Corpus:
    """VRD with MiniLM's word vectors. That of "no relation" starts at random."""
    seen, unseen, words = _annotations(split, download)
    objects, predicates = words.clone().split([len(seen.objects), len(seen.predicates)])
    predicates[0] = 0.25 * torch.randn(
        words.shape[1], generator=torch.Generator().manual_seed(seed)
    )
    return Corpus(seen, unseen.select(range(min(held_out, len(unseen)))), objects, predicates)


def generated(dependence: float, count: int, held_out: int, seed: int) -> Corpus:
    """Fresh scenes of streets and shops, with random word vectors."""
    seen, unseen = (
        generate_scenes(n, dependence, 2 * seed + i)[0] for i, n in enumerate((count, held_out))
    )
    sizes = [len(seen.objects), len(seen.predicates)]
    words = torch.randn(sum(sizes), 16, generator=torch.Generator().manual_seed(seed))
    return Corpus(seen, unseen, *words.split(sizes))
