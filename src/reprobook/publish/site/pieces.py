"""The HTML that tiles, cards, the scoreboard and the closing page share."""

from collections import Counter
from collections.abc import Iterable
from html import escape

from reprobook._markdown import plain
from reprobook.display.intervals import badge
from reprobook.evidence.claims import VERDICTS
from reprobook.evidence.gates import OURS, PAPERS, RECONSTRUCTIONS, counted, owner, tests
from reprobook.evidence.record import Record
from reprobook.publish.chapter import Chapter
from reprobook.publish.site.totals import some

__all__: list[str] = []

WHOSE = {PAPERS: "The paper's claims", RECONSTRUCTIONS: "On our reconstruction", OURS: "Our claims"}
MARK = ' <small class="rb-mark">(did not repeat)</small>'
SWITCH = (
    '<label class="rb-switch" data-pagefind-ignore><input type="checkbox" role="switch"> '
    "Hide the findings</label>"
)


def block(html: str, classes: str) -> str:
    """HTML as one block of a Markdown page, in which neither Markdown nor maths is read."""
    return f'<div class="{classes} tex2jax_ignore mathjax_ignore">{" ".join(html.split())}</div>'


def anchor(address: str, text: str, *, download: bool = False) -> str:
    return f'<a href="{escape(address)}"{" download" * download}>{escape(text)}</a>'


def chapter_link(chapter: Chapter) -> str:
    return anchor(f"../notebooks/{chapter.slug}.html", chapter.name)


def markdown_link(chapter: Chapter) -> str:
    return f"[{plain(chapter.name)}](../notebooks/{chapter.slug}.ipynb)"


def evidence_links(chapter: Chapter, page: str = "") -> dict[str, str]:
    """By id: the claim's figure or, if no finding names one, its row of the verdict table."""
    shown = chapter.evidence()
    ids = [claim["id"] for claim in chapter.record["claims"]] if chapter.record else []
    return {id: f"{page}#{'evidence' if id in shown else 'claim'}-{id}" for id in ids}


def headlines(record: Record) -> list[Record]:
    """Those that count."""
    return [claim for claim in counted(record) if claim["headline"]]


def uncounted(record: Record) -> list[Record]:
    kept = counted(record)
    return [claim for claim in tests(record) if claim not in kept]


def uncounted_badge(record: Record) -> str:
    """Their number alone. Their verdicts are shown only beside their intervals and a warning."""
    number = len(uncounted(record))
    return badge("untested", some(number, "test"), provisional=True) * bool(number)


def tally(chapter: Chapter, owners: Iterable[str]) -> str:
    """The headline verdicts, with a line for each owner that has any."""
    if not (record := chapter.record):
        return "<p>Not run yet.</p>"
    lines = []
    for whose in owners:
        own = (claim for claim in headlines(record) if owner(record, claim) == whose)
        count = Counter((claim["verdict"], claim["id"] in chapter.marks) for claim in own)
        badges = [
            f"<span>{badge(verdict, f'{count[verdict, marked]} {verdict}')}{MARK * marked}</span>"
            for verdict in VERDICTS
            for marked in (False, True)
            if count[verdict, marked]
        ]
        lines += [f"<small>{WHOSE[whose]}</small> {' '.join(badges)}"] * bool(badges)
    if provisional := uncounted_badge(record):
        lines.append(f"{provisional} <small>in no total</small>")
    lines += [f"<small>{escape(chapter.caveat)}</small>"] * bool(chapter.caveat)
    return "".join(f'<p class="rb-tally">{line}</p>' for line in lines)


def verdict_list(chapter: Chapter, claims: Iterable[tuple[Record, str]], page: str = "") -> str:
    """For each claim and its note: the verdict, and the statement linked to its evidence."""
    links, items = evidence_links(chapter, page), []
    provisional = uncounted(chapter.record) if chapter.record else []
    for claim, note in claims:
        mark = chapter.marks.get(claim["id"], "")
        items.append(
            f"<li>{badge(claim['verdict'], provisional=claim in provisional)} <span>"
            f"{anchor(links[claim['id']], claim['statement'])} <small>{escape(note)}</small>"
            + f' <small class="rb-mark">{escape(mark)}</small>' * bool(mark)
            + "</span></li>"
        )
    return f'<ul class="rb-claims">{"".join(items)}</ul>'


def citation(chapter: Chapter) -> str:
    """The paper's title, linked, then its authors and where it appeared."""
    if not (paper := chapter.paper):
        return ""
    title = anchor(paper.address, paper.title) if paper.address else escape(paper.title)
    rest = (paper.authors, paper.venue, f"arXiv {paper.arxiv}" * bool(paper.arxiv))
    return f"<cite>{title}</cite> <small>{escape(' · '.join(filter(None, rest)))}</small>"
