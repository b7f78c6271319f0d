"""Learn from movies without labels, by predicting hidden patches."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reprobook.blocks.checks import check_counts, check_floats, check_indices, check_positive
from reprobook.blocks.descent import descend, trapezoid, with_gradients
from reprobook.blocks.muon import Muon
from reprobook.blocks.precision import widen

from .model import WiCAT
from .tokens import patchify, random_mask, take

__all__: list[str] = []


def masked_loss(model: WiCAT, patches: Tensor, visible: Tensor, hidden: Tensor) -> Tensor:
    """Mean squared error on tokens ``hidden`` [B, M] of ``patches``, given ``visible`` [B, V]."""
    return F.mse_loss(widen(model(patches, visible, hidden)), widen(take(patches, hidden)))


def draw_from(tokens: Tensor, trials: int, count: int, generator: torch.Generator) -> Tensor:
    """Up to ``count`` different members of ``tokens`` [N] for each trial."""
    return tokens[torch.rand(trials, len(tokens), generator=generator).argsort(1)[:, :count]]


@with_gradients
def pretrain(
    model: WiCAT,
    movies: Tensor,
    *,
    steps: int,
    batch: int = 16,
    rate: float = 0.02,
    ratio: float = 0.9,
    targets: int = 32,
    views: Sequence[Tensor] = (),
    loss: Callable[[WiCAT, Tensor, Tensor, Tensor], Tensor] = masked_loss,
    watch: Callable[[int], object] = lambda step: None,
    seed: int = 0,
) -> Tensor:
    """Train in place on ``movies`` [B, T, S, S]. Returns the losses [steps].

    A share ``ratio`` of the tokens is hidden, and a random ``targets`` of those are scored: an
    unbiased estimate of the loss on all. Muon trains the linear layers, and Adam the rest.

    To practise hidden regions, give ``views``, each the visible tokens from ``hide_region``.
    They take turns: a step draws its visible tokens from one, and its targets from outside it.

    ``loss`` takes the arguments of ``masked_loss``, and ``watch`` gets each finished step's number.
    """
    check_floats("movies", movies, "B", "T", model.size, model.size)
    check_counts(steps=steps, batch=batch, targets=targets)
    check_counts(0, seed=seed)
    check_positive(rate=rate)
    patches = patchify(movies, model.patch).to(model.mask)
    every = torch.arange(patches.shape[1])
    for view in views:
        check_indices("a view", view, "V", below=len(every))
        if len(view.unique()) == len(every):
            raise ValueError("a view must leave some token hidden")
    matrices = [layer.weight for layer in model.modules() if isinstance(layer, nn.Linear)]
    rest = [w for w in model.parameters() if all(w is not matrix for matrix in matrices)]
    muon = Muon(matrices, momentum=0.9, weight_decay=0.1)
    adam = torch.optim.Adam(rest, betas=(0.9, 0.95), fused=True)
    generator, losses = torch.Generator().manual_seed(seed), []
    model.zero_grad()
    for step in range(steps):
        trials = torch.randint(len(patches), (batch,), generator=generator)
        visible, hidden = random_mask(batch, len(every), ratio, generator)
        if views:
            view = views[step % len(views)].cpu()
            visible = draw_from(view, batch, visible.shape[1], generator)
            hidden = draw_from(every[~torch.isin(every, view)], batch, targets, generator)
        visible, hidden = visible.to(patches.device), hidden[:, :targets].to(patches.device)
        error = loss(model, patches[trials], visible, hidden)
        now = rate * trapezoid(step, steps, rise=steps / 20, fall=steps / 2)
        losses.append(descend(adam, error, now))
        muon.step(now)
        watch(step + 1)
    return torch.tensor(losses)
