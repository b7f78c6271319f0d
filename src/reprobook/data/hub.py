"""Pretrained models from the Hugging Face hub, pinned by revision and by hash."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from reprobook._files import cache_folder
from reprobook.data.store import DataUnavailable, user_folder

__all__ = ["Model"]


@dataclass(frozen=True)
class Model:
    """A hub repository at one commit, and the SHA-256 of each file that the book reads."""

    repository: str
    revision: str
    megabytes: int
    files: Mapping[str, str]

    def folder(self, *, weights: bool = True) -> Path:
        """Return a folder of verified files, from ``REPROBOOK_DATA`` or the hub's cache."""
        files = [file for file in self.files if weights or not file.endswith(".safetensors")]
        name = self.repository.rpartition("/")[2]
        places = [place for place in (user_folder(name), cache_folder() / "data" / name) if place]
        for place in places:
            if all(self._matches(file, place / file) for file in files):
                return place
        try:
            paths = [self._download(file) for file in files]
        except ImportError:
            raise
        except Exception as error:  # the hub's client has no common base for its errors
            raise DataUnavailable(
                f"The model {self.repository} is missing. Get {', '.join(files)} from "
                f"https://huggingface.co/{self.repository}/tree/{self.revision} and put them in "
                f"{places[0]}. What went wrong: {error}"
            ) from error
        return paths[0].parent

    def _matches(self, file: str, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() == self.files[file]

    def _download(self, file: str) -> Path:
        from huggingface_hub import hf_hub_download

        for again in (False, True):
            path = hf_hub_download(
                self.repository, file, revision=self.revision, force_download=again
            )
            if self._matches(file, Path(path)):
                return Path(path)
        raise DataUnavailable(f"{file} does not have the expected SHA-256")
