"""What every chapter must satisfy, and a run of each at the quick profile."""

import re
from symtable import symtable

import pytest
from books import ROOT, SLUGS, read_json, reprobook, snapshot

from reprobook.evidence import Claim, judge, read_record
from reprobook.evidence.record import PROFILES
from reprobook.publish.book import Book
from reprobook.publish.notebook import about, code_cells, outputs, read_notebook, tags
from reprobook.publish.runner.job import Job
from reprobook.publish.runner.parameters import declared

pytestmark = pytest.mark.parametrize("slug", SLUGS)
BOOK = Book(ROOT)


def test_it_runs_at_quick_and_publishes_nothing(copy, tmp_path, slug):
    before = snapshot(copy)
    reprobook(copy, "run", slug, "--profile", "quick", "--out", tmp_path)
    record, notebook = (
        read_record(tmp_path / f"{slug}.json"),
        read_notebook(tmp_path / f"{slug}.ipynb"),
    )
    assert {claim["verdict"] for claim in record["claims"]} == {"untested"}
    assert any(claim["effects"] for claim in record["claims"])
    assert not [output.text for output in outputs(notebook) if output.get("name") == "stderr"]
    assert {"figure", "slider", "panel"} <= {about(o).get("role") for o in outputs(notebook)}
    assert snapshot(copy) == before


def test_its_parameters_are_used_bounded_and_valid_in_every_profile(slug):
    for profile in PROFILES:
        job = Job.plan(BOOK, slug, profile)
        assert job.values["profile"] == profile
    code = "\n".join(c.source for c in code_cells(job.notebook) if "parameters" not in tags(c))
    for name, parameter in declared(job.notebook).items():
        assert re.search(rf"\b{name}\b", code), f"{name} is not used"
        values = parameter.default if type(parameter.default) is list else [parameter.default]
        if {int, float} & set(map(type, values)):
            bounded = re.search(r"\bin [\[(][^,]+, *-?[\d.e]+[\])]|one of", parameter.comment)
            assert bounded, f"{name} has no finite upper bound"


def globals_in(scope):
    own = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()}
    return own.union(*map(globals_in, scope.get_children()))


def test_no_later_cell_rebinds_what_a_live_panel_reads(slug):
    """A reader moves the controls after "Run all"."""
    cells = [cell.source for cell in code_cells(read_notebook(BOOK.notebook(slug)))]
    scopes = [symtable(source, slug, "exec") for source in cells]
    panels = [(i, name) for i, s in enumerate(cells) for name in re.findall(r"panel\(\s*(\w+)", s)]
    assert panels
    for i, name in panels:
        defined = {f.get_name(): f for scope in scopes[: i + 1] for f in scope.get_children()}
        read = {name}
        while called := read & defined.keys():
            read = read.union(*(globals_in(defined.pop(function)) for function in called))
        later = {s.get_name() for t in scopes[i + 1 :] for s in t.get_symbols() if s.is_assigned()}
        assert not read & later


def test_the_committed_notebook_is_clean_and_described(slug):
    metadata = read_json(BOOK.notebook(slug))["metadata"]
    assert not {"widgets", "papermill"} & set(metadata)
    assert {"summary", "goals", "prerequisites", "download_mb"} <= set(metadata["reprobook"])
    assert sum(about(o).get("cover", 0) for o in outputs(read_notebook(BOOK.notebook(slug)))) == 1


def test_the_published_verdicts_follow_from_their_effects(slug):
    record = read_record(BOOK.record(slug))
    for claim in record["claims"]:
        if claim["verdict"] != "untested":
            rule = {key: claim[key] for key in ("metric", "binary", "threshold", "margin")}
            outcome = judge(Claim(claim["id"], claim["statement"], **rule), claim["effects"])
            assert outcome.verdict == claim["verdict"]
            assert outcome.interval == pytest.approx(claim["interval"])
