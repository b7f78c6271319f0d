"""ORBIT: the data engine, its proposers and readers' tables."""

import base64
import io
import itertools
import math

import numpy as np
import pytest
import torch
from PIL import Image
from servers import completion, mock_endpoint

from reprobook.blocks.chat import ChatError, EndpointChat, Reply
from reprobook.data.visit_table import read_visits
from reprobook.papers.orbit import RULES, ChatProposer, Notes, abduce, audit, propose
from reprobook.papers.orbit.rules import rule_masks
from reprobook.papers.orbit.tables import conflicts

PAIRS = list(itertools.product(range(3), repeat=2))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def random_case(count, visits):
    outcome = torch.randint(2, (count, visits)).masked_fill(torch.rand(count, visits) < 0.5, -1)
    trend = torch.randint(3, (count, visits)).masked_fill(torch.rand(count, visits) < 0.5, -1)
    trend[:, 0] = -1
    notes = Notes(torch.rand(count, visits) < 0.5, outcome, trend, loading=1)
    return (2 * torch.randn(count, visits, 2, 3)).softmax(-1), notes


def plainly_valid(path, injected, outcome, trend):
    """The four rules once more, in plain Python, with one loading visit."""
    for t, now in enumerate(path):
        if (outcome[t] == 0 and sum(now)) or (outcome[t] == 1 and not sum(now)):
            return False
        if t:
            before = path[t - 1]
            moved = 0 if sum(now) < sum(before) else 1 if sum(now) == sum(before) else 2
            if trend[t] not in (-1, moved) or (injected[t] and not sum(now) + sum(before)):
                return False
            if 2 in (abs(now[0] - before[0]), abs(now[1] - before[1])):
                return False
    return True


def valid_paths(q, notes, n):
    """Each valid path of patient n, with its log-probability."""
    said = [field[n].tolist() for field in (notes.injected, notes.outcome, notes.trend)]
    log_q = q[n].log().tolist()
    return {
        path: sum(row[0][i] + row[1][s] for row, (i, s) in zip(log_q, path, strict=True))
        for path in itertools.product(PAIRS, repeat=q.shape[1])
        if plainly_valid(path, *said)
    }


def test_viterbi_equals_enumeration_and_rejects_only_contradictions():
    q, notes = random_case(24, 4)
    labels = abduce(q, notes)
    assert 0 < labels.accepted.sum() < 24
    for n in range(24):
        paths = valid_paths(q, notes, n)
        assert labels.accepted[n] == bool(paths)
        best = max(paths, key=paths.get) if paths else q[n].argmax(-1).tolist()
        assert labels.grades[n].tolist() == [list(pair) for pair in best]
        assert labels.score[n].item() == pytest.approx(max(paths.values(), default=-math.inf), 1e-4)


def test_valid_proposals_stay_and_each_rule_can_only_lower_the_score():
    q, notes = random_case(400, 3)
    last = abduce(q, notes, {})
    assert torch.equal(last.grades, q.argmax(-1))
    said = zip(last.grades, notes.injected, notes.outcome, notes.trend, strict=True)
    valid = torch.tensor([plainly_valid(*(x.tolist() for x in record)) for record in said])
    assert valid.any() and torch.equal(abduce(q, notes).grades[valid], last.grades[valid])
    for count in range(1, 5):
        labels = abduce(q, notes, dict(list(RULES.items())[:count]))
        assert (labels.score <= last.score).all() and (labels.score < last.score).any()
        last = labels


def blip(*months):
    """Proposals of 0.8 for cysts at grades 0, 2 and 0, and notes that say nothing."""
    none, grades = torch.full((1, 3), -1), torch.tensor([[[0, 0], [2, 0], [0, 0]]])
    notes = Notes(none > 0, none, none, months=torch.tensor([months]).float())
    return 0.1 + 0.7 * torch.eye(3)[grades], notes


@pytest.mark.parametrize(
    ("months", "options", "stays"),
    [
        ((0, 3, 6), {}, True),
        ((0, 1, 4), {}, False),
        ((0, 3, 6), {"smoothing": 0.5}, True),  # four moves, against ln 8 = 2.08
        ((0, 3, 6), {"smoothing": 0.55}, False),
        ((0, 1, 2), {"penalties": {"temporal": 1.0}}, True),  # two jumps
        ((0, 1, 2), {"penalties": {"temporal": 1.1}}, False),
        ((0, 1, 2), {"penalties": {"clinical": 0}}, False),
    ],
)
def test_a_blip_stays_only_if_it_is_worth_its_price(months, options, stays):
    assert (abduce(*blip(*months), **options).grades.max() == 2) == stays


