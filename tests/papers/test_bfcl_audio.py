import base64
import copy
import importlib
import io
import json
import math
import random
import sys
import types
import zipfile

import numpy as np
import pytest
import soundfile
import torch
from servers import completion, mock_endpoint

from reprobook.blocks.chat import Call, ChatError
from reprobook.blocks.chat.tree import TokenTree
from reprobook.data.bfcl import BFCL, CATEGORIES, FILE, bfcl_tasks
from reprobook.display import audio
from reprobook.papers.bfcl_audio import (
    RATE,
    add_noise,
    answer,
    clarify,
    first_fault,
    grade_turns,
    guided,
    normalise,
    read_tools,
    read_wav,
    recognition,
    speak,
    spoken_style,
    transcribe,
    word_error_rate,
    write_numbers,
)

PROPERTIES = {"city": {"type": "string"}, "seats": {"type": "integer"}}
SCHEMA = {"type": "dict", "properties": PROPERTIES, "required": ["city", "seats"]}
TOOLS = [{"name": "table.book", "description": "Book a table.", "parameters": SCHEMA}]
VALUES = {"city": "New York", "seats": 13}
ACCEPTED = [{"table.book": {"city": ["New York"], "seats": [13]}}]
TONE = torch.sin(2 * math.pi * 440 * torch.arange(RATE) / RATE) / 2
KINDS = {
    "wrong_count": "count",
    "wrong_func_name": "function",
    "missing_required": "missing",
    "missing_optional": "missing",
    "unexpected_param": "unexpected",
    "cannot_find_match": "unmatched",
}


def calls(candidate):
    return [Call(*item) for call in candidate for item in call.items()]


def book(**changes):
    return [Call("table.book", VALUES | changes)]


def our_name(error):
    head, _, tail = (error or "").partition(":")
    return error and KINDS.get(tail, head.removesuffix("_error"))


@pytest.mark.reference
def test_the_grader_gives_the_official_verdicts_and_reasons(reference):
    for case in reference("bfcl_audio")["cases"]:
        given, output = case["input"], case["output"]
        tools, accepted = given["functions"], given["accepted"]
        faults = [first_fault(calls(c), accepted, tools, greedy=True) for c in given["candidates"]]
        assert [int(fault is None) for fault in faults] == output["valid"]
        assert faults == list(map(our_name, output["error_type"]))


