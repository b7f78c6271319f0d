"""Break each paper's key equations in a copy of the library: that paper's tests must notice."""

import shutil
import subprocess
import sys

import pytest
from books import ROOT, environment

# The module under `papers`, a piece of an equation, and the same with a sign or a term lost.
MUTATIONS = [
    ("dsgd/algorithm", "mix(x - lr * g)", "mix(x) - lr * g"),
    ("dsgd/theory", "lam**2 / (1 - lam**2)", "lam**2 / (1 + lam**2)"),
    ("dil/distillation", "(log_p - log_q)", "(-log_q)"),
    ("dil/anchors", "0.6 * strength + 0.4 * frequency", "0.6 * strength"),
    ("dcu/learning", "return -(target *", "return (target *"),
    ("dcu/learning", "(student / temperature)", "(student)"),
    ("dispersion/losses", "_log_mean_exp(-D,", "_log_mean_exp(D,"),
    ("dispersion/losses", " + (c - c.detach())", " + 0 * c"),
    ("gpua/hubs", " + recipe.hub_weight * h", ""),
    ("gpua/balancing", "v * (N / K) / sizes", "(N / K) / sizes"),
    ("aligng/feedback", "gru(U,", "gru(-U,"),
    ("aligng/losses", "margin - distances", "margin + distances"),
    ("sad/rotations", "u.flip(1) @ v.T", "u @ v.T"),
    ("sad/geometry", "weight.mean() * second_moment", "second_moment"),
    ("ropa/updates", "r - gamma * (w.dy + w.dr)", "r - gamma * w.dy"),
    ("ropa/updates", "* u[:, j] - defect", "* u[:, j] + defect"),
    ("nova/linkage", "ramp - sensitivity", "ramp + sensitivity"),
    ("nova/tokens", "return -(p *", "return (p *"),
    ("editformer3d/adapters", "fine) + g2", "fine) - g2"),
    ("editformer3d/editor", "torch.zeros_like(tokens))", "tokens)"),
    ("tele_lens/probe", "(h + E) @ A", "h @ A"),
    ("tele_lens/uncertainty", "entropy < threshold", "entropy > threshold"),
    ("raro/game", "tau_policy, 1 - found", "tau_policy, found"),
    ("raro/game", "torch.where(tie, tau_critic, found)", "found"),
    ("lavida_r1/objective", "+ (1 - gamma) * grpo", "+ grpo"),
    ("lavida_r1/likelihood", "[masks, ~masks]", "[masks, masks]"),
    ("bfcl_audio/sound", "(snr / 20)", "(-snr / 20)"),
    ("bfcl_audio/grading", "        del free[first]\n", ""),
    ("bao/shaping", "(limit - n) / n", "(limit + n) / n"),
    ("bao/credit", "z * G * credited / total", "z * G / total"),
    ("truce/credit", "values[s.stop] - values[s.start]", "values[s.stop]"),
    ("truce/aggregation", "= credit + inertia", "= credit - inertia"),
    ("pia/lineage", "S / M + c *", "S / M - c *"),
    ("pia/losses", "teacher = teacher.detach()", "pass"),
    ("wicat/model", "(patches) + self.place(place)", "(patches)"),
    ("wicat/pretraining", "take(patches, hidden))", "-take(patches, hidden))"),
    (
        "orbit/abduction",
        "best[:, :, None] + steps[:, t]",
        "best[:, :, None] + 0 * scores[:, t, None]",
    ),
    ("orbit/abduction", "steps, steps - price", "steps, steps - 2 * price"),
]


def outcome(folder, slug):
    """What the paper's tests say of the library in `folder`."""
    tests = ROOT / "tests" / "papers" / f"test_{slug}.py"
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-xq", "-p", "no:cacheprovider", tests],
        cwd=folder,
        env=environment(PYTHONPATH=str(folder / "src")),
        capture_output=True,
        text=True,
    )


@pytest.mark.full
@pytest.mark.parametrize("slug", dict.fromkeys(m.partition("/")[0] for m, _, _ in MUTATIONS))
def test_an_unbroken_copy_passes(tmp_path, slug):
    shutil.copytree(ROOT / "src", tmp_path / "src")
    done = outcome(tmp_path, slug)
    assert done.returncode == 0, done.stdout[-2000:]


@pytest.mark.full
@pytest.mark.parametrize(("module", "right", "wrong"), MUTATIONS)
def test_a_broken_equation_fails_a_test(tmp_path, module, right, wrong):
    file = shutil.copytree(ROOT / "src", tmp_path / "src") / "reprobook/papers" / f"{module}.py"
    source = file.read_text(encoding="utf-8")
    assert source.count(right) == 1, "the equation has been rewritten; update MUTATIONS"
    file.write_text(source.replace(right, wrong), encoding="utf-8")
    done = outcome(tmp_path, module.partition("/")[0])
    assert "1 failed" in done.stdout, done.stdout[-2000:]
