"""Digits and rank-one data as rows of pixels, and Gaussian rivals for them."""

import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.diffusion import Model, alpha_bar
from reprobook.data.mnist import mnist_5k

SPLITS = {"train": range(50, 350), "validation": range(350, 450), "test": range(-50, 50)}


def digits(split: str) -> tuple[Tensor, Tensor]:
    """MNIST's digits 0 to 4 at 12 x 12, as pixels [n, 144] in [-1, 1], and their labels [n].

    "train" has 1,500 of them; "validation" and "test" have 500 each.
    """
    images, labels = mnist_5k()
    rows = torch.arange(5000).view(10, 500)[:5, list(SPLITS[split])].flatten()
    return F.avg_pool2d(images[rows, 2:26, 2:26].float(), 2).flatten(1) / 127.5 - 1, labels[rows]


def rank_one(v: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """``count`` samples √D z v, [count, D], for a unit vector ``v`` [D] and a normal z."""
    return len(v) ** 0.5 * torch.randn(count, 1, generator=generator) * v.float()


def gaussian_fit(x: Tensor, count: int) -> Tensor:
    """Samples [count, D] with the mean and covariance of ``x`` [n, D]."""
    return x.mean(0) + torch.randn(count, len(x)) / len(x) ** 0.5 @ (x - x.mean(0))


def clusters(x: Tensor, count: int, seed: int) -> list[Tensor]:
    """The rows of ``x`` [n, D], in ``count`` groups by k-means."""
    _, labels = kmeans2(x.numpy(), count, minit="++", seed=seed)
    return [x[torch.from_numpy(labels == k)] for k in sorted(set(labels))]


def mixture_fit(groups: list[Tensor], count: int) -> Tensor:
    """Samples [count, D] from a Gaussian for each group, in proportion to its size."""
    chosen = torch.multinomial(torch.tensor([float(len(x)) for x in groups]), count, True)
    parts = [gaussian_fit(x, int((chosen == k).sum())) for k, x in enumerate(groups)]
    return torch.cat(parts)[torch.randperm(count)]


def mixture_denoiser(groups: list[Tensor], shrink: float = 0.3) -> Model:
    """The best noise predictor for that mixture, once each covariance is pooled by ``shrink``."""
    centred = [x - x.mean(0) for x in groups]
    pooled = torch.cat(centred).T.cov(correction=0)
    covariances = [torch.lerp(x.T @ x / len(x), pooled, shrink) for x in centred]
    values, vectors = torch.linalg.eigh(torch.stack(covariances))  # [K, D] and [K, D, D]
    means = torch.stack([x.mean(0) for x in groups])[:, None]
    prior = torch.tensor([float(len(x)) for x in groups]).log()[:, None]

    def predict(x: Tensor, t: Tensor) -> Tensor:
        signal = alpha_bar()[t.cpu(), None].float()  # [B, 1]
        z = (x.flatten(1).cpu() - signal.sqrt() * means) @ vectors  # [K, B, D]
        variance = signal * values[:, None].clamp_min(0) + 1 - signal
        weights = (prior - (z**2 / variance + variance.log()).sum(2) / 2).softmax(0)
        noise = (1 - signal).sqrt() * (weights[..., None] * (z / variance) @ vectors.mT).sum(0)
        return noise.to(x).view_as(x)

    return predict


def gaussian_denoiser(covariance: Tensor) -> Model:
    """The best noise predictor for data N(0, C), C [D, D]: ε(x, t) = σ (ᾱ C + σ² I)⁻¹ x."""
    values, vectors = torch.linalg.eigh(covariance.double())
    signal = alpha_bar()[:, None]
    gain = (1 - signal).sqrt() / (signal * values.clamp_min(0) + 1 - signal)  # [1000, D]

    def predict(x: Tensor, t: Tensor) -> Tensor:
        basis = vectors.to(x)
        return ((x.flatten(1) @ basis * gain[t.cpu()].to(x)) @ basis.T).view_as(x)

    return predict
