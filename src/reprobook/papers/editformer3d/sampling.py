"""From noise to an asset: with the image alone, or with an editor."""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor

from reprobook.blocks.checks import check_counts, check_floats
from reprobook.blocks.precision import widen

from .backbone import Backbone, decode
from .editor import Editor, guidance

__all__ = ["edit", "generate", "sampling_times"]


def sampling_times(steps: int) -> Tensor:
    """Times [steps + 1] from 1 down to 0: an even grid u, warped to t = 3u / (1 + 2u)."""
    check_counts(1, 10**6, steps=steps)
    u = torch.linspace(1, 0, steps + 1)
    return 3 * u / (1 + 2 * u)


def euler(
    predict: Callable[[Tensor, Tensor], Tensor],
    noise: Tensor,
    steps: int,
    after: Callable[[Tensor, float], Tensor] = lambda x, t: x,
) -> Tensor:
    """Follow a predictor of clean latents from ``noise``. ``after`` may alter each new state."""
    x, times = widen(noise), sampling_times(steps).tolist()
    for t, following in itertools.pairwise(times):
        velocity = (x - predict(x, x.new_full((len(x),), t))) / t
        x = after(x + (following - t) * velocity, following)
    return decode(x)


@torch.no_grad()
def generate(backbone: Backbone, image: Tensor, noise: Tensor, steps: int = 25) -> Tensor:
    """Assets [B, X, Y, Z, 4] for front views [B, X, Y, 4], from standard normal ``noise``."""
    tokens = backbone.image_tokens(image)
    check_floats("noise", noise, len(image), *backbone.grid, 4)
    return euler(lambda x, t: backbone(x, t, tokens)[0], noise, steps)


@torch.no_grad()
def edit(editor: Editor, source: Tensor, image: Tensor, noise: Tensor, steps: int = 25) -> Tensor:
    """``source`` [B, X, Y, Z, 4] edited to match ``image`` [B, X, Y, 4], from ``noise``."""
    guide = guidance(editor.backbone, source, image)  # once, for all steps
    check_floats("noise", noise, *source.shape)
    return euler(lambda x, t: editor(x, t, guide), noise, steps)
