"""The files of a book that travel in the wheel. Standard library only: the build hook runs it."""

import json
from pathlib import Path

__all__: list[str] = []

SHIPPED = ("_config.yml", "_toc.yml", "LICENSE", "README.md")
SHIPPED_FOLDERS = ("book", "docs", "notebooks", "data/results")


def _without_outputs(content: bytes) -> bytes:
    notebook = json.loads(content)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    return (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode()


def book_files(root: Path) -> dict[str, bytes]:
    """By relative path. The records stay, so that a demonstration can show published verdicts."""
    paths = [root / name for name in (*SHIPPED, "data/README.md")]
    paths += [path for name in SHIPPED_FOLDERS for path in sorted((root / name).rglob("*"))]
    files = {}
    for path in filter(Path.is_file, paths):
        relative = path.relative_to(root)
        if not any(part.startswith((".", "__")) for part in relative.parts):
            content = path.read_bytes()
            notebook = path.suffix == ".ipynb"
            files[relative.as_posix()] = _without_outputs(content) if notebook else content
    return files
