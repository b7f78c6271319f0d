import runpy
import shutil
import subprocess
import sys

import pytest
from books import ROOT, succeed


def test_an_unknown_command_is_refused_before_anything_is_installed(tmp_path):
    script = shutil.copy(ROOT / "make.py", tmp_path)
    done = subprocess.run([sys.executable, "-S", script, "biuld"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "Choices: build" in done.stderr
    assert not (tmp_path / ".venv").exists()


def test_linux_without_a_gpu_asks_for_cpu_torch_first(monkeypatch):
    attempts = runpy.run_path(str(ROOT / "make.py"))["torch_attempts"]
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.setattr(sys, "platform", "linux")
    assert attempts()[0][0].endswith("+cpu")
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "+cpu" not in str(attempts())


@pytest.mark.full
def test_the_workflows_pass_actionlint(tmp_path):
    if not (actionlint := shutil.which("actionlint")):
        if not (conda := shutil.which("micromamba") or shutil.which("conda")):
            pytest.fail("this needs actionlint, or micromamba or conda to install it")
        options = ("--yes", "--override-channels", "--channel", "conda-forge", "--prefix", "./env")
        succeed(conda, "create", *options, "actionlint", cwd=tmp_path)
        actionlint = next((tmp_path / "env").glob("**/bin/actionlint*"))
    workflows = sorted(ROOT.glob(".github/workflows/*.yml"))
    assert workflows
    assert succeed(actionlint, *workflows, cwd=ROOT) == ""
