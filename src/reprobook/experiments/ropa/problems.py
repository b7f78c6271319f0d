"""What the solvers race on: a pretrained image model, and an exact mixture of digits."""

from collections.abc import Callable

import torch
from torch import Tensor

from reprobook.blocks.flow import Velocity
from reprobook.data.small_digits import small_digits
from reprobook.experiments.ropa.ddpm import load_ddpm
from reprobook.papers.ropa import from_denoiser

#: The first three arguments of ``sample``.
Problem = tuple[Callable[..., Tensor], Tensor, Tensor | int]


def mixture_velocity(centres: Tensor, width: float) -> Velocity:
    """The exact velocity to equal Gaussians at ``centres`` [C, D], of deviation ``width``."""
    half_norms = centres.square().sum(1) / 2

    def velocity(x: Tensor, t: Tensor) -> Tensor:
        t = t[:, None]
        variance = (1 - t) ** 2 + (t * width) ** 2  # of x, given its component
        logits = (x @ centres.T - t * half_norms) * (t / variance)
        # The floor keeps weights out of the subnormal range, where a CPU is very slow.
        mean = (logits - logits.amax(1, keepdim=True)).clamp(min=-50).softmax(1) @ centres
        return mean + (t * width**2 - (1 - t)) / variance * (x - t * mean)

    return velocity


def guided_mixture(centres: Tensor, wanted: Tensor, width: float, guidance: float) -> Velocity:
    """The mixture of all ``centres`` [C, D], guided towards those where ``wanted`` [C]."""
    free, given = mixture_velocity(centres, width), mixture_velocity(centres[wanted], width)
    return lambda x, t: torch.lerp(free(x, t), given(x, t), guidance)


def digits(digit: int, guidance: float, device: str) -> Velocity:
    """A mixture on 200 digits of 8 x 8 pixels from the global generator, guided towards one."""
    pixels, labels = small_digits()
    rows = torch.randperm(len(pixels))[:200]
    return guided_mixture(pixels[rows].to(device), labels[rows] == digit, 0.1, guidance)


def cifar(steps: int, device: str) -> Problem:
    """DDIM on the pretrained model, from one noise of the global generator.

    It runs in float32: half precision alone moves an image further than the solvers do.
    """
    noise = torch.randn(1, 3, 32, 32).to(device)
    unet, alphas_cumprod = load_ddpm()
    unet.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return from_denoiser(lambda x, t: unet(x, t).sample, noise, alphas_cumprod, steps)
