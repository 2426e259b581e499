"""A whole review without a browser: the question, linked selection, undo, pins, and the saved file."""

import json
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import place_of, plant
from pandas.testing import assert_frame_equal, assert_series_equal
from panel_fixtures import forget_widgets, untrained_networks  # noqa: F401

import qualitykit as qk
from qualitykit.panels.live_chart import live_charts
from qualitykit.panels.questions import PANELS
from qualitykit.panels.review_file import decoded


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plant().to_csv("runs.csv", index=False)
    return "runs.csv"


def charts(panel):
    return list(live_charts(panel.wait()))


def highlighted(live):
    return live.link.highlights(live.chart)


def exclude(bench, rows):
    bench.select(rows)
    bench.desk.visit("Selection").buttons["Exclude these rows"].click()
    bench.data.wait()


def reopened(bench, source, *args, **options):
    bench.file.wait()
    return qk.workbench(source, *args, review=bench.file.path, **options)


def handed_over(tab, form):
    sent = []
    tab.courier.send = lambda message, buffers=(): sent.append(message.get("text") or buffers[0])
    tab.buttons[form].click()
    tab.wait()
    return sent[0]


def test_it_opens_on_a_chart_and_builds_nothing_else():
    bench = qk.workbench(plant())
    assert list(bench.panels) == ["overview"] and len(charts(bench.panels["overview"])) == 3


def test_the_question_reaches_the_other_panels():
    bench = qk.workbench(plant(), "iron", above=26)
    bench.show("logistic").change(inputs=["speed", "flow"])
    bench.show("overview").change(above=28)
    assert (
        bench.show("logistic").wait().result.code
        == "qk.logistic(table, 'iron', inputs=['speed', 'flow'], above=28)"
    )
    bench.show("overview").controls["Target"].target.value = "temp"
    assert bench.show("logistic").call["target"] == bench.show("control_chart").call["value"] == "temp"


def test_a_box_on_a_cloud_selects_exactly_its_rows_everywhere():
    table = plant(5000)
    bench = qk.workbench(table, "iron")
    bench.show("overview").change(against="speed")
    live = charts(bench.panels["overview"])[2]
    live.gesture(*((live.frame.across(x), live.frame.up(y)) for x, y in ((9500.5, 30.5), (9800.5, 41.5))))
    inside = table["speed"].between(9500.5, 9800.5) & table["iron"].between(30.5, 41.5)
    assert (
        bench.selected.index.equals(table.index[inside])
        and f"{inside.sum():,}" in bench.desk.tools.selected.description
    )
    [layer] = highlighted(charts(bench.show("pca"))[1])
    assert sorted(layer.rows) == np.flatnonzero(inside).tolist()
    tab = bench.desk.visit("Selection")
    tab.screen.runner.wait()
    assert "in &#x27;iron&#x27;, &#x27;speed" in tab.screen.headline.value


