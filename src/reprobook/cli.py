"""The `reprobook` command."""

import argparse
import io
import re
import signal
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

__all__ = ["main"]

BOOK_TOOLS = ("jupyter_book", "nbformat", "papermill", "yaml")


def _whole(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and low <= int(text) <= high):
            raise argparse.ArgumentTypeError(f"must be a whole number from {low} to {high}")
        return int(text)

    return parse


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="reprobook", description="ICML 2026, Reproduced.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, *, slugs: bool = False) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        sub._negative_number_matcher = re.compile(r"-\.?\d|-inf")  # -1e-3 is a value, not a flag
        if slugs:
            sub.add_argument("slugs", nargs="*", metavar="SLUG", help="chapters (default: all)")
        return sub

    build = command("build", "run the stale chapters and render the site", slugs=True)
    which = build.add_mutually_exclusive_group()
    which.add_argument("--rerun", action="store_true", help="train again from nothing")
    which.add_argument("--no-run", action="store_true", help="render the runs that exist")

    run = command("run", "run one chapter, without publishing it")
    run.add_argument("slug", metavar="SLUG")
    run.add_argument("--out", type=Path, metavar="DIR", help="default: _build/run")

    verify = command("verify", "rerun, and compare with the published verdicts", slugs=True)
    seeds = verify.add_mutually_exclusive_group()
    seeds.add_argument(
        "--seed", type=_whole(0, 10**6), default=2000, metavar="N", help="first seed (2000)"
    )
    seeds.add_argument(
        "--same-seeds", action="store_true", help="train the published seeds from nothing"
    )
    verify.add_argument("--out", type=Path, metavar="DIR", help="default: _build/verify")

    sweep = command("sweep", "run a chapter at several values, and plot its headline effects")
    sweep.add_argument("slug", metavar="SLUG")
    sweep.add_argument("name", metavar="NAME", help="the parameter")
    sweep.add_argument("values", nargs="+", metavar="VALUE")
    sweep.add_argument("--out", type=Path, metavar="DIR", help="default: under _build/sweep")

    for sub in (build, run, sweep):
        sub.add_argument(
            "--profile", default="book", metavar="P", help="book (default), class, quick or large"
        )
    for sub in (build, verify, sweep):
        where = sub.add_mutually_exclusive_group()
        where.add_argument(
            "--jobs", type=_whole(1, 10**4), default=1, metavar="N", help="chapters at a time (1)"
        )
        where.add_argument(
            "--scheduler", metavar="ADDRESS", help="run the jobs on this dask cluster"
        )
    for sub in (build, run, verify, sweep):
        sub.add_argument(
            "-p",
            nargs=2,
            action="append",
            default=[],
            metavar=("NAME", "VALUE"),
            help="set a parameter",
        )
        sub.add_argument(
            "--timeout", type=_whole(1, 10**7), metavar="SECONDS", help="for each cell"
        )

    command("status", "say which chapters are stale, and why", slugs=True)
    command("prove", "keep the runs through a refactor that changes no measurement", slugs=True)

    recipes = command("recipes", "run the notebooks in book/recipes, and keep their outputs")
    recipes.add_argument("names", nargs="*", metavar="NAME", help="recipes (default: all)")

    serve = command("serve", "view the site in a browser")
    serve.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="default: _build/html")
    serve.add_argument("--port", type=_whole(0, 65535), default=8000, help="default: 8000")

    course = command("course", "write slides, handouts, notebooks and assignments", slugs=True)
    course.add_argument("--out", type=Path, metavar="DIR", help="default: _build/course")
    course.add_argument("--no-handouts", action="store_true", help="print no PDFs")

    init = command("init", "copy the book out of the installed package")
    init.add_argument("folder", type=Path, metavar="DIR")

    new = command("new", "start a chapter that already runs")
    new.add_argument("slug", metavar="SLUG")
    return parser


def _dispatch(args: argparse.Namespace) -> int:
    from reprobook.publish.book import Book
    from reprobook.publish.runner.edition import Edition
    from reprobook.publish.runner.runners import open_runner

    if args.command == "init":
        from reprobook.publish.scaffold import init

        return init(args.folder)
    book, overrides = Book.find(), dict(getattr(args, "p", []))
    match args.command:
        case "build":
            from reprobook.publish.build import build

            edition = Edition(book, args.profile, overrides)
            options = {"rerun": args.rerun, "run": not args.no_run, "timeout": args.timeout}
            with open_runner(args.jobs, args.scheduler) as runner:
                return build(edition, args.slugs, runner, **options)
        case "run":
            from reprobook.publish.runner.planning import announce, check_folder, plan_jobs
            from reprobook.publish.runner.report import keep_in_folder

            [job] = plan_jobs(book, [args.slug], args.profile, overrides)
            check_folder(book, out := args.out or book.build / "run")
            announce([job])
            keep_in_folder(job, lambda: job.execute(args.timeout), out)
            return 0
        case "verify":
            from reprobook.publish.runner.verify import verify

            with open_runner(args.jobs, args.scheduler) as runner:
                out = args.out or book.build / "verify"
                seed = None if args.same_seeds else args.seed
                return verify(book, args.slugs, runner, seed, overrides, out, args.timeout)
        case "sweep":
            from reprobook.publish.sweep import sweep

            settings = Edition(book, args.profile, overrides).folder.name
            with open_runner(args.jobs, args.scheduler) as runner:
                return sweep(
                    book,
                    args.slug,
                    args.name,
                    args.values,
                    runner,
                    profile=args.profile,
                    overrides=overrides,
                    out=args.out or book.build / "sweep" / args.slug / settings,
                    timeout=args.timeout,
                )
        case "status":
            from reprobook.publish.build import status

            return status(book, args.slugs)
        case "prove":
            from reprobook.publish.runner.prove import prove

            return prove(book, args.slugs)
        case "recipes":
            from reprobook.publish.recipes import run_recipes

            return run_recipes(book, args.names)
        case "serve":
            from reprobook.publish.serve import serve

            return serve(book, args.folder, args.port)
        case "course":
            from reprobook.publish.pack import write_course

            out = args.out or book.build / "course"
            return write_course(book, args.slugs, out, handouts=not args.no_handouts)
        case _:
            from reprobook.publish.scaffold import new_chapter

            return new_chapter(book, args.slug)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 for success, 1 for a failure and 130 if interrupted."""
    args = _parser().parse_args(argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # not every terminal has Greek letters
    if not all(map(find_spec, BOOK_TOOLS)):
        print(
            "reprobook: the build tools are not installed. Install this package again with its "
            '`book` extra, as in: pip install ".[book]"',
            file=sys.stderr,
        )
        return 1
    from reprobook.publish.book import BookError

    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _dispatch(args)
    except (BookError, OSError) as error:
        print(f"reprobook: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nreprobook: interrupted. What had finished is kept.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous)
