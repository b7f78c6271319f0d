"""LeNet-5, and a fast way to differentiate many copies of it."""

from __future__ import annotations

from collections import OrderedDict

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .algorithm import Params

__all__ = ["lenet", "lenet_gradients"]


def lenet(seed: int) -> nn.Sequential:
    """LeNet-5 with ReLU, max-pooling and He initialisation: ``[B, 1, 28, 28]`` to ``[B, 10]``."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        layers = OrderedDict(
            conv1=nn.Conv2d(1, 6, 5),
            pool1=nn.Sequential(nn.MaxPool2d(2), nn.ReLU()),
            conv2=nn.Conv2d(6, 16, 5),
            pool2=nn.Sequential(nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()),
            fc1=nn.Linear(256, 120),
            relu1=nn.ReLU(),
            fc2=nn.Linear(120, 84),
            relu2=nn.ReLU(),
            fc3=nn.Linear(84, 10),
        )
        model = nn.Sequential(layers)
        for name, value in model.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(value)
            else:
                nn.init.kaiming_normal_(value)
    return model


def lenet_gradients(x: Params, batch: tuple[Tensor, Tensor]) -> Params:
    """What ``node_gradients(lenet(seed), cross_entropy)`` computes, in less time.

    Images are ``[n, batch, 1, 28, 28]`` and labels ``[n, batch]``. Each node is one group
    of a grouped convolution in channels-last layout.
    """
    images, labels = batch
    n, size = labels.shape
    x = {name: value.detach().requires_grad_() for name, value in x.items()}
    with torch.enable_grad():
        h = images[:, :, 0].transpose(0, 1).contiguous(memory_format=torch.channels_last)
        for layer in ("conv1", "conv2"):  # h: [batch, n * channels, height, width]
            weight, bias = x[f"{layer}.weight"].flatten(0, 1), x[f"{layer}.bias"].flatten()
            h = F.max_pool2d(F.conv2d(h, weight, bias, groups=n), 2).relu()
        h = h.reshape(size, n, -1).permute(1, 2, 0).contiguous()
        for layer in ("fc1", "fc2", "fc3"):  # h: [n, features, batch]
            h = torch.baddbmm(x[f"{layer}.bias"][..., None], x[f"{layer}.weight"], h)
            h = h if layer == "fc3" else h.relu()
        total = F.cross_entropy(h, labels, reduction="sum") / size
    return dict(zip(x, torch.autograd.grad(total, list(x.values())), strict=True))
