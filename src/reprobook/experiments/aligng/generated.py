"""Scenes whose predicates depend, by a chosen amount, on a place that only one prop reveals."""

import numpy as np
import torch
from torch import Tensor

from reprobook.papers.aligng import Scenes, pack

PROPS = ("tree", "till")  # of a street, and of a shop
OBJECTS = ("person", "bike", "bag", "dog", "hat", *PROPS)
# Subject, layout, object, and the predicate that goes with a street and with a shop.
SITUATIONS = (
    ("person", "above", "bike", ("riding", "testing")),
    ("person", "beside", "bike", ("pushing", "mending")),
    ("person", "beside", "bag", ("carrying", "buying")),
    ("person", "beside", "dog", ("walking", "grooming")),
    ("bag", "above", "bike", ("on", "on")),
    ("bag", "beside", "bike", ("next to", "next to")),
    ("dog", "inside", "bag", ("in", "in")),
    ("person", "around", "hat", ("wearing", "wearing")),
)
PREDICATES = ("no relation", *dict.fromkeys(p for *_, senses in SITUATIONS for p in senses))
# The subject's box and the object's, within a quarter of the image. y points down.
LAYOUTS = {
    "above": ((0.28, 0.1, 0.72, 0.58), (0.15, 0.5, 0.85, 0.88)),
    "beside": ((0.08, 0.2, 0.5, 0.85), (0.5, 0.45, 0.92, 0.85)),
    "inside": ((0.32, 0.42, 0.68, 0.72), (0.18, 0.22, 0.82, 0.85)),
    "around": ((0.22, 0.12, 0.78, 0.88), (0.35, 0.3, 0.65, 0.5)),
}
PROP_BOX, QUARTERS = (0.2, 0.2, 0.8, 0.8), ((0, 0, 0, 0), (1, 0, 1, 0), (0, 1, 0, 1), (1, 1, 1, 1))


def generate_scenes(count: int, dependence: float, seed: int = 0) -> tuple[Scenes, Tensor]:
    """Return scenes of two related pairs and a prop, and their places [B]: 0 street, 1 shop.

    Predicates 1 to 8 are four couples that look alike, and 9 to 12 are unambiguous. An ambiguous
    pair takes the sense that goes with its place with probability (1 + ``dependence``) / 2. For one
    seed, ``dependence`` changes nothing but these labels. The places are for analysis alone.
    """
    rng, images = np.random.default_rng(seed), []
    places = rng.integers(2, size=count)
    for place in places:
        boxes: list[tuple[float, ...]] = []
        names, triplets = [], []
        for i, situation in enumerate(rng.integers(len(SITUATIONS), size=2)):
            subject, layout, other, senses = SITUATIONS[situation]
            sense = place if rng.random() < (1 + dependence) / 2 else 1 - place
            names += [subject, other]
            boxes += LAYOUTS[layout]
            triplets.append((2 * i, PREDICATES.index(senses[sense]), 2 * i + 1))
        names.append(PROPS[place])
        corners = rng.permutation(QUARTERS).repeat(2, 0)[:5]
        placed = (np.array([*boxes, PROP_BOX]) + rng.uniform(-0.06, 0.06, (5, 4)) + corners) / 2
        classes = torch.tensor([OBJECTS.index(name) for name in names])
        images.append((torch.from_numpy(placed), classes, torch.tensor(triplets)))
    return pack(images, OBJECTS, PREDICATES), torch.from_numpy(places)
