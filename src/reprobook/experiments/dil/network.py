"""A small convolutional network with two heads, and the three rules that classify with it."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reprobook.blocks.seeding import seeded
from reprobook.papers.dil.anchors import class_means, cosines

CONFIDENT = 0.95
SHAPE = (14, 30)  # each side is 2 more than a multiple of 4


class Examples(NamedTuple):
    """Images [N, H, W] in [0, 1], and their labels [N]."""

    images: Tensor
    labels: Tensor

    def join(self, other: "Examples") -> "Examples":
        return Examples(*(torch.cat(pair) for pair in zip(self, other, strict=True)))


class Outputs(NamedTuple):
    """Features [B, hidden], logits [B, classes] and projections [B, width]."""

    h: Tensor
    logits: Tensor
    z: Tensor


def _layer(inputs: int, outputs: int) -> nn.Sequential:
    linear = nn.Linear(inputs, outputs, bias=False)
    return nn.Sequential(linear, nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))


class Network(nn.Module):
    """Two convolutions and a dense layer give features h. Both heads are linear in h.

    The convolutions are 4 × 4 and 2 × 2, each with stride 2 and no padding. They are written as
    matrix products over patches, which at this size is about twice as fast on a CPU.
    """

    patches: Tensor

    def __init__(
        self, classes: int, channels: int = 16, hidden: int = 64, width: int = 512, *, seed: int
    ) -> None:
        super().__init__()
        rows, columns = (side // 4 for side in SHAPE)
        # Pixel numbers, ordered so that each 2 × 2 group of 4 × 4 patches is contiguous.
        patches = torch.arange(math.prod(SHAPE)).view(SHAPE).unfold(0, 4, 2).unfold(1, 4, 2)
        patches = patches.reshape(rows, 2, columns, 2, 16).transpose(1, 2)
        self.register_buffer("patches", patches.flatten(), persistent=False)
        with seeded(seed):
            self.first, self.second = _layer(16, channels), _layer(4 * channels, 2 * channels)
            self.dense = _layer(rows * columns * 2 * channels, hidden)
            self.head, self.projection = nn.Linear(hidden, classes), nn.Linear(hidden, width)

    def forward(self, images: Tensor, projected: int | None = None) -> Outputs:
        """Run ``images`` [B, H, W], and project only the first ``projected`` if given."""
        x = self.first(images.flatten(1).index_select(1, self.patches).view(-1, 16))
        x = self.second(x.view(len(x) // 4, -1))  # [B × rows × columns, 2 × channels]
        h = self.dense(x.view(len(images), -1))
        return Outputs(h, self.head(h), self.projection(h[:projected]))


@torch.no_grad()
def infer(network: Network, images: Tensor, project: bool = True) -> Outputs:
    """The outputs in evaluation mode, without gradients. The network's mode is left as it was."""
    training = network.training
    network.eval()
    parts = [network(part, None if project else 0) for part in images.split(400)]
    network.train(training)
    return Outputs(*(torch.cat(part) for part in zip(*parts, strict=True)))


def predict(network: Network, images: Tensor, memory: Examples, seen: int) -> dict[str, Tensor]:
    """Labels [B] among the first ``seen`` classes, by each of three rules.

    "head" takes the largest logit, and "mean" the class whose examples in ``memory`` have the
    nearest mean feature. "composite" trusts the head where it is confident, and else the mean.
    """
    stored = F.normalize(infer(network, memory.images, project=False).h, dim=1)
    h, logits, _ = infer(network, images, project=False)
    confidence, head = logits[:, :seen].softmax(1).max(1)
    mean = cosines(h, class_means(stored, memory.labels, seen)).argmax(1)
    return {"head": head, "mean": mean, "composite": head.where(confidence >= CONFIDENT, mean)}