def test_rules_with_prices_reject_no_record():
    q, notes = random_case(24, 4)
    hard, soft = abduce(q, notes), abduce(q, notes, penalties=dict.fromkeys(RULES, 100))
    assert soft.accepted.all() and not hard.accepted.all()
    assert torch.equal(soft.grades[hard.accepted], hard.grades[hard.accepted])


def test_each_reported_conflict_is_impossible_and_minimal():
    q, notes = random_case(12, 6)
    masks, accepted = rule_masks(notes, RULES).numpy(), abduce(q, notes).accepted

    def possible(n, members):
        steps = np.ones((6, 9, 9), int)
        for t, rule in members:
            steps[t] *= masks[rule, n, t]
        return np.linalg.multi_dot(steps).any()

    assert not accepted.all()
    for n in range(12):
        found = list(conflicts(masks[:, n]))
        assert bool(found) != accepted[n]
        for conflict in found:
            assert not possible(n, conflict)
            assert all(possible(n, set(conflict) - {member}) for member in conflict)


def brightness(images):
    """A reader for which a mean pixel of k is certainly grade k, in both compartments."""
    logits = -50 * (images.mean((-2, -1))[..., None] - torch.arange(3)) ** 2
    return torch.stack([logits, logits], -2)


def test_any_function_of_a_scan_can_propose():
    scans = torch.rand(2, 3, 5, 7)
    q = propose(lambda scan: brightness(scan).softmax(-1).tolist(), scans)
    assert torch.allclose(q, propose(lambda x: brightness(x).softmax(-1), scans, batched=True))
    for answer in ("wet", [0.5, 0.5], torch.ones(2, 3), torch.full((2, 3), math.nan)):
        with pytest.raises(ValueError, match=r"scans\[0, 0\] probabilities"):
            propose(lambda scan, answer=answer: answer, scans)


@pytest.mark.parametrize(
    "text",
    [
        "It looks wet.",
        "[1, 2]",
        '{"intraretinal": 3, "subretinal": 0}',
        '{"intraretinal": true, "subretinal": 0}',
        '{"intraretinal": [0, 0, 0], "subretinal": 0}',
        '{"intraretinal": [-1, 1, 1], "subretinal": 0}',
        '{"intraretinal": "1 + 1", "subretinal": 0}',
    ],
)
def test_an_unusable_reply_proposes_nothing_and_is_kept(text):
    proposer = ChatProposer(lambda messages: Reply(text))
    assert torch.allclose(proposer(torch.rand(8, 8)), torch.tensor(1 / 3))
    assert [call for call, _ in proposer.problems] == [0]


def test_a_model_behind_an_endpoint_is_shown_the_scan():
    answer = completion('```json\n{"intraretinal": [10, 60, 30], "subretinal": 2}\n```')
    scans = torch.rand(1, 1, 32, 32)
    with mock_endpoint(answer, (500, {})) as server:
        proposer = ChatProposer(EndpointChat("eyes", server.url, retries=0))
        q = propose(proposer, scans)
        with pytest.raises(ChatError):
            propose(proposer, scans)
    assert torch.allclose(q[0, 0], torch.tensor([[0.1, 0.6, 0.3], [0.1, 0.1, 0.8]]))
    url = server.requests[0]["messages"][0]["content"][1]["image_url"]["url"]
    sent = np.array(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1])))) / 255
    assert np.allclose(sent[::8, ::8], scans[0, 0], atol=0.003) and not proposer.problems


TABLE = """patient,date,injected,outcome,trend,intraretinal,subretinal
Zoë,2026-01-15,yes,wet,,2,1
Zoë,2026-02-02,yes,,improved,1,1
René,2026-02-19,yes,,improved,0,0
Zoë,2026-03-16,no,dry,,1,0
René,2026-01-20,yes,dry,,,
René,2026-03-20,no,dry,worse,0,0
"""


def visits(tmp_path, text, encoding="utf-8", **options):
    (file := tmp_path / "visits.csv").write_bytes(text.encode(encoding))
    return read_visits(file, **options)


def test_a_table_is_repaired_and_its_contradictions_are_found_by_row(tmp_path):
    result = audit(visits(tmp_path, "Clinic export\n\n" + TABLE))
    assert result.contradictions.to_numpy().tolist() == [
        ["René", [6, 8], "outcome at row 8; trend at row 6"],
        ["René", [9], "outcome at row 9; trend at row 9"],
    ]
    assert result.visits.query("revised")["row"].tolist() == [7]
    assert result.visits["verified_intraretinal"].fillna(-1).tolist() == [2, 1, -1, 0, -1, -1]
    q = torch.tensor([0.1, 0.2, 0.7]).expand(6, 2, 3)
    assert audit(result.visits, q).visits["verified_subretinal"][0] == 2
    assert audit(result.visits, rules={}).contradictions.empty


