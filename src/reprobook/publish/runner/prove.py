"""The `prove` command: keep a chapter's runs through a refactor that changes no measurement."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from reprobook import _files
from reprobook.evidence.record import Record, RecordError, dump_record, edited, read_record, sealed
from reprobook.publish.book import Book, BookError, concerning
from reprobook.publish.console import tell
from reprobook.publish.notebook import output_digest, read_notebook
from reprobook.publish.repository import git
from reprobook.publish.runner import changes
from reprobook.publish.runner.fingerprints import CELLS, experiment, fingerprint, is_split
from reprobook.publish.runner.freshness import why_retrain
from reprobook.publish.runner.job import Job
from reprobook.publish.runner.lock import exclusive
from reprobook.publish.runner.parameters import resolve
from reprobook.publish.runner.replication import repeats, repetition_place
from reprobook.publish.runner.results import Place, checksums, read_stored

__all__: list[str] = []

MOST_COMMITS = 10
QUICK = "notebooks/profiles/quick.yml"


def prove(book: Book, slugs: Sequence[str]) -> int:
    """Return 1 if any chapter whose experiment was edited could not be proved unchanged."""
    failed = False
    with exclusive(book):
        for slug in book.slugs(slugs):
            try:
                with concerning(f"{slug} is not proved"), tempfile.TemporaryDirectory() as folder:
                    tell(f"{slug}: {_prove(Job.plan(book, slug), Path(folder).resolve())}")
            except BookError as error:
                tell(f"{error}\n  `reprobook build {slug}` trains it again.", error=True)
                failed = True
    return int(failed)


def _package(book: Book) -> Path:
    return book.root / "src" / "reprobook"


def _command(book: Book, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Run reprobook in a scratch copy, with that copy's library and modules."""
    paths = filter(None, (str(book.root / "src"), os.environ.get("PYTHONPATH")))
    return subprocess.run(
        [sys.executable, "-m", "reprobook", *arguments],
        cwd=book.root,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(paths), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )


def _with_library(copy: Book) -> Book:
    if not (_package(copy) / "__init__.py").is_file():
        unused = shutil.ignore_patterns("_book", "__pycache__")
        shutil.copytree(_files.PACKAGE, _package(copy), ignore=unused, dirs_exist_ok=True)
    return copy


def _as_published(job: Job, record: Record, folder: Path) -> tuple[str, Book]:
    """A commit in which this run was fresh, by that commit's own `status`, and a copy of it."""
    book, name = job.book, f"data/results/{job.slug}.json"
    written = git(book, "log", f"-{MOST_COMMITS}", "--format=%H", "--", name).split()
    for commit in dict.fromkeys(git(book, "rev-parse", "HEAD").split() + written):
        if record["fingerprint"] in git(book, "show", f"{commit}:./{name}"):
            git(book, "archive", "--format=zip", f"--output={folder / 'old.zip'}", commit)
            shutil.unpack_archive(folder / "old.zip", folder / commit)
            old = _with_library(Book(folder / commit))
            if not _command(old, "status", job.slug).returncode:
                if "seal" not in record and record != read_record(old.record(job.slug)):
                    raise BookError("its record was edited after the run")
                return commit, old
    raise BookError("no git commit holds its record together with the code that made it")


def _as_edited(book: Book, folder: Path) -> Book:
    for name in git(book, "ls-files", "-z", "-co", "--exclude-standard").split("\0"):
        if (book.root / name).is_file() and not name.startswith(("_build/", "src/reprobook/")):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(book.root / name, folder / name)
    return _with_library(Book(folder))


def _quick(copy: Book, slug: str, which: str) -> Record:
    if (done := _command(copy, "run", slug, "--profile", "quick")).returncode:
        raise BookError(f"the {which} code did not run: {done.stderr.strip()}")
    return read_record(copy.build / "run" / f"{slug}.json")


def _measurements(record: Record) -> object:
    """Without stored runs, a record's effects and tables are all that is left of them."""
    effects = {claim["id"]: claim["effects"] for claim in record["claims"]}
    return record["parameters"], record.get("stored") or (effects, record["tables"])