@pytest.fixture
def official(tmp_path, monkeypatch):
    """Imports from the published package, without its table of vendors' clients."""
    zipfile.ZipFile(io.BytesIO(BFCL.read(FILE))).extractall(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    table = {"ours": types.SimpleNamespace(underscore_to_dot=False)}
    stub = types.SimpleNamespace(MODEL_CONFIG_MAPPING=table)
    sys.modules["bfcl_eval.constants.model_config"] = stub
    yield lambda name: importlib.import_module(f"bfcl_eval.{name}")
    for name in [name for name in sys.modules if name.startswith("bfcl_eval")]:
        del sys.modules[name]


def instance(options, rng):
    """One of the answers that a dictionary of accepted values allows."""
    if isinstance(options, list):
        return [instance(item, rng) for item in options]
    if not isinstance(options, dict) or not all(type(o) is list for o in options.values()):
        return options
    picked = {key: rng.choice(values) for key, values in options.items() if values}
    return {key: instance(value, rng) for key, value in picked.items() if value != ""}


def mutated(value, rng):
    if value and isinstance(value, list | dict) and rng.random() < 0.85:
        value = copy.copy(value)
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if rng.random() < 0.2:
            del value[key]
        else:
            value[key] = mutated(value[key], rng)
        return value
    near = [None, True, 0, "", [], {}, [value], str(value)]
    if isinstance(value, str):
        near += [value.upper(), f"{value}.", f"{value}s", value.replace(" ", "-")] * 2
    elif isinstance(value, int | float):
        near += [float(value), int(value), value + 1] * 2
    elif isinstance(value, dict):
        near += [value | {"extra": 1}] * 4
    return rng.choice(near)


def candidates(task, rng, count):
    for number in range(count):
        made = [(n, instance(o, rng)) for gold in task["ground_truth"] for n, o in gold.items()]
        rng.shuffle(made)
        name, arguments = made[0]
        if number == count - 1:
            made = rng.choice([made[1:], [*made, made[0]], [("other", arguments), *made[1:]]])
        elif number >= 2 and isinstance(changed := mutated(arguments, rng), dict):
            made[0] = name, changed
        yield [{name: arguments} for name, arguments in made]


@pytest.mark.parametrize(
    ("step", "count"), [(10, 8), pytest.param(1, 20, marks=pytest.mark.full)], ids=["some", "all"]
)
def test_the_grader_agrees_with_the_official_checker_on_real_tasks(official, step, count):
    checker = official("eval_checker.ast_eval.ast_checker")
    rng, verdicts = random.Random(0), []
    for category in CATEGORIES[:-1]:
        for task in bfcl_tasks(category)[::step]:
            tools, gold, python = task["function"], task["ground_truth"], checker.Language.PYTHON
            for made in candidates(task, rng, count):
                ours = first_fault(calls(made), gold, tools, greedy=True) is None
                try:
                    theirs = checker.ast_checker(tools, made, gold, python, category, "ours")
                except (AttributeError, TypeError):  # it cannot read some wrongly typed answers
                    theirs = {"valid": False}
                assert ours == theirs["valid"], (task["id"], made)
                verdicts.append(ours)
    assert 0.2 < np.mean(verdicts) < 0.6


def test_a_matching_finds_what_greed_misses_among_many_calls():
    accepted = [{"table.book": {"city": ["x"], "seats": [n, n + 1]}} for n in range(60)]
    accepted[-1]["table.book"]["seats"] = [59]
    made = [book(city="x", seats=n)[0] for n in reversed(range(60))]
    assert first_fault(made, accepted, TOOLS, greedy=True) == "unmatched"
    assert first_fault(made, accepted, TOOLS) is None
    assert first_fault([made[1], *made[1:]], accepted, TOOLS) == "unmatched"


def test_normalisation_is_idempotent_and_forgets_the_decimal_point():
    for text in ("N.Y.C.", "it's 1,5 */^_-", "İß Σ"):
        assert normalise(normalise(text)) == normalise(text)
    assert normalise("1.5") == normalise("15") != normalise("16")


@pytest.mark.parametrize("snr", [-10, 0, 7.5])
@pytest.mark.parametrize("length", [1000, 40_000])
def test_noise_is_added_at_the_snr_asked_for(snr, length):
    noise = torch.linspace(0, 3, length).square()
    added = add_noise(TONE, noise, snr) - TONE
    assert 10 * math.log10(TONE.square().sum() / added.square().sum()) == pytest.approx(
        snr, abs=1e-3
    )


def test_word_error_rate_is_edit_distance_over_length():
    def distance(a, b):
        if not (a and b):
            return len(a) + len(b)
        skip = min(distance(a[1:], b), distance(a, b[1:])) + 1
        return min(skip, distance(a[1:], b[1:]) + (a[0] != b[0]))

    rng = random.Random(0)
    for _ in range(40):
        a, b = (rng.choices("xyz", k=rng.randint(least, 5)) for least in (1, 0))
        assert word_error_rate(" ".join(a), " ".join(b)) == distance(a, b) / len(a)
    assert word_error_rate("Pay twenty-one dollars", "pay $21.") == 0


def test_spoken_style():
    said = spoken_style("Find 'Ada's' 2nd book of 1843, for $1,200.5 at 5% or -3, code 007 or B12.")
    assert said == (
        "Can you find Ada's second book of eighteen forty-three, for one thousand two hundred "
        "point five dollars at five percent or minus three, code zero zero seven or B12."
    )


@pytest.mark.parametrize(
    "text",
    [
        "From 1843 to 2021, and in 1905.",
        "Pay $1200.5 at 1% on January 1, the 21st time in the 9th or 18th year.",
        "Add 100 and 120 to -3, then 5 and 6 to 12345.",
        "Someone often dials 007.",
    ],
)
def test_spoken_numbers_come_back_as_digits(text):
    assert write_numbers(spoken_style(text)) == text


def test_neighbouring_numbers_stay_apart_and_signs_stay_on():
    assert write_numbers("Three two-bedroom flats, minus five dollars") == "3 2-bedroom flats, -$5"


def test_the_user_reveals_only_what_is_asked_and_known():
    assert "New York" in str(told := clarify("hm", "city", VALUES)) and "13" not in str(told)
    for topic in ("everything", "city and seats"):
        assert not any(str(v) in str(clarify("hm", topic, VALUES)) for v in VALUES.values())


class Tally:
    def __init__(self):
        self.total = 0

    def add(self, n):
        self.total += n
        return "done"

    def read(self):
        return self.total


def test_turns_are_graded_by_state_and_response():
    def faults(*turns):
        return grade_turns(turns, [[add(2)], [read]], Tally, ["add", "read"])

    def add(n):
        return Call("add", {"n": n})

    read = Call("read", {})
    assert faults([add(1), add(1)], [read]) == [None, None]
    assert faults([add(2), read], [add(0)]) == [None, None]
    assert faults([add(3)], [read]) == ["state", "state"]
    assert faults([read, add(2)], [add(0)]) == [None, "response"]
    assert faults([add(2)], []) == [None, "no call"]
    assert faults([add(2), Call("__init__", {}), add("x")], [read]) == [None, None]


@pytest.mark.full
def test_turns_agree_with_the_official_checker_on_real_tasks(official):
    import ast

    checker = official("eval_checker.multi_turn_eval.multi_turn_checker")
    source = official("eval_checker.multi_turn_eval.func_source_code.gorilla_file_system")
    names = [name for name in dir(source.GorillaFileSystem) if not name.startswith("_")]
    verdicts = []

    def parsed(turns):
        nodes = ([ast.parse(text, mode="eval").body for text in turn] for turn in turns)
        return [
            [Call(c.func.id, {k.arg: ast.literal_eval(k.value) for k in c.keywords}) for c in turn]
            for turn in nodes
        ]

    for task in bfcl_tasks("multi_turn_base"):
        if task["involved_classes"] != ["GorillaFileSystem"]:
            continue

        def new(scenario=task["initial_config"]["GorillaFileSystem"]):
            service = source.GorillaFileSystem()
            service._load_scenario(copy.deepcopy(scenario))
            return service

        gold = task["ground_truth"]
        for i, turn in enumerate(gold):
            for changed in (turn, turn[1:], turn[::-1], [*turn, "pwd()"], ["pwd()"]):
                made = [*gold[:i], changed, *gold[i + 1 :]]
                ours = not any(grade_turns(parsed(made), parsed(gold), new, names))
                steps, fresh = [[t] if t else [] for t in made], f"ours{len(verdicts)}"
                assert ours == checker.multi_turn_checker(steps, gold, task, "", fresh)["valid"]
                verdicts.append(ours)
    assert 0.3 < np.mean(verdicts) < 0.7


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (44100, 2), (16000, 2), (11025, 1)])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "FLOAT"])
def test_any_wav_becomes_the_same_waveform(tmp_path, rate, channels, subtype):
    x = np.sin(2 * np.pi * 440 * np.arange(rate) / rate) / 2
    soundfile.write(path := tmp_path / "a.wav", np.stack([x] * channels, 1), rate, subtype)
    assert torch.allclose(read_wav(path)[200:-200], TONE[200:-200], atol=0.02)


