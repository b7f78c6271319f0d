"""The front page's tiles, and the list of papers."""

import re
from collections.abc import Mapping, Sequence
from html import escape

from reprobook.evidence.gates import PAPERS, RECONSTRUCTIONS, counted
from reprobook.publish.chapter import Chapter
from reprobook.publish.site.pieces import SWITCH, block, chapter_link, citation, tally
from reprobook.publish.site.totals import some

__all__: list[str] = []


def opening(text: str, words: int = 28) -> str:
    """The first sentences that reach `words` words. A short one often gives only the set-up."""
    ends = re.finditer(r"(?<=[.?!])(?<!\bal\.)(?<!\bvs\.) (?=[A-Z“])", text)
    starts = (text[: end.start()] for end in ends)
    return next((start for start in starts if len(start.split()) >= words), text)


def size(chapters: Sequence[Chapter]) -> str:
    """The opening of the front page."""
    return (
        f"We rebuilt **{some(len(chapters), 'paper')}** at a scale that fits two CPU cores, and "
        "put their claims to tests that could fail."
    )


def _tile(part: str, chapter: Chapter) -> str:
    record, picture = chapter.record, ""
    if cover := chapter.cover():
        picture = (
            f'<img src="../_static/covers/{chapter.slug}.png" alt="{escape(cover[1])}" '
            'loading="lazy">'
        )
    question = escape(chapter.details.get("summary", ""))
    line = f"<p>{question}</p>"
    if record and counted(record) and record["findings"]:
        line = (
            f'<p class="rb-outcome">{escape(opening(record["findings"]))}</p>'
            f'<p class="rb-instead">{question}</p>'
        )
    return (
        f'<div class="rb-paper-tile"><div class="rb-head"><b>{chapter_link(chapter)}</b>'
        f"<small>{escape(part)}</small></div>{picture}{line}"
        f'<div class="rb-outcome">{tally(chapter, (PAPERS, RECONSTRUCTIONS))}</div></div>'
    )


def gallery(parts: Mapping[str, Sequence[Chapter]]) -> str:
    """A tile for each chapter, with the start of what it found or, failing that, its question."""
    tiles = "".join(_tile(part, chapter) for part, own in parts.items() for chapter in own)
    return block(f'{SWITCH}<div class="rb-tiles" data-pagefind-ignore>{tiles}</div>', "rb-front")


def bibliography(chapters: Sequence[Chapter]) -> str:
    cited = sorted((c for c in chapters if c.paper), key=lambda chapter: chapter.name.lower())
    items = "".join(f"<dt>{chapter_link(c)}</dt> <dd>{citation(c)}</dd> " for c in cited)
    return block(f"<dl>{items}</dl>", "rb-papers")
