"""A chapter's analysis, on its stored runs as they are or with two arms changed."""

from unittest.mock import patch

import numpy as np
import pytest
from books import ROOT

from reprobook.evidence import Study, read_record
from reprobook.publish.notebook import code_cells, read_notebook, tags
from reprobook.publish.runner.fingerprints import in_experiment


def effects(slug, change=lambda name, runs: runs):
    """Each claim's effects. `change` may alter what `study.measure(name, ...)` returns."""
    found, names, measure = {}, {"__name__": "__main__"}, Study.measure

    def changed(study, name, *rest):
        return change(name, measure(study, name, *rest))

    def judge(study, id, values):
        values = np.asarray(values)
        found[id] = values[:, -1] if values.ndim == 2 else values

    with (
        patch.dict("os.environ", REPROBOOK_STORED=str(ROOT / "data" / "runs" / slug)),
        patch.multiple(Study, measure=changed, judge=judge, untested=lambda *_: None),
    ):
        for cell in code_cells(read_notebook(ROOT / "notebooks" / f"{slug}.ipynb")):
            if in_experiment(cell) or "study.judge" in cell.source:
                exec(cell.source, names)
    return found


def key_function(slug, name):
    """The function that the chapter's experiment takes from its key cell."""
    names = {}
    for cell in code_cells(read_notebook(ROOT / "notebooks" / f"{slug}.ipynb")):
        if {"setup", "key"} & set(tags(cell)):
            exec(cell.source, names)
    return names[name]


def copying(measurement, metrics, *moves):
    """A change in which, for each pair of queries, the first's rows get the second's metrics."""

    def change(name, runs):
        if name != measurement:
            return runs
        changed = runs.copy()
        for target, source in moves:
            changed.loc[runs.query(target).index, metrics] = runs.query(source)[metrics].to_numpy()
        return changed

    return change


def published(slug):
    """The effects of each claim that the published run measured."""
    claims = read_record(ROOT / "data" / "results" / f"{slug}.json")["claims"]
    return {claim["id"]: claim["effects"] for claim in claims if claim["effects"]}


def check_published(slug):
    found, expected = effects(slug), published(slug)
    assert found.keys() == expected.keys()
    for id, values in found.items():
        assert values == pytest.approx(expected[id])


def check_comparison(slug, id, measurement, metrics, pairs):
    """Swapping the arms of each pair of queries flips the effect, and copying one gives zero."""
    swapped = effects(slug, copying(measurement, metrics, *pairs, *(p[::-1] for p in pairs)))
    assert -swapped[id] == pytest.approx(published(slug)[id])
    assert effects(slug, copying(measurement, metrics, *pairs))[id] == pytest.approx(0)


def check_saving(slug, id, measurement, metric, arm, rival):
    """The same for an effect of 100 (1 - arm / rival), whose ratio a swap inverts."""
    pair = [f"arm == {name!r}" for name in (arm, rival)]
    swapped = effects(slug, copying(measurement, [metric], pair, pair[::-1]))[id]
    assert (100 - swapped) * (100 - np.array(published(slug)[id])) == pytest.approx(1e4)
    assert effects(slug, copying(measurement, [metric], pair))[id] == pytest.approx(0)
