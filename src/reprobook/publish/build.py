"""The `build` and `status` commands."""

from collections.abc import Callable, Sequence
from contextlib import closing

from reprobook.publish.book import Book, BookError
from reprobook.publish.citations import check_citations
from reprobook.publish.console import tell
from reprobook.publish.runner.edition import Edition
from reprobook.publish.runner.freshness import Reason, explain
from reprobook.publish.runner.job import Job
from reprobook.publish.runner.lock import exclusive
from reprobook.publish.runner.memo import Memo
from reprobook.publish.runner.planning import announce, plan_jobs, total_seconds
from reprobook.publish.runner.report import conclude
from reprobook.publish.runner.results import Result
from reprobook.publish.runner.runners import Runner, run_all

__all__: list[str] = []

UNASKED_SECONDS = 600  # the most training that a build begins when no chapter is named


def build(
    edition: Edition,
    slugs: Sequence[str],
    runner: Runner,
    *,
    rerun: bool,
    run: bool,
    timeout: int | None,
) -> int:
    """Run the stale chapters and render the site. Return the exit status."""
    book = edition.book
    plan_jobs(book, slugs, edition.profile, edition.overrides)  # refuse before waiting
    check_citations(book, [])
    with exclusive(book):
        jobs = plan_jobs(book, slugs, edition.profile, edition.overrides)
        if rerun:
            for job in jobs:
                edition.mark_for_rerun(job.slug)
        stale = {job.slug: explain(why) for job in jobs if (why := edition.why_stale(job))}
        jobs = [edition.reusing(job) for job in jobs if job.slug in stale]
        if not stale:
            tell(f"Nothing to run: {'these chapters are' if slugs else 'every chapter is'} fresh.")
        elif not run:
            tell(f"Stale, and not run because of --no-run: {', '.join(stale)}")
        elif jobs := (jobs if slugs else _without_long_training(edition, jobs, stale)):
            announce(jobs, stale)
            with closing(run_all(jobs, runner, timeout)) as finished:
                failed = [
                    job.slug for job, ran in finished if not _keep(edition, job, ran, timeout)
                ]
            if failed:
                tell(
                    f"The build failed in {', '.join(failed)}. The site is as it was; "
                    "`build --no-run` renders it from the runs that exist.",
                    error=True,
                )
                return 1
        from reprobook.publish.site.render import render_site

        tell("Rendering the site.")
        render_site(edition)
    tell(f"The site is {book.shown(edition.site / 'index.html')}")
    return 0


def _without_long_training(edition: Edition, jobs: list[Job], why: dict[str, str]) -> list[Job]:
    """Long training begins only when it is asked for: by name, by profile or with --rerun."""
    unasked = [job for job in jobs if not (job.kept or edition.is_marked(job.slug))]
    if not edition.is_published or total_seconds(unasked) <= UNASKED_SECONDS:
        return jobs
    announce(unasked, why, "Stale, and too long to train unasked,")
    names = [job.slug for job in unasked]
    tell(f"Their pages say that they are stale. To train them: reprobook build {' '.join(names)}")
    return [job for job in jobs if job.slug not in names]


def _keep(edition: Edition, job: Job, outcome: Callable[[], Result], timeout: int | None) -> bool:
    try:
        edition.keep(job, conclude(job, outcome), timeout)
    except BookError as error:
        tell(str(error), error=True)
        return False
    except OSError as error:
        tell(f"{job.slug} failed: {error}", error=True)
        return False
    return True


def status(book: Book, slugs: Sequence[str]) -> int:
    """Print whether each published chapter is fresh. Return the exit status."""
    failing, memo = False, Memo(book)
    for slug in book.slugs(slugs):
        try:
            reasons = Edition(book).why_stale(Job.plan(book, slug, memo=memo))
        except BookError as error:
            reasons = [Reason(str(error))]
        cheap = " (no training needed)" * (not any(reason.trains for reason in reasons))
        tell(f"{slug:14}" + (f"stale: {explain(reasons)}{cheap}" if reasons else "fresh"))
        failing |= bool(reasons)
    return int(failing)
