"""Where the book and the cache are, and writes that never leave half a file."""

import os
import uuid
from collections.abc import Mapping
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def cache_folder() -> Path:
    """The folder for downloads: `REPROBOOK_CACHE`, or `reprobook` in the user's cache."""
    if chosen := os.environ.get("REPROBOOK_CACHE"):
        return Path(chosen).expanduser()
    shared = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return (Path(shared) if shared else Path.home() / ".cache") / "reprobook"


def find_book() -> Path | None:
    """The book that holds the working folder, if there is one."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "_toc.yml").is_file() and (folder / "notebooks").is_dir():
            return folder
    return None


def shipped_book() -> Path:
    """The book that came with the library: inside a wheel, or the checkout around `src`."""
    inside = PACKAGE / "_book"
    return inside if inside.is_dir() else PACKAGE.parents[1]


def write_whole(files: Mapping[Path, bytes | str]) -> None:
    """Write every file beside its place first, then move them all into place."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            staged[path] = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
            with staged[path].open("wb") as stream:
                stream.write(content.encode() if isinstance(content, str) else content)
                stream.flush()
                os.fsync(stream.fileno())
        for path, partial in staged.items():
            partial.replace(path)
    finally:
        for partial in staged.values():
            partial.unlink(missing_ok=True)
