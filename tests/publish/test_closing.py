"""The totals, and the pages that are computed from all the records."""

import json
import re
import shutil

import pytest
from books import read_json
from bs4 import BeautifulSoup
from made_up import made_up_book

from reprobook.evidence.record import sealed
from reprobook.publish.book import Book
from reprobook.publish.chapter import load_chapters
from reprobook.publish.runner.edition import Edition
from reprobook.publish.site import closing, gallery
from reprobook.publish.site.agreement import agreement, differences
from reprobook.publish.site.totals import summary, totals
from reprobook.publish.site.training import training


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return made_up_book(tmp_path_factory.mktemp("made") / "book")


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "book")


def chapters(root):
    return load_chapters(Edition(Book(root)))


def change(path, id, seal=sealed, **changes):
    record = read_json(path)
    next(claim for claim in record["claims"] if claim["id"] == id).update(changes)
    path.write_text(json.dumps(seal(record)))


def statements(html):
    links = BeautifulSoup(html, "html.parser").select(".rb-claims a")
    return [re.fullmatch(r"In (\w+), (\w+) <b>wins</b>\.", link.text).groups() for link in links]


def test_only_gated_tests_count_and_a_reconstruction_never_for_its_paper(root):
    found, own = totals(chapters(root)), {"supported": 1, "opposite": 1, "no gain": 1}
    own["negligible"] = 1
    assert found.verdicts == {"paper": own, "reconstruction": own, "ours": {"opposite": 2}}
    assert [(chapter.slug, number) for chapter, number in found.left_out] == [("gamma", 5)]
    text = summary(chapters(root))
    assert "4 claims from 1 paper" in text
    assert "**1 supported, 1 opposite, 1 negligible and 1 no gain**" in text
    assert "8 of 10 verdicts repeated" in text
    assert "Tests in 1 chapter are **provisional**" in text
    assert "provisional" not in summary(chapters(root)[:2])


def test_a_test_without_a_gate_or_in_an_edited_record_is_in_no_total(root):
    for folder in ("results", "replications"):
        change(root / f"data/{folder}/alpha.json", "wide", needs=[])
    assert "supported" not in totals(chapters(root)).verdicts["paper"]
    assert "7 of 9 verdicts" in summary(chapters(root))
    change(root / "data/results/alpha.json", "deep", seal=dict, verdict="supported")
    assert summary(chapters(root)).startswith("No paper's claim has a verdict")


def test_each_claim_is_listed_under_its_verdict_and_owner(root):
    pages = {name: page() for name, page in closing.generators(chapters(root)).items()}
    assert statements(pages["held"]) == [("alpha", "wide")]
    assert statements(pages["failed"]) == [("alpha", id) for id in ("deep", "long", "extra")]
    assert statements(pages["controls"]) == [("alpha", "mine"), ("beta", "mine")]
    assert {slug for slug, _ in statements(pages["reconstructions"])} == {"beta"}
    assert pages["undecided"].startswith("There are none")
    assert pages["failed"].count("did not repeat: inconclusive on fresh seeds") == 1
    assert "provisional: 5 tests" in pages["provisional"]
    assert "| Data: real | 1 | 1 | 1 | 1 | 1 | 0 | 0 |" in pages["breakdown"]
    assert closing.provisional(chapters(root)[:2]) == ""


def test_an_effect_that_began_on_the_other_side_is_listed(root):
    assert training(chapters(root)).startswith("No headline test")
    record = root / "data/results/alpha.json"
    final = {"verdict": "supported", "estimate": 3, "interval": [2, 4], "threshold": 0}
    for early, moved, turned in ((2.5, 0, 0), (1, 1, 0), (-1, 1, 1)):
        change(record, "wide", **final, course={"steps": [0, 25, 100], "estimates": [-9, early, 3]})
        text = training(chapters(root))
        assert re.findall(r"\*\*(\d)\*\*", text) == [str(moved), str(turned)]
    assert text.endswith("| −1 at 25% | +3, supported |")


def test_the_agreement_leaves_out_provisional_tests(root):
    text = agreement(chapters(root))
    for words in ("ran 2 chapters again", "8 of 10 verdicts", "2 came out `inconclusive`"):
        assert words in text
    assert "gamma" not in differences(chapters(root))
    assert "No verdict that counts" in agreement(chapters(root)[2:])


def test_effects_that_flip_or_lie_far_apart_are_named(root):
    again = root / "data/replications/alpha.json"
    change(again, "wide", verdict="opposite", estimate=-20, interval=[-21, -19])
    assert "1 changed between" in agreement(chapters(root))
    assert "more than one" not in agreement(chapters(root))
    assert "| opposite: −20 [−21, −19] | yes |" in differences(chapters(root))
    change(again, "extra", estimate=20, interval=[19, 21])
    assert agreement(chapters(root)).endswith("[WideNet](../notebooks/alpha.ipynb) (2 of 5).")


def test_a_withheld_verdict_did_not_repeat_and_says_why(root):
    withheld = {"verdict": "untested", "estimate": None, "interval": None, "reason": "a gate"}
    change(root / "data/replications/alpha.json", "wide", **withheld)
    for words in ("7 of 10 verdicts", "1 test no verdict (a gate)", "of 9** tests"):
        assert words in agreement(chapters(root))


@pytest.mark.parametrize(
    "first",
    ["It gains 1.5 points.", "Lee et al. Find it so.", "Does it help?", "A vs. B is a tie."],
)
def test_a_tile_takes_whole_sentences(first):
    text, words = f"{first} More follows. And more.", len(first.split())
    assert gallery.opening(text, 1) == gallery.opening(text, words) == first
    assert gallery.opening(text, words + 1) == f"{first} More follows."
    assert gallery.opening(text, 100) == text
