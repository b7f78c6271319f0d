"""Training a diffusion model on rows of pixels [n, D], and drawing from it.

Every function takes its randomness from ``seed`` alone, so that arms are paired.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from reprobook.blocks.descent import cosine, descend
from reprobook.blocks.diffusion import Model, ancestral_sample, diffusion_loss
from reprobook.blocks.seeding import seeded


def _images(x: Tensor, device: str) -> Tensor:
    return x.unflatten(1, (1, math.isqrt(x.shape[1]), -1)).to(device)


def fit(
    network: Callable[[], nn.Module], x: Tensor, steps: int, rate: float, seed: int, device: str
) -> nn.Module:
    """A new ``network()``, taught to predict the noise in batches of 32 rows of ``x``.

    Adam runs with a short warm-up, cosine decay and the gradient's norm clipped at 1.
    """
    with seeded(seed):
        model = network().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    images, generator = _images(x, device), torch.Generator().manual_seed(3 * seed + 10**7)
    optimizer = torch.optim.Adam(model.parameters(), betas=(0.9, 0.99), fused=True)
    for step in range(steps):
        share = min(1, 20 * (step + 1) / steps) * cosine(step, steps)
        batch = images[torch.randint(len(x), (32,), generator=generator)]
        descend(optimizer, diffusion_loss(model, batch, generator), share * rate, clip=1.0)
    return model.eval()


def draw(model: Model, like: Tensor, steps: int, seed: int, device: str) -> Tensor:
    """Samples of the shape of ``like`` [n, D], through ``steps`` noise levels and unclamped."""
    generator = torch.Generator().manual_seed(3 * seed + 10**7 + 1)
    noise = _images(torch.randn(like.shape, generator=generator), device)
    parts = [ancestral_sample(model, part, steps, generator) for part in noise.split(100)]
    return torch.cat(parts).flatten(1).cpu()


@torch.no_grad()
def held_out_loss(model: Model, x: Tensor, seed: int, device: str) -> float:
    """The denoising loss on four noisy copies of each row of ``x``."""
    generator = torch.Generator().manual_seed(3 * seed + 10**7 + 2)
    return diffusion_loss(model, _images(x.repeat(4, 1), device), generator).item()
