"""Toy characters, and pairs of them that differ by one pose edit or one colour edit."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.papers.editformer3d import PALETTE, consistency, render

_SPLITS = ("train", "validation", "test")
_CHUNK = 128  # characters built at a time


class Pairs(NamedTuple):
    """N edits. The instruction for each is ``render(target)``."""

    source: Tensor  # [N, X, Y, Z, 4]
    target: Tensor  # [N, X, Y, Z, 4]
    region: Tensor  # [N, X, Y, Z], the voxels that the edit is meant to change
    pose: Tensor  # [N], true for a pose edit and false for a colour edit
    faulty: Tensor  # [N], true where the target is not exactly the intended one

    def select(self, rows: Tensor | slice) -> "Pairs":
        """The pairs at ``rows``: indices, a boolean mask or a slice."""
        return Pairs(*(field[rows] for field in self))


class _Design(NamedTuple):
    """Numbers in [0, 1), and colours, from which N characters are built."""

    outline: Tensor  # [N, 9]: position, torso width and height, head radius, four limb lengths
    swing: Tensor  # [N, 4]: each limb's angle in the image plane
    hidden: Tensor  # [N, 8]: each limb's depth, the torso's and the head's, the pack's size
    colours: Tensor  # [N, 7]: two arms, two legs, head, torso, pack


def _generator(seed: int, split: str, purpose: int, size: int) -> torch.Generator:
    state = np.random.SeedSequence([seed, _SPLITS.index(split), purpose]).generate_state(1)
    return torch.Generator().manual_seed(int(state[0]))


def _design(generator: torch.Generator) -> _Design:
    outline, swing, hidden = torch.rand(_CHUNK, 21, generator=generator).split([9, 4, 8], 1)
    colours = torch.randint(len(PALETTE), (_CHUNK, 7), generator=generator)
    return _Design(outline, swing, hidden, colours)


def _build(design: _Design, size: int) -> Tensor:
    """Assets [N, size, size, size / 2, 4]. Lengths are in twelfths of the grid's width."""
    centres = (torch.arange(size) + 0.5) * 12 / size
    x, y, z = centres[:, None, None], centres[:, None], centres[: size // 2]
    outline, swing, hidden = (u.T[..., None, None, None] for u in design[:3])
    x = x - (5.5 + outline[0])
    hip, half_width = 3.6 + 0.8 * outline[1], 1.5 + 0.7 * outline[2]
    neck, head = 7.7 + 0.9 * outline[3], 1.4 + 0.5 * outline[4]
    parts = []
    for limb, side in enumerate((-1, 1, -1, 1)):  # rods that turn about a shoulder or a hip
        arm = limb < 2
        angle = 0.3 + 2.4 * swing[limb] if arm else 1.4 * swing[limb] - 0.1
        dx, dy = side * x - (half_width if arm else 1.1), (neck - 0.9 if arm else hip) - y
        along = dx * angle.sin() + dy * angle.cos()
        across = dx * angle.cos() - dy * angle.sin()
        flat = (across.abs() < 0.9) & (along > -0.5) & (along < 3.4 + outline[5 + limb])
        parts.append(flat & ((z - 3 - 2 * hidden[limb]).abs() < 1))
    parts.append(x**2 + (y - neck - head + 0.3) ** 2 + (z - 3.5 - hidden[4]) ** 2 < head**2)
    trunk = (x.abs() < half_width) & (y > hip) & (y < neck)
    parts.append(trunk & (z > 2) & (z < 4.6 + 1.8 * hidden[5]))
    parts.append(trunk & (y > hip + 2 * hidden[6]) & (z > 1.4 * hidden[7] - 0.2) & (z < 2))
    label = torch.zeros(parts[0].shape, dtype=torch.long)
    for part, colour in zip(parts, design.colours.T, strict=True):
        label = torch.where(part, colour[:, None, None, None] + 1, label)
    return F.embedding(label, F.pad(F.pad(PALETTE, (1, 0), value=1.0), (0, 0, 1, 0)))


def characters(count: int, seed: int, split: str = "train", size: int = 12) -> Tensor:
    """Random characters [count, size, size, size / 2, 4], each with a pack hidden on its back."""
    generator = _generator(seed, split, 0, size)
    return torch.cat([_build(_design(generator), size) for _ in range(0, count, _CHUNK)])[:count]


def _candidates(generator: torch.Generator, size: int, faults: float) -> Pairs:
    before, other = _design(generator), _design(generator)
    kind, which, amount, luck = torch.rand(4, _CHUNK, 1, generator=generator)
    pose = kind < 0.5
    turned = pose & (torch.arange(4) == (4 * which).long())
    painted = ~pose & (torch.arange(7) == (6 * which).long())  # never the pack
    shift = 1 + ((len(PALETTE) - 1) * amount).long()
    after = before._replace(
        swing=torch.where(turned, (before.swing + 0.25 + 0.5 * amount) % 1, before.swing),
        colours=torch.where(painted, (before.colours + shift) % len(PALETTE), before.colours),
    )
    source, target = _build(before, size), _build(after, size)
    region = (source != target).any(-1)
    visible = (render(source) != render(target)).any(-1).sum((1, 2)) >= 4 * (size / 12) ** 2
    lost = (luck < faults) & (torch.rand(_CHUNK, 9, generator=generator) < 0.5)
    pack = torch.where(lost[:, 8:], other.colours[:, 6:], after.colours[:, 6:])
    redrawn = after._replace(
        hidden=torch.where(lost[:, :8], other.hidden, after.hidden),
        colours=torch.cat([after.colours[:, :6], pack], 1),
    )
    made = _build(redrawn, size) if faults else target
    faulty = (made != target).flatten(1).any(1)
    return Pairs(source, made, region, pose[:, 0], faulty).select(visible)


def edit_pairs(
    count: int, seed: int, split: str = "train", size: int = 12, faults: float = 0.0
) -> Pairs:
    """``count`` edits, each of a new character and each visible from the front.

    About half turn one limb about its joint, and the rest repaint one part. In about a share
    ``faults`` of the targets, each detail that the front view hides (depths, the pack's size and
    colour) is also redrawn with probability ½, as if the target were rebuilt from that view.
    """
    generator = _generator(seed, split, 1, size)
    chunks: list[Pairs] = []
    while sum(len(chunk.source) for chunk in chunks) < count:
        chunks.append(_candidates(generator, size, faults))
    return Pairs(*map(torch.cat, zip(*chunks, strict=True))).select(slice(count))


def filter_pairs(pairs: Pairs, threshold: float = 0.8) -> Pairs:
    """The pairs whose ``consistency`` over six views is at least ``threshold``."""
    return pairs.select(consistency(pairs.source, pairs.target, pairs.region) >= threshold)
