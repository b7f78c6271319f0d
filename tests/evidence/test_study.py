import json
import random
import shutil
import sys
import time

import numpy as np
import pandas as pd
import pytest
import torch

from reprobook.evidence import Claim, RecordError, Study, read_record
from reprobook.evidence.keys import cache_key


def study(**options):
    made = Study("demo", fidelity="described", data="real", **options)
    made.declare(Claim("gain", "Gains.", metric="m"), Claim("ok", "Ok.", metric="m", kind="check"))
    return made


def judged(check=(1, 2, 1.5), gain=(1, 2, 1.5), **options):
    made = study(**options)
    made.judge("gain", gain)
    made.judge("ok", check)
    return made


def test_the_record_is_written_and_read_back(tmp_path, monkeypatch):
    monkeypatch.setenv("REPROBOOK_RECORD", str(tmp_path / "record.json"))
    made = judged(seed=5)
    assert made.seeds(2) == [5, 6]
    made.table("t", pd.DataFrame({"arm": ["[\n 1]", "é"], "x": [0.5, np.nan]}).set_index("arm"))
    record = made.finish()
    assert read_record(tmp_path / "record.json") == record
    assert record["tables"]["t"] == [{"arm": "[\n 1]", "x": 0.5}, {"arm": "é", "x": None}]
    assert record["seeds"] == [5, 6]
    assert record["run"]["precision"] in ("bf16", "fp32")
    assert made.verdict("gain").startswith("**supported** at our scale")


def test_a_failed_check_withholds_every_verdict():
    made = judged(check=[1, -1, 0])
    assert [c["verdict"] for c in made.finish()["claims"]] == ["untested", "inconclusive"]
    assert "check failed" in made.verdict("gain")


def test_a_demonstration_shows_the_published_verdict_and_none_of_its_own(tmp_path, monkeypatch):
    demonstration = judged(profile="quick")
    assert "not judged" in demonstration.verdict("gain")
    assert {c["verdict"] for c in demonstration.finish()["claims"]} == {"untested"}
    monkeypatch.setenv("REPROBOOK_RECORD", str(tmp_path / "data" / "results" / "demo.json"))
    judged(gain=[-1, -2, -1.5]).finish()
    assert demonstration.verdict("gain").startswith("**opposite** at our scale in the published")


def test_misuse_is_named():
    with pytest.raises(ValueError, match="did you mean 'gain'"):
        study().judge("gains", [1, 2])
    with pytest.raises(ValueError, match="neither judged nor untested: gain, ok"):
        study().finish()
    with pytest.raises(ValueError, match="without a reason"):
        study().untested("gain", " ")
    with pytest.raises(ValueError, match="NaN"):
        study(profile="quick").judge("gain", [np.nan])
    with pytest.raises(ValueError, match="not available here"):
        study(device="cuda:99")


@pytest.mark.parametrize("damage", [lambda r: [], lambda r: r | {"claims": [{}]}, lambda r: {}])
def test_a_damaged_record_is_named(tmp_path, damage):
    (tmp_path / "r.json").write_text(json.dumps(damage(judged().finish())))
    with pytest.raises(RecordError, match=r"r\.json.*no valid"):
        read_record(tmp_path / "r.json")


def test_results_do_not_depend_on_the_workers(monkeypatch):
    history = []

    def run(seed):
        history.append(seed)  # a careless run, which changes what it shares
        x = torch.randn(200, 200)
        draws = (x @ x).sum().item(), np.random.rand(), random.random()
        torch.set_default_dtype(torch.float64)
        return (*draws, len(history), torch.get_num_threads())

    results, state = [], torch.get_rng_state()
    for workers in ("1", "2"):
        monkeypatch.setenv("REPROBOOK_WORKERS", workers)
        results.append(study().repeat(run, [{"seed": s} for s in range(4)]))
        shutil.rmtree("_build")
    assert results[0] == results[1]
    assert len(set(results[0])) == 4
    assert {result[3:] for result in results[0]} == {(1, 1)}
    assert torch.equal(state, torch.get_rng_state())