@pytest.mark.parametrize(
    ("form", "subtype", "channels"), [("WAV", "ULAW", 1), ("WAVEX", "PCM_32", 6), ("RF64", None, 2)]
)
def test_telephone_surround_and_long_forms_are_read(tmp_path, form, subtype, channels):
    path = tmp_path / "é b.WAV"
    soundfile.write(path, torch.stack([TONE] * channels, 1), RATE, subtype, format=form)
    assert torch.allclose(read_wav(path), TONE, atol=0.02)


def test_a_recording_piped_without_its_length_is_read_whole(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", TONE, RATE, "PCM_16")
    data = bytearray(path.read_bytes())
    data[4:8] = data[40:44] = b"\xff" * 4
    path.write_bytes(data)
    assert torch.allclose(read_wav(path), TONE, atol=1e-3)


def test_channels_in_opposite_phase_do_not_cancel(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", torch.stack([TONE, -TONE], 1), RATE, "FLOAT")
    assert torch.allclose(read_wav(path), TONE)


def test_tools_are_read_in_the_usual_forms(tmp_path):
    mcp = {"name": "table.book", "description": "Book a table.", "inputSchema": SCHEMA}
    for form in (TOOLS, TOOLS[0], [{"type": "function", "function": TOOLS[0]}], {"tools": [mcp]}):
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            (path := tmp_path / "tools.json").write_text(json.dumps(form), encoding=encoding)
            assert read_tools(path) == TOOLS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a JSON file"),
        pytest.param("[" * 100_000, "not a JSON file", id="deep"),
        ("[]", "one schema or more"),
        ("[3]", "name"),
        ('{"name": "f", "params": {}}', "params"),
        ('{"name": "f", "parameters": {"x": {}}}', "properties"),
        ('{"name": "f", "parameters": {"properties": {"x": "string"}}}', "'x' must have"),
        ('{"name": "f", "parameters": {"properties": {"x": {"type": "str"}}}}', "'str'"),
        ('{"name": "f", "parameters": {"properties": {}, "required": ["x"]}}', "required"),
    ],
)
def test_bad_tools_name_their_fault(tmp_path, text, cause):
    (path := tmp_path / "tools.json").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_tools(path)


