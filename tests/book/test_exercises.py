"""The exercises, quiz and slides of every chapter and primer, and of the template."""

import ast
import re

import pytest
from books import ROOT, SLUGS

from reprobook.publish.book import read_yaml
from reprobook.publish.course.exercises import exercises
from reprobook.publish.notebook import read_notebook, tagged, tags
from reprobook.publish.scaffold import STARTER
from reprobook.publish.shipping import listed_notebooks

PATHS = {slug: ROOT / "notebooks" / f"{slug}.ipynb" for slug in SLUGS}
PATHS |= {path.stem: path for path in listed_notebooks(ROOT, "book")}
PATHS |= {"template": STARTER.with_name("template.ipynb")}
NOTEBOOKS = {name: read_notebook(path) for name, path in PATHS.items()}


def after_setup(name, *cells):
    names = {"__name__": "__main__"}
    exec("\n".join((*(c.source for c in tagged(NOTEBOOKS[name], "setup")), *cells)), names)
    return names


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_exercises_need_only_the_setup_and_only_solutions_pass(name, capsys):
    assert exercises(NOTEBOOKS[name])
    for exercise in exercises(NOTEBOOKS[name]):
        for attempt, expected in (
            (exercise.stub.source, "Not attempted"),
            (f"def {exercise.name}(*arguments, **options): return 0.0", "Not yet"),
            (exercise.solution_code, "Passed"),
            (exercise.filled("# from here", "# to here"), "Passed"),
        ):
            after_setup(name, attempt, exercise.check.source)
            assert capsys.readouterr().out.startswith(expected), exercise.name


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_plausible_wrong_answers_fail_and_are_told_what_was_expected(name, capsys):
    path = ROOT / "tests" / "book" / "wrong_answers" / f"{name}.yml"
    mistakes = read_yaml(STARTER / "wrong_answers.yml" if name == "template" else path)
    assert list(mistakes) == [exercise.name for exercise in exercises(NOTEBOOKS[name])]
    for exercise in exercises(NOTEBOOKS[name]):
        assert len(mistakes[exercise.name]) >= 2, exercise.name
        for mistake, (right, wrong) in mistakes[exercise.name].items():
            assert exercise.solution_code.count(right) == 1, mistake
            after_setup(name, exercise.solution_code.replace(right, wrong), exercise.check.source)
            assert re.match(r"Not yet: .+: expected .+, got ", capsys.readouterr().out), mistake


def inputs_tried(check, names, function):
    """Run a check that must pass, and return what it gave the function."""
    tried = set()

    def watched(*arguments):
        tried.add(repr([argument for argument in arguments if not callable(argument)]))
        return solution(*arguments)

    solution, names[function] = names[function], watched
    exec(check, names)
    names[function] = solution
    return tried


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_the_hidden_check_passes_the_solution_on_inputs_that_students_have_not_seen(name):
    for exercise in exercises(NOTEBOOKS[name]):
        assert "remove-cell" in tags(exercise.hidden)
        names = after_setup(name, exercise.solution_code)
        seen = inputs_tried(exercise.strict_check, names, exercise.name)
        assert inputs_tried(exercise.hidden_check, names, exercise.name) - seen, exercise.name


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_an_exercise_has_its_difficulty_minutes_and_hint_and_no_answer(name):
    for exercise in exercises(NOTEBOOKS[name]):
        prompt = exercise.prompt.source
        assert re.search(r"(?m)^\*(Easy|Medium|Hard), \d+ minutes\.\*", prompt), exercise.name
        assert "<details><summary>Hint</summary>" in prompt, exercise.name
        for line in exercise.solution_code.splitlines()[1:]:
            expression = re.sub(r"^\s*(return |[\w, ]+ = )?", "", line)
            assert len(expression) < 15 or expression not in exercise.check.source + prompt


@pytest.mark.parametrize("name", [name for name in NOTEBOOKS if name != "template"])
def test_there_are_enough_exercises_questions_and_slides(name):
    def calls(tag, function):
        nodes = (n for c in tagged(NOTEBOOKS[name], tag) for n in ast.walk(ast.parse(c.source)))
        return sum(isinstance(n, ast.Call) and ast.unparse(n.func) == function for n in nodes)

    assert len(exercises(NOTEBOOKS[name])) >= (4 if name in SLUGS else 3)
    assert calls("quiz", "Question") >= 4
    assert 12 <= 1 + calls("slides", "deck.slide") <= 18
    assert all("remove-cell" in tags(cell) for cell in tagged(NOTEBOOKS[name], "slides"))
