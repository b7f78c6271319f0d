import base64
import io

import IPython.display
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from mdit_py_plugins.dollarmath import dollarmath_plugin
from PIL import Image

from reprobook import display
from reprobook.evidence import Claim, Study

HOSTILE = "<script>x</script> | $a$ *b* [c](d) `e`\n# f"


@pytest.fixture
def shown(monkeypatch):
    items = []
    monkeypatch.setattr(IPython.display, "display", lambda item, **_: items.append(item))
    return items


def draw(slope=1, kind="line"):
    if kind == "broken":
        raise ValueError("no such plot")
    fig = Figure(figsize=(2, 1))
    fig.subplots().plot([0, slope], color=display.COLORS[0])
    return fig


def test_table_cells_stay_text_and_numbers_get_three_digits(shown):
    frame = pd.DataFrame({"a": [HOSTILE, None], "b": [-0.12345, 1234.6], "c": [100, 20000]})
    display.table(frame, caption="C")
    page = MarkdownIt().enable("table").use(dollarmath_plugin).render(shown[0]["text/markdown"])
    assert page.count("<td>") == 6
    assert not any(tag in page for tag in ("<script", "<em", "<a ", "<code", "<h1", "math"))
    assert all(f"<td>{text}</td>" in page for text in ("−0.123", "1,235", "20000", "–"))


def test_a_figure_has_its_picture_alt_text_and_caption(shown):
    display.figure(draw(), caption="Caption.", alt="Alt.")
    picture = Image.open(io.BytesIO(base64.b64decode(shown[0]["image/png"]))).convert("RGB")
    assert np.abs(np.array(picture, int) - [0x00, 0x72, 0xB2]).sum(-1).min() <= 6
    assert shown[0]["text/plain"] == "Alt."
    assert shown[1]["text/markdown"].endswith("Caption.")
    with pytest.raises(ValueError, match="alt text"):
        display.figure(draw(), caption="Caption.", alt="")


def test_slider_labels_and_claims_stay_text(shown):
    display.slider(lambda _: draw(), [HOSTILE, 2], label=HOSTILE, caption="C", alt=HOSTILE)
    study = Study("demo", fidelity="described", data="real")
    study.declare(Claim("c", HOSTILE, metric=HOSTILE))
    display.show_claims(study)
    study.untested("c", HOSTILE)
    display.show_verdicts(study.finish())
    pages = [item.get("text/html") or item["text/markdown"] for item in shown]
    assert pages[0].count("<img") == 2
    assert not any("<script" in page for page in pages)


def test_a_failed_check_shows_no_test(shown):
    study = Study("demo", fidelity="described", data="real")
    study.declare(Claim("t", "Wins.", metric="m"), Claim("c", "Learns.", metric="m", kind="check"))
    study.judge("t", [1, 2, 1.5])
    study.judge("c", [1, -1, 0])
    display.show_verdicts(study.finish())
    assert "gives no verdicts" in shown[0]["text/markdown"]
    assert "Wins." not in str(shown)


def test_a_panel_recomputes_and_reports_errors(shown):
    display.panel(draw, slope=(0, 5), kind=["line", "broken"])
    slope, kind, box, status = shown[0].children
    first = bytes(box.children[0].value)
    assert slope.value == 1
    slope.value = 4
    assert bytes(box.children[0].value) != first
    kind.value = "broken"
    assert status.value == "ValueError: no such plot"


def test_a_self_check_reports_and_raises_only_if_strict(capsys):
    def check(f):
        assert f() == 1, "a hint"

    def stub():
        raise NotImplementedError

    for attempt, text in [(stub, "Not attempted"), (int, "a hint"), (len, "TypeError")]:
        display.self_check(check, attempt)
        assert text in capsys.readouterr().out
        with pytest.raises((NotImplementedError, AssertionError, TypeError)):
            display.self_check(check, attempt, strict=True)
    display.self_check(check, lambda: 1, strict=True)
    assert capsys.readouterr().out == "Passed.\n"
