"""A chapter's exercises: cells tagged `prompt`, `exercise`, `check` and `solution`, in a row."""

import ast
import re
import textwrap
from typing import NamedTuple

from nbformat import NotebookNode

from reprobook.publish.book import BookError
from reprobook.publish.notebook import tagged, tags

__all__: list[str] = []

TAGS = ("prompt", "exercise", "check", "solution")


class Exercise(NamedTuple):
    prompt: NotebookNode
    stub: NotebookNode
    check: NotebookNode
    solution: NotebookNode

    @property
    def solution_code(self) -> str:
        blocks = re.findall(r"(?ms)^```python\n(.*?)^```", self.solution.source)
        if len(blocks) != 1:
            raise BookError(f"a solution needs one python block, and one has {len(blocks)}")
        return str(blocks[0].rstrip())

    @property
    def strict_check(self) -> str:
        """The check cell, raising where it would print."""
        code, count = re.subn(
            r"(?m)^(self_check\([^()]*?),?\s*\)", r"\1, strict=True)", self.check.source
        )
        if not count:
            raise BookError("a `check` cell must call self_check(check, function)")
        return str(code)

    def filled(self, begin: str, end: str) -> str:
        """The stub, with the solution between two marker lines in place of its `raise`."""
        stub = _functions(self.stub.source)
        solved = [f for f in _functions(self.solution_code) if stub and f.name == stub[-1].name]
        if not (solved and isinstance(hole := stub[-1].body[-1], ast.Raise)):
            raise BookError(
                "a stub must be a function that ends in `raise NotImplementedError`, "
                "and its solution must define a function of the same name"
            )
        function, lines = solved[0], self.solution_code.splitlines()
        first = min([function.lineno, *(node.lineno for node in function.decorator_list)])
        has_docstring = ast.get_docstring(function) is not None
        body = lines[function.body[has_docstring].lineno - 1 : function.end_lineno]
        # Imports and helpers move inside, so that the markers hide them too.
        around = "\n".join(lines[: first - 1] + lines[function.end_lineno :]).strip()
        inside = [begin, around, textwrap.dedent("\n".join(body)), end]
        block = textwrap.indent("\n".join(filter(None, inside)), " " * hole.col_offset)
        given = self.stub.source.splitlines()
        return "\n".join([*given[: hole.lineno - 1], block, *given[hole.end_lineno :]])


def _functions(source: str) -> list[ast.FunctionDef]:
    try:
        return [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    except SyntaxError as error:
        raise BookError(f"an exercise is not valid Python: {error}") from error


def exercises(notebook: NotebookNode) -> list[Exercise]:
    """Raises if a stub or a solution stands outside a row of four, where it could leak."""
    found = []
    for index, cell in enumerate(notebook.cells):
        row = notebook.cells[index : index + len(TAGS)]
        if len(row) == len(TAGS) and all(t in tags(c) for t, c in zip(TAGS, row, strict=True)):
            found.append(Exercise(cell, *row[1:]))
    folded = [c for c in notebook.cells if re.search(r"(?i)<summary>\W*solution", c.source)]
    if any(len(tagged(notebook, tag)) != len(found) for tag in TAGS) or len(folded) > len(found):
        raise BookError(f"each exercise must be four cells in a row, tagged {', '.join(TAGS)}")
    return found
