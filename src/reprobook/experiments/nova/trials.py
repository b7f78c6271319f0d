"""What pruning costs a model, and how a method is fitted to a budget."""

import functools
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from scipy import optimize
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.samples import sliced_wasserstein

from .inference import Generation, generate
from .model import NextScaleModel
from .pruning import NOTHING, Pruning

TEMPERATURE = 0.7


def token_kl(dense: Tensor, pruned: Tensor) -> Tensor:
    """KL(dense ‖ pruned) [B, T] in nats, between two sets of logits [B, T, V]."""
    log_p, log_q = dense.log_softmax(-1), pruned.log_softmax(-1)
    return (log_p.exp() * (log_p - log_q)).sum(-1)


def sample(
    model: NextScaleModel, count: int, seed: int, pruning: Pruning | None = None, **options: Any
) -> Generation:
    """``count`` images, of each class in turn, on the CPU. The ``options`` go to ``generate``."""
    labels = torch.arange(count) % 10
    out = generate(model, labels, pruning, seed=seed, temperature=TEMPERATURE, **options)
    return Generation(*(part.cpu() for part in out))


def _garment(model: NextScaleModel, images: Tensor) -> Tensor:
    """The garment's tokens [B, T] at all scales."""
    scales = range(len(model.tokenizer.sides))
    return torch.cat([model.tokenizer.garment(images, k) for k in scales], 1)


class Trial:
    """Samples of the dense model, whose tokens pruned models are made to follow."""

    def __init__(self, model: NextScaleModel, count: int, seed: int) -> None:
        self.model, self.seed, self.dense = model, seed, sample(model, count, seed)
        self.garment = _garment(model, self.dense.images)

    def __call__(self, pruning: Pruning, count: int | None = None) -> dict[str, float]:
        """Mean KL on the garment and on the whole image, and FLOPs in per cent of the dense."""
        tokens = self.dense.tokens[:count]
        out = sample(self.model, len(tokens), self.seed, pruning, tokens=tokens)
        kl = token_kl(self.dense.logits[:count], out.logits)
        return {
            "garment": (kl * self.garment[:count]).sum(1).mean().item(),
            "whole": kl.sum(1).mean().item(),
            "flops": 100 * (out.flops / self.dense.flops[0]).mean().item(),
        }

    def best(
        self,
        methods: Iterable[Callable[[float], Pruning]],
        budget: float,
        dial: tuple[float, float],
        count: int | None = None,
    ) -> Pruning:
        """Turn each method's dial to the ``budget``, and return the least KL among those near it.

        A fixed schedule costs the same for every image, so a ``count`` of one can price it.
        """

        def cost(method: Callable[[float], Pruning], setting: float) -> float:
            return self(method(setting), count)["flops"]

        def rank(pruning: Pruning) -> tuple[float, float]:
            found = self(pruning)
            return max(abs(found["flops"] - budget), 0.5), found["garment"]

        fitted = [m(calibrate(functools.partial(cost, m), budget, *dial)) for m in methods]
        return min(fitted, key=rank) if len(fitted) > 1 else fitted[0]


def calibrate(cost: Callable[[float], float], budget: float, low: float, high: float) -> float:
    """The setting in [low, high] whose ``cost``, a monotone function, is nearest to ``budget``."""
    tried: list[float] = []

    @functools.cache
    def miss(setting: float) -> float:
        tried.append(setting)
        gap = cost(setting) / budget - 1
        return 0.0 if abs(gap) <= 0.002 else gap

    if miss(low) * miss(high) < 0:
        optimize.brentq(miss, low, high, xtol=(high - low) / 500)
    return min(tried, key=lambda setting: abs(miss(setting)))


def surprise(model: NextScaleModel, images: Tensor, labels: Tensor) -> dict[str, float]:
    """Cross-entropy for each garment token of real ``images``, with all the work and with none."""
    images, found = images.to(model.scale.device), {}
    tokens, garment = model.tokenizer.encode(images), _garment(model, images)
    for name, pruning in {"dense": None, "pruned": NOTHING}.items():
        logits = generate(model, labels, pruning, tokens=tokens).logits
        found[name] = F.cross_entropy(logits[garment], tokens[garment]).item()
    return found


def texture_distance(images: Tensor, others: Tensor) -> float:
    """SW₂ in grey levels between the garments' 3 x 3 patches in two sets [B, 28, 28].

    Each patch loses its mean, so that only edges and texture count.
    """
    sets = []
    for x in (images, others):
        patches = x.clamp(0, 1).unfold(1, 3, 3).unfold(2, 3, 3).reshape(-1, 9)
        patches = patches[patches.mean(1) > 0.1]
        sets.append(255 * (patches - patches.mean(1, keepdim=True)))
    count = min(map(len, sets))
    return sliced_wasserstein(sets[0][:count], sets[1][:count]).sw


def milliseconds(
    model: NextScaleModel, arms: Mapping[str, dict[str, Any]], count: int, repeats: int = 5
) -> dict[str, float]:
    """Each arm's median time for an image, when ``count`` are drawn at once. Arms take turns."""
    spent: dict[str, list[float]] = {name: [] for name in arms}
    for seed in range(repeats):
        for name, options in arms.items():
            started = time.perf_counter()
            sample(model, count, seed, **options)
            spent[name].append(1000 * (time.perf_counter() - started) / count)
    return {name: sorted(times)[repeats // 2] for name, times in spent.items()}
