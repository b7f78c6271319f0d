import pytest
from books import PARAMETERS, edit, read_json, snapshot

from reprobook.publish.book import Book
from reprobook.publish.chapter import load_chapters
from reprobook.publish.runner.edition import Edition
from reprobook.publish.site.gallery import gallery
from reprobook.publish.site.scoreboard import scoreboard


def test_a_moved_book_with_other_prose_and_line_endings_is_fresh(built, cli, monkeypatch):
    edit(built, "one", 0, "# Another title")
    for path in snapshot(built):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.setenv("REPROBOOK_WORKERS", "7")
    before = snapshot(built)
    assert cli("status")[0] == 0
    assert "Nothing to run" in cli("build")[1]
    assert snapshot(built) == before


def test_a_published_notebook_carries_nothing_of_papermill(built):
    text = (built / "notebooks" / "one.ipynb").read_text()
    assert "0 0.5 [1, 2] a = b" in text
    assert not any(word in text for word in ("papermill", "injected", '"execution"', "moved"))
    assert read_json(built / "data" / "results" / "one.json")["run"]["peak_mb"] > 10


@pytest.mark.parametrize(
    ("index", "source", "reason"),
    [(2, "x = 2", "code cells changed"), (1, PARAMETERS.replace("0.5", "1.0"), "parameters")],
)
def test_an_edit_makes_only_its_chapter_stale(built, cli, index, source, reason):
    edit(built, "one", index, source)
    status, output = cli("status")
    assert status == 1
    assert reason in output.splitlines()[0]
    assert output.splitlines()[1].split() == ["two", "fresh"]


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("notebooks/one.ipynb", "0 0.5 [1", "9 0.5 [1", "outputs are not those"),
        ("notebooks/one.ipynb", '"cells"', '"sells"', "cannot read the notebook"),
        ("data/results/one.json", '"format": 1', '"format": 3', "its format is 3"),
        ("data/results/one.json", '"supported"', '"opposite"', "its record was edited"),
        ("data/results/one.json", '"seal"', '"seel"', "stale"),
        ("data/results/one.json", '"claims"', "", "cannot read the result record"),
    ],
)
def test_tampered_or_damaged_files_are_stale(built, cli, file, old, new, reason):
    (built / file).write_text((built / file).read_text().replace(old, new))
    status, output = cli("status")
    assert status == 1
    assert reason in output


def test_outdated_verdicts_are_marked_wherever_they_stand(built, cli):
    edit(built, "one", 2, "x = 2")
    assert cli("build", "one", "--profile", "quick")[0] == 0
    for profile in ("book", "quick"):
        one, two = load_chapters(Edition(Book(built), profile))
        assert not two.notice
        for page in (one.notice, gallery({"": [one]}), scoreboard({"": [one]})):
            assert "The code has changed" in page


def test_a_value_for_one_chapter_does_not_stop_the_others_rendering(built):
    edit(built, "two", 1, PARAMETERS.replace("(0, 1]", "(0, 0.5]"))
    assert len(load_chapters(Edition(Book(built), "book", {"rate": "0.9"}))) == 2
