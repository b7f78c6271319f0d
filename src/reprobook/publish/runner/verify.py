"""The `verify` command: the same experiment again, beside the published verdicts."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from reprobook.evidence.gates import failed_checks
from reprobook.evidence.handover import run_cache
from reprobook.evidence.record import Record
from reprobook.evidence.wording import effect_text
from reprobook.publish.book import Book, BookError
from reprobook.publish.console import tell
from reprobook.publish.runner.edition import Edition
from reprobook.publish.runner.freshness import reusing
from reprobook.publish.runner.job import Job
from reprobook.publish.runner.planning import announce, check_folder, plan_jobs
from reprobook.publish.runner.replication import Pair
from reprobook.publish.runner.report import keep_in_folder
from reprobook.publish.runner.results import Place
from reprobook.publish.runner.runners import Runner, run_all

__all__: list[str] = []


def verify(
    book: Book,
    slugs: Sequence[str],
    runner: Runner,
    seed: int | None,
    overrides: Mapping[str, Any],
    out: Path,
    timeout: int | None,
) -> int:
    """Return 1 if a run or a check fails, or if a verdict flips between supported and opposite.

    With no `seed`, the published seeds are trained from nothing, and an effect that leaves what
    the intervals allow fails too.
    """
    if "seed" in overrides:
        raise BookError("give verify its seed with --seed")
    jobs = plan_jobs(book, slugs, "book", {**overrides, **({} if seed is None else {"seed": seed})})
    published = {job.slug: _published(job, seed) for job in jobs}
    check_folder(book, out)
    if seed is not None:
        jobs = [reusing(job, Place.inside(out, job.slug)) for job in jobs]
    else:
        for job in jobs:
            if (cache := run_cache(book.root, job.slug, job.profile)).exists():
                shutil.rmtree(cache)
    announce(jobs)
    for job in jobs:
        if Edition(book).why_stale(Job.plan(book, job.slug)):
            tell(f"{job.slug} is stale, so a difference may come from the code and not the seeds.")
    troubled = False
    with closing(run_all(jobs, runner, timeout)) as finished:
        for job, outcome in finished:
            try:
                new = keep_in_folder(job, outcome, out)
                troubled |= not _compare(published[job.slug], new, same_seeds=seed is None)
            except BookError as error:
                tell(str(error), error=True)
                troubled = True
    return int(troubled)


def _published(job: Job, seed: int | None) -> Record:
    if (record := job.published()) is None:
        raise BookError(f"{job.slug} has no published run to verify; run `reprobook build` first")
    used = record.get("seeds") or [record["parameters"]["seed"]]
    if seed is not None and seed <= max(used) and min(used) < seed + len(used):
        raise BookError(
            f"{job.slug} was published on seeds {min(used)} to {max(used)}; "
            f"choose --seed {max(used) + 1} or more"
        )
    return record


def _compare(published: Record, new: Record, *, same_seeds: bool) -> bool:
    if not same_seeds and (shared := sorted(set(published.get("seeds", [])) & set(new["seeds"]))):
        raise BookError(f"{new['chapter']} reused the published seeds {shared}; raise --seed")
    before = {claim["id"]: claim for claim in published["claims"]}
    rows = [("claim", "published", f"from seed {new['seeds'][0]}", "")]
    same, troubled = 0, False
    for claim in new["claims"]:
        old = before.get(claim["id"])
        verdicts = {claim["verdict"], old and old["verdict"]}
        flip = verdicts == {"supported", "opposite"}
        moved = same_seeds and old is not None and Pair(old, claim).apart
        same, troubled = same + (len(verdicts) == 1), troubled or flip or moved
        mark = "same" if len(verdicts) == 1 else "differs"
        mark = "FLIPPED" if flip else "MOVED" if moved else mark
        texts = [f"{c['verdict']} {effect_text(c)}" if c else "absent" for c in (old, claim)]
        rows.append((claim["id"], texts[0], texts[1], mark))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        tell("  " + "  ".join(map(str.ljust, row, widths)).rstrip())
    tell(f"  {same} of {len(new['claims'])} verdicts agree")
    if same_seeds and new.get("stored") and new["stored"] == published.get("stored"):
        tell("  Its measurements are the stored ones, byte for byte.")
    return not (troubled or failed_checks(new["claims"]))
