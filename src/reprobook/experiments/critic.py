"""A small classifier of grey images, and a distance between sets of images in its features."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reprobook.blocks.descent import descend, trapezoid


def train_classifier(images: Tensor, labels: Tensor, steps: int) -> nn.Sequential:
    """A convolutional network from [B, S, S] to ten logits, where 4 divides S.

    ``network[:-1]`` gives features. Weights and batches come from the global generator.
    """
    side = images.shape[1]
    network = nn.Sequential(
        nn.Unflatten(1, (1, side)),
        *(nn.Conv2d(1, 16, 4, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(2 * side**2, 64), nn.ReLU(), nn.Linear(64, 10)),
    )
    optimizer = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.95), fused=True)
    for step, rows in enumerate(torch.randint(len(images), (steps, 64))):
        rate = 0.004 * trapezoid(step, steps, rise=steps / 20, fall=steps / 2)
        descend(optimizer, F.cross_entropy(network(images[rows]), labels[rows]), rate, clip=1.0)
    return network.requires_grad_(False)


def kernel_distance(samples: Tensor, real: Tensor) -> float:
    """1,000 times the unbiased squared MMD between features [n, d] and ``real`` ones [m, d].

    The kernel is exp(−‖a − b‖² / v), where v is the total variance of ``real``. The estimate is
    0 on average when both come from one distribution, so it can be negative.
    """
    samples, real = samples.cpu().double(), real.cpu().double()

    def kernel(a: Tensor, b: Tensor) -> Tensor:
        return (-torch.cdist(a, b).square() / real.var(0).sum()).exp()

    def within(a: Tensor) -> Tensor:
        return kernel(a, a).fill_diagonal_(0).sum() / (len(a) * (len(a) - 1))

    return 1000 * float(within(samples) + within(real) - 2 * kernel(samples, real).mean())
