import pytest
from books import SLUGS, read_json, reprobook, snapshot

from reprobook.publish.book import Book
from reprobook.publish.shipping import book_files


def test_init_copies_the_book_and_never_overwrites(tmp_path, cli):
    folder = tmp_path / "mon livre d'été"
    (folder / "notebooks").mkdir(parents=True)
    (mine := folder / "notebooks" / "dsgd.ipynb").write_text("mine")
    status, output = cli("init", folder)
    assert status == 0
    assert f"Kept your {mine}" in output
    assert mine.read_text() == "mine"
    assert Book(folder).slugs() == SLUGS
    cells = read_json(folder / "notebooks" / "dispersion.ipynb")["cells"]
    assert not any(cell.get("outputs") for cell in cells)
    status, output = cli("init", mine)
    assert status == 1
    assert "is a file" in output


def test_stray_files_are_not_shipped(book):
    shipped = book_files(book)
    for name in ("notebooks/private.csv", "notebooks/Untitled.ipynb", "book/Untitled.ipynb"):
        (book / name).touch()
    assert book_files(book) == shipped
    assert "notebooks/one.ipynb" in shipped


@pytest.mark.parametrize("slug", ["one", "../up", "Two words", "class", "1st"])
def test_new_refuses_a_taken_or_unusable_slug(book, cli, slug):
    before = snapshot(book, ".")
    assert cli("new", slug)[0] == 1
    assert snapshot(book, ".") == before


def test_new_chapters_join_the_contents(book, cli):
    assert [cli("new", slug)[0] for slug in ("three", "four")] == [0, 0]
    assert Book(book).parts() == {"Part": ["one", "two"], "New chapters": ["three", "four"]}


def test_a_new_chapter_runs_and_appears_with_the_same_effects_on_any_workers(built, cli):
    assert cli("new", "mine")[0] == 0
    reprobook(built, "build", REPROBOOK_WORKERS="2")
    published = read_json(built / "data" / "results" / "mine.json")
    site = built / "_build" / "html"
    assert published["claims"][0]["statement"] in (site / "book" / "index.html").read_text("utf-8")
    assert (site / "slides" / "mine.html").is_file()
    assert cli("course", "mine")[0] == 0
    arguments = ("run", "mine", "--profile", "quick", "-p", "seeds", 5)  # its own, empty cache
    reprobook(built, *arguments, REPROBOOK_WORKERS="1")
    again = read_json(built / "_build" / "run" / "mine.json")
    assert [c["effects"] for c in again["claims"]] == [c["effects"] for c in published["claims"]]
