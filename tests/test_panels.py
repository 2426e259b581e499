"""Panels driven through their widgets, without a browser."""

import os
from itertools import pairwise
from threading import Event

import numpy as np
import pandas as pd
import pytest
from cases import CASES, descendants, place_of, plant
from ipywidgets import Checkbox, Dropdown, FloatText, IntSlider, IntText, SelectionSlider, Text
from ipywidgets.widgets.widget import _instances
from pandas.testing import assert_series_equal
from panel_fixtures import forget_widgets, untrained_networks  # noqa: F401

import qualitykit as qk
from qualitykit.core.progress import report
from qualitykit.panels.controls import Dial
from qualitykit.panels.live_chart import live_charts

QUICK = [case for case in CASES if not case.slow]
every = pytest.mark.parametrize("case", QUICK, ids=lambda case: case.name)
SEED = int(os.environ.get("QK_SEED", 0))  # set it to try other moves


def marks(panel):
    figures = [widget for widget in descendants(panel.wait()) if hasattr(widget, "marks")]
    return [
        np.asarray(mark.x).tobytes() + np.asarray(mark.y).tobytes()
        for figure in figures
        for mark in figure.marks
    ]


def move_at_random(widget, rng):
    if isinstance(widget, Dropdown | SelectionSlider):
        widget.index = int(rng.integers(len(widget.options))) if widget.options else None
    elif isinstance(widget, IntSlider):
        widget.value = rng.integers(widget.min, widget.max + 1)
    elif isinstance(widget, Checkbox):
        widget.value = not widget.value
    else:
        widget.value = rng.choice(
            ["", "1, 70, 9000", "e", "3 2"] if isinstance(widget, Text) else [-1, 0, 1, 2, 25]
        ).item()


@every
def test_many_changes_leak_no_widgets(case):
    panel = case.run(plant(800)).panel()  # enough rows for a cloud
    original = {option: panel.call[option] for change in case.cheap for option in change}

    def cycle(changes):
        for i in range(changes):
            panel.change(**[*case.cheap, original][i % (len(case.cheap) + 1)])
            assert panel.wait().result
        return len(_instances)

    lap = len(case.cheap) + 1
    assert cycle(2 * lap) == cycle(200 if case.name == "pca" else 2 * lap)


@every
def test_an_error_is_plain_and_hides_the_old_result(case):
    panel = case.run(plant()).panel()
    before = marks(panel)
    panel.change(time="<gone>")
    assert panel.wait().result is None and "qk-failed" in panel.screen._dom_classes
    assert (
        "no column &#x27;&lt;gone&gt;" in panel.screen.headline.value
        and "Traceback" not in panel.screen.headline.value
    )
    panel.change(time=None)
    assert marks(panel) == before and panel.screen.state == "current"


def test_a_fault_in_qualitykit_is_shown_too(monkeypatch):
    panel = qk.pca(plant()).panel().wait()
    monkeypatch.setattr("qualitykit.analyses.patterns.pca_model.find_components", lambda x: 1 / 0)
    panel.change(columns=["speed", "temp"])
    assert panel.wait().result is None and "ZeroDivisionError" in panel.screen.headline.value


@pytest.fixture
def stalled(monkeypatch):
    """A PCA panel whose next decomposition reports progress until it is released."""
    from qualitykit.analyses.patterns.pca_model import find_components

    panel, release = qk.pca(plant()).panel().wait(), Event()

    def slow(x):
        while not release.wait(0.005):
            report("Turning the handle", 0.4)
        return find_components(x)

    monkeypatch.setattr("qualitykit.analyses.patterns.pca_model.find_components", slow)
    panel.change(columns=["speed", "temp", "flow"])
    yield panel, release
    release.set()


def test_slow_work_shows_progress_and_can_be_cancelled_and_rerun(stalled):
    panel, release = stalled
    assert panel.screen.state == "working" and panel.result is None
    panel.screen.button.click()
    assert panel.wait().screen.state == "cancelled" and panel.screen.button.description == "Run"
    release.set()
    panel.screen.button.click()
    assert panel.wait().result.summary["variables"] == 3


def test_the_latest_value_wins(stalled):
    panel, _ = stalled
    panel.change(columns=None, components=2)
    panel.controls["Components"].dial.slider.value = 4
    assert panel.wait().result.code == "qk.pca(table, components=4)"


def test_controls_follow_the_call_without_changing_it():
    panel = qk.logistic(plant(), "iron", above=26.123, cutoff=0.3337).panel().wait()
    assert (
        panel.controls["Target"].limit.box.value == 26.123
        and panel.controls["Cut-off"].dial.box.value == 0.3337
    )
    panel.controls["Cut-off"].rule.value = "corner"
    assert panel.wait().result.code == "qk.logistic(table, 'iron', above=26.123)"
    assert panel.controls["Cut-off"].dial.box.value == pytest.approx(panel.result.cutoff, abs=1e-4)


def test_a_slider_never_holds_a_value_outside_its_range():
    dial, sent = Dial(0, 1, 0.01), []
    dial.slider.send_state = lambda key: sent.append((dial.slider.min, dial.slider.value, dial.slider.max))
    for low, high in ((2800, 3300), (-50, -10)):
        dial.span(low, high, 10.0)
    assert sent[-1] == (-5, -1, -1) and all(low <= value <= high for low, value, high in sent)
    assert all(sum(a != b for a, b in zip(*pair, strict=True)) == 1 for pair in pairwise(sent))


def test_a_new_target_leaves_the_inputs_and_gets_a_failure_limit():
    panel = qk.logistic(plant(), "iron", ["speed", "temp"], above=26).panel()
    panel.controls["Target"].target.value = "temp"
    assert panel.wait().call["inputs"] == ["speed"] and 0.15 < panel.result.rows["event"].mean() < 0.35