def redated(form):
    text = TABLE
    for line in TABLE.splitlines()[1:]:
        year, month, day = (date := line.split(",")[1]).split("-")
        text = text.replace(date, form.format(y=year, m=month, d=day))
    return text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TABLE.replace("\n", "\r\n"), "utf-8-sig"),
        ("sep=;\n" + TABLE.replace(",", ";").replace(";1", ";1,0"), "cp1252"),
        (TABLE.replace(",", "\t"), "utf-16"),
        (TABLE.replace("\n", ",,\r") + ",,,,\r", "utf-8"),
        (TABLE.replace("yes", " TRUE ").replace("wet", "Wet").replace(",,i", ",n/a,i"), "utf-8"),
        (TABLE.replace("patient", "Patient_ID").replace("intraretinal", "IRF"), "utf-8"),
        (redated("{d}.{m}.{y}"), "utf-8"),
        (redated("{m}/{d}/{y} 09:30"), "utf-8"),
        (redated("{y}-{m}-{d}T09:30:00+01:00"), "utf-8"),
        (redated("{m}/{d}/26").replace(",01/", ",1/"), "utf-8"),
        (
            redated("{d}-{m}-26")
            .replace("-01-", "-JAN-")
            .replace("-02-", "-Feb-")
            .replace("-03-", "-mar-"),
            "utf-8",
        ),
    ],
)
def test_spreadsheets_forms_give_the_same_table(tmp_path, text, encoding):
    assert visits(tmp_path, text, encoding).equals(visits(tmp_path, TABLE))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("wet", "damp"), "row 2: outcome must be one of dry, wet, not 'damp'"),
        (TABLE.replace(",no,", ",,"), "row 5: injected"),
        (TABLE.replace("2026-02-19", "2026-02"), "row 4: '2026-02' is not a date"),
        (TABLE.replace("2026-02-19", "2026-19-02"), "row 4: '2026-19-02' is not a date"),
        (redated("{d}/{m}/{y}").replace("19/02", "02/19"), "row 4: '02/19/2026' is not a date"),
        (redated("{y}-{m}"), "row 2: '2026-01' is not a date"),
        (TABLE.replace("02-02", "01-15"), "rows 2 and 3 are the same visit"),
        (TABLE.replace("René", "", 1), "row 4 names no patient"),
        (TABLE.replace("René", "rené", 1), "row 6: is 'René' the same"),
        (TABLE.replace(",2,1", ",2,1,5"), "row 2 has more cells"),
        (TABLE.replace("trend", "outcome"), "two columns hold the outcome"),
        (TABLE.splitlines()[0], "no visits"),
        ("", "no row has the headings"),
    ],
)
def test_a_bad_table_is_refused_by_row(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        visits(tmp_path, text)


def test_ambiguous_dates_and_other_headings_need_an_option(tmp_path):
    text, columns = (
        "Eye,date,injected,outcome\n007,01/02/26,1,wet\n007,01/03/26,0,\n",
        {"patient": "eye"},
    )
    with pytest.raises(ValueError, match=r"row 2.*day_first"):
        visits(tmp_path, text, columns=columns)
    for day_first, days in ((True, 28), (False, 1)):
        table = visits(tmp_path, text, columns=columns, day_first=day_first)
        assert table["month"][1] == pytest.approx(days / 30.4375) and table["patient"][0] == "007"


def test_bad_arguments_are_named():
    q, notes = random_case(2, 3)
    for call, message in [
        (lambda: abduce(q.log(), notes), "probabilities"),
        (lambda: abduce(q[:1], notes), "q must have shape"),
        (lambda: abduce(q, notes, ["outcome"]), "rules must map"),
        (lambda: abduce(q, notes, {"mine": lambda *_: 1}), "'mine'"),
        (lambda: Notes(notes.injected, notes.outcome + 2, notes.trend), "outcome"),
        (lambda: Notes(notes.injected, notes.outcome, notes.trend, torch.ones(2, 3)), "increase"),
        (lambda: audit("visits.csv"), "read_visits"),
        (lambda: abduce(q, notes, penalties={"mine": 1}), "penalties must name rules"),
        (lambda: abduce(q, notes, smoothing=-1), "negative"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