def test_levels_nodes_machines_and_subgroups_stand_for_their_rows():
    table = plant().assign(batch=np.arange(400) // 5)
    bench = qk.workbench(table, "iron", above=26)
    bench.show("ca").change(rows="machine", columns="speed")
    live = charts(bench.panels["ca"])[0]
    live.gesture(place_of(live, live.chart.layers[0].tips[3]))
    assert bench.selected.index.equals(table.index[table["machine"] == "M4"])
    league = charts(bench.show("machines"))[0]
    assert sum(len(layer.x) for layer in highlighted(league)) == 1
    league.gesture(place_of(league, "M2"), shift=True)
    assert set(bench.selected["machine"]) == {"M2", "M4"}

    tree = charts(panel := bench.show("partition"))[0]
    tree.gesture(place_of(tree, 3))
    leaves = panel.wait().result.rows["leaf"]
    assert bench.selected.index.equals(
        table.index[[f"{leaf:b}".startswith("11") for leaf in leaves.astype(int)]]
    )

    bench.show("control_chart").change(subgroup="batch")
    spread = charts(bench.panels["control_chart"])[1]
    spread.gesture(place := place_of(spread, 35))
    assert bench.selected["batch"].tolist() == [7] * 5 and "lot L0035" in spread.tip_at(place)
    spread.gesture((0.5, 3))
    assert bench.selected.empty and not highlighted(spread)


def test_exclusions_add_up_show_everywhere_and_are_in_the_code(runs):
    bench, table = qk.workbench(runs, "iron"), qk.read(runs)
    bench.data.change(where={"shift": ["early"]})
    exclude(bench, bench.data.wait().table["iron"] > 33)
    exclude(bench, bench.data.table["flow"] > 8)
    kept = table[(table["shift"] == "early") & (table["iron"] <= 33) & (table["flow"] <= 8)]
    gone = (table["shift"] == "early").sum() - len(kept)
    panel = bench.show("pca").wait()
    assert (
        f"{gone} rows excluded" in panel.screen.footer.value
        and bench.desk.tools.excluded.description == f"{gone} excluded ›"
    )
    assert f"rows excluded ({gone})" in " ".join(panel.result.findings)
    assert_frame_equal(eval(panel.call.source), kept)
    scores = charts(panel)[1]
    assert (
        f"lot {kept['lot'].iloc[9]}" in (tip := scores.tip_at(place_of(scores, 9)))
        and f"row {kept.index[9] + 1}" in tip
    )


def test_findings_and_tips_give_a_row_its_number_in_the_file():
    table = plant().drop(columns="made")
    table.loc["run 350":"run 352", "temp"] += 30
    bench = qk.workbench(table, "iron")
    exclude(bench, np.arange(400) < 40)
    bench.show("monitor").change(period=(1, 200), row=310)
    assert " from row 351" in " ".join(bench.panels["monitor"].wait().result.findings)
    assert bench.session.selected().name(310).endswith("row 351")


@pytest.mark.parametrize(
    "rows", [[0], [401], [(5, 3)], [1.5], "3", (1, 3), [(1, 400)], [(1, 2, 3)], [True], 7]
)
def test_rows_that_cannot_be_excluded_are_refused(rows):
    with pytest.raises(qk.InputError, match="xclude"):
        qk.read(plant(), exclude=rows)


def test_undo_and_redo_walk_through_every_kind_of_change():
    bench = qk.workbench(plant(), "iron")
    for count in (2, 3, 4):  # one drag of a slider
        bench.show("pca").change(components=count)
    bench.panels["pca"].wait().actions.pin.click()
    exclude(bench, np.arange(400) < 7)
    bench.data.change(roles={"flow": "ignored"})

    def state():
        return bench.show("pca").wait().result.code, len(bench.session.review.pins)

    states = [state()]
    while not bench.desk.tools.undo.disabled:
        bench.desk.tools.undo.click()
        states.append(state())
    assert len(set(states)) == 5 and states[-1] == ("qk.pca(table, color='iron')", 0)
    for expected in states[-2::-1]:
        bench.desk.tools.redo.click()
        assert state() == expected


@pytest.mark.usefixtures("untrained_networks")
def test_every_panel_is_reproduced_by_its_script_and_by_the_saved_review(runs):
    bench = qk.workbench(runs, "iron", above=26, review="r.json")
    exclude(bench, np.arange(400) >= 150)
    changes = {
        "predict_quality": {"trees": 3, "folds": 2, "degree": 1},
        "drivers": {"permutations": 99},
        "partition": {"force": {1: "flow"}},
        "compare_charts": {"source": qk.distribution("gamma", 2), "arl0": 50},
        "surface": {"at": {"temp": 71.5}},
    }
    codes = {}
    for name in PANELS:
        bench.session.history.record(
            panels={
                **bench.session.review.panels,
                name: {**bench.session.options(name)[0], **changes.get(name, {})},
            }
        )
        panel = bench.show(name).wait()
        exec(panel.actions.script, names := {})
        assert_series_equal(names["result"].summary, panel.result.summary)
        assert_frame_equal(names["result"].terms, panel.result.terms)
        assert names["result"].findings == panel.result.findings
        codes[name] = panel.result.call.arguments
    session = reopened(bench, runs, "iron", above=26).session
    for name, arguments in codes.items():
        assert bench.panels[name].call.but(**session.review.panels[name]).arguments == arguments


def pinned_review(runs):
    bench = qk.workbench(runs, "iron", above=26, review="r.json")
    bench.data.change(where={"flow": (1, float("inf"))}, roles={"shift": "ignored"})
    bench.show("logistic").wait().actions.pin.click()
    exclude(bench, bench.data.table["iron"] > 36)
    bench.show("logistic").change(cutoff=0.3)
    bench.panels["logistic"].wait().actions.pin.click()
    tab = bench.desk.visit("Report")
    tab.screen.runner.wait()
    tab.notes.value, tab.cards.children[1].children[1].children[0].value = (
        "<b>Ask</b> nights",
        "without the upset",
    )
    bench.show("logistic").turn_to("Terms")
    return bench


def test_a_review_comes_back_whole(runs):
    bench = pinned_review(runs)
    page = handed_over(bench.desk.report_tab, "html").decode()
    assert "&lt;b&gt;Ask" in page and "without the upset" in page and "Rows excluded" in page
    again = reopened(bench, runs, "iron", above=26)
    assert (
        again.session.review == bench.session.review
        and again.panels["logistic"].screen.pages.value == "Terms"
    )
    assert again.panels["logistic"].wait().result.code == bench.panels["logistic"].wait().result.code
    exec(handed_over(again.desk.visit("Report"), "py"), names := {})
    assert [item[0].findings for item in names["items"][1:]] == [
        pin.found[0].findings for pin in bench.session.review.pins
    ]
    assert (
        len(
            pd.read_excel(
                BytesIO(handed_over(again.desk.report_tab, "xlsx")), sheet_name=None, engine="calamine"
            )
        )
        > 4
    )
    other = reopened(again, runs, "temp")
    assert other.show("logistic").call["target"] == "temp" and len(other.session.review.pins) == 2


def test_a_review_of_format_1_opens(runs):
    Path("r.json").write_bytes((Path(__file__).parent / "format_1.review.json").read_bytes())
    bench = qk.workbench(runs, "iron", above=26, review="r.json")
    assert bench.panels["logistic"].wait().result.cutoff == 0.3 and len(bench.data.table) < 400
    assert "without the upset" in handed_over(bench.desk.visit("Report"), "html").decode()


@pytest.mark.parametrize("how", ["like", "picker"])
def test_a_review_applies_to_next_weeks_file(runs, how):
    bench = pinned_review(runs)
    plant(300, seed=1).to_csv("next.csv", index=False)
    bench.file.wait()
    before = Path("r.json").read_bytes()
    if how == "like":
        bench = qk.workbench("next.csv", like="r.json")
    else:
        bench.desk.visit("Report").picker.path.value = "next.csv"
        assert reopened(bench, runs, "iron", above=26).data.call.table == "next.csv"
    code = bench.show("logistic").wait().result.code
    assert (
        "next.csv" in code and "cutoff=0.3" in code and "'shift': 'ignored'" in code and "exclude" not in code
    )
    assert "runs.csv" not in handed_over(bench.desk.visit("Report"), "py")
    assert any(
        json.loads(path.read_bytes())["reading"] == json.loads(before)["reading"]
        for path in Path().glob("*r.json")
    )


def test_exclusions_survive_new_rows_but_not_other_rows(runs):
    bench = pinned_review(runs)
    pd.concat([plant(), plant(5, seed=2)]).to_csv(runs, index=False)
    assert len(reopened(bench, runs, "iron", above=26).data.table) > len(bench.data.table)
    plant()[::-1].to_csv(runs, index=False)
    again = reopened(bench, runs, "iron", above=26)
    assert again.show("pca") is None and "other lots" in again.data.screen.headline.value
    again.desk.tools.excluded.click()
    again.desk.selection_tab.buttons["Bring back excluded rows"].click()
    assert (
        again.show("pca").wait().result
        and "cannot be worked out" in handed_over(again.desk.visit("Report"), "html").decode()
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:200],
        lambda text: text.replace('review": 1', 'review": 2'),
        lambda text: text.replace('"logistic"', '"load"'),
        lambda text: text.replace("0.3", "open('made', 'w')"),
        lambda text: "[]",
    ],
)
def test_a_review_that_cannot_be_understood_is_left_alone(runs, damage):
    Path("r.json").write_text(text := damage((Path(__file__).parent / "format_1.review.json").read_text()))
    bench = qk.workbench(runs, review="r.json")
    bench.show("pca").change(components=2)
    assert "cannot be opened" in bench.notice.words.value and reopened(bench, runs).session.review.panels
    assert Path("r.json").read_text() == text and not Path("made").exists()


