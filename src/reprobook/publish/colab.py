"""The copy of a chapter that runs alone, in Colab or in any empty folder."""

import textwrap
from string import Template

import nbformat
from nbformat import NotebookNode

from reprobook.publish.book import Book
from reprobook.publish.chapter import Chapter
from reprobook.publish.notebook import cleared, tagged
from reprobook.publish.parameters import declared, resolve, rewritten
from reprobook.publish.repository import Repository
from reprobook.publish.wheel import requirements, wheel_name

__all__: list[str] = []

# The library goes in without dependencies, since pip would "repair" any preinstalled package that
# disagrees with another. What is missing follows, with every installed version held fixed.
INSTALL = Template("""\
$explanation
import importlib.metadata
import pathlib
import subprocess
import sys
import tempfile


def install(library, needs):
    names = (package.metadata.get("Name") for package in importlib.metadata.distributions())
    have = {name.lower().replace("_", "-") for name in names if name}
    pip = [sys.executable, "-m", "pip", "install", "--quiet"]
    with tempfile.TemporaryDirectory() as folder:
        fixed = pathlib.Path(folder, "installed.txt")
        fixed.write_text("\\n".join(f"{name}=={importlib.metadata.version(name)}" for name in have))
        missing = [name + versions for name, versions in needs.items() if name not in have]
        steps = [["--constraint", str(fixed), *missing]] if missing else []
        if "reprobook" in have:
            print("Using the reprobook that is already installed.")
        else:
            steps.insert(0, ["--no-deps", library()])
        for step in steps:
            done = subprocess.run(pip + step, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"pip failed:\\n{done.stderr}")
    importlib.invalidate_caches()


def library():
$library


install(
    library,
    needs={
$needs
    },
)""")
FIND_WHEEL = """\
    for wheel in (pathlib.Path("{name}"), pathlib.Path("..", "{name}")):
        if wheel.is_file():
            return str(wheel)
    raise FileNotFoundError("Upload {name} beside this notebook, then run this cell again.")"""


def _comment(*sentences: str) -> str:
    text = " ".join(filter(None, sentences))
    return textwrap.fill(
        text, 88, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False
    )


def install_cell(
    chapter: Chapter, repository: Repository, *, downloads: bool = True
) -> NotebookNode:
    if repository.requirement:
        upload, library = "", f"    return {repository.requirement!r}"
    else:
        library = FIND_WHEEL.format(name=wheel_name())
        upload = (
            f"First download {wheel_name()} from the page where you got this notebook, and put it "
            "beside the notebook. In Colab: open Files in the left bar and choose Upload."
        )
    megabytes = chapter.details.get("download_mb", 0) * downloads
    explanation = _comment(
        upload,
        "This cell installs the book's library and any package that is missing.",
        "It changes no installed package and needs no restart.",
        f"The chapter then downloads about {megabytes:,} MB of data and models."
        if megabytes
        else "Nothing else is downloaded.",
    )
    needs = "\n".join(f"        {n!r}: {v!r}," for n, v in requirements(chapter.slug).items())
    source = INSTALL.substitute(explanation=explanation, library=library, needs=needs)
    return nbformat.v4.new_code_cell(source, id="install", metadata={"tags": ["install"]})


def standalone(book: Book, chapter: Chapter, repository: Repository) -> NotebookNode:
    """No outputs, an installing cell first, and the `class` values in the parameters cell."""
    notebook = cleared(chapter.notebook)
    notebook.nbformat_minor = max(notebook.nbformat_minor, 5)
    parameters = declared(notebook)
    values = resolve(book, chapter.slug, notebook, "class", {})
    changed = [p for name, p in parameters.items() if values[name] != p.default]
    if changed:
        published = "".join(f"\n#     {p.name} = {p.default!r}" for p in changed)
        heading = _comment(
            "These are the `class` values: a demonstration of about two minutes, which shows the",
            'published verdicts. To use a GPU, choose a GPU runtime and set device = "cuda".',
            "For the published scale and verdicts of your own, change these values below:",
        )
        cell = tagged(notebook, "parameters")[0]
        cell.source = f"{heading}{published}\n{rewritten(notebook, values)}"
        cell.metadata = {"tags": ["parameters"]}  # so that no viewer hides it
    for cell in tagged(notebook, "remove-input"):  # prose that happens to be computed
        cell.metadata.update(cellView="form", jupyter={"source_hidden": True})
    notebook.cells.insert(0, install_cell(chapter, repository))
    return notebook
