"""A chapter whose experiment is set apart: its page is drawn from stored runs."""

import shutil

import nbformat
import pytest
from books import edit, read_json, reprobook, small_book, snapshot, succeed
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from reprobook.publish.book import Book
from reprobook.publish.runner.replication import replicated

MINE = "def gain(seed):\n    if seed > 10**6:\n        return 0\n    return 1 + seed % 5 / 10\n"
CELLS = {
    "setup": "import os, sys\nsys.path.insert(0, os.path.abspath('../../../..'))\nimport mine\n"
    "from reprobook.evidence import Claim, Study, by_unit",
    "parameters": 'profile = "book"\nseed = 0',
    "hide-input": "mine.gain = lambda seed: -1  # no cell of the page may reach a measurement",
    "experiment": "study = Study('a', profile=profile, seed=seed, "
    "fidelity='described', data='real')\n"
    "def job(seed):\n    open(os.environ['TRAINING_LOG'], 'a').write('.')\n"
    "    return {'gain': mine.gain(seed)}\n"
    "runs = study.measure('fit', job, [{'seed': s} for s in study.seeds(5)])",
    "claims": "study.declare(Claim('c', 'Gains.', metric='m', margin=0.1))",
    "analysis": "study.judge('c', by_unit(runs, 'gain'))\nprint('Caption')\n"
    "study.conclude('It gains.', written_for={'c': 'supported'})\nstudy.finish();",
}
INDEX = {name: number for number, name in enumerate(CELLS, 1)}


def change(root, cell, *replacements):
    source = CELLS[cell]
    for old, new in replacements:
        source = source.replace(old, new)
    edit(root, "a", INDEX[cell], source)


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    root = small_book(tmp_path_factory.mktemp("stored") / "origin", ["a"])
    cells = [new_code_cell(text, metadata={"tags": [tag]}) for tag, text in CELLS.items()]
    nbformat.write(
        new_notebook(cells=[new_markdown_cell("# A"), *cells]), root / "notebooks/a.ipynb"
    )
    (root / "notebooks/profiles/quick.yml").unlink()
    (root / "mine.py").write_text(MINE)
    variables = {"TRAINING_LOG": str(root.parent / "log"), "REPROBOOK_WORKERS": "1"}
    reprobook(root, "build", **variables)
    reprobook(root, "verify", "--out", "data/replications", **variables)
    shutil.rmtree(root / "_build")
    author = ("-c", "user.name=test", "-c", "user.email=")
    for command in (("init", "-q"), ("add", "."), (*author, "commit", "-qm", "Test")):
        succeed("git", *command, cwd=root)
    return root


@pytest.fixture
def clone(origin, tmp_path, monkeypatch):
    succeed("git", "clone", "-q", origin, "clone", cwd=tmp_path)
    monkeypatch.chdir(tmp_path / "clone")
    monkeypatch.setenv("TRAINING_LOG", str(tmp_path / "log"))
    monkeypatch.setenv("REPROBOOK_WORKERS", "1")
    return tmp_path / "clone"


def trained(clone):
    return (clone.parent / "log").exists()


def record(root, folder="results"):
    return read_json(root / "data" / folder / "a.json")


def test_editing_the_page_of_a_fresh_clone_trains_nothing(clone, cli):
    assert cli("status")[0] == 0
    before, stored = record(clone), snapshot(clone, "data/runs", "data/replications")
    assert before["claims"][0]["effects"] == [1, 1.1, 1.2, 1.3, 1.4]
    assert before["modules"] == ["mine.py"]
    change(clone, "analysis", ("Caption", "Mended"))
    assert "no training needed" in cli("status")[1]
    status, output = cli("build")
    assert status == 0, output
    assert "Mended\\n" in (clone / "notebooks/a.ipynb").read_text()
    assert not trained(clone)
    assert all(record(clone)[name] == before[name] for name in ("run", "claims", "fingerprint"))
    assert snapshot(clone, "data/runs", "data/replications") == stored
    assert cli("status")[0] == 0


