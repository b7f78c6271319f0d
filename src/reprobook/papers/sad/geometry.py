"""The average geometry of a network at initialisation, and its eigenvectors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from reprobook.blocks.checks import check_counts, check_fits, checked_output
from reprobook.blocks.diffusion import alpha_bar
from reprobook.blocks.precision import promoted
from reprobook.blocks.samples import rows
from reprobook.blocks.seeding import seeded

from ._checks import check_symmetric
from ._population import Factory, stacked

__all__ = ["Spectrum", "average_geometry", "initial_outputs", "second_moment", "spectrum"]


class Spectrum(NamedTuple):
    """Eigenvalues ``[D]`` in descending order, and unit eigenvectors as columns ``[D, D]``."""

    values: Tensor
    vectors: Tensor


def second_moment(x: Tensor) -> Tensor:
    """The uncentred mean of x xᵀ, ``[D, D]`` in float64, over samples ``[n, ...]``."""
    x = rows("x", x).cpu().double()
    check_fits("the second moment", x.shape[1], x.shape[1])
    return x.T @ x / len(x)


@promoted
def spectrum(matrix: Tensor) -> Spectrum:
    """Diagonalise a symmetric ``[D, D]`` matrix. Each vector's largest entry is made positive."""
    check_symmetric("matrix", matrix)
    values, vectors = (part.flip(-1) for part in torch.linalg.eigh(matrix))
    largest = vectors.gather(0, vectors.abs().argmax(0, keepdim=True))
    return Spectrum(values, vectors * largest.sign())


def _one_output(factory: Factory, x: Tensor, t: Tensor) -> Tensor:
    network = factory()
    if not isinstance(network, nn.Module):
        raise TypeError(f"factory must return an nn.Module, not {type(network).__name__}")
    try:
        output = network.eval()(x, t)
    except (RuntimeError, TypeError, ValueError) as error:
        raise ValueError(
            f"the network from factory failed on a CPU input of shape {list(x.shape)} and one "
            f"integer step; check factory and shape ({error})"
        ) from error
    return checked_output("the network from factory", output, x)


@torch.no_grad()
def initial_outputs(factory: Factory, x: Tensor, t: Tensor, *, stack: bool = True) -> Tensor:
    """Outputs ``[n, ...]`` of n new networks: the i-th sees only ``x[i]``, at step ``t[i]``.

    ``factory()`` builds a module on the CPU, with weights from the global generator. Where every
    random tensor is a single uniform or normal draw, as in PyTorch's own layers, the networks are
    drawn and run in stacks. Otherwise, or with ``stack=False``, the factory is called n times.
    Stacking inspects only three networks: turn it off if the architecture itself is random.
    """
    if isinstance(factory, nn.Module) or not callable(factory):
        raise TypeError("factory must be a function that builds a new network, such as its class")
    rows("x", x)
    if not isinstance(t, Tensor) or t.shape != x.shape[:1] or not t.isfinite().all():
        raise ValueError(f"t must be a tensor of {len(x)} finite steps, one for each row of x")
    probe = torch.randn_like(x[:1])
    first, second = (_one_output(factory, probe, t[:1]) for _ in range(2))
    if torch.equal(first, second):
        raise ValueError(
            "factory gave two networks with the same output: it must draw new weights on every "
            "call, without seeding, and its last layer must not start at zero"
        )
    outputs = stacked(factory, x, t) if stack else None
    if outputs is None:
        pairs = zip(x.split(1), t.split(1), strict=True)
        outputs = torch.cat([_one_output(factory, *pair) for pair in pairs])
    return checked_output("the network from factory", outputs, x)


def average_geometry(
    factory: Factory, shape: Sequence[int], networks: int, *, seed: int = 0, probe: float = 0.0
) -> Tensor:
    """G = E[F Fᵀ], ``[D, D]``, for the score F = −ε(x, t) / σ of newly initialised networks.

    ``factory()`` builds a noise predictor ε(x ``[B, *shape]``, t ``[B]``). Each of ``networks``
    draws sees one input: zero, or Gaussian with standard deviation ``probe``.
    """
    _check_settings(shape, networks, probe)
    weight = 1 / (1 - alpha_bar())  # 1 / σ² at each step
    with seeded(seed):
        t = torch.multinomial(weight, networks, replacement=True)
        outputs = initial_outputs(factory, probe * torch.randn(networks, *shape), t)
    if not outputs.any():
        raise ValueError("every network from factory returned zero; try probe=1.0")
    return weight.mean() * second_moment(outputs)


def _check_settings(shape: Sequence[int], networks: int, probe: float) -> None:
    sizes = shape if isinstance(shape, Sequence) else ()
    if not sizes or not all(isinstance(size, int) and size > 0 for size in sizes):
        raise ValueError(f"shape must be the sizes of one input, such as (1, 8, 8), not {shape!r}")
    check_counts(networks=networks)
    check_fits("the geometry", math.prod(sizes), math.prod(sizes))
    check_fits("the outputs of the networks", networks, *sizes)
    if not isinstance(probe, int | float) or not 0 <= probe < torch.inf:
        raise ValueError(f"probe must be a finite number from 0, not {probe!r}")
