"""A chapter's page: the notebook with its card, numbered figures and admonitions.

Notebooks hold only Markdown that Jupyter and Colab render too. The MyST is added here.
"""

import base64
import copy
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from reprobook.publish.chapter import Chapter
from reprobook.publish.notebook import KERNEL, about, tags

__all__: list[str] = []

_CALLOUT = re.compile(r"^> \*\*(Note|Tip|Warning|Caution|Important)\.\*\* ?(.*(?:\n>.*)*)", re.M)


def admonitions(text: str) -> str:
    """Turn each `> **Note.** …` into a directive."""

    def directive(match: re.Match[str]) -> str:
        return f":::{{{match[1].lower()}}}\n{re.sub(r'(?m)^> ?', '', match[2])}\n:::"

    return _CALLOUT.sub(directive, text)


class _Page:
    def __init__(self, slug: str, folder: Path) -> None:
        self.slug, self.folder = slug, folder
        self.count: Counter[str] = Counter()

    def numbered(self, kind: str) -> str:
        self.count[kind] += 1
        return f"**{kind} {self.count[kind]}.**"

    def markdown(self, output: NotebookNode) -> str | None:
        """The MyST that stands for an output; None leaves the output to myst-nb."""
        details, data = about(output), output.get("data", {})
        match details.get("role"):
            case "caption":
                return ""  # its figure has it
            case "figure":
                label = self.numbered("Figure")
                name = f"{self.slug}-{self.count['Figure']}.png"
                (self.folder / name).write_bytes(base64.b64decode(data["image/png"]))
                alt = json.dumps(details.alt, ensure_ascii=False)
                options = f"---\nalt: {alt}\nwidth: {details.width}px\n---"
                return f"::::{{figure}} {name}\n{options}\n{label} {details.caption}\n::::"
            case "slider":
                caption = f"<figcaption>\n\n{self.numbered('Figure')} {details.caption}\n\n"
                return f"<figure>{data['text/html']}{caption}</figcaption></figure>"
            case "table":
                body = data["text/markdown"].rpartition("\n\n")[2]
                caption = " ".join(f"{self.numbered('Table')} {details.caption}".split())
                return f"::::{{table}} {caption}\n{body}\n::::"
            case "verdicts":
                return f'<div id="verdict-table">{data["text/html"]}</div>'
            case "source":
                return f"::::{{div}} rb-source\n{data['text/markdown']}\n::::"
        return admonitions(data["text/markdown"]) if "text/markdown" in data else None

    def split(self, cell: NotebookNode) -> Iterator[NotebookNode]:
        """A code cell, with its prose and figures as Markdown cells after it."""
        outputs, cell.outputs = cell.outputs, []
        holder: NotebookNode | None = cell
        yield cell
        for output in outputs:
            if (text := self.markdown(output)) is not None:
                holder = None
                yield nbformat.v4.new_markdown_cell(text)
                continue
            if holder is None:
                # myst-nb drops a cell without source, and its outputs with it.
                holder = nbformat.v4.new_code_cell("...", metadata={"tags": ["remove-input"]})
                yield holder
            holder.outputs.append(output)


def chapter_page(chapter: Chapter, card: str, folder: Path) -> NotebookNode:
    """The notebook that Jupyter Book renders. Its pictures are written to `folder`."""
    page, cells = _Page(chapter.slug, folder), list[NotebookNode]()
    for cell in copy.deepcopy(chapter.notebook.cells):
        if cell.cell_type == "code":
            if "setup" in tags(cell):  # a screen of imports should not come before the idea
                cell.metadata.tags.append("hide-input")
                cell.metadata.mystnb = {"code_prompt_show": "Show the imports"}
            cells += page.split(cell)
        elif not cells:
            heading, _, opening = cell.source.strip().partition("\n")
            cell.source = f"{heading}\n\n{card}\n\n{admonitions(opening)}"
            cells.append(cell)
        else:
            cell.source = admonitions(cell.source)
            cells.append(cell)
    shown = [c for c in cells if c.get("outputs") or (c.source and "remove-input" not in tags(c))]
    for number, cell in enumerate(shown):
        cell.id = f"cell-{number}"
    language = {"name": "python", "pygments_lexer": "ipython3"}
    return nbformat.v4.new_notebook(
        cells=shown, metadata={"kernelspec": KERNEL, "language_info": language}
    )