def test_other_bad_input(tmp_path):
    (tmp_path / "text.wav").write_text("not sound")
    soundfile.write(tmp_path / "empty.wav", np.zeros(0), RATE)
    for cause, attempt in {
        "text.wav cannot be read": lambda: read_wav(tmp_path / "text.wav"),
        "no samples": lambda: read_wav(tmp_path / "empty.wav"),
        "silence": lambda: add_noise(TONE, 0 * TONE, 5),
        "shape": lambda: transcribe([TONE[None]]),
        "voice": lambda: speak("hello", "nobody"),
        "nothing to say": lambda: speak(" . "),
        "nothing was said": lambda: word_error_rate("", "a"),
        "text only": lambda: answer([TONE], TOOLS),
        "must name one of": lambda: first_fault([], [{"other": {}}], TOOLS),
        "gold calls": lambda: grade_turns([], [[]], Tally, []),
    }.items():
        with pytest.raises(ValueError, match=cause):
            attempt()


def test_true_audio_sends_the_waveform_and_no_answer_and_grades_the_calls():
    with mock_endpoint(completion(calls=[("table_book", VALUES)])) as server:
        (reply,) = answer([TONE], TOOLS, "ears", server.url)
    assert first_fault(reply.calls, ACCEPTED, TOOLS) is None
    (request,) = server.requests
    assert request["tools"][0]["function"]["parameters"]["type"] == "object"
    assert "New York" not in json.dumps(request)
    (part,) = request["messages"][-1]["content"]
    x, rate = soundfile.read(io.BytesIO(base64.b64decode(part["input_audio"]["data"])))
    assert rate == RATE and np.allclose(x, TONE, atol=1e-4)


def test_unusable_output_is_a_failure():
    texts = ["print('hello')", '{"city": ', "[" * 50_000, "x" * 10**6]
    texts += [json.dumps(VALUES | {"seats": 10**400}), json.dumps(VALUES | {"city": [[["a"]]]})]
    replies = [completion(calls=[("table_book", text)]) for text in texts]
    with mock_endpoint(*replies, completion(calls=[("table_book", VALUES)] * 2000)) as server:
        answers = answer(["hello"] * 7, TOOLS, "any", server.url)
    faults = [first_fault(a.calls, ACCEPTED, TOOLS) for a in answers]
    assert faults == ["count"] * 4 + ["value", "type", "count"]


def test_a_reply_that_was_cut_off_is_not_graded_and_a_refusal_is_named():
    cut = completion(calls=[("table_book", '{"city": "New')], finish="length")
    with mock_endpoint(cut) as server, pytest.raises(ChatError, match="cannot be graded"):
        answer(["hello"], TOOLS, "any", server.url)
    with mock_endpoint(completion(refusal="No.")) as server:
        (reply,) = answer(["hello"], TOOLS, "any", f"{server.url}#reasoning_effort=none")
    assert (reply.calls, reply.problem) == ((), "the model refused")
    assert server.requests[0]["reasoning_effort"] == "none"


