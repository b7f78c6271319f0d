"""Pretraining the backbone, and training adapters on it."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from reprobook.blocks.checks import check_counts, check_numbers, check_positive
from reprobook.blocks.descent import descend, trapezoid, with_gradients
from reprobook.blocks.muon import Muon
from reprobook.blocks.precision import promoted

from ._checks import check_unit
from .backbone import Backbone, encode
from .editor import Editor, guidance
from .voxels import render

__all__ = ["pretrain", "train_editors"]


def _noised(clean: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Noisy latents and their times t = sigmoid(z), with z ~ N(1, 1)."""
    t = (1 + torch.randn(len(clean), generator=generator)).sigmoid().to(clean)
    noise = torch.randn(clean.shape, generator=generator).to(clean)
    return torch.lerp(clean, noise, t.view(-1, 1, 1, 1, 1)), t


@promoted
def _loss(predicted: Tensor, clean: Tensor, t: Tensor) -> Tensor:
    """The velocity's mean squared error: (x - predicted) / t against (x - clean) / t."""
    return ((predicted - clean).square().flatten(1).mean(1) / t.clamp_min(0.05) ** 2).mean()


def _stepper(
    model: nn.Module, learning_rate: float, steps: int, muon: float
) -> Callable[[Tensor, int], float]:
    """Adam on the unfrozen weights: 10% warm-up, linear decay, gradients clipped to norm 1.

    Given ``muon``, the matrices of attention and MLPs take Muon's steps instead, at that multiple
    of the rate.
    """
    check_numbers(0, muon=muon)
    weights = {name: w for name, w in model.named_parameters() if w.requires_grad}
    inner = [n for n, w in weights.items() if w.ndim == 2 and ("attention." in n or "mlp." in n)]
    matrices = [weights.pop(name) for name in inner if muon]
    adam = torch.optim.Adam(weights.values(), betas=(0.9, 0.95), fused=True)
    orthogonal = Muon(matrices)

    def take_step(loss: Tensor, step: int) -> float:
        rate = learning_rate * trapezoid(step, steps, rise=0.1 * steps, fall=0.6 * steps)
        value = descend(adam, loss, rate, clip=1.0)
        if matrices:
            nn.utils.clip_grad_norm_(matrices, 1.0, foreach=not loss.is_mps)
            orthogonal.step(muon * rate)
        return value

    return take_step


@with_gradients
def pretrain(
    backbone: Backbone,
    assets: Tensor,
    *,
    steps: int,
    learning_rate: float,
    seed: int,
    batch: int = 16,
    image_dropout: float = 0.1,
    muon: float = 0.0,
) -> list[float]:
    """Teach ``backbone`` to build ``assets`` [N, X, Y, Z, 4] from front views. Returns the losses.

    A share ``image_dropout`` of the examples get zeros for image tokens, as the fine pass will.
    The optimiser is Adam. Given ``muon``, the inner matrices use Muon at that multiple of the rate.
    """
    check_unit("assets", assets, "N", *backbone.grid, 4)
    check_counts(steps=steps, batch=batch)
    check_counts(0, seed=seed)
    check_positive(learning_rate=learning_rate)
    check_numbers(0, 1, image_dropout=image_dropout)
    if not backbone.read.weight.requires_grad:
        raise ValueError("backbone is frozen, as an Editor leaves it; pretrain it first")
    generator, losses = torch.Generator().manual_seed(seed), []
    take_step, like = _stepper(backbone, learning_rate, steps, muon), backbone.read.weight
    images = render(assets)
    for step in range(steps):
        rows = torch.randint(len(assets), (batch,), generator=generator)
        shown = (torch.rand(batch, 1, 1, generator=generator) >= image_dropout).to(like)
        clean = encode(assets[rows].to(like))
        x, t = _noised(clean, generator)
        predicted, _ = backbone(x, t, shown * backbone.image_tokens(images[rows].to(like)))
        losses.append(take_step(_loss(predicted, clean, t), step))
    return losses


@with_gradients
def train_editors(
    editors: Mapping[str, Editor],
    source: Tensor,
    target: Tensor,
    *,
    steps: int,
    learning_rates: Mapping[str, float],
    seed: int,
    batch: int = 16,
    unrelated: float = 0.15,
    muon: float = 0.0,
    watch: Callable[[int], None] | None = None,
) -> dict[str, list[float]]:
    """Train editors of one backbone side by side, on the same batches, times and noise.

    ``source`` and ``target`` [N, X, Y, Z, 4] swap roles half the time, and a share ``unrelated`` of
    the examples get a source drawn at random. No mask is used. Returns each editor's losses.
    ``watch`` is called after each step, with the number taken and with autocast off.
    ``muon`` is as in :func:`pretrain`.
    """
    if not isinstance(editors, Mapping) or not isinstance(learning_rates, Mapping):
        raise TypeError("editors and learning_rates must be dictionaries with the same names")
    if len({id(editor.backbone) for editor in editors.values()}) != 1:
        raise ValueError("editors must be one or more editors that share one backbone")
    backbone = next(iter(editors.values())).backbone
    check_unit("source", source, "N", *backbone.grid, 4)
    check_unit("target", target, *source.shape)
    check_counts(steps=steps, batch=batch)
    check_counts(0, seed=seed)
    check_numbers(0, 1, unrelated=unrelated)
    if missing := [name for name in editors if name not in learning_rates]:
        raise ValueError(f"learning_rates has no rate for {missing}")
    check_positive(**{f"learning_rates[{name!r}]": learning_rates[name] for name in editors})
    steppers = {name: _stepper(e, learning_rates[name], steps, muon) for name, e in editors.items()}
    losses: dict[str, list[float]] = {name: [] for name in editors}
    generator, like = torch.Generator().manual_seed(seed), backbone.read.weight
    for step in range(steps):
        rows, others = torch.randint(len(source), (2, batch), generator=generator)
        swap, replace = torch.rand(2, batch, 1, 1, 1, 1, generator=generator).to(source.device)
        before = torch.where(swap < 0.5, target[rows], source[rows])
        after = torch.where(swap < 0.5, source[rows], target[rows]).to(like)
        before = torch.where(replace < unrelated, source[others], before).to(like)
        guide, clean = guidance(backbone, before, render(after)), encode(after)
        x, t = _noised(clean, generator)
        for name, editor in editors.items():
            losses[name].append(steppers[name](_loss(editor(x, t, guide), clean, t), step))
        if watch:
            with torch.autocast(like.device.type, enabled=False):
                watch(step + 1)
    return losses
