"""A chapter's student copy, instructor copy and nbgrader assignment."""

import copy

import nbformat
from nbformat import NotebookNode

from reprobook.publish.chapter import Chapter
from reprobook.publish.course.exercises import exercises
from reprobook.publish.notebook import KERNEL, tagged

__all__: list[str] = []

POINTS = 1  # for each exercise


def student_copy(standalone: NotebookNode) -> NotebookNode:
    notebook = copy.deepcopy(standalone)
    for exercise in exercises(notebook):
        notebook.cells.remove(exercise.solution)
    return notebook


def instructor_copy(standalone: NotebookNode) -> NotebookNode:
    notebook = copy.deepcopy(standalone)
    for exercise in exercises(notebook):
        exercise.stub.source = exercise.solution_code
        exercise.solution.source = exercise.solution.source.replace("<details>", "<details open>")
    return notebook


def _graded(
    cell: NotebookNode, name: str, *, solution: bool = False, grade: bool = False
) -> NotebookNode:
    settings = {"grade_id": name, "grade": grade, "solution": solution, "locked": not solution}
    points = {"points": POINTS} if grade else {}
    cell.update(
        id=name, metadata={"nbgrader": {"schema_version": 3, "task": False, **settings, **points}}
    )
    return cell


def assignment(chapter: Chapter) -> NotebookNode:
    """nbgrader's source notebook: the set-up cell and the exercises, with no experiment."""
    code, markdown = nbformat.v4.new_code_cell, nbformat.v4.new_markdown_cell
    opening = (
        f"# Exercises: {chapter.title}\n\nThese go with the chapter of the same name, and need "
        "nothing from its experiment. Fill in each function; the cell after it is the test."
    )
    setup = "\n\n".join(cell.source for cell in tagged(chapter.notebook, "setup"))
    cells = [_graded(markdown(opening), "opening"), _graded(code(setup), "setup")]
    for number, exercise in enumerate(exercises(chapter.notebook), 1):
        answer = exercise.filled("### BEGIN SOLUTION", "### END SOLUTION")
        cells += [
            _graded(markdown(exercise.prompt.source), f"prompt-{number}"),
            _graded(code(answer), f"answer-{number}", solution=True),
            _graded(code(exercise.strict_check), f"test-{number}", grade=True),
        ]
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL})
