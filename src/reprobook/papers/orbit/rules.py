"""What a record says, and the rules that any explanation of it must obey."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

import torch
from torch import Tensor

from reprobook.blocks.checks import check_counts, check_floats, check_mask, check_tensor

__all__: list[str] = []

#: The nine states [9, 2]: a grade of intraretinal and a grade of subretinal fluid.
STATES = torch.cartesian_prod(torch.arange(3), torch.arange(3))
UNRECORDED = -1


@dataclass(frozen=True)
class Notes:
    """What was written down for N patients at T visits. Every tensor is [N, T].

    ``outcome`` is 0 for dry and 1 for wet. ``trend`` is 0 for improved, 1 for stable and 2 for
    worse. In both, -1 means not recorded. ``months`` dates the visits, which are monthly without
    it. The first ``loading`` visits are injected whatever the eye looks like.
    """

    injected: Tensor
    outcome: Tensor
    trend: Tensor
    months: Tensor | None = None
    loading: int = 3

    def __post_init__(self) -> None:
        check_mask("injected", self.injected, "N", "T")
        check_counts(0, loading=self.loading)
        for name, codes, most in (("outcome", self.outcome, 1), ("trend", self.trend, 2)):
            check_tensor(name, codes, *self.injected.shape)
            if codes.is_floating_point() or codes.min() < UNRECORDED or codes.max() > most:
                raise ValueError(f"{name} must hold integers from -1 to {most}")
        if self.months is not None:
            check_floats("months", self.months, *self.injected.shape)
            if (self.months.diff(dim=1) <= 0).any():
                raise ValueError("months must increase from each visit to the next")


class Visit(NamedTuple):
    """The notes as a rule sees them. Each field is [N, T, 1, 1]."""

    injected: Tensor
    outcome: Tensor
    trend: Tensor
    gap: Tensor  # months since the visit before
    loading: Tensor  # whether this is a loading visit


#: From the grades ``before`` [9, 1, 2] and ``now`` [1, 9, 2], whether each pair is acceptable.
Rule = Callable[[Tensor, Tensor, Visit], Tensor]


def outcome_rule(before: Tensor, now: Tensor, visit: Visit) -> Tensor:
    """A dry eye has no fluid, and a wet one has some."""
    return (visit.outcome == UNRECORDED) | (visit.outcome == (now.sum(-1) > 0))


def trend_rule(before: Tensor, now: Tensor, visit: Visit) -> Tensor:
    """A recorded trend is the direction in which the total grade moved."""
    return (visit.trend == UNRECORDED) | (visit.trend - 1 == (now - before).sum(-1).sign())


def clinical_rule(before: Tensor, now: Tensor, visit: Visit) -> Tensor:
    """After loading, an injection means fluid at this visit or the one before."""
    return ~visit.injected | visit.loading | ((now + before).sum(-1) > 0)


def temporal_rule(before: Tensor, now: Tensor, visit: Visit) -> Tensor:
    """No grade moves by two between monthly visits."""
    return (visit.gap > 1.5) | ((now - before).abs().amax(-1) < 2)


RULES: Mapping[str, Rule] = MappingProxyType(
    {
        "outcome": outcome_rule,
        "trend": trend_rule,
        "clinical": clinical_rule,
        "temporal": temporal_rule,
    }
)


def rule_masks(notes: Notes, rules: Mapping[str, Rule]) -> Tensor:
    """Whether each rule accepts each step from one state to the next: [rules, N, T, 9, 9]."""
    if not isinstance(rules, Mapping) or not all(map(callable, rules.values())):
        raise TypeError("rules must map names to functions, as RULES does")
    shape, device = notes.injected.shape, notes.injected.device
    index = torch.arange(shape[1], device=device).expand(shape)
    months = index if notes.months is None else notes.months
    gap = months.diff(dim=1, prepend=months[:, :1] - torch.inf)
    fields = notes.injected, notes.outcome, notes.trend, gap, index < notes.loading
    visit, states = Visit(*(field[..., None, None] for field in fields)), STATES.to(device)
    masks = torch.ones(len(rules), *shape, 9, 9, dtype=torch.bool, device=device)
    for mask, (name, rule) in zip(masks, rules.items(), strict=True):
        verdict = rule(states[:, None], states[None], visit)
        if not isinstance(verdict, Tensor) or verdict.dtype != torch.bool:
            raise TypeError(f"the rule {name!r} must return a boolean tensor")
        mask &= verdict
    return masks
