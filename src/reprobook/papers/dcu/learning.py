"""Stage 2: learning new classes with replay and distillation. Fine-tuning and LwF are cases."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from reprobook.blocks.checks import check_logits, check_numbers, check_positive
from reprobook.blocks.descent import with_gradients
from reprobook.blocks.precision import promoted

from ._classes import check_classes, count_outputs, cross_entropy
from .clients import Mixing, descend_and_gossip
from .data import LocalData, check_fit

__all__ = ["distillation", "learn_task"]


@promoted
def distillation(student: Tensor, teacher: Tensor, temperature: float = 2.0) -> Tensor:
    """Each client's mean cross-entropy ``[n]`` between softened logits ``[n, B, K]``."""
    check_logits("teacher", teacher, *student.shape)
    target = (teacher.detach() / temperature).softmax(-1)
    log_q = (student / temperature).log_softmax(-1).where(target > 0, 0)  # 0 log 0 = 0
    return -(target * log_q).sum(-1).mean(-1)


@with_gradients
def learn_task(
    model: nn.Module,
    new: LocalData,
    replay: LocalData | None,
    W: Mixing,
    *,
    old: Sequence[int],
    removed: Sequence[int] = (),
    replay_weight: float = 0.5,
    distil_weight: float = 10.0,
    temperature: float = 2.0,
    sliced: bool = False,
    rate: float = 0.01,
    rounds: int = 20,
    steps: int = 10,
    batch: int = 32,
    seed: int,
) -> None:
    """Teach ``model`` the classes of ``new`` in place, by SGD with momentum and gossip.

    The loss is ``CE(new) + replay_weight * CE(replay) + distil_weight * KD(replay)``. KD covers
    the ``old`` classes, and each client's teacher is its own model as it is on entry. Without
    ``replay``, KD uses the new images, which is LwF; with no weight on KD either, it is
    fine-tuning. ``replay`` must hold exactly the ``old`` classes.

    CE is one softmax over the new, old and ``removed`` classes. The last have no images, so they
    are only ever pushed down. With ``sliced``, each CE sees only its own images' classes.
    """
    outputs = count_outputs(model, "new", new)
    check_classes(outputs, new=new.classes, old=old, removed=removed)
    check_numbers(0, replay_weight=replay_weight, distil_weight=distil_weight)
    check_positive(temperature=temperature)
    if replay is not None:
        check_fit("replay", replay, new.clients, new.images.shape[1])
        if empty := set(old) - set(replay.classes):
            raise ValueError(f"class {min(empty)} is empty: replay has no image of it")
        if extra := set(replay.classes) - set(old):
            raise ValueError(f"replay has images of class {min(extra)}, which is not in old")
    old, seen = list(old), [*new.classes, *old, *removed]
    teacher = copy.deepcopy(model).requires_grad_(False).eval()
    rng = torch.Generator().manual_seed(seed)

    def losses() -> Tensor:
        images, labels, has = new.draw(batch, rng)
        logits = model(images)
        loss = has * cross_entropy(logits, labels, new.classes if sliced else seen).mean(1)
        if replay is not None:
            images, labels, has = replay.draw(batch, rng)
            logits = model(images)
            remembered = cross_entropy(logits, labels, old if sliced else seen).mean(1)
            loss = loss + replay_weight * has * remembered
        if old and distil_weight:
            kd = distillation(logits[..., old], teacher(images)[..., old], temperature)
            loss = loss + distil_weight * has * kd
        return loss

    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9, fused=True)
    descend_and_gossip(optimizer, losses, W, rounds, steps, rate)
