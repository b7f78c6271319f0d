"""Each of the three techniques, measured alone on a fixed model."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.scores import percent
from reprobook.papers.lavida_r1 import (
    Estimator,
    Samples,
    masked_log_p,
    tree_search,
)

from .language import ADD, BOX, LENGTH
from .model import DigitDenoiser
from .moments import all_masks, evidence_bound, exact_moments
from .scoring import respond
from .tasks import Problems, reward

ESTIMATORS = {
    "one, fully masked": Estimator("full"),
    "one, random": Estimator("single"),
    "independent": Estimator("independent"),
    "complementary": Estimator(),
    "independent, 1/t": Estimator("independent", inverse=True),
    "complementary, 1/t": Estimator(inverse=True),
}


def _slopes(model: DigitDenoiser, problem: Problems, y: Tensor) -> Tensor:
    """The gradient of every view's score for one response [1, 7], in a small basis: [2ⁿ, 2ⁿ]."""
    weights, rows = [w for w in model.parameters() if w.requires_grad], []
    for mask in all_masks(LENGTH):
        f = masked_log_p(model, model.encode(problem), y, mask[None, None]).sum()
        rows.append(torch.nn.utils.parameters_to_vector(torch.autograd.grad(f, weights)))
    return torch.linalg.qr(torch.stack(rows).T, mode="r").R.T


def estimators(
    model: DigitDenoiser, problems: Problems, gradients: int
) -> Iterator[dict[str, str | float]]:
    """Each estimator's exact moments on sampled responses, and for a few, its gradient's."""
    y = respond(model, problems, temperature=1).tokens.to(model.head.weight.device)
    with torch.no_grad():
        masks = all_masks(LENGTH)[:, None].expand(-1, len(y), -1)
        f = masked_log_p(model, model.encode(problems), y, masks).sum(2)  # [2ⁿ, responses]
    slopes = torch.cat([_slopes(model, problems.take([i]), y[[i]]) for i in range(gradients)], 1)
    for name, estimator in ESTIMATORS.items():
        scale = 1 if estimator.inverse or estimator.views == "full" else 2
        mean, variance = exact_moments(scale * f, estimator)
        slope, noise = exact_moments(slopes, estimator)
        yield {
            "arm": name,
            "bias": (mean - evidence_bound(f)).mean().item(),
            "variance": variance.mean().item(),
            "noise": (noise.sum() / slope.square().sum()).item(),
            "cosine": F.cosine_similarity(slope, evidence_bound(slopes), dim=0).item(),
        }


@torch.no_grad()
def search(
    model: DigitDenoiser, problems: Problems, step: int, seed: int = 0
) -> tuple[Samples, Tensor]:
    """Four samples, and then four from ``step`` of the best, with their rewards [G, 8]."""
    return tree_search(
        model,
        model.encode(problems),
        partial(reward, problems),
        length=LENGTH,
        branches=4,
        restarts=(0, step),
        generator=torch.Generator().manual_seed(seed),
    )


def restarts(model: DigitDenoiser, problems: Problems) -> Iterator[dict[str, float]]:
    """For each restart step, the best box of all eight, and the mean of the four branches."""
    boxes = problems.take(problems.task == BOX)
    for step in range(LENGTH):
        rewards = search(model, boxes, step)[1]
        yield {"step": step, "best": percent(rewards.amax(1)), "branches": percent(rewards[:, 4:])}


def infilling(model: DigitDenoiser, problems: Problems) -> dict[str, float]:
    """The share of sums that all eight rollouts fail, and how often their reasoning is then true:
    in one more free sample, under the true total, and under a total that is too small by three."""
    sums = problems.take(problems.task == ADD)
    stuck = search(model, sums, 0)[1].amax(1).cpu() < 0.5
    wrong = sums.answers - 3 * (sums.answers >= 0)
    found = {"stuck": percent(stuck)}
    for name, start in {"free": None, "forced": sums.answers, "misled": wrong}.items():
        y = respond(model, sums, start, temperature=1, seed=1).tokens
        found[name] = percent((y == sums.solutions)[stuck, :-1].all(1))
    return found
