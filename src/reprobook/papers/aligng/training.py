"""Train a model on all the pairs of a few images at a time, and apply it to many."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.checks import check_counts, check_fits, check_floats, check_positive
from reprobook.blocks.descent import descend, with_gradients

from .losses import alignment_loss, diversity_loss, similarity_loss, unanchored_loss
from .model import PENet
from .scenes import Scenes

__all__ = ["predict", "train"]


def one_label(truth: Tensor, generator: torch.Generator) -> Tensor:
    """One of each pair's true classes [N], drawn evenly."""
    counted = truth.cumsum(1)
    draw = torch.rand(len(truth), 1, generator=generator).to(truth.device)
    return (counted <= draw * counted[:, -1:]).sum(1)


def objective(
    model: PENet,
    scenes: Scenes,
    labels: Tensor,
    margins: tuple[float, float],
    anchored: bool,
    weights: Tensor | None,
) -> Tensor:
    logits, r, c, adapted = model(scenes)
    if anchored:
        alignment = alignment_loss(r, c, labels, margins[1])
    elif adapted is None:
        raise ValueError("anchored=False needs a block that adapts the prototypes")
    else:
        sizes = scenes.pair_counts.tolist()
        alignment = unanchored_loss(r, model.head(adapted), sizes, labels, margins[1])
    spread = similarity_loss(c) + diversity_loss(c, margins[0])
    return F.cross_entropy(logits, labels, weights) + spread + alignment


@with_gradients
def train(
    model: PENet,
    scenes: Scenes,
    *,
    steps: int,
    batch: int = 8,
    learning_rate: float = 0.005,
    margins: tuple[float, float] = (20.0, 3.0),
    anchored: bool = True,
    weights: Tensor | None = None,
    seed: int = 0,
    watch: Callable[[int], object] | None = None,
) -> Tensor:
    """Train in place with Adam, on cross-entropy and the three losses. Returns the losses [steps].

    ``margins`` are those of the diversity and alignment losses. If not ``anchored``, the alignment
    loss uses each image's adapted prototypes; the classifier never does. ``weights`` [R] weight the
    classes in the cross-entropy. ``seed`` orders the images and picks among a pair's true labels,
    while dropout draws from torch's global generator. ``watch`` is called after each step with the
    number of steps so far.
    """
    check_counts(steps=steps, batch=batch)
    check_positive(learning_rate=learning_rate)
    device, generator = model.log_scale.device, torch.Generator().manual_seed(seed)
    if weights is not None:
        check_floats("weights", weights, len(scenes.predicates))
        weights = weights.to(device, torch.float32)
    check_fits("the order of the images", steps, batch)
    count = len(scenes)
    passes = [torch.randperm(count, generator=generator) for _ in range(0, steps * batch, count)]
    optimizer, losses = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), fused=True), []
    for step, images in enumerate(torch.cat(passes)[: steps * batch].view(steps, batch)):
        part = scenes.select(images).to(device)
        model.train()
        loss = objective(model, part, one_label(part.truth, generator), margins, anchored, weights)
        warm, cool = 20 * (step + 1) / steps, 2 * (1 - step / steps)
        losses.append(descend(optimizer, loss, learning_rate * min(warm, 1, cool), clip=5.0))
        if watch:
            watch(step + 1)
    model.eval()
    return torch.tensor(losses)


@torch.no_grad()
def predict(
    model: PENet, scenes: Scenes, context: Scenes | None = None, batch: int = 32
) -> tuple[Tensor, Tensor | None]:
    """Return probabilities [N, R], and the adapted prototypes [B, R, D] if any, on the CPU.

    With a ``context``, image b's prototypes adapt to image b of the context.
    """
    check_counts(batch=batch)
    if context is not None and len(context) != len(scenes):
        raise ValueError(f"the context has {len(context)} images, and not {len(scenes)}")
    device, probabilities, adapted = model.log_scale.device, [], []
    model.eval()
    for images in torch.arange(len(scenes)).split(batch):
        out = model(scenes.select(images).to(device), context and context.select(images).to(device))
        probabilities.append(out.logits.softmax(1).cpu())
        if out.adapted is not None:
            adapted.append(out.adapted.cpu())
    return torch.cat(probabilities), torch.cat(adapted) if adapted else None
