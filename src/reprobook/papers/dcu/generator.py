"""A small conditional generator that is trained without labels, and then frozen."""

import math
import warnings
from functools import partial

import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn

from reprobook.blocks.checks import check_counts, check_fits, check_floats, check_numbers
from reprobook.blocks.descent import cosine, descend, with_gradients
from reprobook.blocks.flow import flow_loss, integrate
from reprobook.blocks.precision import promoted
from reprobook.blocks.seeding import seeded

__all__ = ["LatentFlow", "pretrain"]

FREQUENCIES = 8  # of the cosines that encode time
BATCH, RATE, UNCONDITIONAL = 256, 4e-3, 0.1


class LatentFlow(nn.Module):
    """A rectified flow on the whitened principal components of a ``pool`` ``[N, D]``.

    A vector of ``embedding`` numbers steers it, and the zero vector asks for anything at all.
    """

    mean: Tensor
    axes: Tensor
    scales: Tensor
    bounds: Tensor

    @promoted
    def __init__(self, pool: Tensor, components: int, embedding: int, width: int) -> None:
        super().__init__()
        check_floats("pool", pool, "N", "D")
        check_counts(1, pool.shape[1], components=components)
        check_counts(embedding=embedding, width=width)
        check_fits("the covariance", pool.shape[1], pool.shape[1])
        check_fits("the weights", width, width + embedding)
        centred = (pool - pool.mean(0)).detach().cpu().double()
        variances, axes = torch.linalg.eigh(centred.T @ centred / len(pool))
        if variances[-components] <= 1e-10 * variances[-1]:
            raise ValueError(f"pool varies in fewer than components={components} directions")
        self.register_buffer("mean", pool.detach().mean(0))
        self.register_buffer("axes", axes[:, -components:].to(pool))
        self.register_buffer("scales", variances[-components:].sqrt().to(pool))
        self.register_buffer("bounds", torch.stack([pool.min(), pool.max()]).detach())
        self.embedding = embedding
        self.net = nn.Sequential(
            *(nn.Linear(components + FREQUENCIES + embedding, width), nn.SiLU()),
            *(nn.Linear(width, width), nn.SiLU()),
            *(nn.Linear(width, width), nn.SiLU()),
            nn.Linear(width, components),
        ).to(pool)

    @promoted
    def encode(self, images: Tensor) -> Tensor:
        """Codes ``[B, C]`` of images ``[B, D]``. Over the pool they have unit covariance."""
        check_floats("images", images, "B", len(self.mean))
        return (images - self.mean) @ self.axes / self.scales

    def forward(self, z: Tensor, t: Tensor, v: Tensor) -> Tensor:
        """The velocity ``[B, C]`` at codes ``[B, C]`` and times ``[B]``, given ``v`` ``[B, E]``."""
        clock = (math.pi * t[:, None] * torch.arange(1, FREQUENCIES + 1).to(t) / 2).cos()
        # The exact velocity for Gaussian codes, so that the network learns only the difference.
        gaussian = ((2 * t - 1) / (t**2 + (1 - t) ** 2))[:, None] * z
        return gaussian + self.net(torch.cat([z, clock, v], 1))

    @torch.no_grad()
    @promoted
    def sample(self, v: Tensor, *, seed: int, guidance: float = 1.0, steps: int = 10) -> Tensor:
        """One image ``[B, D]`` for each row of ``v`` ``[B, E]``.

        The velocity is the unconditional one plus ``guidance`` times what ``v`` adds to it.
        """
        check_floats("v", v, "B", self.embedding)
        check_numbers(0, guidance=guidance)
        check_counts(steps=steps)

        def velocity(z: Tensor, t: Tensor) -> Tensor:
            steered = self(z, t, v)
            return steered if guidance == 1 else self(z, t, 0 * v).lerp(steered, guidance)

        rng = torch.Generator().manual_seed(seed)
        noise = torch.randn(len(v), len(self.scales), generator=rng).to(v)
        *_, z = integrate(velocity, noise, steps, order=2)
        return (self.mean + (z * self.scales) @ self.axes.T).clamp(*self.bounds)


@with_gradients
@promoted
def pretrain(
    pool: Tensor,
    *,
    steps: int,
    seed: int,
    components: int = 48,
    clusters: int = 100,
    embedding: int = 32,
    width: int = 192,
) -> LatentFlow:
    """Train a generator on unlabelled images ``[N, D]``, and return it frozen.

    It learns to obey an embedding by drawing each k-means cluster of the pool on request. The
    clusters and their embeddings are then thrown away.
    """
    with seeded(seed):
        generator = LatentFlow(pool, components, embedding, width)
    check_counts(steps=steps)
    check_counts(1, len(pool), clusters=clusters)
    rng = torch.Generator().manual_seed(seed)
    codes = generator.encode(pool.detach())
    points = (codes * generator.scales).cpu().numpy()
    first = points[torch.randperm(len(pool), generator=rng)[:clusters].numpy()]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")  # it is never drawn
        cluster = torch.from_numpy(kmeans2(points, first, minit="matrix")[1]).long()
    table = torch.randn(clusters, embedding, generator=rng).mul(0.1).to(pool).requires_grad_()
    optimizer = torch.optim.Adam([table, *generator.parameters()], fused=True)
    for step in range(steps):
        rows = torch.randint(len(pool), (BATCH,), generator=rng)
        told = (torch.rand(BATCH, 1, generator=rng) >= UNCONDITIONAL).to(pool)
        v = table[cluster[rows]] * told
        loss = flow_loss(partial(generator, v=v), codes[rows], rng)
        descend(optimizer, loss, RATE * cosine(step, steps))
    optimizer.zero_grad()
    return generator.requires_grad_(False)
