"""The running library as a wheel, and what a chapter needs beside it."""

from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from wheel.wheelfile import WheelFile

from reprobook._files import PACKAGE
from reprobook.publish.book import Book
from reprobook.publish.shipping import book_files

__all__: list[str] = []

WHEEL = "Wheel-Version: 1.0\nGenerator: reprobook\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def wheel_name() -> str:
    return f"reprobook-{metadata.version('reprobook')}-py3-none-any.whl"


def write_wheel(book: Book, folder: Path) -> None:
    """Pack the installed package with this book, which need not be a checkout."""
    installed = metadata.distribution("reprobook")
    with WheelFile(folder / wheel_name(), "w") as wheel:
        for path in sorted(filter(Path.is_file, PACKAGE.rglob("*"))):
            relative = path.relative_to(PACKAGE)
            if not {"_book", "__pycache__"} & set(relative.parts):
                wheel.writestr(f"reprobook/{relative.as_posix()}", path.read_bytes())
        for name, content in book_files(book.root).items():
            wheel.writestr(f"reprobook/_book/{name}", content)
        for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
            wheel.writestr(f"{wheel.dist_info_path}/{name}", installed.read_text(name) or "")
        wheel.writestr(f"{wheel.dist_info_path}/WHEEL", WHEEL)


def requirements(slug: str) -> dict[str, str]:
    """Lowest versions by package name, for the library and the extra named `slug`."""
    listed = map(Requirement, metadata.requires("reprobook") or [])
    needed = (r for r in listed if r.marker is None or r.marker.evaluate({"extra": slug}))
    return {
        r.name: next((s.version for s in r.specifier if s.operator == ">="), "0") for r in needed
    }
