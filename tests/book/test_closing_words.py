"""The closing chapter and the front page were written for these verdicts."""

import pytest
from books import ROOT, read_json

WRITTEN_FOR = {
    "supported": """dsgd/slow-modes sad/trend tele_lens/horizon bfcl_audio/speech gpua/released
        raro/imitation lavida_r1/gain pia/repairs bao/fewer dispersion/widens dcu/removed
        editformer3d/copy""",
    "opposite": """bao/score bao/price bao/timetable lavida_r1/excess sad/maximal sad/features
        dcu/means editformer3d/plain nova/ranking raro/first orbit/pictures""",
    "no gain": "aligng/static pia/sft dcu/erased",
    "negligible": "dispersion/helps",
    "untested": "dil/usp",
}


@pytest.mark.parametrize("verdict", WRITTEN_FOR)
def test_the_verdicts_are_those_that_the_pages_describe(verdict):
    for name in WRITTEN_FOR[verdict].split():
        slug, id = name.split("/")
        claims = read_json(ROOT / f"data/results/{slug}.json")["claims"]
        found = next(claim["verdict"] for claim in claims if claim["id"] == id)
        assert found == verdict, f"{name} is now {found}: rewrite book/closing.md"