def test_two_workbenches_on_one_review_lose_nothing(runs):
    benches = [qk.workbench(runs, review="r.json") for _ in "ab"]
    for bench, notes in zip(benches, "ab", strict=True):
        bench.desk.visit("Report").notes.value = notes
        bench.file.wait()
    assert sorted(json.loads(path.read_text())["notes"] for path in Path().glob("*r.json")) == ["a", "b"]


def test_an_upload_outlives_the_kernel(runs):
    bench, content = qk.workbench(runs, review="r.json"), b"p,q\n1.5,2\n2.5,1\n4.5,7\n"
    upload = {
        "name": "../up.csv",
        "type": "",
        "size": 0,
        "content": memoryview(content),
        "last_modified": pd.Timestamp(0),
    }
    bench.data.picker.upload.value = [upload]
    bench.data.wait()
    assert reopened(bench, runs).data.table["q"].tolist() == [2, 1, 7]


def test_a_change_that_gives_no_table_costs_nothing(runs):
    bench = pinned_review(runs)
    review = bench.session.review
    for fail in (
        lambda: setattr(bench.data.picker.path, "value", "rnus.csv"),
        lambda: setattr(bench.desk.report_tab.picker.path, "value", "rnus.csv"),
        lambda: bench.data.change(where={"flow": (99, None)}),
    ):
        fail()
        assert bench.data.wait().table is None
        bench.file.wait()
        assert decoded(bench.file.path.read_bytes(), "") == review
        bench.desk.tools.undo.click()
        assert bench.data.wait().table is not None and bench.session.review == review


