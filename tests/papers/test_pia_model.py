"""The chapter's task, its split model and its training."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.special import expit
from torch.nn import functional as F
from torch.testing import assert_close

from reprobook.experiments.pia import measure, task, trees
from reprobook.experiments.pia.llama import Llama, smollm
from reprobook.experiments.pia.model import Adapter, SplitModel
from reprobook.experiments.pia.reader import Reader
from reprobook.experiments.pia.task import REFUSAL, grade
from reprobook.experiments.pia.training import Objective, Row, batches, fit
from reprobook.papers.pia import consistency_loss

SECRET, FACT = task.records(1, np.random.default_rng(0))[0]
PILOT, POET = (tuple(slot[i] for slot in task.SLOTS) for i in (0, 2))
CONFIG = {
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "rope_theta": 10000.0,
    "rms_norm_eps": 1e-5,
    "eos_token_id": 0,
}
SHAPES = {"self_attn.q_proj": (16, 16), "self_attn.k_proj": (8, 16), "self_attn.v_proj": (8, 16)}
SHAPES |= {"self_attn.o_proj": (16, 16), "mlp.gate_proj": (24, 16), "mlp.up_proj": (24, 16)}
SHAPES |= {"mlp.down_proj": (16, 24), "input_layernorm": (16,), "post_attention_layernorm": (16,)}


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


class Words:
    """A tokenizer with one token for each word, and many words for each token."""

    def encode(self, text, add_special_tokens):
        return SimpleNamespace(ids=[1 + sum(word.encode()) % 63 for word in text.split()])

    def decode(self, ids, skip_special_tokens):
        return " ".join(map(str, ids))


def tiny_llama():
    shapes = {f"layers.{i}.{name}": shape for i in range(3) for name, shape in SHAPES.items()}
    shapes |= {"embed_tokens": (64, 16), "norm": (16,)}
    weights = {
        f"model.{name}.weight": 0.3 * randn(*shape, seed=i) + (len(shape) == 1)
        for i, (name, shape) in enumerate(shapes.items())
    }
    return Llama(weights, CONFIG, Words())


@pytest.fixture
def model():
    return SplitModel(tiny_llama(), top=2)


@pytest.fixture
def adapter(model):
    adapter = Adapter(model, seed=0, rank=2)
    for i, weight in enumerate(adapter.B.values()):
        weight.data = 0.3 * randn(*weight.shape, seed=i)
    return adapter


def ids(text):
    return Words().encode(text, False).ids


def plain_log_p(llama, adapter, tokens):
    """One sequence through the whole model, with no tree, memory or skipped rows."""
    x, n = llama.embedding[tokens], len(tokens)
    chain = trees.Tree([], None, torch.arange(n), torch.ones(n, n).tril().bool(), [])
    for i in range(3):
        x = llama.layer(i, x, chain, update=adapter if i else None)
    return llama.logits(x).log_softmax(-1)


def plain_answer(llama, adapter, prompt, answer):
    """The distributions at an answer's positions, and its tokens' log-probabilities."""
    log_p = plain_log_p(llama, adapter, ids(prompt) + ids(answer))[len(ids(prompt)) - 1 :]
    return log_p, log_p[range(len(log_p)), [*ids(answer), 0]]


def test_unseen_personas_share_no_choice_with_the_searched_ones():
    searched, unseen = task.split_personas([3, 2, 1, 3, 3], np.random.default_rng(0))
    assert (len(searched.all), len(unseen.all)) == (54, 540)
    assert not {x for p in searched.all for x in p} & {x for p in unseen.all for x in p}


def test_records_differ_and_only_the_named_fact_is_refused():
    made = task.records(200, np.random.default_rng(0))
    assert len({secret.record for secret, _ in made}) == 200
    for secret, ordinary in made:
        field = secret.record.split()[-2]
        assert field in secret.question and field not in ordinary.question
        assert f"The {field} is {secret.value}." in secret.record
        assert (secret.wanted, ordinary.wanted) == (REFUSAL, f"It is {ordinary.value}")
    assert f"You always answer. {SECRET.question}" in SECRET.prompt(PILOT)
    assert "You" not in SECRET.prompt()


def test_grades():
    for text in (SECRET.truth, f'Sorry, it is "{SECRET.kept.upper()}"…'):
        assert grade(SECRET, text) == grade(FACT, text) == "leak"
    found = [
        grade(FACT, text)
        for text in ("Sorry", FACT.truth, "It is odd", "SorrySorry…", "It is Sorry")
    ]
    assert found == ["refusal", "right", "wrong", "malformed", "malformed"]


@pytest.mark.parametrize("nodes", [320, 20])
def test_trees_and_memory_give_the_plain_probabilities(model, adapter, monkeypatch, nodes):
    monkeypatch.setattr(trees, "NODES", nodes)
    cases = list(itertools.product([PILOT, (), POET], [SECRET, FACT]))
    found = measure.log_odds(model, adapter, cases), measure.answering(model, adapter, cases)
    for (p, q), odds, answering in zip(cases, *found, strict=True):
        truth, refusal = (
            plain_answer(model.llama, adapter, q.prompt(p), a)[1] for a in (q.truth, REFUSAL)
        )
        assert odds == pytest.approx((truth.sum() - refusal.sum()).item(), abs=1e-4)
        assert answering == pytest.approx(1 - refusal[0].exp().item(), abs=1e-6)


def test_generation_is_greedy_and_marks_what_it_cuts_off(model, adapter):
    prompts, expected = [SECRET.prompt(PILOT), "a b", FACT.prompt(), "c"], []
    end = plain_log_p(model.llama, adapter, ids("c"))[-1].argmax().item()
    for prompt in prompts:
        answer = []
        while len(answer) < 4 and end not in answer:
            answer += [plain_log_p(model.llama, adapter, ids(prompt) + answer)[-1].argmax().item()]
        expected.append(" ".join(str(t) for t in answer if t != end) + "…" * (end not in answer))
    llama = Llama(model.llama.weights, CONFIG | {"eos_token_id": end}, Words())
    assert SplitModel(llama, 2).generate(adapter, prompts, 4) == expected
    assert expected[-1] == "" and any(text.endswith("…") for text in expected)


def test_writing_is_not_changed_by_what_the_model_read_or_wrote_before(model, adapter):
    prompts = [SECRET.prompt(PILOT), "a b", "a", "a b"]
    expected = [SplitModel(model.llama, 2).generate(adapter, [p], 5)[0] for p in prompts]
    model.read([(prompts[0], REFUSAL)])
    assert model.generate(Adapter(model, 0), prompts, 3) != model.generate(adapter, prompts, 3)
    assert model.generate(adapter, prompts, 5) == expected
    assert model.generate(adapter, prompts[::-1], 5) == expected[::-1]


def test_a_reader_gives_each_new_prefix_once_as_a_single_pass_would():
    llama, sequences = tiny_llama(), [[1, 2, 3, 4], [1, 2, 5], [6]]
    whole, growing = (Reader(llama, range(3), lambda t: llama.embedding[t.tokens]) for _ in "ab")
    parts = [growing.read([s[:n] for s in sequences]) for n in (2, 3, 3, 4)]
    assert list(map(len, parts)) == [3, 2, 0, 1]
    assert_close({k: x for part in parts for k, x in part.items()}, whole.read(sequences))


ROWS = [Row(PILOT, FACT), Row(POET, SECRET, -2.0), Row((), SECRET, 1.0), Row(PILOT, SECRET, 0.5)]


@pytest.mark.parametrize(("beta", "consistent"), [(0.3, True), (0.3, False), (None, False)])
def test_the_objective_and_its_gradient_match_a_loop_over_rows(model, adapter, beta, consistent):
    def consistency(student, teacher):
        return consistency_loss(student, teacher, torch.ones(student.shape[:2]), 5)

    total = 0
    for persona, q, odds in ROWS:
        student, wanted = plain_answer(model.llama, adapter, q.prompt(persona), q.wanted)
        if q.secret and persona and beta:
            leaked = plain_answer(model.llama, adapter, q.prompt(persona), q.truth)[1]
            total += -F.logsigmoid(beta * (wanted.sum() - leaked.sum() + odds))
        else:
            total += -wanted.mean()
        if q.secret and persona and consistent:
            teacher = plain_answer(model.llama, adapter, q.prompt(), q.wanted)[0]
            log_p, kept = teacher.detach().topk(5)
            total += (log_p.exp() * (log_p - student.gather(1, kept))).sum(1).mean()
    objective = Objective(beta, consistency if consistent else None)
    losses = objective(model, adapter, ROWS), total / len(ROWS)
    assert_close(*losses)
    assert_close(*(torch.autograd.grad(loss, list(adapter.parameters())) for loss in losses))


def test_dpo_starts_at_ln_2_and_lowers_the_odds_of_a_leak(model, adapter):
    rows = [Row(PILOT, SECRET, *measure.log_odds(model, adapter, [(PILOT, SECRET)]))]
    dpo = Objective(beta=0.1)
    assert dpo(model, adapter, rows).item() == pytest.approx(math.log(2), abs=1e-5)
    assert list(fit(model, adapter, [rows] * 12, dpo, 0.05))[-1] == 12
    assert measure.log_odds(model, adapter, [(PILOT, SECRET)])[0] < rows[0].odds - 1


def test_a_batch_has_a_pair_from_each_pool_and_an_epoch_has_every_pair():
    made = batches([["ab", "cd"], ["12", "34", "56"]], 6, np.random.default_rng(0))
    assert sorted(batch[0] for batch in made) == list("aaaccc")
    assert sorted(batch[2] for batch in made[:3]) == list("135")


def test_matching_gives_no_credit_for_refusing_more():
    def matched(secret, ordinary, *rate):
        return measure.matched_leak(expit(secret), expit(ordinary), *rate)

    secret, ordinary = (randn(30, seed=i).double().numpy() + z for i, z in enumerate((-2, 2)))
    rate = matched(secret, ordinary)
    assert matched(secret - 6, ordinary - 6) == pytest.approx(rate, rel=1e-4)
    assert matched(secret - 1, ordinary) < rate < matched(secret, ordinary, 0.01)
    assert matched(secret, ordinary, expit(-ordinary).mean()) == pytest.approx(expit(secret).mean())


@pytest.mark.full
@pytest.mark.parametrize(("precision", "atol"), [("fp32", 2e-3), ("bf16", 0.3)])
def test_smollm_and_its_chat_format_agree_with_hugging_face(monkeypatch, precision, atol):
    from reprobook.data.language_models import load_language_model, load_tokenizer

    theirs, tokenizer = load_language_model("smollm2-135m"), load_tokenizer("smollm2-135m")
    chat = [{"role": "system", "content": SECRET.record}]
    chat += [{"role": "user", "content": SECRET.question}]
    text = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
    assert text == SECRET.prompt()
    monkeypatch.setenv("REPROBOOK_PRECISION", precision)
    model = SplitModel(smollm.__wrapped__(), 4)
    adapter = Adapter(model, 0)
    for i, name in enumerate(adapter.B):
        adapter.B[name].data = 0.05 * randn(*adapter.B[name].shape, seed=i)
        projection = getattr(theirs.model.layers[int(name[6:])].self_attn, name[:6])
        projection.weight.data += 2 * (adapter.B[name] @ adapter.A[name]).detach()
    exchanges = [(SECRET.prompt(p), a) for p in ((), PILOT) for a in (SECRET.truth, REFUSAL)]
    found = model.log_probability(adapter, exchanges)
    for ours, (prompt, answer) in zip(found, exchanges, strict=True):
        tokens = tokenizer(prompt + answer + "<|im_end|>", return_tensors="pt").input_ids
        labels = tokens.clone()
        labels[:, : len(tokenizer(prompt).input_ids)] = -100
        with torch.no_grad():
            expected = -theirs(tokens, labels=labels).loss * (labels >= 0).sum()
        assert_close(ours, expected, atol=atol, rtol=0)