def _check_scope(job: Job, record: Record, old: Book) -> None:
    """Refuse what a run at `quick` cannot vouch for."""
    before = read_notebook(old.notebook(job.slug))
    if resolve(old, job.slug, before, "book", {}) != job.values:
        raise BookError("its parameters changed")
    if checksums(read_stored(Place.published(job.book, job.slug).runs)) != record.get("stored", {}):
        raise BookError("its stored runs were edited")
    if not (is_split(job.notebook) and is_split(before)):
        then, now = (
            (next(d.digest for d in experiment(n) if d.name == CELLS), output_digest(n))
            for n in (before, job.notebook)
        )
        if then != now:
            raise BookError("its cells changed, and it has no stored runs to draw them from")


def _prove(job: Job, folder: Path) -> str:
    book, slug = job.book, job.slug
    if (record := job.published()) is None or edited(record):
        raise BookError("its record is missing, or was edited after the run")
    if not why_retrain(job, record, Place.published(book, slug)):
        return "its experiment is unchanged, so there is nothing to prove"
    commit, old = _as_published(job, record, folder)
    _check_scope(job, record, old)
    tell(f"{slug}: running the code of {commit[:7]} and today's at the quick profile.")
    new, modules = _as_edited(book, folder / "new"), record.get("modules", [])
    if (new.root / QUICK).is_file():  # so that a larger quick can reach a changed line
        (old.root / QUICK).parent.mkdir(exist_ok=True)
        shutil.copyfile(new.root / QUICK, old.root / QUICK)
    before = changes.lines(old, slug, modules, _package(old))
    added = changes.only_in(changes.lines(book, slug, modules, _files.PACKAGE), before)
    ran_new = changes.watch(new.root, added, folder / "ran-new")
    again = _quick(new, slug, "new")
    # The run may have shown other modules of the reader's, and quick may need fewer.
    seen = (
        job.relative(new.root / name) if name.startswith("..") else name
        for name in again["modules"]
    )
    modules = sorted({*seen, *(name for name in modules if (book.root / name).is_file())})
    after = changes.lines(book, slug, modules, _files.PACKAGE)
    added, removed = changes.only_in(after, before), changes.only_in(before, after)
    ran_old = changes.watch(old.root, removed, folder / "ran-old")
    if _measurements(_quick(old, slug, "old")) != _measurements(again):
        raise BookError("the old and the new code measure different things at quick")
    idle = [str(line) for line in added if not (line in ran_new and ran_new[line].exists())]
    idle += [f"{line} in {commit[:7]}" for line in removed if not ran_old[line].exists()]
    if idle:
        more = f", and {len(idle) - 5} more" * (len(idle) > 5)
        raise BookError(f"these changed lines did not run at quick: {', '.join(idle[:5])}{more}")
    _keep(job, record, modules, {"commit": commit, "lines": len(added) + len(removed)})
    return (
        f"proved: {len(added) + len(removed)} changed lines ran, and the measurements are identical"
    )


def _keep(job: Job, record: Record, modules: list[str], proof: Record) -> None:
    """Give the record, and that of its repetition, the new code's fingerprint."""

    def proved(kept: Record, its_job: Job) -> str:
        hashed = its_job.sources_with(modules)
        proofs = [*kept.get("proofs", []), proof | {"fingerprint": kept["fingerprint"]}]
        changed = {"sources": hashed, "fingerprint": fingerprint(hashed), "modules": modules}
        return dump_record(sealed(kept | changed | {"proofs": proofs}))

    shown = {} if is_split(job.notebook) else {"outputs": output_digest(job.notebook)}
    files = {job.book.record(job.slug): proved(record | shown, job)}
    path = repetition_place(job.book, job.slug).record
    try:
        again = read_record(path) if path.is_file() else None
    except RecordError as error:
        raise BookError(str(error)) from error
    if again and repeats(record, again):
        seed = {"seed": again["parameters"]["seed"]}
        files[path] = proved(again, Job.plan(job.book, job.slug, "book", seed))
    _files.write_whole(files)
