"""Imports run one way: notebooks, then papers, then blocks and data."""

import sys

import pytest
from books import ROOT, succeed

from reprobook._sources import imported_names

SOURCE = ROOT / "src"
DRAWING = ("matplotlib", "seaborn", "IPython", "ipywidgets")
BOOK_TOOLS = ("papermill", "nbformat", "jupyter_book", "sphinx", "yaml")
ALLOWED = {
    "data": set(),
    "blocks": {"data"},
    "papers": {"blocks", "data"},
    "evidence": {"blocks"},
    "display": {"evidence"},
    "publish": {"evidence", "display"},
}


@pytest.mark.parametrize("layer", ALLOWED)
def test_each_layer_imports_only_those_below_it(layer):
    banned = ("torch",) if layer == "publish" else BOOK_TOOLS
    banned += DRAWING if layer in ("papers", "blocks", "data") else ()
    files = list((SOURCE / "reprobook" / layer).rglob("*.py"))
    assert files
    for file in files:
        place = file.relative_to(SOURCE).parent.parts
        for name in imported_names(file.read_text(encoding="utf-8"), ".".join(place)):
            top, *rest = name.split(".")
            assert top not in banned, f"{file.name} imports {name}"
            if top == "reprobook" and not rest[0].startswith("_"):
                assert rest[0] in ALLOWED[layer] | {layer}, f"{file.name} imports {name}"
                assert rest[0] != "papers" or rest[1] == place[2], f"{file.name} imports {name}"


@pytest.mark.parametrize(
    ("layer", "absent"),
    [("publish", ("torch", "reprobook.papers")), ("papers", ("papermill", "sphinx", "matplotlib"))],
)
def test_nothing_comes_in_through_another_module(layer, absent):
    program = (
        f"import importlib, pkgutil, sys, reprobook.{layer} as layer\n"
        "for module in pkgutil.walk_packages(layer.__path__, layer.__name__ + '.'):\n"
        "    importlib.import_module(module.name)\n"
        "print(*sys.modules)"
    )
    assert not set(absent) & set(succeed(sys.executable, "-c", program, cwd=ROOT).split())
