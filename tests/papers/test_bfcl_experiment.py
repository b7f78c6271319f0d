import hashlib
import io
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import soundfile
import torch

from reprobook.blocks.chat import Call
from reprobook.data.store import DataUnavailable
from reprobook.experiments.bfcl_audio import examples, orders, recordings
from reprobook.experiments.bfcl_audio.copying import copied_call
from reprobook.experiments.bfcl_audio.talk import disfluent, small_talk
from reprobook.experiments.bfcl_audio.tasks import Task, speakable_tasks
from reprobook.experiments.bfcl_audio.taxonomy import failure_mode, survives
from reprobook.papers.bfcl_audio import RATE, first_fault, grade_turns, spoken_style

TOOLS = [examples.tool("table.book", "Book a table.", city="string", seats="integer")]
VALUES = {"city": "New York", "seats": 13}
ACCEPTED = [{"table.book": {"city": ["New York"], "seats": [13]}}]
TASK = Task("mine", "Book a table for 13 in 'New York'.", TOOLS, ACCEPTED, VALUES)
MENU = [
    {"coffeeDrink": "iced mocha", "size": "medium", "milkAmount": "a bit of soy milk"},
    {"coffeeDrink": "mocha", "size": "small", "roast": "medium roast", "milkAmount": "soy milk"},
    {"coffeeDrink": "latte", "size": "sixteen ounce", "roast": "dark roast"},
]


def book(**changes):
    return [Call("table.book", VALUES | changes)]


def test_fillers_and_repairs_add_as_many_words_and_keep_the_values():
    pool = speakable_tasks("validation")
    for task in [TASK, *pool]:
        fillers, repair = disfluent(task, pool, 1000)
        assert len(fillers.split()) == len(repair.split()) > len(task.request.split())
        assert "sorry, no," in repair and "sorry" not in fillers
    for seed in range(4):
        assert all("thirteen" in s and "New York" in s for s in disfluent(TASK, pool, seed))


def test_a_slip_in_a_long_number_is_still_said_in_words():
    task = Task("long", "Start at 1617176400000.", TOOLS, [], {"time": 1617176400000})
    assert not any(map(str.isdigit, disfluent(task, [], 1000)[1]))


def test_the_splits_share_no_function_and_their_values_are_accepted():
    tasks = speakable_tasks("validation") + speakable_tasks("test")
    names = [next(iter(task.accepted[0])) for task in tasks]
    assert len(set(names)) == len(tasks) == 212
    for name, task in zip(names, tasks, strict=True):
        assert first_fault([Call(name, task.values)], task.accepted, task.tools) is None


def test_failure_modes():
    heard = "a table for thirteen in Newark"
    assert failure_mode(book(), TASK, heard) == "pass"
    assert failure_mode(book(city="Newark"), TASK, heard) == "value lost"
    assert failure_mode(book(seats=3), TASK, heard) == "value misused"
    assert failure_mode(book(seats=3), TASK, "13pax in New York") == "value misused"
    assert failure_mode([Call("other", {})], TASK, heard) == "wrong function"
    assert failure_mode([], TASK, heard) == failure_mode(book(seats="13"), TASK, "") == "malformed"


@pytest.mark.parametrize(
    ("value", "found", "missing"),
    [
        (5, "five kilos", "25, 2.5 or -5"),
        (1970, "in 1,970", "in 19700"),
        (2.0, "2cm", "2022"),
        ("12pm", "at 12 p.m.", "at 112 p.m."),
        ("Van Gogh", "van Gogh's", "Ivan Gogh"),
    ],
)
def test_a_value_survives_only_whole(value, found, missing):
    assert survives(value, found) and not survives(value, missing)


def test_every_value_survives_in_its_perfect_transcript():
    for task in speakable_tasks("validation") + speakable_tasks("test"):
        assert all(survives(v, spoken_style(task.request)) for v in task.values.values()), task.id


def test_the_rival_talker_seldom_repeats_itself():
    assert len(set(map(small_talk, range(100)))) > 95


def test_copying_takes_the_closest_tool_and_its_values_in_order():
    assert [copied_call(TASK.request, [*examples.SHOP, *TOOLS])] == book()


def test_an_order_is_taken_from_its_own_wording_and_from_near_misses():
    for seed in range(6):
        for order in MENU:
            assert orders.take_order(orders.wording(order, seed), order, MENU) == order
    assert orders.take_order("A 16oz dark rose lotte.", MENU[2], MENU) == MENU[2]
    assert orders.take_order("A small dark roast latte.", MENU[2], MENU) != MENU[2]


def test_a_wrong_basket_fails_every_later_turn():
    gold, names = list(examples.CONVERSATION.values()), ["add", "remove", "count"]
    for count, faults in {6: [None] * 3, 60: ["state"] * 3}.items():
        made = [[Call("add", {"item": "Apple", "count": count})], *gold[1:]]
        assert grade_turns(made, gold, examples.Basket, names) == faults


def test_trimming_keeps_the_speech_and_a_fifth_of_a_second_on_each_side():
    x = torch.nn.functional.pad(torch.ones(RATE), (3 * RATE, RATE)) + 0.01
    assert torch.equal(recordings.trimmed(x), x[round(2.8 * RATE) : round(4.2 * RATE)])


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A folder that is served on loopback, with small files pinned in place of the real ones."""
    soundfile.write(sound := io.BytesIO(), torch.arange(RATE) / RATE, RATE, format="WAV")
    slots = {"b.wav": {"slots": {"size": "small"}}, "a.wav": {"slots": {"milkAmount": " cream"}}}
    files = {
        f"{recordings.BLANKET}/coffee-shop.ogg": sound.getvalue(),
        f"{recordings.PICOVOICE}/label/label.json": json.dumps(slots).encode(),
        f"{recordings.PICOVOICE}/speech/clean/a.wav": sound.getvalue(),
    }
    for name, content in files.items():
        (path := tmp_path / "web" / name).parent.mkdir(parents=True)
        path.write_bytes(content)
    noise, labels, order = (hashlib.sha256(content).hexdigest() for content in files.values())
    monkeypatch.setattr(recordings, "NOISE", {"coffee-shop.ogg": noise})
    monkeypatch.setattr(recordings, "LABELS", {"label.json": labels})
    monkeypatch.setattr(recordings, "ORDER_DIGESTS", [order, order])
    monkeypatch.setenv("REPROBOOK_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("REPROBOOK_DATA", raising=False)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "web")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(recordings, "HOST", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield tmp_path / "web"
        server.shutdown()


def test_recordings_are_fetched_only_when_allowed_and_then_kept(publisher):
    assert not recordings.at_hand(1, download=False)
    assert recordings.at_hand(1, download=True) and recordings.at_hand(1, download=False)
    assert not recordings.at_hand(2, download=True)
    assert next(iter(recordings.labels(False).items())) == ("a.wav", {"milkAmount": "cream"})
    assert len(recordings.recorded_order(0, False)) == RATE
    assert recordings.cafe(False, 1).argmin() != recordings.cafe(False, 2).argmin()


def test_a_changed_recording_is_refused(publisher):
    next(publisher.rglob("*.ogg")).write_bytes(b"other")
    with pytest.raises(DataUnavailable, match="corrupt"):
        recordings.cafe(True)
