"""Pages of the API reference. Sphinx's autodoc fills them from each module's `__all__`."""

import ast
from pathlib import Path

from reprobook._files import PACKAGE

__all__: list[str] = []


def _exports(file: Path) -> bool:
    for node in ast.parse(file.read_bytes()).body:
        match node:
            case ast.Assign([ast.Name("__all__")], ast.List(names)):
                return bool(names)
    return False


def api_pages() -> dict[str, str]:
    """reStructuredText by file name. A package that exports nothing is shown module by module."""
    papers = sorted(file.parent for file in PACKAGE.glob("papers/*/__init__.py"))
    pages = {}
    for folder in [*(PACKAGE / n for n in ("blocks", "data", "display", "evidence")), *papers]:
        name = ".".join(folder.relative_to(PACKAGE).parts)
        text = f"{name}\n{'=' * len(name)}\n\n"
        if _exports(folder / "__init__.py"):
            text += f".. automodule:: reprobook.{name}\n   :members:\n"
        else:
            for stem in (file.stem for file in sorted(folder.glob("*.py")) if _exports(file)):
                module = f"reprobook.{name}.{stem}"
                text += f"{stem}\n{'-' * len(stem)}\n\n.. automodule:: {module}\n   :members:\n\n"
        pages[f"{name.replace('.', '-')}.rst"] = text
    return pages
