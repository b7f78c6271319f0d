"""Photographs from the Grocery Store Dataset: 24 of each of its 81 products."""

import csv
import hashlib
import io
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from reprobook._files import cache_folder, write_whole
from reprobook.data.sources import address
from reprobook.data.store import DataUnavailable, user_folder

COMMIT = "fc80ba90f803d79d0383df52c5a4ac5de99ff6fc"
PUBLISHER = "https://github.com/marcusklasson/GroceryStoreDataset"
COUNTS = {"train": 16, "test": 8}  # the first so many of each product in each list
DIGEST = "5c0d8e9145fe175f783f2a12a2f0d8a9535cb6316c63547304de0758d2c3f14d"  # of the files in order


class Product(NamedTuple):
    """A fine class, the coarse class that it belongs to, and its photographs as JPEG files."""

    name: str
    kind: str
    train: list[bytes]
    test: list[bytes]


def _rows(content: bytes) -> list[list[str]]:
    return list(csv.reader(content.decode().splitlines()))


def _chosen(listing: bytes, count: int) -> dict[int, list[str]]:
    paths: dict[int, list[str]] = {}
    for path, label, _ in _rows(listing):
        paths.setdefault(int(label), []).append(path)
    return {label: found[:count] for label, found in paths.items()}


def _verified(read: Callable[[str], bytes]) -> dict[str, bytes]:
    """The three lists and the chosen photographs, by path."""
    files = {name: read(name) for name in ("classes.csv", "train.txt", "test.txt")}
    for split, count in COUNTS.items():
        for paths in _chosen(files[f"{split}.txt"], count).values():
            files |= {path: read(path) for path in paths}
    if hashlib.sha256(b"".join(files.values())).hexdigest() != DIGEST:
        raise ValueError("the files do not have the expected SHA-256")
    return files


def _read(folder: Path, name: str) -> bytes:
    return (folder / name).read_bytes()


def _files() -> dict[str, bytes]:
    cache = cache_folder() / "data" / "grocery"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / ".lock"):
        for folder in filter(None, (user_folder("grocery"), cache)):
            with suppress(OSError, ValueError):
                return _verified(partial(_read, folder))
        try:
            archive = zipfile.ZipFile(io.BytesIO(address(f"{PUBLISHER}/archive/{COMMIT}.zip")))
            inside = f"GroceryStoreDataset-{COMMIT}/dataset/"
            files = _verified(lambda name: archive.read(inside + name))
        except (DataUnavailable, zipfile.BadZipFile, KeyError, ValueError) as error:
            raise DataUnavailable(
                f"The data set grocery is missing or damaged. Get {PUBLISHER}/tree/{COMMIT}, and "
                f"put what its folder `dataset` holds in {user_folder('grocery') or cache}. "
                f"What went wrong: {error}"
            ) from error
        write_whole({cache / name: content for name, content in files.items()})
        return files


def grocery() -> list[Product]:
    """The 81 products, each with 16 training and 8 test photographs."""
    files = _files()
    train, test = (_chosen(files[f"{split}.txt"], count) for split, count in COUNTS.items())
    return [
        Product(name, kind, *([files[path] for path in part[int(label)]] for part in (train, test)))
        for name, label, kind, *_ in _rows(files["classes.csv"])[1:]
    ]
