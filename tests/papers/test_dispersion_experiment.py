import math

import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel

from reprobook.experiments.dispersion import text, training
from reprobook.papers.dispersion import condensation, dispersion_loss


def tiny(name):
    torch.manual_seed(0)
    sizes = {"vocab_size": 7, "n_embd": 16, "n_layer": 2, "n_head": 2}
    return GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)).eval()


def use_stream(monkeypatch, stream):
    monkeypatch.setenv("REPROBOOK_PRECISION", "fp32")
    for module in (text, training):
        monkeypatch.setattr(module, "token_stream", stream)


def test_splits_share_no_document():
    names = [name for split in ("train", "validation", "test") for name in text.documents(split)]
    assert len(names) == len(set(names)) == 71
    drawn = text.passages("validation", 3, 0, 20)
    assert drawn == text.passages("validation", 3, 0, 20) != text.passages("validation", 3, 1, 20)
    assert all(any(p in d for d in text.documents("validation").values()) for p in drawn)


def test_windows_use_every_target_before_repeating(monkeypatch):
    use_stream(monkeypatch, lambda split: torch.arange(21))
    rows = text.windows("train", 7, 4, seed=0)
    assert (rows.diff() == 1).all()
    assert sorted(rows[:5, 1:].flatten().tolist()) == list(range(1, 21))


def test_the_bigram_table_backs_off_to_the_unigram(monkeypatch):
    use_stream(monkeypatch, lambda split: torch.tensor([0, 1, 0, 1, 0]))
    monkeypatch.setattr(training, "vocabulary", lambda: range(3))
    model, rows = tiny(""), torch.tensor([[0, 1, 2]])
    table = -math.log((2 + 3 / 7) / 3 * (1 / 7) / 3) / 2
    for share, mixed in ((1, table), (0, training.score(model, rows)["loss"])):
        found = training.counting_rivals(model, rows, share)
        assert found == pytest.approx({"table": table, "mixed": mixed}, rel=1e-5)


def test_a_narrowed_model_gives_the_logits_of_the_tokens_that_it_keeps(monkeypatch):
    kept, rows = torch.tensor([1, 4, 6]), torch.tensor([[2, 0, 1, 1]])
    monkeypatch.setattr(training, "load_language_model", tiny)
    monkeypatch.setattr(training, "vocabulary", lambda: kept)
    model = training.narrowed("")
    torch.testing.assert_close(model(rows).logits, tiny("")(kept[rows]).logits[..., kept])
    assert not model.lm_head.weight.requires_grad


def test_scores_are_the_models_own_whatever_the_batches(monkeypatch):
    monkeypatch.setenv("REPROBOOK_PRECISION", "fp32")
    model, rows = tiny(""), torch.randint(7, (11, 9))
    found, out = training.score(model, rows), model(rows, labels=rows, output_hidden_states=True)
    assert found["loss"] == pytest.approx(out.loss.item(), rel=1e-5)
    right = out.logits[:, :-1].argmax(2) == rows[:, 1:]
    assert found["accuracy"] == pytest.approx(100 * right.float().mean().item())
    torch.testing.assert_close(found["mu"], condensation([z[:, :-1] for z in out.hidden_states]))


def test_training_learns_follows_its_penalty_and_repeats(monkeypatch):
    use_stream(monkeypatch, lambda split: torch.arange(700) % 7)
    monkeypatch.setattr(training, "narrowed", tiny)
    monkeypatch.setattr(training, "vocabulary", lambda: range(7))

    def run(weight, steps=20):
        options = {"rate": 0.02, "split": "test", "held_out": 2, "seed": 0, "device": "cpu"}
        *_, row = training.train_further("", dispersion_loss, weight, steps=steps, **options)
        return row["loss"], row["last"]

    loss, mu = run(0)
    assert loss < run(0, steps=0)[0] / 2 and run(0) == (loss, mu)
    assert run(-10)[1] > mu + 0.1
