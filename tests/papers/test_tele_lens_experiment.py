"""The tasks, reasoners and controls of the chapter on Tele-Lens."""

import itertools
import math

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from reprobook.experiments.tele_lens import foresight, probing, reasoner, tasks
from reprobook.experiments.tele_lens.questions import questions
from reprobook.papers.tele_lens import Traces


def draw(count, smallest=1):
    return tasks.draw(count, smallest, tasks.SLOTS, torch.Generator().manual_seed(1000))


@pytest.fixture(scope="module")
def small():
    torch.manual_seed(1000)
    model = reasoner.new_reasoner(16, 2)
    list(reasoner.train(model, 40, 0.01, 1000))
    return model


def taught(count):
    """The teacher's own traces, whose states show whether the next two digits are high."""
    problems = draw(count, 30)
    read = F.pad(problems.solution[:, :-1], (1, 0), value=tasks.THINK)
    high = [F.pad(read, (-k, k)) >= tasks.DIGIT + 5 for k in (1, 3)]
    states = dict.fromkeys((0, 1), torch.stack(high, 2).float())
    traces = Traces(read, problems.solution, problems.solution > 0, states, {})
    return probing.Worked(problems, traces, problems.answer, problems.answer)


def test_the_teacher_is_right():
    for task, size, prompt, solution, answer in zip(*draw(200), strict=True):
        name, *digits = (tasks.WORDS[token] for token in prompt if token)
        counts = list(itertools.accumulate(int(digit > "4") for digit in digits))
        steps = [word for d, c in zip(digits, counts, strict=True) for word in (d, f"#{c}")]
        most = ("no", "yes")[2 * counts[-1] > len(digits)]
        right = ("even", "odd")[counts[-1] % 2] if name == "parity" else most
        assert [tasks.WORDS[t] for t in solution if t] == [*steps, "END", steps[-1], right]
        assert (name, len(digits), right) == (tasks.TASKS[task], size, tasks.ANSWERS[answer])
    assert len(set(questions(500, 1000))) == 500


def test_traces_are_the_models_own_and_no_state_sees_a_later_token(small):
    problems = draw(6)
    traces, answers = reasoner.think(small, problems, 1000)
    for i, prompt in enumerate(problems.prompt):
        real = traces.mask[i]
        read, written = traces.read[i, real], traces.written[i, real]
        assert read[0] == tasks.THINK and torch.equal(read[1:], written[:-1])
        assert written[-1] == tasks.ANSWER + answers[i]
        half = read[: len(read) // 2 + 1]
        logits, states = small(torch.cat([prompt, half])[None], hidden_states=True)
        for k, h in enumerate(states):
            assert_close(traces.states[k][i, : len(half)], h[0, len(prompt) :], atol=1e-4, rtol=0)
        surprisal = F.cross_entropy(
            logits[0, len(prompt) :], written[: len(half)], reduction="none"
        )
        assert_close(traces.scores["surprisal"][i, : len(half)], surprisal, atol=1e-4, rtol=0)
    blind = problems._replace(solution=0 * problems.solution, answer=0 * problems.answer)
    assert torch.equal(reasoner.think(small, blind, 1000)[0].written, traces.written)
    assert traces.scores["entropy"][traces.mask].mean() < math.log(len(tasks.WORDS)) - 0.5


def test_each_stream_has_its_own_problems(small):
    prompts = torch.cat([probing.work(small, 4, 1000, s).problems.prompt for s in probing.STREAMS])
    assert len(prompts.unique(dim=0)) == 16


def test_the_specialist_finds_foresight_where_it_is_planted_and_not_beyond():
    worked = taught(400)
    found = [probing.specialist(worked, worked, ahead) for ahead in range(4)]
    assert found[:3] == [100] * 3 and 35 < found[3] < 65


def test_readings_count_digits_from_the_end_and_tokens_from_the_start():
    worked = taught(40)
    knows = (worked.left == 1) | (torch.arange(reasoner.POSITIONS) == 3)
    logits = F.one_hot(worked.answers[:, None] ^ (~knows).long(), 4).float()
    rows = list(probing.readings(logits, worked))
    assert [row["parity"] for row in rows] == [0, 100, 0, 0, 0, 0, 0]
    assert [row["majority"] for row in rows] == [0, 0, 0, 100, 0, 0, 0]


def test_auroc_matches_a_loop_over_pairs():
    doubt, luck = torch.randn(2, 40, generator=torch.Generator().manual_seed(0))
    doubt, wrong, groups = doubt.round(), luck > 0, torch.arange(40) % 3
    wins = [
        (doubt[i] - doubt[j]).sign() / 2 + 0.5
        for i, j in itertools.product(range(40), repeat=2)
        if wrong[i] and not wrong[j] and groups[i] == groups[j]
    ]
    assert probing.auroc(doubt, wrong, groups) == pytest.approx(100 * float(sum(wins)) / len(wins))
    assert probing.auroc(doubt, wrong, wrong) == 50


def test_the_short_sighted_rival_continues_the_next_token_by_counts_and_by_copying():
    def text(tokens):
        return Traces(tokens[:, :-1], tokens[:, 1:], tokens[:, 1:] >= 0, {}, {})

    def guess(traces):
        p = F.one_hot(0 * traces.read, 5).float()
        tokens = traces.written[..., None].expand_as(p)
        return foresight.short_sighted_guesses(known, traces, p, tokens)

    known, other = text(torch.arange(60)[None] % 12), text(torch.arange(5, 30)[None] % 12)
    assert guess(other)[0, 0, :, 0].tolist() == [6, 7, 8, 9, 10, 11, 0, 1]
    assert foresight.top_five(guess(other), other).tolist() == [[100] * 8]
    unseen = guess(text(100 + torch.arange(30)[None] % 10))[0]
    assert (unseen[:10, 1:] < 100).all()  # it never looks past the next token
    assert unseen[12, 1:, 0].tolist() == [104, 105, 106, 107, 108, 109, 100]
