"""A chapter's slides as a reveal.js page that works offline."""

import base64
import io
from html import escape
from pathlib import Path

from nbformat import NotebookNode
from PIL import Image

from reprobook._markdown import plain
from reprobook.display.intervals import badge, interval_svg, whose
from reprobook.evidence.gates import provisional
from reprobook.evidence.record import Record
from reprobook.evidence.wording import effect_text
from reprobook.publish.chapter import Chapter
from reprobook.publish.course.lecture import Slide, lecture
from reprobook.publish.course.markup import block, inline, page
from reprobook.publish.course.verdicts import marks
from reprobook.publish.folders import copy_vendored
from reprobook.publish.notebook import about

__all__: list[str] = []

WIDE = 1.7  # a narrower picture stands beside its text, and not above it
LEGEND = "Bar: 95% interval. Dots: repeats. Grey: too small to matter. Right favours the claim."


def image(output: NotebookNode) -> str:
    data = "".join(output.data["image/png"].split())
    return f'<img src="data:image/png;base64,{escape(data)}" alt="{escape(about(output).alt)}">'


def _verdict(chapter: Chapter, record: Record, claim: Record) -> str:
    verdict = badge(claim["verdict"], provisional=provisional(record, claim))
    if claim["kind"] == "check" and claim["verdict"] != "untested":
        verdict = "met" if claim["verdict"] == "supported" else "<b>not met</b>"
    reason = claim.get("reason") or ""
    effect = reason[:1].upper() + reason[1:] or f"Effect {effect_text(claim)}: {claim['metric']}"
    warnings = "".join(f"<small><b>{escape(mark)}</b></small>" for mark in marks(chapter, claim))
    return (
        f'<div class="verdict"><div>{escape(claim["statement"])}'
        f"<small>{escape(whose(record, claim))}. {escape(effect)}</small>{warnings}</div>"
        f"<div>{interval_svg(claim)}</div><div>{verdict}</div></div>"
    )


def _verdicts(chapter: Chapter, claims: list[Record]) -> str:
    if not (claims and (record := chapter.record)):
        return ""
    legend = [LEGEND, "Provisional: no gate shows that the model learned.", chapter.caveat]
    legend[0] *= any(claim["interval"] for claim in claims)
    legend[1] *= any(provisional(record, claim) for claim in claims)
    rows = "".join(_verdict(chapter, record, claim) for claim in claims)
    return f"{rows}<p><small>{inline(' '.join(legend))}</small></p>"


def _content(chapter: Chapter, slide: Slide) -> str:
    text = f'<div class="text">{_verdicts(chapter, slide.verdicts)}{block(slide.text)}</div>'
    if not (output := slide.picture):
        return f'<div class="content">{text}</div>'
    width, height = Image.open(io.BytesIO(base64.b64decode(output.data["image/png"]))).size
    layout = "beside" if slide.text and width < WIDE * height else "above"
    picture = output.data["text/html"] if about(output).role == "slider" else image(output)
    return (
        f'<div class="content {layout}"><div class="picture" data-prevent-swipe>{picture}</div>'
        f"{text}</div>"
    )


def _opening(chapter: Chapter) -> Slide:
    details, paper = chapter.details, chapter.paper
    cited = paper and f"On *{plain(paper.title)}*, by {plain(paper.authors)}"
    lines = filter(None, (plain(details.get("summary", "")), cited, chapter.notice))
    goals = "".join(f"\n- {plain(goal)}" for goal in details.get("goals", []))
    return Slide(chapter.title, "\n\n".join(lines), goals and f"By the end, students can:{goals}")


def deck(chapter: Chapter, link: str) -> str:
    """`link` is the address of the chapter, from the deck."""
    slides, sections = [_opening(chapter), *lecture(chapter)], []
    for number, slide in enumerate(slides, 1):
        kind = "opening" if number == 1 else "words" * (not (slide.picture or slide.verdicts))
        sections.append(
            f'<section><div class="slide {kind}">'
            f"<h2>{inline(slide.title)}</h2>{_content(chapter, slide)}"
            f"<footer>{number} / {len(slides)}</footer></div>"
            f'<aside class="notes">{block(slide.notes)}</aside></section>'
        )
    parts = {"title": escape(chapter.title), "link": escape(link), "slides": "\n".join(sections)}
    return page("deck.html", **parts)


def copy_scripts(folder: Path) -> None:
    """What the decks in this folder share, with each other and with the handouts."""
    for library in ("mathjax", "reveal", "notes"):
        copy_vendored(library, folder / "vendor")
