"""MNIST digits pooled to 8 x 8, small enough to train a generative model on in seconds."""

from functools import cache

from torch import Tensor
from torch.nn import functional as F

from reprobook.data.mnist import mnist_5k

__all__ = ["small_digits"]

SPLITS = {"train": slice(400), "validation": slice(400, 450), "test": slice(450, 500)}


@cache
def _by_class() -> tuple[Tensor, Tensor]:
    images, labels = mnist_5k()
    pixels = F.avg_pool2d(images[:, 2:26, 2:26].float(), 3) / 127.5 - 1
    return pixels.view(10, 500, 64), labels.view(10, 500)


def small_digits(split: str = "train") -> tuple[Tensor, Tensor]:
    """Return pixels in [-1, 1] (``[n, 64]``) and labels (``[n]``), sorted by class.

    ``"train"`` has 4,000 digits; ``"validation"`` and ``"test"`` have 500 each.
    """
    if split not in SPLITS:
        raise ValueError(f"split must be one of {', '.join(SPLITS)}, not {split!r}")
    pixels, labels = (part[:, SPLITS[split]].flatten(0, 1).clone() for part in _by_class())
    return pixels, labels
