import errno
import os
import signal
import sys
import urllib.request

import pytest
from books import (
    edit,
    has_ended,
    kernels,
    read_json,
    snapshot,
    start,
    wait_for,
    waiting_cell,
    write_chapter,
)

from reprobook.cli import main

EVERYTHING = ("notebooks", "data", "_build/html")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", "cell 3 of 4 (`1 / 0`) raised ZeroDivisionError"),
        ("import time; time.sleep(600)", "cell 3 of 4 (`import time; time.sleep(600)`) timed out"),
        ("import os; os._exit(0)", "cell 3 of 4 (`import os; os._exit(0)`) was running when the"),
        ("import sys; sys.exit(0)", "cell 3 of 4 (`import sys; sys.exit(0)`) exited early"),
        ("import os; os.environ['REPROBOOK_RECORD'] += '2'", "cell 4, the last, left no result"),
        ("changes = {'estimate': float('nan')}", "it holds NaN"),
    ],
)
def test_a_fault_fails_the_build_and_publishes_nothing(built, cli, body, message):
    edit(built, "one", 2, body)
    before = snapshot(built, *EVERYTHING)
    status, output = cli("build", "--timeout", 8 if "sleep" in body else 600)
    assert status == 1
    assert "one failed" in output
    assert message in output
    assert snapshot(built, *EVERYTHING) == before
    assert read_json(built / "_build" / "failed" / "one.ipynb")["cells"][1]["execution_count"] == 1


def test_other_chapters_still_run_and_the_next_build_does_what_is_left(book, cli):
    write_chapter(book, "one", "1 / 0")
    status, output = cli("build")
    assert status == 1
    assert "two: ran in" in output
    write_chapter(book, "one")
    status, output = cli("build")
    assert status == 0
    assert "one: ran in" in output
    assert "two:" not in output
    assert not (book / "_build" / "failed" / "one.ipynb").exists()


@pytest.mark.parametrize(
    ("changes", "status", "message"),
    [
        ("kind='check', verdict='opposite'", 1, "the experiment is broken"),
        ("effects=[], verdict='untested', reason='no data'", 0, "not published"),
    ],
)
def test_a_failed_check_or_lost_data_is_not_published(built, cli, changes, status, message):
    edit(built, "one", 2, f"changes = dict({changes})")
    before = snapshot(built)
    result = cli("build")
    assert result[0] == status
    assert message in result[1]
    assert snapshot(built) == before


@pytest.mark.parametrize("options", [("--profile", "quick"), ("-p", "rate", "1")])
def test_other_editions_stay_under_build(built, cli, options):
    before = snapshot(built, *EVERYTHING)
    assert "one: ran in" in cli("build", "one", *options)[1]
    assert "Nothing to run" in cli("build", "one", *options)[1]
    assert snapshot(built, *EVERYTHING) == before


def test_a_full_disk_between_notebook_and_record_leaves_both(built, cli, monkeypatch):
    edit(built, "one", 2, "x = 2")
    before, calls = snapshot(built, *EVERYTHING), []

    def fsync(_):
        calls.append(1)
        if len(calls) > 1:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    status, output = cli("build")
    assert status == 1
    assert "No space left" in output
    assert snapshot(built, *EVERYTHING) == before


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_rerun_resumes(built, cli, tmp_path, name):
    edit(built, "two", 2, waiting_cell(tmp_path))
    before = snapshot(built, "_build/html") | {
        path: content for path, content in snapshot(built).items() if path.stem == "two"
    }
    (built / "_build" / "runs" / "two" / "book").mkdir(parents=True)
    with start(built, "build", "--rerun") as process:
        wait_for(lambda: kernels(tmp_path))
        process.send_signal(getattr(signal, name))
        output = process.communicate(timeout=60)[0]
    assert process.returncode == (-9 if name == "SIGKILL" else 130)
    assert "Traceback" not in output
    wait_for(lambda: has_ended(kernels(tmp_path)[0]))
    assert all(path.read_bytes() == content for path, content in before.items())
    assert not (built / "_build" / "runs" / "two" / "book").exists()
    one, two = cli("status")[1].splitlines()
    assert one.endswith("fresh")
    assert "--rerun" in two
    (tmp_path / "go").touch()
    assert "one: ran" not in cli("build")[1]
    assert cli("status")[0] == 0