def test_another_file_keeps_the_old_review_and_is_one_step(runs):
    bench = pinned_review(runs)
    review = bench.session.review
    plant(50).drop(columns="iron").to_csv("other.csv", index=False)
    bench.data.picker.path.value = "other.csv"
    assert bench.show("overview").call["target"] == "flow"
    assert decoded(next(Path().glob("2*r.json")).read_bytes(), "") == review
    assert "moved on to other.csv" in reopened(bench, runs, "iron", above=26).notice.words.value
    bench.desk.tools.undo.click()
    assert bench.session.review == review and len(bench.data.wait().table) > 50
    bench.desk.tools.redo.click()
    assert len(bench.data.wait().table) == 50


def test_next_weeks_file_may_have_the_same_name_and_fewer_columns(runs):
    bench = qk.workbench(runs, "iron", above=26)
    bench.data.change(roles={"shift": "ignored", "machine": "nominal"})
    bench.show("logistic").change(inputs=["flow", "temp"], transforms={"flow": "log"}, cutoff=0.3)
    plant(300).drop(columns=["shift", "flow"]).to_csv(runs, index=False)
    bench.desk.visit("Report").picker.path.value = runs
    assert bench.show("logistic").wait().result.code == (
        "qk.logistic(qk.read('runs.csv', roles={'machine': 'nominal'}), 'iron', inputs=['temp'], above=26, cutoff=0.3)"
    )
    assert len(bench.data.table) == 300 and "does without" in bench.notice.words.value


def test_settings_outlast_a_column_that_is_ignored_for_a_while():
    bench = qk.workbench(plant().rename(columns={"iron": 0, "flow": "流量"}), 0, above=26, nominal=["shift"])
    bench.show("partition").change(inputs=["流量", "temp"], max_depth=2)
    code = bench.panels["partition"].call.code
    for ignored, target, inputs in (("流量", 0, ["temp"]), ("shift", 0, ["流量", "temp"]), (0, "流量", None)):
        bench.data.change(roles={ignored: "ignored"})
        assert (call := bench.show("partition").call)["target"] == target and call["inputs"] == inputs
        assert bench.show("overview").call["target"] == target
    bench.data.change(roles=None)
    assert bench.show("partition").call.code == code and "has no &#x27;0" in bench.notice.words.value


def test_the_time_order_of_the_question_reaches_every_panel():
    table = plant(60).assign(tested=lambda lots: lots["made"].to_numpy()[::-1]).set_index("made")
    bench = qk.workbench(table, "temp", time="made")
    bench.show("pca").change(components=2)
    assert bench.show("overview").call["target"] == "temp"
    bench.show("overview").controls["Time order"].choice.value = "tested"
    assert bench.show("pca").call["time"] == bench.show("control_chart").call["time"] == "tested"


