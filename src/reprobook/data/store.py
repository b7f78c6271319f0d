"""Find a data set's files, fetch them if they are missing, and verify every byte."""

import gzip
import hashlib
import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from reprobook._files import cache_folder, write_whole

__all__ = ["DataUnavailable", "Dataset"]

Source = Callable[[], Mapping[str, bytes]]  # fetches files, by name


class DataUnavailable(RuntimeError):
    """A data set or model is not on this machine and could not be fetched."""


class DamagedDownload(DataUnavailable):
    """A source answered, but not with the pinned bytes. Worth another try."""


def user_folder(name: str) -> Path | None:
    """Where the reader's own copy would be. Nothing is ever written there."""
    root = os.environ.get("REPROBOOK_DATA")
    return Path(root).expanduser() / name if root else None


@dataclass(frozen=True)
class Dataset:
    """Files pinned by their SHA-256, and the sources to try for them, in order."""

    name: str
    files: Mapping[str, str]
    sources: Sequence[Source]
    advice: str  # what to get, for when every source fails

    def read(self, file: str) -> bytes:
        """Return a file's verified bytes from ``REPROBOOK_DATA``, the cache or a source."""
        cache = cache_folder() / "data" / self.name
        problems: list[str] = []
        for folder in filter(None, (user_folder(self.name), cache)):
            if (content := self._find(folder, file, problems)) is not None:
                return content
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / ".lock"):
            if (content := self._find(cache, file, [])) is not None:
                return content  # another process fetched it meanwhile
            for fetched in self._fetch(problems):
                write_whole({cache / name: fetched[name] for name in self.files})
                return fetched[file]
        raise DataUnavailable(
            f"The data set {self.name} is missing. {self.advice} Put the files in "
            f"{user_folder(self.name) or cache}, or in a folder named {self.name} under "
            f"REPROBOOK_DATA. What went wrong: {'; '.join(dict.fromkeys(problems))}"
        )

    def _matches(self, file: str, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.files[file]

    def _find(self, folder: Path, file: str, problems: list[str]) -> bytes | None:
        for path, unpack in ((folder / file, bytes), (folder / f"{file}.gz", gzip.decompress)):
            if not path.is_file():
                continue
            try:
                if self._matches(file, content := unpack(path.read_bytes())):
                    return content
                problems.append(f"{path} does not have the expected SHA-256")
            except (OSError, EOFError, zlib.error) as error:
                problems.append(f"{path} cannot be read ({error})")
        return None

    def _fetch(self, problems: list[str]) -> Iterator[Mapping[str, bytes]]:
        for source in self.sources:
            for _ in range(2):
                try:
                    fetched = source()
                    for file in self.files:
                        if not self._matches(file, fetched.get(file, b"")):
                            raise DamagedDownload(f"the download of {file} is corrupt or truncated")
                    yield fetched
                except DataUnavailable as error:
                    problems.append(str(error))
                    if not isinstance(error, DamagedDownload):
                        break
