"""Imports run one way: notebooks, then experiments, then papers, then blocks and data."""

import ast
import graphlib
import sys

import pytest
from books import ROOT, succeed

from reprobook._sources import imports

SOURCE = ROOT / "src"
DRAWING = ("matplotlib", "seaborn", "IPython", "ipywidgets")
BOOK_TOOLS = ("papermill", "nbformat", "jupyter_book", "sphinx", "yaml")
ALLOWED = {
    "data": set(),
    "blocks": {"data"},
    "papers": {"blocks", "data"},
    "experiments": {"papers", "blocks", "data"},
    "evidence": {"blocks"},
    "display": {"evidence"},
    "publish": {"evidence", "display"},
}


def imported_by(folder):
    """For each module under a folder, every dotted name that it imports, in functions too."""
    found = {}
    files = (SOURCE / "reprobook" / folder).rglob("*.py")
    for file in (file for file in files if file.parent.name != "starter"):  # `new` only copies it
        place = file.relative_to(SOURCE).with_suffix("").parts
        bound = imports(ast.walk(ast.parse(file.read_bytes())), ".".join(place[:-1]))
        found[".".join(place)] = {".".join(name) for names in bound.values() for name in names}
    assert found
    return found


@pytest.mark.parametrize("layer", ALLOWED)
def test_each_layer_imports_only_those_below_it(layer):
    banned = ("torch",) if layer == "publish" else BOOK_TOOLS
    banned += DRAWING if layer in ("experiments", "papers", "blocks", "data") else ()
    for module, names in imported_by(layer).items():
        for name in names:
            top, *rest = name.split(".")
            assert top not in banned, f"{module} imports {name}"
            if top == "reprobook" and rest and not rest[0].startswith("_"):
                assert rest[0] in ALLOWED[layer] | {layer}, f"{module} imports {name}"
                if rest[0] in ("papers", "experiments"):
                    assert rest[1] == module.split(".")[2], f"{module} imports {name}"


@pytest.mark.parametrize(("part", "above"), [("runner", ("course", "site")), ("course", ("site",))])
def test_the_runner_is_below_the_course_pack_and_that_below_the_site(part, above):
    names = set().union(*imported_by(f"publish/{part}").values())
    assert not [n for n in names if n.startswith(tuple(f"reprobook.publish.{a}." for a in above))]


def test_no_modules_import_each_other():
    modules = imported_by("")
    graph = {
        module: {other for other in modules for name in names if f"{name}.".startswith(f"{other}.")}
        for module, names in modules.items()
    }
    assert "reprobook.publish.runner.job" in graph["reprobook.publish.build"]
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(modules)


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
