"""Peak memory of this process's family, sampled in a thread."""

import threading
from contextlib import suppress
from typing import Self

import psutil


class MemoryMeter:
    """While entered, tracks the summed resident memory of a process and its descendants."""

    def __init__(self, *, include_self: bool) -> None:
        self.peak_mb = 0.0
        self._include_self = include_self
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._sample()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._stop.wait(0.25):
            self._sample()

    def _sample(self) -> None:
        me, total = psutil.Process(), 0
        for process in me.children(recursive=True) + [me] * self._include_self:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        self.peak_mb = max(self.peak_mb, total / 2**20)
