import itertools
import math

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from reprobook.papers.tele_lens import (
    Probe,
    Traces,
    bypass,
    fit,
    lens,
    normalised_entropy,
    pivot_mean,
    record,
    token_scores,
)
from reprobook.papers.tele_lens.fitting import probe_loss

MASK = torch.arange(7) < torch.tensor([7, 1, 4, 3])[:, None]


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=seeded(seed))


@pytest.fixture(scope="module", params=["gpt2", "llama"])
def hub_model(request):
    from transformers import AutoConfig, AutoModelForCausalLM

    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"vocab_size": 11, "max_position_embeddings": 12, "intermediate_size": 16}
    config = AutoConfig.for_model(
        request.param, **sizes, bos_token_id=0, eos_token_id=0, initializer_range=0.3
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.reference
def test_reference_values(reference):
    cases = reference("tele_lens")["cases"]
    assert cases
    for case in cases:
        given, wanted = case["input"], case["output"]
        H, A, B, L = (torch.tensor(given[name], dtype=torch.float64) for name in "HABL")
        E = torch.tensor(given.get("Emb", [[0] * len(L)]), dtype=torch.float64)[1:]
        probe = Probe(L, len(B), horizon=len(E), alpha=given["alpha"])
        probe.load_state_dict({"A": A, "B": B, "E": E}, strict=False)
        X, offsets = H, None
        if len(E):
            X = H.repeat_interleave(torch.tensor(given["group_sizes"]), 0)
            offsets = torch.tensor(given["offsets"])
        found = {
            "logits": probe(X, offsets),
            "loss": probe_loss(probe, X, torch.tensor(given["labels"]), offsets),
            "logits_without_adapter": H @ probe.L,
        }
        assert found.keys() == wanted.keys()
        for name, value in found.items():
            assert_close(value, torch.tensor(wanted[name], dtype=torch.float64), atol=1e-6, rtol=0)


def test_the_adapter_by_hand():
    h, E = torch.tensor([1.0, 2]), torch.tensor([1.0, -1])
    A, B = torch.tensor([[1.0], [-3]]), torch.tensor([[2.0, -1]])
    gelu = -0.5 * (1 + math.erf(-1 / math.sqrt(2)))  # of 2 − 3
    assert_close(lens(h, A, B, torch.eye(2), E), torch.tensor([2 * gelu, -gelu]))


def test_stacked_logits_have_the_probes_rank():
    probe = Probe(randn(10, 20).double(), 3, generator=seeded())
    assert torch.linalg.matrix_rank(probe(randn(50, 10)), rtol=1e-9) == 3


def test_the_head_is_frozen():
    L = randn(6, 4).requires_grad_()
    examples = randn(20, 6), torch.arange(20) % 4
    probe = Probe(L, 2)
    probe_loss(probe, *examples).backward()
    assert L.grad is None and probe.A.grad.any() and probe.B.grad.any()
    assert torch.equal(fit(probe, examples, examples, steps=5).L, randn(6, 4))


def test_a_zero_offset_embedding_changes_nothing():
    plain, shifted = (Probe(randn(6, 4), 2, horizon=m, generator=seeded()) for m in (0, 3))
    shifted.E.data[1] = 1
    h = randn(2, 5, 6)
    assert_close(shifted(h, 1), plain(h))
    assert_close(shifted(h, 2), plain(h + 1))


def test_a_rule_takes_the_place_of_the_lens():
    probe, h = Probe(randn(6, 4), 2, rule=lambda h, A, B, L, E: h @ L), randn(3, 6)
    assert_close(probe(h), h @ randn(6, 4))


def test_fitting_tells_offsets_apart_and_skips_missing_targets():
    h = 500 + 100 * randn(400, 8)
    signs = (h[:, :2] > 500).long()
    targets = signs + torch.tensor([0, 2])
    gappy = targets.masked_fill(randn(400, 2, seed=1) > 0.5, -1)
    probe = Probe(randn(8, 4), 8, horizon=2, generator=seeded())
    fit(probe, (h[:300], gappy[:300]), (h[300:], gappy[300:]), steps=200, learning_rate=0.05)
    for offset in (1, 2):
        assert (probe(h[300:], offset).argmax(1) == targets[300:, offset - 1]).float().mean() > 0.9


def test_early_stopping_keeps_the_best_weights():
    h = randn(100, 4)
    labels = (h[:, 0] > 0).long()
    agreed, opposed = (
        fit(Probe(randn(4, 2), 4, generator=seeded()), (h, labels), (h, y), steps=50)
        for y in (labels, 1 - labels)
    )
    # Both take the same steps, so they differ only in the weights that they keep.
    assert probe_loss(agreed, h, labels) < probe_loss(opposed, h, labels)
    assert probe_loss(opposed, h, 1 - labels) < probe_loss(agreed, h, 1 - labels)


def test_token_scores_follow_their_definitions():
    logits, written = randn(3, 5), torch.tensor([0, 4, 2])
    p, scores = logits.softmax(1), token_scores(logits, written)
    assert_close(scores["surprisal"], F.cross_entropy(logits, written, reduction="none"))
    assert_close(scores["entropy"], torch.distributions.Categorical(p).entropy())
    assert_close(scores["self-certainty"], (0.2 * (0.2 / p).log()).sum(1))  # KL(uniform ‖ p)
    assert_close(token_scores(torch.ones(3, 5), written)["self-certainty"], torch.zeros(3))


def test_normalised_entropy_and_the_undecided_binary_task():
    logits = torch.where(torch.arange(20) < torch.tensor([[1], [20], [2]]), 0.0, -1000.0)
    entropy = normalised_entropy(logits)
    assert_close(entropy, torch.tensor([0, 1, 0.2314]), atol=1e-4, rtol=0)
    mask = torch.ones(3, 1, dtype=torch.bool)
    assert bypass(entropy[:, None], mask).tolist() == [True, False, False]
    assert bypass(entropy[:, None], mask, 0.24).tolist() == [True, False, True]


@pytest.mark.parametrize("largest", [True, False])
def test_pivots_match_a_loop(largest):
    scores = randn(4, 7)
    rows = [
        sorted(row[real].tolist(), reverse=largest) for row, real in zip(scores, MASK, strict=True)
    ]
    means = torch.stack([pivot_mean(scores, MASK, k, largest=largest) for k in range(1, 10)])
    expected = [[sum(row[:k]) / len(row[:k]) for row in rows] for k in range(1, 10)]
    assert_close(means, torch.tensor(expected))
    assert_close(means[-1], (scores * MASK).sum(1) / MASK.sum(1))
    assert ((means.diff(dim=0) * (1 if largest else -1)) <= 1e-6).all()


def test_bypass_reads_only_its_window_and_grows_with_the_threshold():
    entropy = torch.ones(4, 7)
    entropy[0, 5] = entropy[1, 1] = entropy[2, 3] = 0  # too late; padding; in time
    assert bypass(entropy, MASK).tolist() == [False, False, True, False]
    assert bypass(entropy, MASK, window=6).tolist() == [True, False, True, False]
    gates = [bypass(randn(4, 7).sigmoid(), MASK, t / 10) for t in range(11)]
    assert all((a <= b).all() for a, b in itertools.pairwise(gates))
    assert not gates[0].any() and gates[-1].all()


def test_recording_matches_a_pass_over_each_trace_alone(hub_model):
    prompts = [[1, 2, 3, 4, 5], [6], [7, 8], [9, 1, 1]]
    traces = record(hub_model, prompts, 8, [0, 2], stop=[3, 4])
    assert traces.mask.shape == (4, 8) and not traces.mask.all()
    for i, prompt in enumerate(prompts):
        real, start = traces.mask[i], len(prompt) - 1
        written = traces.written[i, real].tolist()
        assert not {3, 4} & set(written[:-1]) and (len(written) == 8 or written[-1] in (3, 4))
        assert traces.read[i, real].tolist() == [prompt[-1], *written[:-1]]
        out = hub_model(torch.tensor([prompt + written[:-1]]), output_hidden_states=True)
        for k in (0, 2):
            assert_close(
                traces.states[k][i, real], out.hidden_states[k][0, start:], atol=1e-4, rtol=0
            )
        for name, score in token_scores(out.logits[0, start:], torch.tensor(written)).items():
            assert_close(traces.scores[name][i, real], score, atol=1e-4, rtol=0)
        future = [[(written + [-1] * 11)[t + j] for j in range(3)] for t in range(8)]
        assert traces.future(3)[i].tolist() == future


@pytest.mark.parametrize("family", ["mamba", "rwkv", "bloom"])
@torch.no_grad()
def test_recording_other_families_gives_the_same_layers(family):
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(0)
    sizes = {"vocab_size": 11, "hidden_size": 16, "num_hidden_layers": 2, "eos_token_id": 0}
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **sizes)).eval()
    prompts = [[1, 2, 3], [6], [7, 8], [9, 1, 1]]
    traces = record(model, prompts, 4, [0, 1, 2])
    for i, prompt in enumerate(prompts):
        ids = torch.tensor([prompt + traces.written[i, :-1].tolist()])
        h = model(ids, output_hidden_states=True, use_cache=False).hidden_states
        if family != "bloom":  # their own lists start after the first block
            h = model.get_input_embeddings()(ids), h[0], h[2]
        for k in range(3):
            assert_close(traces.states[k][i], h[k][0, len(prompt) - 1 :], atol=1e-4, rtol=0)


