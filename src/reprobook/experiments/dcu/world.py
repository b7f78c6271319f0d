"""What all methods share within one seed: the data, the ring, the generator and the prototypes."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from reprobook.blocks.gossip import metropolis, topology
from reprobook.data.fashion_mnist import fashion_mnist
from reprobook.papers import dcu

NAMES = "T-shirt trouser pullover dress coat sandal shirt sneaker bag boot".split()  # noqa: SIM905
COMPONENTS = 48  # principal components, which every model sees in place of 784 pixels
EMBEDDING = 192  # numbers in a prototype
FITTING: dict[str, Any] = {"steps": 2, "batch": 8, "rate": 0.1}


@dataclass(frozen=True)
class World:
    """``order`` lists the classes as they arrive. Images are vectors ``[N, COMPONENTS]``."""

    seed: int
    order: list[int]
    W: Tensor
    real: dcu.LocalData
    shelf: dcu.Shelf
    spare: tuple[Tensor, Tensor]  # images and labels that only an auditor has
    held: tuple[Tensor, Tensor]
    mean: Tensor
    axes: Tensor

    def pictures(self, images: Tensor) -> Tensor:
        """Bytes ``[N, 28, 28]`` of vectors ``[N, COMPONENTS]``."""
        return (255 * (self.mean + images @ self.axes.T).clamp(0, 1)).byte().view(-1, 28, 28)


def prepare(
    seed: int,
    *,
    clients: int,
    generator_steps: int,
    rounds: int,
    synthetic: int,
    held_out: int,
    split: str,
    device: str,
) -> World:
    """Deal 20,000 images to a public pool, 20,000 to the clients and 4,000 to an auditor.

    The first class is ``seed % 10``.
    """
    pixels, labels = (x.to(device) for x in fashion_mnist("train"))
    unseen, truth = fashion_mnist(split)
    pool, own, spare, _ = torch.randperm(50_000).split([20_000, 20_000, 4000, 6000])
    public, scored = pixels[pool].flatten(1) / 255, torch.randperm(10_000)[:held_out]
    mean = public.mean(0)
    axes = torch.linalg.eigh(public.T.cov().cpu()).eigenvectors[:, -COMPONENTS:].to(device)

    def encode(images: Tensor) -> Tensor:
        return (images.to(device).flatten(1) / 255 - mean) @ axes

    shares = torch.distributions.Dirichlet(torch.full((clients,), 0.5)).sample([10])
    owners = shares[labels[own].cpu()].multinomial(1)[:, 0]
    real = dcu.LocalData(encode(pixels[own]), labels[own], owners, clients)
    order = [seed % 10, *(c for c in torch.randperm(10).tolist() if c != seed % 10)]
    W = metropolis(topology("ring", clients))
    flow = dcu.pretrain(encode(pixels[pool]), steps=generator_steps, seed=seed, embedding=EMBEDDING)
    shelf = dcu.Shelf(flow, synthetic)
    for c in range(10):
        v = dcu.fit_prototype(flow, real, c, W, seed=10 * seed + c, rounds=rounds, **FITTING)
        shelf.store(c, v, seed=10 * seed + c)
    held = encode(unseen[scored]), truth[scored].to(device)
    return World(
        seed, order, W, real, shelf, (encode(pixels[spare]), labels[spare]), held, mean, axes
    )
