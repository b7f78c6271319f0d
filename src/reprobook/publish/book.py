"""A book on disk: its table of contents and its chapters."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from reprobook._files import find_book

__all__: list[str] = []


class BookError(Exception):
    """Something that the user can put right. The command line prints it with no traceback."""


@contextmanager
def concerning(subject: str) -> Iterator[None]:
    """Put the name of a chapter or file in front of any BookError."""
    try:
        yield
    except BookError as error:
        raise BookError(f"{subject}: {error}") from error


def unknown(what: str, name: str, choices: Iterable[str]) -> BookError:
    choices = list(choices)
    near = difflib.get_close_matches(name, choices, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return BookError(f"unknown {what} {name!r}.{hint} Choices: {', '.join(choices) or 'none'}.")


class _StrictLoader(yaml.SafeLoader):
    """PyYAML lets the later of two equal keys win without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), _StrictLoader)
    except (OSError, yaml.YAMLError) as error:
        raise BookError(f"cannot read {path}: {error}") from error
    if not isinstance(content, dict | None):
        raise BookError(f"{path} must hold `name: value` lines")
    return content or {}


@dataclass(frozen=True)
class Book:
    root: Path

    @classmethod
    def find(cls) -> "Book":
        if root := find_book():
            return cls(root)
        raise BookError(
            "no book here: neither this folder nor one above it has _toc.yml and notebooks/. "
            "Go to a checkout, or make a copy with `reprobook init DIR`."
        )

    @property
    def build(self) -> Path:
        return self.root / "_build"

    def notebook(self, slug: str) -> Path:
        return self.root / "notebooks" / f"{slug}.ipynb"

    def record(self, slug: str) -> Path:
        return self.root / "data" / "results" / f"{slug}.json"

    def parts(self) -> dict[str, list[str]]:
        """The slugs under each caption of `_toc.yml` that has chapters."""
        toc = read_yaml(self.root / "_toc.yml")
        parts: dict[str, list[str]] = {}
        try:
            for part in toc.get("parts", [toc]):
                for entry in part.get("chapters", []):
                    folder, _, name = entry.get("file", "").partition("/")
                    if folder == "notebooks":
                        slug = name.removesuffix(".ipynb")
                        parts.setdefault(part.get("caption", "Chapters"), []).append(slug)
        except (AttributeError, TypeError) as error:
            raise BookError(
                "_toc.yml must list `parts`, each with `chapters` of `file:`"
            ) from error
        return parts

    def slugs(self, chosen: Sequence[str] = ()) -> list[str]:
        """The chosen chapters, or all of them, in the book's order."""
        known = [slug for slugs in self.parts().values() for slug in slugs]
        for slug in chosen:
            if slug not in known and self.notebook(slug).is_file():
                raise BookError(f"{slug} is not a chapter yet: add notebooks/{slug} to _toc.yml")
            if slug not in known:
                raise unknown("chapter", slug, known)
        return [slug for slug in known if slug in chosen or not chosen]

    def shown(self, path: Path) -> str:
        """A path as the user would type it from here."""
        return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
