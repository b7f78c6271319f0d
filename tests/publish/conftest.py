import shutil
import uuid

import pytest
from books import reprobook, small_book

from reprobook.cli import main


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command in this process, without Sphinx. Returns the status and all output."""

    def render(edition):
        edition.site.mkdir(parents=True, exist_ok=True)
        (edition.site / uuid.uuid4().hex).touch()

    monkeypatch.setattr("reprobook.publish.site.render.render_site", render)

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def book(tmp_path, monkeypatch):
    """A book of two chapters that have not been run, as the working folder."""
    monkeypatch.chdir(small_book(tmp_path / "my bóok"))
    return tmp_path / "my bóok"


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    root = small_book(tmp_path_factory.mktemp("built") / "my bóok")
    reprobook(root, "build")
    return root


@pytest.fixture
def built(built_once, tmp_path, monkeypatch):
    """The same book, published and rendered, and then moved."""
    monkeypatch.chdir(shutil.copytree(built_once, tmp_path / "moved"))
    return tmp_path / "moved"
