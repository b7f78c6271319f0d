"""An imitation of Colab: Python 3.13, Colab's package versions, empty caches, an empty folder."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from books import ROOT, SLUGS, reprobook, succeed

from reprobook.publish.notebook import about, outputs, read_notebook, tagged
from reprobook.publish.runner.parameters import declared, rewritten

pytestmark = pytest.mark.full
PINS = Path(__file__).with_name("colab-versions.txt").read_text().splitlines()[1:]
TORCH = next(pin for pin in PINS if pin.startswith("torch=="))
EXECUTE = """
import nbclient, nbformat, sys
notebook = nbformat.read(sys.argv[1], 4)
nbformat.write(nbclient.execute(notebook, timeout=3600, kernel_name="python3"), sys.argv[1])
"""
MOVE_EVERY_CONTROL = """
import ipywidgets as _widgets
assert _widgets.__version__ == "7.7.1"
_boxes = [w for w in _widgets.Widget.widgets.values() if isinstance(w, _widgets.VBox)]
_panels = [box for box in _boxes if "rb-panel" in box._dom_classes]
assert _panels
for _panel in _panels:
    *_controls, _box, _status = _panel.children
    _pictures = {_box.children[0].value}
    for _control in _controls:
        _ends = _control.options if hasattr(_control, "options") else (_control.min, _control.max)
        _control.value = next(v for v in reversed(_ends) if v != _control.value)
        assert _status.value.startswith("Computed"), _status.value
        print(_control.description, _status.value)
        _pictures.add(_box.children[0].value)
    assert len(_pictures) > 1
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colab") / "env"
    if not (conda := shutil.which("micromamba") or shutil.which("conda")):
        pytest.fail("imitating Colab needs micromamba or conda, for Python 3.13 and a CPU torch")
    create = [conda, "create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]
    create += ["--prefix", folder, "python=3.13", "pip", "torchvision=*=cpu*"]
    major, minor = map(int, TORCH.removeprefix("torch==").split(".")[:2])
    nearest = (f"pytorch-cpu={major}.{minor + step}" for step in (0, -1, 1))
    assert any(subprocess.call([*create, torch]) == 0 for torch in nearest)
    python = folder / ("python.exe" if sys.platform == "win32" else "bin/python")
    others = [pin for pin in PINS if pin != TORCH]
    succeed(python, "-m", "pip", "install", "--quiet", "--no-compile", *others, cwd=folder)
    return python


def packages(python):
    listed = succeed(python, "-m", "pip", "list", "--format=json", cwd=python.parent)
    return {package["name"]: package["version"] for package in json.loads(listed)}


def run_alone(python, notebook, tmp_path):
    """Run in a new folder, with the library not yet installed. No installed version may change."""
    succeed(python, "-m", "pip", "uninstall", "--yes", "reprobook", cwd=tmp_path)
    before, path = packages(python), tmp_path / "content" / "notebook.ipynb"
    path.parent.mkdir(exist_ok=True)
    nbformat.write(notebook, path)
    cold = {name: str(tmp_path / name) for name in ("REPROBOOK_CACHE", "HF_HOME", "REPROBOOK_DATA")}
    succeed(python, "-c", EXECUTE, path, cwd=path.parent, JUPYTER_PREFER_ENV_PATH="1", **cold)
    after = packages(python)
    assert "reprobook" in after
    assert before.items() <= after.items()
    return read_notebook(path)


@pytest.fixture(scope="module")
def copies(repository, tmp_path_factory):
    """The Colab copies of a book whose one setting is a local git address."""
    clone = tmp_path_factory.mktemp("clone") / "book"
    succeed("git", "clone", "--quiet", repository, clone, cwd=repository)
    config = clone / "_config.yml"
    config.write_text(config.read_text().replace('url: ""', f'url: "{repository.as_uri()}"'))
    reprobook(clone, "build", "--no-run")
    return clone / "_build" / "html" / "colab"


@pytest.mark.parametrize("slug", SLUGS)
def test_a_chapter_runs_cold_from_git(python, repository, copies, tmp_path, slug):
    notebook = read_notebook(copies / f"{slug}.ipynb")
    commit = succeed("git", "rev-parse", "HEAD", cwd=repository).strip()
    assert f"git+{repository.as_uri()}@{commit}" in tagged(notebook, "install")[0].source
    values = {name: parameter.default for name, parameter in declared(notebook).items()}
    if slug in ("aligng", "bfcl_audio"):  # no test may contact their data's publishers
        assert values["download"] is True
        tagged(notebook, "parameters")[0].source = rewritten(notebook, values | {"download": False})
    if slug == "gpua":  # and the same holds for the grocery photographs
        tagged(notebook, "parameters")[0].source = rewritten(
            notebook, values | {"images": "garments"}
        )
    notebook.cells.append(nbformat.v4.new_code_cell(MOVE_EVERY_CONTROL))
    shown = list(outputs(run_alone(python, notebook, tmp_path)))
    assert "verdicts" in {about(output).get("role") for output in shown}
    assert any(">Published</th>" in o.get("data", {}).get("text/html", "") for o in shown)


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("book/recipes/*.ipynb")))
def test_a_recipe_runs_cold_from_git(python, copies, tmp_path, name):
    notebook = read_notebook(copies / f"recipe-{name}.ipynb")
    assert not any(outputs(notebook))
    assert any(outputs(run_alone(python, notebook, tmp_path)))


def test_with_no_address_the_uploaded_wheel_is_installed(python, site, tmp_path):
    notebook = read_notebook(site / "colab" / "primer.ipynb")
    with pytest.raises(AssertionError, match=r"Upload reprobook-\S+whl beside this notebook"):
        run_alone(python, notebook, tmp_path)
    shutil.copy(next(site.glob("colab/*.whl")), tmp_path / "content")
    assert any(
        "image/png" in o.get("data", {}) for o in outputs(run_alone(python, notebook, tmp_path))
    )