def test_recording_samples_at_its_temperature(hub_model):
    written = record(hub_model, [[1]] * 2000, 1, [], temperature=0.5).written[:, 0]
    p = (hub_model(torch.tensor([[1]])).logits[0, 0] / 0.5).softmax(0)
    assert_close(written.bincount(minlength=11) / 2000, p, atol=0.04, rtol=0)


@pytest.mark.parametrize(
    ("prompts", "length", "layer", "message"),
    [
        ([], 2, 1, "no prompts"),
        ([[1], []], 2, 1, "prompt 1 is empty"),
        ([[1] * 10], 4, 1, "exceed the context of 12"),
        ([[1]], 0, 1, "length"),
        ([[11]], 2, 1, "prompts must hold integers from 0 to 10"),
        ([[1]], 2, 3, "layer must be a whole number from 0 to 2"),
    ],
)
def test_recording_refuses_bad_input(hub_model, prompts, length, layer, message):
    with pytest.raises(ValueError, match=message):
        record(hub_model, prompts, length, [layer])


def test_other_bad_input_is_named():
    h, y = randn(5, 6), torch.arange(5) % 4
    plain, ahead = Probe(randn(6, 4), 2), Probe(randn(6, 4), 2, horizon=3)
    for message, call in {
        "not be empty": lambda: plain(h[:0]),
        r"states must have shape \[5, 6\]": lambda: plain(h[:, :5]),
        "NaN": lambda: plain(h * torch.nan),
        "only if": lambda: ahead(h),
        "offset must hold integers from 1 to 3": lambda: ahead(h, 0),
        "training targets must hold integers from -1 to 3": lambda: fit(plain, (h, y + 1), (h, y)),
        r"training targets must have shape \[5, 3\]": lambda: fit(ahead, (h, y), (h, y)),
        "development target is missing": lambda: fit(plain, (h, y), (h, y * 0 - 1)),
        "trace 1 is empty": lambda: pivot_mean(randn(4, 6), MASK[:, 1:], 2),
        "k must": lambda: pivot_mean(randn(4, 7), MASK, 0),
        "window": lambda: bypass(randn(4, 7), MASK, window=0),
        "labels": lambda: normalised_entropy(randn(4, 1)),
        "one or more": lambda: Traces.join([]),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
