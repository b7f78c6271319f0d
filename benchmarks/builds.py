"""The cost of `build`, on two cores."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from .timing import Row

ROOT = Path(__file__).resolve().parents[1]


def build(*options: str) -> tuple[float, float]:
    """The wall seconds of a build, and the CPU seconds of all its processes."""
    used: dict[psutil.Process, float] = {}
    command, start = [sys.executable, "-m", "reprobook", "build", *options], time.monotonic()
    variables = os.environ | {"REPROBOOK_WORKERS": "2"}
    with psutil.Popen(command, cwd=ROOT, env=variables, stdout=sys.stderr) as process:
        while process.poll() is None:  # workers are killed and not waited for, so we sample
            with suppress(psutil.Error):
                for member in (process, *process.children(recursive=True)):
                    with suppress(psutil.Error):
                        used[member] = sum(member.cpu_times()[:2])
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
    if process.returncode:
        raise SystemExit("The build failed, so it was not timed.")
    return time.monotonic() - start, sum(used.values())


def render() -> Iterator[Row]:
    """It runs no chapter even if one is stale, which is all that `--no-run` changes."""
    shutil.rmtree(ROOT / "_build" / "html", ignore_errors=True)
    first, again = build("--no-run")[0], build("--no-run")[0]
    yield Row("`build` that renders the site", f"{first:.0f} s", "90 s", first <= 90)
    measured = f"{again:.1f} s ({first / again:.0f}× faster)"
    yield Row("`build` with nothing changed", measured, "5 s", again <= 5)


def book() -> Iterator[Row]:
    """Reruns and publishes every chapter."""
    seconds, busy = build("--rerun")
    use = busy / (2 * seconds)
    yield Row("Whole book: use of two cores", f"{use:.0%}", "85%", use >= 0.85)
    yield Row("Whole book: time", f"{seconds / 60:.0f} min", "360 min", seconds <= 360 * 60)
