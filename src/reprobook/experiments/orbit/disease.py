"""The hidden state: disease activity, drug level and two compartments of fluid."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

GRADE_EDGES = (0.4, 1.2)  # fluid at which grades 1 and 2 begin
LOADING, DECISIONS, AHEAD = 3, 12, 3  # visits that inject, that decide, and that only measure
VISITS = LOADING + DECISIONS + AHEAD
SWITCH = 0.15  # the monthly chance that the leak starts or stops


class Cohort(NamedTuple):
    """N patients over T monthly visits, with all their luck drawn in advance.

    Two policies that follow one cohort thus differ by their injections alone.
    """

    leak: Tensor  # [N, 2], intraretinal and subretinal
    response: Tensor  # [N], the share of the leak that the drug can stop
    start: Tensor  # [N, 2], fluid at the first visit
    active: Tensor  # [N, T], whether the disease leaks in the month after each visit
    shock: Tensor  # [N, T, 2], noise and flares in that month
    anatomy: Tensor  # [N, 12], in [-1, 1]
    seed: int


def stream(*key: int) -> torch.Generator:
    """A generator of its own for each key."""
    return torch.Generator().manual_seed(int(np.random.SeedSequence(key).generate_state(1)[0]))


def luck(generator: torch.Generator, *shape: int) -> tuple[Tensor, Tensor]:
    """The months [*shape] in which activity switches, and their shocks [*shape, 2]."""
    switches = torch.rand(shape, generator=generator) < SWITCH
    flares = torch.rand(*shape, 2, generator=generator) < 0.015  # no drug prevents these
    return switches, 0.05 * torch.randn(*shape, 2, generator=generator) + 1.2 * flares


def draw_cohort(patients: int, seed: int) -> Cohort:
    generator = stream(seed, 0)

    def uniform(*shape: int) -> Tensor:
        return torch.rand(patients, *shape, generator=generator)

    leak = 0.45 * (0.35 * torch.randn(patients, 2, generator=generator)).exp()
    response = 0.2 * uniform() + 0.8 * (uniform() > 0.2)  # a fifth barely respond
    start = leak / 0.3 * (0.5 + 0.5 * uniform(2))
    switches, shock = luck(generator, patients, VISITS)
    switches[:, :LOADING] = False  # so the loading doses show who responds
    active = switches.cumsum(1) % 2 == 0
    return Cohort(leak, response, start, active, shock, 2 * uniform(12) - 1, seed)


def advance(
    cohort: Cohort, t: int, fluid: Tensor, drug: Tensor, inject: Tensor
) -> tuple[Tensor, Tensor]:
    """Fluid [..., N, 2] and drug [..., N] a month after visit ``t``, given its injections."""
    dose = drug + inject
    open_share = 1 - cohort.response * (1 - (-dose).exp())
    inflow = cohort.leak * (cohort.active[..., t] * open_share)[..., None]
    return (0.7 * fluid + inflow + cohort.shock[..., t, :]).clamp_min(0), 0.5 * dose


def grade(fluid: Tensor) -> Tensor:
    """The true grade, 0, 1 or 2, of each amount of fluid."""
    return (fluid >= GRADE_EDGES[0]).long() + (fluid >= GRADE_EDGES[1])


def true_gain(cohort: Cohort, t: int, fluid: Tensor, drug: Tensor, draws: int = 32) -> Tensor:
    """The burden [N] that an injection at visit ``t`` is expected to spare in the months ahead.

    It knows the hidden state up to today. The future's luck is drawn afresh.
    """
    switches, shock = luck(stream(cohort.seed, 4, t), draws, len(fluid), AHEAD)
    active = cohort.active[:, t - 1, None] ^ (switches.cumsum(2) % 2 == 1)
    future, inject = cohort._replace(active=active, shock=shock), torch.arange(2.0)[:, None, None]
    burden = torch.zeros(2, draws, len(fluid))
    for month in range(AHEAD):
        fluid, drug = advance(future, month, fluid, drug, inject * (month == 0))
        burden += grade(fluid).sum(-1)
    return (burden[0] - burden[1]).mean(0)