@pytest.mark.parametrize("window", [3, 30])
def test_long_sound_is_cut_in_its_pauses(window):
    x = torch.cat([TONE[: 7 * RATE // 10], torch.zeros(RATE // 7)]).repeat(80)
    pieces = recognition._pieces(torch.cat([x, torch.zeros(70 * RATE)]), window)
    assert torch.equal(torch.cat(pieces)[: len(x) - RATE], x[:-RATE])
    assert all(len(p) <= window * RATE and p.any() and not p[-400:].any() for p in pieces)


def test_players_hold_real_sound_and_escape_their_text(monkeypatch):
    shown = []
    monkeypatch.setattr(audio, "emit", lambda bundle, role: shown.append(bundle["text/html"]))
    audio.listen([('"<i>', TONE, "<script>")], RATE)
    assert "<script>" not in shown[0] and "<i>" not in shown[0]
    data = base64.b64decode(shown[0].split("base64,")[1].split('"')[0])
    assert soundfile.read(io.BytesIO(data))[0].std() == pytest.approx(float(TONE.std()), rel=0.1)


class Letters:
    """A tokenizer with one token for each character."""

    eos_token_id = 0

    def encode(self, text):
        return list(map(ord, text))

    convert_tokens_to_ids = encode

    def decode(self, ids):
        return "".join(map(chr, ids))


@pytest.mark.parametrize(
    ("schema", "wish", "value"),
    [
        ({"type": "string"}, '"a b")', "a b"),
        ({"type": "number"}, "-2.5)", -2.5),
        ({"type": "integer"}, "12.5)", 12),
        ({"type": "number"}, "1e999)", None),
        ({"type": "boolean"}, "False)", False),
        ({"enum": ["cold", "cool"]}, '"cool")', "cool"),
        ({"type": "array"}, '[1, "a"])', [1, "a"]),
        ({"type": "array"}, "[" * 200, None),
    ],
)
def test_the_guide_keeps_what_the_model_writes(schema, wish, value):
    decoder, p = guided._value(Letters(), "", schema), None
    with pytest.raises(StopIteration) as stop:
        while True:
            place = len(decoder.send(p))
            p = 0.9 * torch.eye(128)[ord(wish[place]) if place < len(wish) else 0]
    assert stop.value.value[0] == value
    assert schema != {"type": "string"} or stop.value.value[1] == pytest.approx(0.9**3)


@pytest.mark.full
def test_the_tree_agrees_with_plain_passes():
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=9, num_hidden_layers=2, initializer_range=0.5, **sizes)
    model, tree = LlamaForCausalLM(config).eval(), TokenTree()
    for sequences in ([[1, 2, 3], [1, 2, 4, 5], [6, 2]], [[1, 2, 3, 7], [1, 2], [6, 2, 3, 3]]):
        logits = tree.next_logits(model, sequences)
        scores = tree.log_likelihoods(model, sequences, [1] * 3)
        for ids, row, score in zip(sequences, logits, scores, strict=True):
            plain = model(torch.tensor([ids]), labels=torch.tensor([ids]))
            assert torch.allclose(row, plain.logits[0, -1], atol=1e-4)
            assert score == pytest.approx(-plain.loss.item() * (len(ids) - 1), abs=1e-4)
    assert len(tree.nodes) == 10


@pytest.mark.full
def test_real_speech_reaches_the_call_and_silence_does_not(monkeypatch):
    monkeypatch.setenv("REPROBOOK_PRECISION", "fp32")  # in bf16, a batch can break a near tie
    said = spoken_style("Book a table for 13 in 'New York'.")
    x = speak(said)
    assert torch.equal(x, speak(said)) and len(speak(said, speed=1.5)) < 0.9 * len(x)
    heard, nothing = transcribe([x, 0 * x])
    assert word_error_rate(said, heard) < 0.3 and transcribe([x]) == [heard]
    answers = answer([heard, nothing, said, clarify(said, "city", {"city": "Oslo"})], TOOLS)
    assert [not first_fault(a.calls, ACCEPTED, TOOLS) for a in answers[:2]] == [True, False]
    # An identity recogniser hands over the spoken text, here apart from the other requests.
    assert answer([said], TOOLS)[0].calls == answers[2].calls


@pytest.mark.full
def test_only_speech_gives_words_and_none_is_lost_at_thirty_seconds():
    x = speak(said := "Please book a table in Philadelphia.")
    hiss = 0.003 * torch.randn(35 * RATE, generator=torch.Generator().manual_seed(0))
    late = torch.cat([hiss[: 30 * RATE - 2 * len(x) // 3], x, hiss])
    *nothing, heard = transcribe([0 * x, hiss[: 2 * RATE], late])
    assert nothing == ["", ""] and word_error_rate(said, heard) == 0


@pytest.mark.full
@pytest.mark.parametrize("voice", ["john", "cori"])
def test_the_larger_recogniser_understands_the_other_voices(voice):
    said = "Book a table in New York."
    assert word_error_rate(said, *transcribe([speak(said, voice)], "whisper-base")) < 0.2