def test_an_unticked_input_takes_its_products_with_it():
    panel = qk.logistic(plant(), "iron", terms=[("speed", "temp"), ("flow", "flow")], above=26).panel()
    next(box for box in panel.controls["Inputs"].boxes if box.description == "speed").value = False
    assert panel.wait().result.call["terms"] == [("flow", "flow")]


def test_the_picker_searches_and_pages_through_600_columns():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 600))).add_prefix("Tag ")
    panel = qk.pca(table).panel()
    picker = panel.controls["Variables"]
    picker.pager.forward.click()
    picker.boxes[0].value = False
    assert set(table) - set(panel.wait().result.terms.index) == {"Tag 40"}
    picker.none.click()
    picker.pager.search.value = "tag 59"
    picker.all.click()
    assert (
        list(panel.wait().result.terms.index) == [name for name in table if "59" in name]
        and len(picker.boxes) == 40
    )


def test_a_new_limit_moves_its_line_and_paints_no_reading_again(monkeypatch):
    panel = qk.capability(plant(2000), "iron", upper=30).panel()
    before = marks(panel)
    monkeypatch.setattr("qualitykit.panels.marks.cloud", None)
    panel.change(upper=31)
    assert sum(old != new for old, new in zip(before, marks(panel), strict=True)) == 1 and panel.result


@pytest.mark.parametrize(
    ("analysis", "options", "page"),
    [
        (qk.capability, {"upper": 9}, "Normal plot"),
        (qk.control_chart, {"stretch": (50, 300)}, "Shape and limits"),
    ],
)
def test_a_box_on_a_normal_plot_selects_the_rows_of_its_readings(analysis, options, page):
    table = plant().sample(frac=1, random_state=0)
    table.loc[["run 70", "run 80"], "flow"] = np.nan, 500
    (panel := analysis(table, "flow", **options).panel().wait()).turn_to(page)
    [live] = live_charts(panel.wait())
    live.gesture((-1, live.frame.up(7)), (2, 2))
    rows = panel.result.rows
    plotted = rows.get("baseline", rows["used"]).fillna(False)
    assert (
        panel.selection.count > 5
        and panel.selection.chosen.tolist() == (plotted & (table["flow"] >= 7)).tolist()
    )


def test_clicking_a_node_shows_its_rivals():
    panel = qk.partition(plant(), "iron").panel().wait()
    tree, rivals = panel.pages["Tree"].children
    tree.gesture(place_of(tree, 3))
    assert panel.wait().result.node == 3 and "node #3" in rivals.value


AWKWARD = {
    "three rows": plant(3),
    "one column": plant(50)[["iron"]],
    "gaps": plant(60)
    .assign(temp=np.nan)
    .pipe(lambda table: table.mask(np.random.default_rng(0).random(table.shape) < 0.3)),
    "names": plant(90).set_axis(["批", 1, "1", 2.5, "<b>", "", "$x$", 0], axis=1).set_axis([7] * 90),
}


KINDS = Dropdown, SelectionSlider, IntSlider, Checkbox, Text, IntText, FloatText


@pytest.mark.usefixtures("untrained_networks")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
@pytest.mark.parametrize("kind", AWKWARD)
def test_every_control_gives_its_result_or_a_plain_message(kind, case):
    table, rng = AWKWARD[kind], np.random.default_rng([SEED, len(case.name)])
    bench = qk.workbench(table)
    if (panel := bench.show(case.name)) is None:
        assert "needs" in bench.children[bench.selected_index].children[-1].value and kind != "names"
        return
    panel.change(**case.small)
    moved, working = {panel.actions.export}, panel.call

    def check():
        assert "fault in qualitykit" not in panel.wait().screen.headline.value, panel.call.code
        return panel.result

    for page in panel.pages:
        panel.turn_to(page)
        while widgets := [w for w in descendants(panel.wait()) if isinstance(w, KINDS) and w not in moved]:
            moved.add(widget := widgets[rng.integers(len(widgets))])
            move_at_random(widget, rng)
            if not check() and working:  # or every later move would only repeat the message
                panel.call = working
                panel.change()
            working = panel.call if check() else None
        for live in live_charts(panel) if check() else ():
            live.tip_at(rng.random(2))
            live.gesture(rng.random(2).tolist(), rng.random(2).tolist() if rng.random() < 0.5 else None)
    if result := check():
        assert_series_equal(eval(result.code, {"qk": qk, "table": table}).summary, result.summary)
        panel.actions.pin.click()
    for name in ("Selection", "Report"):
        (tab := bench.desk.visit(name)).screen.runner.wait()
        assert "fault in qualitykit" not in tab.screen.headline.value


@pytest.mark.parametrize(
    ("file", "set_aside"),
    [
        (
            "cylinder_bands.csv",
            {"timestamp": "time stamp", "cylinder_number": "identifier", "job_number": "identifier"},
        ),
        ("secom.csv.gz", {"timestamp": "time stamp", "s006": "constant", "s073": "mostly empty"}),
    ],
)
def test_real_files_give_working_panels(shared, file, set_aside):
    bench = qk.workbench(shared / "data" / file)
    for analysis in ("pca", "ca", "mca", "logistic", "partition"):
        panel = bench.show(analysis)
        assert marks(panel) and panel.result, panel.screen.headline.value
        if analysis not in ("ca", "mca"):
            assert set_aside.items() <= dict(panel.result.set_aside[["name", "reason"]].to_numpy()).items()
            assert "Set aside" in panel.screen.footer.value
