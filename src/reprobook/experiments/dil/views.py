"""Weak and strong random views of a batch of images.

The random numbers come from a generator on the CPU, so every device sees the same views.
"""

import torch
from torch import Generator, Tensor
from torch.nn import functional as F


def _shift_and_flip(images: Tensor, fraction: float, generator: Generator) -> Tensor:
    count, height, width = images.shape
    reach = max(1, round(fraction * height))
    down, right = torch.randint(2 * reach + 1, (2, count), generator=generator).to(images.device)
    flipped = torch.randint(2, (count,), generator=generator).to(images.device)
    padded = F.pad(torch.stack([images, images.flip(2)]), (reach,) * 4)
    crops = padded.unfold(2, height, 1).unfold(3, width, 1)  # a view of every crop
    return crops[flipped, torch.arange(count, device=images.device), down, right]


def weak_view(images: Tensor, generator: Generator) -> Tensor:
    """Shift each of the ``images`` [B, H, W] by up to 1/14 of its height, and flip half."""
    return _shift_and_flip(images, 1 / 14, generator)


def strong_view(images: Tensor, generator: Generator) -> Tensor:
    """A weak view with its contrast scaled by 0.5 to 1.5, and a square blanked out."""
    view = _shift_and_flip(images, 1 / 14, generator)
    gain, y, x = torch.rand(3, len(view), 1, generator=generator).to(view)
    rows, columns = (
        ((torch.arange(size, device=view.device) + 0.5) / size - centre).abs() < 0.2
        for size, centre in zip(view.shape[1:], (y, x), strict=True)
    )
    view = view.mul_(0.5 + gain[:, None]).clamp_(0, 1)
    return view.masked_fill_(rows[:, :, None] & columns[:, None], 0)
