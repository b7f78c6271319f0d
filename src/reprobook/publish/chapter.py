"""A chapter as the site and the course pack see it: its text, its outputs and its verdicts."""

import base64
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from reprobook._files import write_whole
from reprobook.evidence.record import DEMONSTRATIONS, Record, read_record
from reprobook.publish.book import Book, BookError, concerning
from reprobook.publish.edition import Edition
from reprobook.publish.freshness import fingerprint, sources, why_stale
from reprobook.publish.job import CELL_TIMEOUT, Job, plan_jobs
from reprobook.publish.notebook import (
    about,
    dump_notebook,
    outputs,
    read_notebook,
    title,
    with_outputs,
)

__all__: list[str] = []


@dataclass(frozen=True)
class Chapter:
    slug: str
    title: str
    notebook: NotebookNode
    record: Record | None = None  # the one whose verdicts are shown
    notice: str = ""  # in Markdown: how the page falls short of a fresh published run

    @property
    def details(self) -> dict[str, Any]:
        """The notebook's own metadata: paper, summary, goals, prerequisites, download_mb."""
        return dict(self.notebook.metadata.get("reprobook", {}))

    def cover(self) -> tuple[bytes, str] | None:
        """The PNG and alt text of the cover figure, or else of the first one."""
        figures = [o for o in outputs(self.notebook) if about(o).get("role") == "figure"]
        for output in sorted(figures, key=lambda figure: not about(figure).cover):
            return base64.b64decode(output.data["image/png"]), about(output).alt
        return None


def load_chapters(edition: Edition) -> list[Chapter]:
    """Each chapter with this edition's run if it has one, and otherwise the published run."""
    jobs = plan_jobs(edition.book, (), edition.profile, edition.overrides)
    return [_load(edition, job) for job in jobs]


def _load(edition: Edition, job: Job) -> Chapter:
    with concerning(job.slug):
        name = title(job.notebook)
    files = edition.aside(job.slug)
    if not why_stale(job.sources, *files):
        notebook = with_outputs(job.notebook, read_notebook(files[0]))
        if job.profile in DEMONSTRATIONS:
            notice = (
                f"The outputs below are a demonstration at the `{job.profile}` profile. "
                "Any verdicts are those of the published run."
            )
            return Chapter(job.slug, name, notebook, job.published(), notice)
        why = "lacked data that it had" if edition.is_published else "has other parameters"
        notice = f"This is not the published run: it {why}."
        return Chapter(job.slug, name, notebook, read_record(files[1]), notice)
    published, notice = Job.plan(job.book, job.slug), ""
    if not any(outputs(job.notebook)):
        notice = (
            f"This chapter has not been run in this copy: `reprobook build {job.slug}` does it."
        )
    elif why_stale(published.sources, job.book.notebook(job.slug), job.book.record(job.slug)):
        notice = "The code has changed since these results were computed."
    return Chapter(job.slug, name, job.notebook, job.published(), notice)


def load_lesson(book: Book, path: Path) -> Chapter:
    """A short notebook in `book/`, such as the primer. It makes no claims, and is run here."""
    from reprobook.publish.kernel import NotebookFailure, run_notebook

    source = read_notebook(path)
    cached = book.build / "lessons" / f"{path.stem}-{fingerprint(sources(source, {}))}.ipynb"
    with concerning(path.name):
        if not cached.is_file():
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                try:
                    executed = run_notebook(
                        source,
                        {},
                        folder=Path(folder),
                        environment={"REPROBOOK_RECORD": str(Path(folder) / "record.json")},
                        timeout=CELL_TIMEOUT,
                        report=lambda _: None,
                    )
                except NotebookFailure as failure:
                    raise BookError(str(failure)) from failure
            write_whole({cached: dump_notebook(executed)})
        return Chapter(path.stem, title(source), with_outputs(source, read_notebook(cached)))
