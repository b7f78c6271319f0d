"""ICML 2026, Reproduced: the library under the book's chapters."""

import time

__all__: list[str] = []

_IMPORTED_AT = time.time()  # source that is newer than this may not be the code that runs
