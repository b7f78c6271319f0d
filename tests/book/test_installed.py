"""The book from a wheel and from a git address, in a new environment outside the checkout."""

import json
import runpy
import subprocess
import sys
import zipfile

import pytest
from books import ROOT, SLUGS, succeed

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    succeed(sys.executable, "-m", "pip", "wheel", "--no-deps", repository, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def scripts(wheel, tmp_path_factory):
    """An environment with the library alone, in which the methods must already import."""
    folder = tmp_path_factory.mktemp("installed") / "new énv"
    succeed(sys.executable, "-m", "venv", folder, cwd=folder.parent)
    scripts = folder / ("Scripts" if sys.platform == "win32" else "bin")
    pip = [scripts / "python", "-m", "pip", "install", "--quiet"]
    attempts = runpy.run_path(str(ROOT / "make.py"))["torch_attempts"]()
    assert any(subprocess.call([*pip, *attempt]) == 0 for attempt in attempts)
    succeed(*pip, wheel, cwd=folder)
    papers = [path.parent.name for path in ROOT.glob("src/reprobook/papers/*/__init__.py")]
    succeed(
        scripts / "python", "-c", f"from reprobook.papers import {', '.join(papers)}", cwd=folder
    )
    refusal = subprocess.run([scripts / "reprobook", "status"], capture_output=True, text=True)
    assert "`book` extra" in refusal.stderr
    return scripts


def test_the_wheel_carries_notebooks_without_outputs(wheel, site):
    with (
        zipfile.ZipFile(wheel) as built,
        zipfile.ZipFile(next(site.glob("colab/*.whl"))) as offered,
    ):
        for slug in SLUGS:
            cells = json.loads(built.read(f"reprobook/_book/notebooks/{slug}.ipynb"))["cells"]
            assert cells
            assert not any(cell.get("outputs") for cell in cells)
        code = [
            {n for n in archive.namelist() if "/_book/" not in n} for archive in (built, offered)
        ]
        assert code[0] == code[1]


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_init_and_build_give_a_site(scripts, wheel, repository, tmp_path, route):
    address = repository.as_uri().replace("///", "//localhost/", 1)  # older pips need a host
    source = wheel.as_uri() if route == "wheel" else f"git+{address}"
    pip, book = [scripts / "python", "-m", "pip"], tmp_path / "mon livre d'été"
    succeed(*pip, "uninstall", "--yes", "reprobook", cwd=tmp_path)
    succeed(*pip, "install", "--quiet", f"reprobook[book] @ {source}", cwd=tmp_path)
    succeed(scripts / "reprobook", "init", book, cwd=tmp_path)
    succeed(scripts / "reprobook", "build", "dsgd", "--profile", "quick", cwd=book)
    page = (book / "_build/quick/html/notebooks/dsgd.html").read_text(encoding="utf-8")
    assert "rb-slider" in page
    assert "demonstration" in page