def test_another_analysis_needs_other_findings_and_judges_the_repetition_again(clone, cli):
    swapped = ("by_unit(", "-by_unit(")
    change(clone, "analysis", swapped)
    before = snapshot(clone)
    status, output = cli("build")
    assert status == 1
    assert "written for another outcome (c is opposite, not supported)" in output
    assert snapshot(clone) == before
    change(clone, "analysis", swapped, ("supported", "opposite"))
    assert cli("build")[0] == 0
    assert replicated(Book(clone), "a", record(clone))["c"].verdicts == {"opposite"}
    assert not trained(clone)


def test_a_margin_cannot_change_after_the_run(clone, cli):
    change(clone, "claims", ("0.1", "0.2"))
    assert cli("status")[0] == 1
    status, output = cli("build")
    assert status == 1
    assert "margin of c went from 0.1 to 0.2" in output
    assert cli("build", "--rerun")[0] == 0
    assert trained(clone)


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("mine.py", "1 +", "2 +", "mine.py changed"),
        ("notebooks/a.ipynb", "seeds(5)", "seeds(6)", "code cells changed"),
        ("notebooks/a.ipynb", "seed = 0", "seed = 1", "parameters changed"),
        ("data/runs/a/table.csv", "1.1", "9.9", "its stored table.csv was edited"),
        ("data/results/a.json", "It gains.", "It wins.", "its record was edited"),
    ],
)
def test_editing_the_experiment_or_its_results_is_seen(clone, cli, file, old, new, reason):
    (clone / file).write_text((clone / file).read_text().replace(old, new))
    status, output = cli("status")
    assert status == 1
    assert reason in output
    assert "no training needed" not in output


def test_comments_line_endings_and_execution_counts_are_no_edit(clone, cli):
    (clone / "mine.py").write_text(f'"""Mine."""\n{MINE}# more\n'.replace("\n", "\r\n"), newline="")
    table = clone / "data/runs/a/table.csv"
    table.write_bytes(table.read_bytes().replace(b"\n", b"\r\n"))
    notebook = nbformat.read(clone / "notebooks/a.ipynb", 4)
    for cell in notebook.cells[1:]:
        cell.update(execution_count=None, source=f"# Why.\n{cell.source}")
    nbformat.write(notebook, clone / "notebooks/a.ipynb")
    assert cli("status")[0] == 0


def test_a_plain_build_does_not_begin_long_training(clone, cli, monkeypatch):
    monkeypatch.setattr("reprobook.publish.build.UNASKED_SECONDS", 0)
    (clone / "mine.py").write_text(MINE.replace("1 +", "2 +"))
    status, output = cli("build")
    assert status == 0
    assert "too long to train unasked" in output
    assert "reprobook build a" in output
    assert not trained(clone)
    assert "To run at the book profile (about" in cli("build", "a")[1]
    assert record(clone)["claims"][0]["effects"][0] == 2


def test_a_proved_refactor_keeps_the_runs_and_their_repetition(clone, cli):
    (clone / "mine.py").write_text(MINE.replace("return 1 +", "one = 1\n    return one +"))
    stored = snapshot(clone, "data/runs")
    status, output = cli("prove")
    assert status == 0, output
    assert snapshot(clone, "data/runs") == stored
    assert (
        record(clone)["proofs"][0]["commit"]
        == succeed("git", "rev-parse", "HEAD", cwd=clone).strip()
    )
    assert replicated(Book(clone), "a", record(clone))
    assert "mine.py changed" not in cli("status")[1]


def test_a_larger_quick_profile_reaches_a_changed_line(clone, cli):
    (clone / "mine.py").write_text(MINE.replace("return 0", "return 1 - 1"))
    (clone / "notebooks/profiles").mkdir(exist_ok=True)
    (clone / "notebooks/profiles/quick.yml").write_text("a:\n  seed: 1000000\n")
    status, output = cli("prove")
    assert status == 0, output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("/ 10", "/ 11", "measure different things"),
        ("return 0", "return 7", "did not run at quick: mine.py line 3, mine.py line 3 in"),
    ],
)
def test_a_change_that_shows_or_does_not_run_is_not_proved(clone, cli, old, new, message):
    (clone / "mine.py").write_text(MINE.replace(old, new))
    before = snapshot(clone)
    status, output = cli("prove")
    assert status == 1
    assert message in output
    assert snapshot(clone) == before
