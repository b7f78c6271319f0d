"""Small books, and ways to run the command on them."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import psutil
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from reprobook.publish.book import Book

ROOT = Path(__file__).resolve().parents[1]
SLUGS = Book(ROOT).slugs()

PARAMETERS = """\
profile = "book"  # one of {book, class, quick, large}
seed = 0  # in [0, 1000000]
device = "cpu"  # one of {cpu, cuda}
rate = 0.5  # in (0, 1]
widths = [1, 2]  # in [1, inf)
note = "a = b  # c"
shuffle = True"""
# Writes its record by hand, because importing torch would triple the time of each test.
RECORD = """\
import json, os, pathlib
claim = dict(id="c", kind="test", source="paper", statement="S <b>", metric="m", unit="seed",
             threshold=0, margin=0, effects=[1, 2, 3], estimate=2, interval=[1, 3],
             verdict="supported", reason=None) | globals().get("changes", {})
record = dict(format=1, chapter=SLUG, profile=profile, parameters={}, fingerprint="",
              fidelity="described", data="real", seeds=[seed, seed + 1, seed + 2], tables={},
              run=dict(seconds=0, peak_mb=0, device="cpu"), claims=[claim])
pathlib.Path(os.environ["REPROBOOK_RECORD"]).write_text(json.dumps(record))
print(seed, rate, widths, note)"""


def write_chapter(root, slug, body="x = 1", record=RECORD):
    cells = [
        new_markdown_cell(f"# Chapter {slug}\n\nOpening."),
        new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]}),
        new_code_cell(body),
        new_code_cell(record.replace("SLUG", repr(slug))),
    ]
    nbformat.write(new_notebook(cells=cells), root / "notebooks" / f"{slug}.ipynb")


def small_book(root, slugs=("one", "two")):
    (root / "notebooks" / "profiles").mkdir(parents=True)
    shutil.copytree(ROOT / "book" / "assets", root / "book" / "assets")
    for name in ("_config.yml", "book/references.bib"):
        shutil.copyfile(ROOT / name, root / name)
    page = "# Front\n\n<!-- reprobook: gallery -->\n\n<!-- reprobook: scoreboard -->\n"
    (root / "book" / "index.md").write_text(page)
    entries = "".join(f"      - file: notebooks/{slug}\n" for slug in slugs)
    toc = f"format: jb-book\nroot: book/index\nparts:\n  - caption: Part\n    chapters:\n{entries}"
    (root / "_toc.yml").write_text(toc)
    (root / "notebooks" / "profiles" / "quick.yml").write_text(f"{slugs[0]}:\n  rate: 0.25\n")
    for slug in slugs:
        write_chapter(root, slug)
    return root


def copy_of_the_book(folder):
    """The real book, somewhere that a test may write to."""
    for name in ("book", "notebooks", "data"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("_config.yml", "_toc.yml"):
        shutil.copyfile(ROOT / name, folder / name)
    return folder


def edit(root, slug, index, source):
    path = root / "notebooks" / f"{slug}.ipynb"
    notebook = nbformat.read(path, 4)
    notebook.cells[index].source = source
    nbformat.write(notebook, path)


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def change_claim(path, **changes):
    record = read_json(path)
    record["claims"][0] |= changes
    path.write_text(json.dumps(record))


def snapshot(root, *folders):
    paths = (p for name in folders or ("notebooks", "data") for p in (root / name).rglob("*"))
    return {path: path.read_bytes() for path in paths if path.is_file()}


def environment(**more):
    """No address from GitHub Actions, so that tests behave there as they do elsewhere."""
    return {k: v for k, v in os.environ.items() if not k.startswith("GITHUB_")} | more


def succeed(*command, cwd, **variables):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment(**variables),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def reprobook(root, *arguments, **variables):
    return succeed(sys.executable, "-m", "reprobook", *arguments, cwd=root, **variables)


def start(root, *arguments):
    command = [sys.executable, "-m", "reprobook", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, cwd=root, env=environment(), text=True, **pipes)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited event never came"
        time.sleep(0.05)


def waiting_cell(folder):
    """A cell that says which process runs it, and waits until the test lets it go."""
    return (
        f"import os, pathlib, time\nhere = pathlib.Path({str(folder)!r})\n"
        "with (here / 'started').open('a') as log: print(os.getpid(), file=log)\n"
        "while not (here / 'go').exists(): time.sleep(0.05)"
    )


def kernels(folder):
    path = folder / "started"
    return list(map(int, path.read_text().split())) if path.exists() else []


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
