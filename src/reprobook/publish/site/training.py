"""How the headline effects moved with the length of training, from their stored courses."""

from collections.abc import Sequence

from reprobook._markdown import markdown_table, plain
from reprobook.evidence.record import Record
from reprobook.publish.chapter import Chapter
from reprobook.publish.site.pieces import headlines, markdown_link
from reprobook.publish.site.totals import some

__all__: list[str] = []


def _early(claim: Record) -> tuple[float, float]:
    """The share of the run at its first measurement after the start, and the effect there."""
    steps, effects = claim["course"]["steps"], claim["course"]["estimates"]
    return next((step / steps[-1], e) for step, e in zip(steps, effects, strict=True) if step > 0)


def _turned(claim: Record) -> bool:
    """Whether a clear verdict's effect began on the other side of its threshold."""
    early, late = (x - claim["threshold"] for x in (_early(claim)[1], claim["estimate"]))
    return claim["verdict"] in ("supported", "opposite") and early * late < 0


def _row(chapter: Chapter, claim: Record) -> list[str]:
    share, effect = _early(claim)
    early, late = (f"{x:+.3g}".replace("-", "−") for x in (effect, claim["estimate"]))
    said = plain(f"{claim['statement']} ({claim['metric']})")
    return [markdown_link(chapter), said, f"{early} at {share:.0%}", f"{late}, {claim['verdict']}"]


def training(chapters: Sequence[Chapter]) -> str:
    followed = [
        (chapter, claim)
        for chapter in chapters
        for claim in (headlines(chapter.record) if chapter.record else [])
        if claim.get("course") and claim["interval"] and _early(claim)[0] < 1
    ]
    if not followed:
        return "No headline test was measured at more than one point of its training."
    moved = sum(not c["interval"][0] <= _early(c)[1] <= c["interval"][1] for _, c in followed)
    rows = [_row(chapter, claim) for chapter, claim in followed if _turned(claim)]
    head = ["Chapter", "Claim", "Effect early in the run", "At the end"]
    return (
        f"We followed {some(len(followed), 'headline test')} through training. In **{moved}**, the "
        "first effect that we measured lay outside the final interval. In "
        f"**{len(rows)}**, a clear verdict's effect began on the other side of its threshold."
        + f"\n\n{markdown_table(head, rows)}"
        * bool(rows)
    )
