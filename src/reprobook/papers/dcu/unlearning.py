"""Stage 3: removing a class with synthetic images alone, and the baselines that do the same."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from reprobook.blocks.checks import check_choice, check_numbers, checked_mask
from reprobook.blocks.descent import with_gradients

from ._classes import check_classes, count_outputs, cross_entropy, only
from .clients import Mixing, descend_and_gossip
from .prototypes import Shelf

__all__ = ["noisy_labels", "unlearn"]

METHODS = ("noisy", "runner-up", "ascent")
CEILING = 10.0  # nats at which ascent on an image stops; unbounded, it would wreck the model


def noisy_labels(retained: Sequence[int], shape: Sequence[int], rng: torch.Generator) -> Tensor:
    """Labels of this shape, drawn independently and uniformly from the ``retained`` classes."""
    if len(retained) == 0:
        raise ValueError("retained is empty: there is no class left to take the images")
    check_classes(math.inf, retained=retained)
    return torch.tensor(list(retained))[torch.randint(len(retained), tuple(shape), generator=rng)]


@with_gradients
def unlearn(
    model: nn.Module,
    shelf: Shelf,
    target: int,
    retained: Sequence[int],
    W: Mixing,
    *,
    method: str | Callable[[Tensor, Sequence[int], torch.Generator], Tensor] = "noisy",
    weight: float = 1.0,
    participants: Tensor | None = None,
    rate: float = 0.01,
    rounds: int = 10,
    steps: int = 10,
    batch: int = 32,
    seed: int,
) -> None:
    """Remove ``target`` from ``model`` in place, and then dispose of it on the ``shelf``.

    The loss is ``weight * F + CE(retained)``, on synthetic images. F is the cross-entropy of the
    target's images with ``"noisy"`` labels, or with the likeliest retained class
    (``"runner-up"``), or minus that with their true label (``"ascent"``). A weight of 0 is
    fine-tuning on the retained classes. No output is masked: the softmax covers the retained
    classes, the target and all that were disposed of before.

    ``method`` may also be a function that gives F ``[n, B]`` from the target's logits
    ``[n, B, K]``, the retained classes and a generator.

    Only the ``participants`` (a mask ``[n]``; all by default) train. The others relay.
    """
    if not callable(method):
        check_choice("method", method, METHODS)
    check_numbers(0, weight=weight)
    if len(retained) == 0:
        raise ValueError("retained is empty: there is no class left to take the images")
    unwanted, wanted = shelf.replay([target]), shelf.replay(retained)
    outputs = count_outputs(model, "the shelf", wanted)
    check_classes(outputs, target=[target], retained=retained, disposed=shelf.disposed)
    if participants is None:
        participants = torch.ones(wanted.clients, dtype=torch.bool)
    participants = checked_mask("participants", participants, wanted.clients)
    if not participants.any():
        raise ValueError("participants is all false: no client would unlearn")
    trains, seen = participants.to(wanted.images), [target, *retained, *shelf.disposed]
    rng = torch.Generator().manual_seed(seed)

    def forgetting(logits: Tensor, labels: Tensor) -> Tensor:
        if callable(method):
            return method(only(logits, seen), retained, rng)
        if method == "ascent":
            return -cross_entropy(logits, labels, seen).clamp(max=CEILING)
        if method == "runner-up":
            return cross_entropy(logits, only(logits, retained).argmax(-1), seen)
        return cross_entropy(logits, noisy_labels(retained, labels.shape, rng).to(labels), seen)

    def losses() -> Tensor:
        images, labels, _ = wanted.draw(batch, rng)
        loss = cross_entropy(model(images), labels, seen).mean(1)
        if weight:
            images, labels, _ = unwanted.draw(batch, rng)
            loss = loss + weight * forgetting(model(images), labels).mean(1)
        return trains * loss

    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9, fused=True)
    descend_and_gossip(optimizer, losses, W, rounds, steps, rate)
    shelf.dispose(target)