def test_a_second_build_waits_and_prose_edits_survive(built, cli, tmp_path):
    edit(built, "one", 2, waiting_cell(tmp_path))
    with start(built, "build") as first:
        wait_for(lambda: kernels(tmp_path))
        with start(built, "build") as second:
            waiting = second.stdout.readline()
            edit(built, "one", 0, "# Edited meanwhile")
            (tmp_path / "go").touch()
            outputs = [process.communicate(timeout=300)[0] for process in (first, second)]
    assert "waiting" in waiting
    assert (first.returncode, second.returncode) == (0, 0), outputs
    assert len(kernels(tmp_path)) == 1
    assert cli("status")[0] == 0
    for file in ("notebooks/one.ipynb", "_build/html/notebooks/one.html"):
        assert "Edited meanwhile" in (built / file).read_text(encoding="utf-8")


def test_code_edits_survive(built, tmp_path):
    edit(built, "one", 2, waiting_cell(tmp_path))
    with start(built, "build") as process:
        wait_for(lambda: kernels(tmp_path))
        edit(built, "one", 2, "x = 'edited'")
        edited = snapshot(built)
        (tmp_path / "go").touch()
        assert "edited during the run" in process.communicate(timeout=120)[0]
    assert process.returncode == 1
    assert snapshot(built) == edited


def test_a_warning_fails_the_build_and_keeps_the_old_site(built, capsys):
    edit(built, "one", 0, "# One\n\n[A dead link](nowhere.md)")
    before = snapshot(built, "_build/html")
    assert main(["build"]) == 1
    assert "nowhere.md" in capsys.readouterr().err
    assert snapshot(built, "_build/html") == before


def test_verify_needs_new_seeds_and_reports_a_flip(built, cli):
    status, output = cli("verify", "--seed", 2)
    assert status == 1
    assert "published on seeds 0 to 2" in output
    edit(built, "two", 2, "changes = {'verdict': 'opposite'} if seed else {}")
    before = snapshot(built)
    status, output = cli("verify", "one")
    assert status == 0
    assert "1 of 1 verdicts agree" in output
    assert read_json(built / "_build" / "verify" / "one.json")["seeds"] == [2000, 2001, 2002]
    status, output = cli("verify", "two")
    assert status == 1
    assert "FLIPPED" in output
    assert snapshot(built) == before


@pytest.mark.parametrize(("estimate", "moved"), [(3.4, False), (3.5, True)])
def test_the_same_seeds_fail_when_an_effect_leaves_what_the_intervals_allow(
    built, cli, estimate, moved
):
    interval = [estimate - 1, estimate + 1]  # published: 2 ± 1, so they may differ by √2
    edit(built, "one", 2, f"changes = dict(estimate={estimate}, interval={interval})")
    (cached := built / "_build/runs/one/book/job").parent.mkdir(parents=True, exist_ok=True)
    cached.touch()
    before = snapshot(built)
    status, output = cli("verify", "one", "--same-seeds")
    assert (status, "MOVED" in output) == (moved, moved)
    assert read_json(built / "_build" / "verify" / "one.json")["seeds"] == [0, 1, 2]
    assert snapshot(built) == before and not cached.exists()


def test_serve_answers_on_loopback(built):
    with start(built, "serve", "--port", "0") as process:
        try:
            address = process.stdout.readline().split(" at ")[1].split()[0]
            page = urllib.request.urlopen(f"{address}notebooks/one.html").read().decode()
        finally:
            process.terminate()
    assert address.startswith("http://127.0.0.1:")
    assert "S &lt;b&gt;" in page
