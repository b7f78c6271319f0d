"""Comparing policies at equal numbers of injections."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from .clinic import YEAR, Course, burden, follow
from .disease import AHEAD, DECISIONS, LOADING, VISITS, Cohort, advance
from .reader import Reader

#: How much [N] a policy wants to inject at a visit, from the course so far and the visit's number.
Urge = Callable[[Course, int], Tensor]


def calendar_burden(cohort: Cohort, calendars: Tensor) -> Tensor:
    """The burden [C] left by giving everyone each of ``calendars`` [C, 12] of injections."""
    plans = torch.nn.functional.pad(calendars, (LOADING, AHEAD))
    plans[:, :LOADING] = 1
    fluid, drug = [cohort.start.expand(len(plans), -1, -1)], torch.zeros(())
    for t in range(VISITS - 1):
        after, drug = advance(cohort, t, fluid[-1], drug, plans[:, t, None])
        fluid.append(after)
    return burden(torch.stack(fluid, 2))


def best_calendar(cohort: Cohort, budget: int) -> Tensor:
    """The best [1, 12] of all the calendars with ``budget`` injections."""
    months = torch.tensor(list(combinations(range(DECISIONS), budget)))
    calendars = torch.zeros(len(months), DECISIONS).scatter(1, months, 1)
    burdens = torch.cat([calendar_burden(cohort, part) for part in calendars.split(32)])
    return calendars[None, burdens.argmin()]


def treat(cohort: Cohort, urge: Urge, dial: float) -> Course:
    return follow(cohort, lambda course, t: urge(course, t) > dial)


def at_budget(cohort: Cohort, urge: Urge, budget: int, dials: tuple[float, float]) -> float:
    """The burden left by injecting when ``urge`` passes a dial, ``budget`` times a year on average.

    The dial is found by bisection between ``dials``, from the injections alone. We interpolate
    between the last two, which is what giving each of them to some of the patients would leave.
    """
    always, never = calendar_burden(cohort, torch.tensor([[1.0], [0]]).repeat(1, DECISIONS))
    (low, high), more, fewer = dials, (float(DECISIONS), float(always)), (0.0, float(never))
    for _ in range(12):
        dial = (low + high) / 2
        course = treat(cohort, urge, dial)
        point = float(course.injected[:, YEAR].sum(1).float().mean()), float(burden(course.fluid))
        if point[0] >= budget:
            low, more = dial, point
        else:
            high, fewer = dial, point
        if more[0] - fewer[0] < 0.75 or abs(point[0] - budget) < 0.05:
            break
    return float(np.interp(budget, [fewer[0], more[0]], [fewer[1], more[1]]))


def seeing(reader: Reader, score: Callable[[Tensor, Tensor, Tensor], Tensor]) -> Urge:
    """An urge that sees only the record so far, and reads each scan once.

    ``score`` gets today's scans [N, 32, 32], features [N, t + 1, 48] and injections [N, t + 1].
    Today's injection is still false.
    """
    seen: list[Tensor] = []

    @torch.no_grad()
    def urge(course: Course, t: int) -> Tensor:
        if t == LOADING:
            seen.clear()
        seen.extend(reader.features(course.scans[:, len(seen) : t + 1]).unbind(1))
        features = torch.stack(seen, 1)
        injected = course.injected[:, : t + 1].to(features.device)
        return score(course.scans[:, t], features, injected).cpu()

    return urge