def test_a_filter_on_bands_is_saved_and_copied(runs):
    table = plant().assign(band=lambda lots: pd.cut(lots["flow"], 3))
    bench = qk.workbench(table, review="r.json")
    bench.data.filter.column.value = "band"
    bench.data.filter.levels.index = [1]
    assert_frame_equal(eval(bench.data.wait().call.code), table[table["band"].cat.codes == 1])
    assert reopened(bench, table).data.call.code == bench.data.call.code


def test_a_baseline_stays_on_its_lots():
    table = plant().assign(batch=np.arange(400) // 5).sample(frac=1, random_state=0)
    bench, number = qk.workbench(table, "iron"), table["lot"].str[1:].astype(int)
    bench.show("monitor").change(period=(101, 300), exclude=(151, 160), row=399)
    bench.show("control_chart").change(subgroup="batch", stretch=(21, 60), exclude=["30", "40"])
    exclude(bench, ((number < 30) | number.between(200, 204)) & (np.arange(400) < 399))
    good = set(range(100, 300)) - set(range(200, 205))
    rows = (monitor := bench.show("monitor").wait().result).rows
    assert set(number[rows.index[rows["baseline"]]]) == good - set(range(150, 160))
    assert rows.index[monitor.call["row"]] == table.index[399]
    chart = bench.show("control_chart").wait().result
    assert set(chart.gathered.labels[chart.chosen]) == set(range(20, 60)) - {30, 40}
    bench.desk.tools.undo.click()
    assert bench.show("monitor").call["period"] == (101, 300)


def test_reset_is_a_way_out_of_a_setting_that_has_no_control():
    bench = qk.workbench(plant(), "iron")
    (panel := bench.show("monitor")).change(row=999)
    assert panel.wait().result is None and panel.screen.reset.layout.display is None
    panel.screen.reset.click()
    assert panel.wait().result and not bench.session.review.panels


def test_panels_start_on_the_calls_of_the_cards():
    table = plant(200).assign(press=[821, 824] * 100, label=lambda lots: np.where(lots["iron"] > 26, 1, -1))
    bench = qk.workbench(table.drop(columns="iron"), "label")
    cards = bench.show("explore").wait().result.named
    for name in ("drivers", "control_chart"):
        assert bench.show(name).call.code == cards[name].call.code
    panel = bench.panels["control_chart"]
    assert len(charts(panel)) == 1 and panel.controls["Subgroup"].choice.label.startswith("every")
    for value, kind, count in (("temp", "xbar_s", 2), ("label", "p", 1)):
        panel.controls["Value"].choice.value = value
        assert len(charts(panel)) == count and panel.result.model.kind == kind


def test_any_order_of_changes_is_saved_and_can_be_walked_back(runs):
    plant(80, seed=1).to_csv("next.csv", index=False)
    bench, rng = qk.workbench(runs, "iron", review="r.json"), np.random.default_rng(0)
    session, first = bench.session, bench.session.review
    moves = [
        lambda: session.table.step(back=True),
        lambda: session.table.step(back=False),
        lambda: bench.data.table is None or session.exclude(rng.random(len(bench.data.table)) < 0.1),
        lambda: bench.data.change(where={"flow": (int(rng.choice([1, 2, 99])), None)}),
        lambda: bench.data.change(roles={"shift": str(rng.choice(["ignored", "identifier"]))}),
        lambda: session.table.open_file(name := str(rng.choice([runs, "next.csv", "gone.csv"])), name),
        lambda: session.table.apply_to("next.csv", "next.csv"),
    ]
    for move in rng.integers(len(moves), size=40):
        moves[move]()
        if rng.random() < 0.7 and (table := bench.data.wait().table) is not None:
            reading = session.review.reading
            assert_frame_equal(table, qk.read(reading.file or runs, **reading.options))
    bench.data.wait()
    while session.history.future:
        session.table.step(back=False)
    last = session.review
    for back, button, end in ((True, bench.desk.tools.undo, first), (False, bench.desk.tools.redo, last)):
        while not button.disabled:
            session.table.step(back)
        bench.data.wait()
        bench.file.wait()
        assert session.review == end == decoded(Path("r.json").read_bytes(), "")
