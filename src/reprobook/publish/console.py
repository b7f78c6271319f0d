"""Progress on the terminal: one line that is rewritten, or a line now and then in a log."""

import shutil
import sys
import time

__all__: list[str] = []

LOG_EVERY = 15  # seconds


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.1f} min"


def tell(message: str, *, error: bool = False) -> None:
    print(message, file=sys.stderr if error else sys.stdout, flush=True)


class Progress:
    def __init__(self, name: str) -> None:
        self.name = name
        self.started = self.logged = time.monotonic()

    def __call__(self, state: str) -> None:
        line = f"{self.name}: {state} ({duration(time.monotonic() - self.started)})"
        if sys.stdout.isatty():
            self._rewrite(line)
        elif time.monotonic() - self.logged >= LOG_EVERY:
            self.logged = time.monotonic()
            tell(line)

    def clear(self) -> None:
        if sys.stdout.isatty():
            self._rewrite("")

    def _rewrite(self, line: str) -> None:
        width = shutil.get_terminal_size().columns - 1
        print(f"\r{line[:width]:{width}}\r", end="", flush=True)