def test_finished_runs_are_kept_with_their_cost(tmp_path):
    def run(seed):
        with (tmp_path / "log").open("a") as log:
            log.write(str(seed))
        if seed == 2 and not (tmp_path / "mended").exists():
            raise RuntimeError("lost the connection")
        time.sleep(0.2)
        return seed

    jobs = [{"seed": seed} for seed in range(3)]
    with pytest.raises(RuntimeError, match="lost the connection"):
        study().repeat(run, jobs)
    (tmp_path / "mended").touch()
    resumed = judged()
    assert resumed.repeat(run, jobs) == [0, 1, 2]
    assert (tmp_path / "log").read_text() == "0122"
    cost = resumed.finish()["run"]
    assert cost["seconds"] >= cost["cached_seconds"] >= 0.4
    entry = next((tmp_path / "_build").rglob("*.pkl"))
    entry.write_bytes(entry.read_bytes()[:-9])
    assert study().repeat(run, jobs) == [0, 1, 2]
    assert len((tmp_path / "log").read_text()) == 5


CELL = """
import functools, torch
from reprobook.data.fashion_mnist import fashion_mnist
from reprobook.data.mnist import mnist_5k
scale, data, unused = 2, torch.zeros(3), 0
class Net(torch.nn.Module):
    def forward(self, x): return x + 10
@functools.cache
def helper(): return 20
@torch.no_grad()
def run(seed, rate=30):
    return [Net()(data) * scale * helper() for _ in mnist_5k()]
"""


def key_of(cell):
    namespace = {"__name__": "__main__"}
    exec(cell, namespace)
    return cache_key(namespace["run"])


@pytest.mark.parametrize(
    ("old", "new"),
    [("= 2,", "= 3,"), ("zeros", "ones"), ("10", "11"), ("20", "21"), ("30", "31"), ("* s", "/ s")],
)
def test_the_key_follows_whatever_a_run_can_see(old, new):
    assert key_of(CELL.replace(old, new)).digest != key_of(CELL).digest


def test_the_key_sees_through_wraps_and_into_a_readers_module(tmp_path, monkeypatch):
    wrapped = CELL.replace("@torch.no_grad()", "@functools.wraps(mnist_5k)")
    assert key_of(wrapped).digest != key_of(wrapped.replace("* s", "/ s")).digest
    monkeypatch.syspath_prepend(tmp_path)
    digests = set()
    for value in ("1", "22"):
        (tmp_path / "mine.py").write_text(f"def f(): return {value}")
        digests.add(key_of("def run():\n    import mine\n    return mine.f()").digest)
        del sys.modules["mine"]
    assert len(digests) == 2


def test_the_key_ignores_the_rest():
    key = key_of(CELL)
    assert key_of("\n# moved down\n" + CELL.replace("), 0", "), 1")) == key
    assert {"store.py", "fashion_mnist.py"} & {file.name for file in key.files} == {"store.py"}
    inside = "def run():\n    from reprobook.data import mnist"
    assert "mnist.py" in {file.name for file in key_of(inside).files}


@pytest.mark.parametrize(("margin", "small"), [(0.0, False), (2.0, False), (3.0, True)])
@pytest.mark.parametrize(("sign", "verdict"), [(1, "**supported**"), (-1, "**opposite**")])
def test_an_effect_inside_its_margin_is_called_small(margin, small, sign, verdict):
    made = Study("demo", fidelity="described", data="real")
    made.declare(Claim("gain", "Gains.", metric="m", threshold=10, margin=margin))
    made.judge("gain", 10 + sign * np.array([1, 2, 1.5]))  # the interval is 10 ±[0.26, 2.74]
    assert made.verdict("gain").startswith(verdict)
    assert ("too small to matter" in made.verdict("gain")) == small


def test_a_verdict_names_a_threshold_that_is_not_zero():
    made = Study("demo", fidelity="described", data="real")
    for id, threshold in (("better", 0), ("no-worse", -2)):
        made.declare(Claim(id, "Gains.", metric="m", threshold=threshold))
        made.judge(id, [-1, -1.1, -0.9])
    assert "threshold" not in made.verdict("better")
    assert made.verdict("no-worse").endswith("against a threshold of −2)")
