"""The non-convex task: a LeNet-5 at every node, on Fashion-MNIST."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from reprobook.blocks.seeding import seeded
from reprobook.data.fashion_mnist import fashion_mnist
from reprobook.papers import dsgd
from reprobook.papers.dsgd.algorithm import Params, Update

from .regression import optimum

Labelled = tuple[Tensor, Tensor]


def clothes(split: str, held_out: int) -> tuple[Labelled, Labelled]:
    """Training and held-out images (uint8, ``[N, 28, 28]``), with their labels ``[N]``."""
    a, y = fashion_mnist(split)
    return fashion_mnist("train"), (a[:held_out], y[:held_out])


def standardise(images: Tensor, device: str) -> Tensor:
    """uint8 ``[..., 28, 28]`` to ``[..., 1, 28, 28]`` with mean 0 and variance 1."""
    return (images.to(device).unsqueeze(-3) / 255 - 0.286) / 0.353


def split_dirichlet(labels: Tensor, n: int, alpha: float, *, seed: int) -> list[Tensor]:
    """Share out each class among ``n`` nodes in Dirichlet(``alpha``) proportions.

    Returns ``n`` shards of indices into ``labels`` ``[N]``. The smaller ``alpha``, the
    fewer classes a node sees. Every node is first given one example, so none is empty.
    """
    rng, classes = np.random.default_rng(seed), labels.numpy()
    owner = np.empty(len(classes), dtype=np.int64)
    for label in np.unique(classes):
        members = classes == label
        owner[members] = rng.choice(n, members.sum(), p=rng.dirichlet(np.full(n, alpha)))
    owner[rng.choice(len(classes), n, replace=False)] = np.arange(n)
    return [torch.from_numpy(np.flatnonzero(owner == node)) for node in range(n)]


def lenet(seed: int) -> nn.Sequential:
    """LeNet-5 with ReLU, max-pooling and He initialisation: ``[B, 1, 28, 28]`` to ``[B, 10]``."""
    with seeded(seed):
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


def train_lenet(
    update: Update,
    W: Tensor,
    lr: float,
    *,
    alpha: float,
    rounds: int,
    split: str,
    held_out: int,
    seed: int,
    device: str,
) -> Iterator[dict[str, float]]:
    """Yield held-out accuracy in %, at the nodes and of their average, and the consensus error.

    Each node classifies its own part of the held-out images, and the average all the parts.
    """
    (images, labels), (held_images, held_labels) = clothes(split, held_out)
    n, model = len(W), lenet(seed).to(device)
    shards = split_dirichlet(labels, n, alpha, seed=seed)
    drawn = dsgd.node_batches(images, labels, shards, batch=4, rounds=rounds, seed=seed)
    batches = ((standardise(a, device), y.to(device)) for a, y in drawn)
    order = torch.randperm(len(held_labels), generator=torch.Generator().manual_seed(seed))
    parts = order[: len(order) // n * n].view(n, -1)

    def accuracy(x: Params) -> float:
        guesses = [
            dsgd.node_outputs(model, x, standardise(held_images[some], device)).argmax(-1).cpu()
            for some in parts.split(40, dim=1)
        ]
        return 100 * (torch.cat(guesses, 1) == held_labels[parts]).float().mean().item()

    states = dsgd.decentralized_sgd(
        dsgd.replicate(model, n), lenet_gradients, batches, W, lr, update=update
    )
    for step, x in enumerate(states, 1):
        if step in (rounds // 8, rounds // 4, rounds // 2, 3 * rounds // 4, rounds):
            averaged = dsgd.replicate(dsgd.average(x), n)
            scores = {"nodes": accuracy(x), "average": accuracy(averaged)}
            yield {"step": step, **scores, "spread": dsgd.consensus_error(x)}


def skew(n: int, alpha: float, seed: int) -> float:
    """The % of a node's images that show its commonest class, as a mean over ``n`` nodes."""
    labels = fashion_mnist("train")[1]
    shards = split_dirichlet(labels, n, alpha, seed=seed)
    return 100 * float(np.mean([labels[s].bincount().max() / len(s) for s in shards]))


def linear_accuracy(split: str, held_out: int, iterations: int, device: str) -> float:
    """A simple rival: held-out accuracy in % of logistic regression, fitted on one machine."""
    (images, labels), (held_images, held_labels) = clothes(split, held_out)
    a, held = (
        F.pad(standardise(x, device).flatten(1), (0, 1), value=1.0) for x in (images, held_images)
    )
    weight = optimum(a, labels.to(device), iterations)
    return 100 * ((held @ weight.T).argmax(1).cpu() == held_labels).float().mean().item()


def neighbours_accuracy(split: str, held_out: int, k: int = 7, components: int = 100) -> float:
    """Another: a vote of the ``k`` nearest training images, in their principal components."""
    (images, labels), (held_images, held_labels) = clothes(split, held_out)
    a, held = (standardise(x, "cpu").flatten(1) for x in (images, held_images))
    axes = torch.linalg.eigh(a.T.cov()).eigenvectors[:, -components:]  # [784, components]
    a, held = a @ axes, held @ axes
    nearest = [torch.cdist(some, a).topk(k, largest=False).indices for some in held.split(500)]
    guesses = labels[torch.cat(nearest)].mode(1).values
    return 100 * (guesses == held_labels).float().mean().item()
