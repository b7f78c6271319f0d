"""How the verdicts that count fared on fresh seeds."""

from collections.abc import Sequence

from reprobook._markdown import markdown_table, plain
from reprobook.evidence.wording import effect_text
from reprobook.publish.chapter import Chapter
from reprobook.publish.site.pieces import markdown_link
from reprobook.publish.site.totals import some, totals

__all__: list[str] = []

HOW = "`reprobook verify --out data/replications`"


def _where(chapters: Sequence[Chapter]) -> str:
    """The chapters with more than one test far apart, the most first."""
    apart = [([pair.apart for _, pair in totals([c]).pairs], c) for c in chapters]
    named = [
        f"{markdown_link(chapter)} ({sum(flags)} of {len(flags)})"
        for flags, chapter in sorted(apart, key=lambda row: -sum(row[0]))
        if sum(flags) > 1
    ]
    return f" The chapters with more than one are: {', '.join(named)}." if named else ""


def agreement(chapters: Sequence[Chapter]) -> str:
    found = totals(chapters)
    if not (pairs := [pair for _, pair in found.pairs]):
        return f"No verdict that counts has been repeated on fresh seeds. {HOW} does it."
    repeated = len({chapter.slug for chapter, _ in found.pairs})
    differing = [pair for pair in pairs if not pair.same]
    same = len(pairs) - len(differing)
    text = (
        f"We ran {some(repeated, 'chapter')} again, on seeds that the published runs did not use. "
        f"**{same} of {some(len(pairs), 'verdict')} repeated.**"
        + " Provisional tests are left out."
        * bool(found.left_out)
    )
    if differing:
        unsure = sum("inconclusive" in pair.verdicts for pair in differing)
        text += (
            f" Of the {len(differing)} that did not, {unsure} came out `inconclusive` in one of "
            f"the two runs, and {sum(pair.flipped for pair in pairs)} changed between `supported` "
            "and `opposite`. The book shows the published run's verdict, with a mark."
        )
    for chapter in chapters:
        again = [pair.again for _, pair in totals([chapter]).pairs]
        if reasons := [c.get("reason") or "" for c in again if c["verdict"] == "untested"]:
            text += (
                f" In {markdown_link(chapter)}, the repetition gave {some(len(reasons), 'test')} "
                f"no verdict ({plain('; '.join(dict.fromkeys(reasons)))})."
            )
    compared = [pair for pair in pairs if all(claim["interval"] for claim in pair)]
    return (
        f"{text}\n\n"
        "A verdict can change when an interval barely moves, so we also compare the effects. In "
        f"**{sum(pair.apart for pair in compared)} of {len(compared)}** tests they lie further "
        "apart than their two intervals allow. If the intervals covered everything that a new "
        f"seed changes, chance would give at most one in twenty.{_where(chapters)}"
    )


def differences(chapters: Sequence[Chapter]) -> str:
    """The tests whose verdict changed, or whose effect moved by more than its intervals allow."""
    rows = [
        [
            markdown_link(chapter),
            plain(pair.published["statement"]),
            *(f"{claim['verdict']}: {effect_text(claim)}" for claim in pair),
            "yes" if pair.apart else "no",
        ]
        for chapter, pair in totals(chapters).pairs
        if pair.apart or not pair.same
    ]
    head = ["Chapter", "Claim", "Published", "Fresh seeds", "Far apart"]
    return markdown_table(head, rows) if rows else "There are none."
