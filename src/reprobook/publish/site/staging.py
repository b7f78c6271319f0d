"""The folder that Jupyter Book renders: the book's pages, with what is generated put in."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import yaml

from reprobook._files import write_whole
from reprobook.publish.book import Book, BookError, read_yaml, unknown
from reprobook.publish.chapter import Chapter, load_chapters, load_lesson
from reprobook.publish.folders import copy_vendored
from reprobook.publish.notebook import dump_notebook
from reprobook.publish.recipes import load_recipes
from reprobook.publish.repository import Repository
from reprobook.publish.runner.edition import Edition
from reprobook.publish.shipping import ignored, listed_notebooks, listed_pages, publishable
from reprobook.publish.site import closing, gallery, offers, scoreboard
from reprobook.publish.site.agreement import agreement, differences
from reprobook.publish.site.api import api_pages
from reprobook.publish.site.card import card, ways_in
from reprobook.publish.site.chapter_page import chapter_page
from reprobook.publish.site.pieces import block
from reprobook.publish.site.totals import summary
from reprobook.publish.site.training import training

__all__: list[str] = []

PLACEHOLDER = re.compile(r"^<!-- reprobook: (\w+) -->$", re.MULTILINE)


@dataclass(frozen=True)
class Contents:
    """What a site is made from."""

    book: Book
    repository: Repository
    chapters: list[Chapter]
    lessons: list[Chapter]
    recipes: dict[str, Chapter]
    files: list[Path]  # Sphinx publishes only the listed pages, what they name, and the assets

    @classmethod
    def of(cls, edition: Edition) -> "Contents":
        book, root = edition.book, edition.book.root
        chapters, pages = load_chapters(edition), listed_pages(root)
        for page in ignored(root, pages):
            raise BookError(
                f"_toc.yml lists {book.shown(page)}, but git ignores it, so it is not published. "
                "Take it off one of the two lists."
            )
        shown = set(publishable(root, (root / path for c in chapters for path in c.data)))
        chapters = [
            replace(c, data=tuple(p for p in c.data if root / p in shown)) for c in chapters
        ]
        lessons = [load_lesson(book, path) for path in listed_notebooks(root, "book")]
        others = (path for path in sorted(root.glob("book/**/*")) if path.suffix != ".ipynb")
        files = publishable(root, [root / "_toc.yml", *pages, *others])
        return cls(book, Repository.of(book), chapters, lessons, load_recipes(book), files)


def _config(contents: Contents) -> str:
    config = read_yaml(contents.book.root / "_config.yml")
    section = config.get("repository")
    address = {"url": contents.repository.address or ""}
    repository = (section if isinstance(section, dict) else {}) | address
    return yaml.safe_dump(config | {"repository": repository, "only_build_toc_files": True})


def _generators(contents: Contents, stage: Path, served: Path) -> Mapping[str, Callable[[], str]]:
    chapters = contents.chapters
    by_slug = {chapter.slug: chapter for chapter in chapters}
    parts = {part: [by_slug[s] for s in slugs] for part, slugs in contents.book.parts().items()}

    def api() -> str:
        pages = api_pages(chapters)
        write_whole({stage / "book" / "api" / name: text for name, text in pages.items()})
        return "```{tableofcontents}\n```"

    def recipes() -> str:
        items = "".join(f"<li>{link}</li>" for link in offers.recipe_links(contents.recipes))
        return block(f"<ul>{items}</ul>", "rb-recipes")

    return {
        "size": partial(gallery.size, chapters),
        "summary": partial(summary, chapters),
        "gallery": partial(gallery.gallery, parts),
        "papers": partial(gallery.bibliography, chapters),
        "totals": partial(scoreboard.counts, chapters),
        "chance": partial(scoreboard.chance, chapters),
        "scoreboard": partial(scoreboard.scoreboard, parts),
        "agreement": partial(agreement, chapters),
        "differences": partial(differences, chapters),
        "training": partial(training, chapters),
        "syllabus": partial(offers.syllabus, chapters, served),
        "install": partial(offers.install, contents.repository),
        "recipes": recipes,
        "api": api,
        **closing.generators(chapters),
    }


def stage_pages(contents: Contents, stage: Path, served: Path) -> None:
    """Write the sources to `stage`. `served` has the files that the site offers beside them."""
    root, repository = contents.book.root, contents.repository
    copies = {stage / path.relative_to(root): path.read_bytes() for path in contents.files}
    write_whole({**copies, stage / "_config.yml": _config(contents)})
    copy_vendored("mathjax", (assets := stage / "book" / "assets") / "vendor")
    for chapter in contents.chapters:
        if cover := chapter.cover():
            write_whole({assets / "covers" / f"{chapter.slug}.png": cover[0]})

    def ways(lesson: Chapter, top: str) -> str:
        return block(ways_in(lesson, repository, served, top), "rb-ways")

    tops = [
        *(
            (c, f"notebooks/{c.slug}", card(c, repository, served, contents.recipes))
            for c in contents.chapters
        ),
        *((c, f"book/{c.slug}", ways(c, "../")) for c in contents.lessons),
        *((c, f"book/recipes/{name}", ways(c, "../../")) for name, c in contents.recipes.items()),
    ]
    for chapter, name, top in tops:
        path = stage / f"{name}.ipynb"
        write_whole({path: dump_notebook(chapter_page(chapter, top, path.parent))})

    generators = _generators(contents, stage, served)
    taught = {chapter.slug: chapter for chapter in contents.chapters + contents.lessons}

    def generate(match: re.Match[str]) -> str:
        if match[1] not in generators:
            raise unknown("placeholder", match[1], generators)
        return generators[match[1]]()

    for page in sorted((stage / "book").glob("*.md")):
        text = offers.with_materials(page.read_text(encoding="utf-8"), taught, served)
        write_whole({page: PLACEHOLDER.sub(generate, text)})
