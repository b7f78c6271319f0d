"""Monthly visits under a policy, and the little that gets written down."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from reprobook.papers.orbit import RULES, Notes
from reprobook.papers.orbit.rules import rule_masks

from .disease import AHEAD, GRADE_EDGES, LOADING, VISITS, Cohort, advance, grade, stream
from .scans import SIDE, scan

YEAR = slice(LOADING, VISITS - AHEAD)  # the visits with a decision


class Course(NamedTuple):
    """What happened to a cohort. A learner may see only the first two."""

    scans: Tensor  # [N, T, 32, 32]
    injected: Tensor  # [N, T], boolean
    fluid: Tensor  # [N, T, 2], at each visit
    drug: Tensor  # [N, T], before that visit's injection


#: Whom [N] to inject at a visit, from the course so far and the visit's number.
Policy = Callable[[Course, int], Tensor]


def clinician(cohort: Cohort, whim: float) -> Policy:
    """Injects the eyes that look wet, except that a coin decides with chance ``whim``."""

    def policy(course: Course, t: int) -> Tensor:
        generator, wettest = stream(cohort.seed, 2, t), course.fluid[:, t].amax(1)
        seen = wettest + 0.15 * torch.randn(len(wettest), generator=generator)
        mood, coin = torch.rand(2, len(wettest), generator=generator)
        return torch.where(mood < whim, coin < 0.5, seen >= GRADE_EDGES[0])

    return policy


def follow(cohort: Cohort, policy: Policy, *, other_scanner: bool = False) -> Course:
    """Give the loading doses, treat by ``policy`` for a year, and measure for three more months."""
    count = len(cohort.start)
    course = Course(
        torch.zeros(count, VISITS, SIDE, SIDE),
        torch.zeros(count, VISITS, dtype=torch.bool),
        torch.zeros(count, VISITS, 2),
        torch.zeros(count, VISITS),
    )
    fluid, drug = cohort.start, torch.zeros(count)
    for t in range(VISITS):
        course.fluid[:, t], course.drug[:, t] = fluid, drug
        course.scans[:, t] = scan(cohort, t, fluid, other_scanner=other_scanner)
        course.injected[:, t] = policy(course, t) if YEAR.start <= t < YEAR.stop else t < LOADING
        fluid, drug = advance(cohort, t, fluid, drug, course.injected[:, t])
    return course


def burden(fluid: Tensor) -> Tensor:
    """The mean total grade [...] of ``fluid`` [..., N, T, 2], after the first decision."""
    return grade(fluid[..., LOADING + 1 :, :]).sum(-1).float().mean((-2, -1))


def keep_notes(course: Course, seed: int, density: float = 0.25, errors: float = 0.05) -> Notes:
    """Note outcome and trend at a share ``density`` of visits, each wrong at rate ``errors``."""
    total = grade(course.fluid).sum(2)
    noted, slip, lapse, side = torch.rand(4, *total.shape, generator=stream(seed, 3))
    outcome = ((total > 0) ^ (slip < errors)).long()
    trend = total.diff(dim=1, prepend=total[:, :1]).sign() + 1
    trend = (trend + (lapse < errors) * (1 + (side < 0.5))) % 3
    trend[:, 0] = -1
    outcome, trend = (entry.masked_fill(noted >= density, -1) for entry in (outcome, trend))
    return Notes(course.injected, outcome, trend)


def illogical(grades: Tensor, notes: Notes) -> float:
    """The per cent of steps in ``grades`` [N, T, 2] that break the clinical or temporal rule."""
    allowed = rule_masks(notes, {name: RULES[name] for name in ("clinical", "temporal")}).all(0)
    state = 3 * grades[..., 0] + grades[..., 1]
    step = 9 * state[:, :-1] + state[:, 1:]
    return 100 * (~allowed[:, 1:].flatten(2).gather(2, step[..., None])).float().mean().item()
