"""Fan runs out over the cores, one thread each, and keep each finished run."""

import functools
import os
import pickle
import random
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import joblib
import numpy as np
import psutil
import torch
from threadpoolctl import threadpool_limits

from reprobook import _IMPORTED_AT
from reprobook._files import write_whole
from reprobook._memory import MemoryMeter
from reprobook._sources import module_file
from reprobook.blocks.precision import precision
from reprobook.evidence.keys import cache_key

__all__: list[str] = []

MOST_WORKERS = 8  # by default: each worker holds its own copy of torch and the data


class Run(NamedTuple):
    """One job's result, and what it cost when it really ran."""

    value: Any
    seconds: float  # its share of the wall time: from the previous job's end to its own
    peak_mb: float  # of all processes
    cached: bool


def worker_count(device: str) -> int:
    chosen = os.environ.get("REPROBOOK_WORKERS")
    if not chosen:
        return min(joblib.cpu_count(), MOST_WORKERS) if device == "cpu" else 1
    if not chosen.isdecimal() or int(chosen) < 1:
        raise ValueError(f"REPROBOOK_WORKERS must be a whole number from 1, not {chosen!r}")
    return int(chosen)


@contextmanager
def _isolated(seed: int) -> Iterator[None]:
    """One thread and seeded global generators, so that no run sees where or when it ran."""
    threads, python_state, numpy_state = (
        torch.get_num_threads(),
        random.getstate(),
        np.random.get_state(),
    )
    try:
        with torch.random.fork_rng(), threadpool_limits(1, user_api="blas"):
            torch.set_num_threads(1)
            torch.manual_seed(seed)
            random.seed(seed)
            np.random.seed(seed % 2**32)
            yield
    finally:
        torch.set_num_threads(threads)
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@functools.cache
def _end_with(owner: int) -> None:
    """A worker whose kernel was killed must not go on using a core."""

    def watch() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(owner)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    if os.getpid() != owner:
        threading.Thread(target=watch, daemon=True).start()


def _execute(index: int, pickled: bytes, pickled_job: bytes, owner: int) -> tuple[int, bytes]:
    _end_with(owner)
    # Each run unpickles a copy of its own, so what one changes the next cannot see.
    function, job = pickle.loads(pickled), pickle.loads(pickled_job)
    seed = job.get("seed", 0)
    with _isolated(int(seed) if isinstance(seed, int | np.integer) else 0):
        return index, cloudpickle.dumps(function(**job))


def _recall(path: Path) -> Run | None:
    try:
        pickled, seconds, peak_mb, checksum = pickle.loads(path.read_bytes())
        if checksum == joblib.hash(pickled):
            return Run(pickle.loads(pickled), seconds, peak_mb, cached=True)
    except Exception:  # missing or damaged in any way: run it again
        pass
    return None


def _edited(modules: set[str]) -> bool:
    """If one was edited since the import, the code that ran may not be the code that was hashed."""
    files = filter(None, map(module_file, modules))
    return any(file.stat().st_mtime > _IMPORTED_AT for file in files)


def repeat(
    function: Callable[..., Any],
    jobs: Sequence[Mapping[str, Any]],
    *,
    cache: Path,
    device: str,
    progress: Callable[[int], None],
) -> list[Run]:
    """Call `function(**job)` for each job that the cache lacks. Return the runs in job order."""
    workers = worker_count(device)
    machine = (sys.version, str(torch.__version__), np.__version__, device, precision(device))
    code = cache_key((function, machine))
    keys = [cache_key((code.digest, dict(job))) for job in jobs]
    paths = [cache / f"{key.digest[:32]}.pkl" for key in keys]
    runs = {i: run for i, path in enumerate(paths) if (run := _recall(path))}
    progress(len(runs))
    if missing := [i for i in range(len(jobs)) if i not in runs]:
        pickled, call = cloudpickle.dumps(function), joblib.delayed(_execute)
        calls = (call(i, pickled, cloudpickle.dumps(dict(jobs[i])), os.getpid()) for i in missing)
        with (
            MemoryMeter(include_self=True) as meter,
            joblib.parallel_config("loky", inner_max_num_threads=1),
            warnings.catch_warnings(),
        ):
            # joblib replaces a worker that has grown large between two jobs. Nothing is lost.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            last = time.monotonic()
            pool = joblib.Parallel(workers, batch_size=1, return_as="generator_unordered")
            for i, result in pool(calls):
                seconds, last = time.monotonic() - last, time.monotonic()
                runs[i] = Run(pickle.loads(result), seconds, meter.peak_mb, cached=False)
                entry = (result, seconds, meter.peak_mb, joblib.hash(result))
                with suppress(OSError):  # a full disk costs the cache, not the result
                    if not _edited(code.modules | keys[i].modules):
                        write_whole({paths[i]: pickle.dumps(entry)})
                progress(len(runs))
    return [runs[i] for i in range(len(jobs))]
