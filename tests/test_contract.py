"""What holds for every analysis: the shape of its result, and the faults that any of them could have."""

import html
import inspect
import pickle
import re
import xml.etree.ElementTree as xml
from functools import cache

import numpy as np
import pandas as pd
import pytest
from cases import CASES, descendants, plant
from ipywidgets import HTML
from pandas.testing import assert_frame_equal, assert_series_equal

import qualitykit as qk
from qualitykit.analyses.scoring import Scoring
from qualitykit.core.charts import Chart
from qualitykit.core.progress import watching
from qualitykit.core.results import Result


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def returned_by(name):
    return inspect.signature(getattr(qk, name)).return_annotation


every = over([case for case in CASES if not case.slow])
with_inputs = over([case for case in CASES if not case.one_column])
picking = over([case for case in CASES if case.picks_columns])
scoring = over(
    [case for case in CASES if not case.one_column and issubclass(returned_by(case.name), Scoring)]
)


@cache
def usual(case):
    """The result on the plant as it is, shared by the tests that only read it."""
    return case.run(plant())


def told(result):
    return " ".join(result.findings)


def assert_same(a, b):
    assert_series_equal(a.summary, b.summary)
    assert_frame_equal(a.terms, b.terms)
    assert_frame_equal(a.rows, b.rows)


def test_every_public_analysis_has_a_case():
    functions = {name: getattr(qk, name) for name in qk.__all__ if inspect.isfunction(getattr(qk, name))}
    returned = {name: inspect.signature(function).return_annotation for name, function in functions.items()}
    analyses = {name for name, kind in returned.items() if inspect.isclass(kind) and issubclass(kind, Result)}
    assert analyses == {case.name for case in CASES}


@over(CASES)
def test_shape(case):
    table, result = plant(), usual(case)
    assert isinstance(result.summary, pd.Series) and result.summary.dtype == float
    assert isinstance(result.terms, pd.DataFrame) and len(result.terms) and result.terms.index.is_unique
    assert result.rows.index.equals(table.index) and result.rows["used"].all()
    assert result.findings and all(isinstance(text, str) and text.endswith(".") for text in result.findings)
    assert result.charts and all(isinstance(chart, Chart) for chart in result.charts.values())
    assert all(xml.fromstring(chart._repr_svg_()).tag.endswith("svg") for chart in result.charts.values())
    assert html.escape(result.findings[0]) in result._repr_html_() and result.findings[0] in repr(result)
    assert_same(result.panel().wait().result, result)


@every
def test_the_table_is_neither_changed_nor_watched(case):
    table = plant()
    table.loc["run 3", "speed"] = np.nan
    original = table.copy()
    result = case.run(table)
    assert_frame_equal(table, original)
    table.loc[:, "speed"] = 1.0
    assert_same(result, case.run(original))
    assert_same(result.call.but().run(), result)


@over(CASES)
def test_code_reproduces_the_result(case):
    table = plant().rename(columns={"flow": "it's \"x\"\n__import__('os')"})
    result = case.run(table, **case.cheap[0], **({} if case.one_column else {"nominal": table.columns[2:4]}))
    assert_same(eval(result.code, {"qk": qk, "table": table}), result)


@every
def test_a_file_serves_as_a_table(case, tmp_path):
    suffix = ["csv", "xlsx", "parquet"][CASES.index(case) % 3]
    table, path = plant().reset_index(drop=True), tmp_path / f"runs.{suffix}"
    getattr(table, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    result = case.run(path)
    assert_same(result, case.run(table))
    assert_same(eval(result.code, {"qk": qk}), result)


@every
def test_a_result_can_go_to_another_process(case):
    result = case.run(plant())
    assert_same(pickle.loads(pickle.dumps(result)), result)


@with_inputs
def test_bad_input_names_its_cause(case):
    assert issubclass(qk.InputError, ValueError)
    with pytest.raises(qk.InputError, match=r"no column 'machin'.*Did you mean 'machine'"):
        case.run(plant(), nominal=["machin"])
    with pytest.raises(qk.InputError, match="missing must be one of"):
        case.run(plant(), missing="guess")
    with pytest.raises(qk.InputError, match="no rows"):
        case.run(plant().head(0))


@with_inputs
def test_a_row_that_is_not_used_says_why(case):
    table = plant()
    table.loc["run 5", "speed"] = np.nan
    result = case.run(table, missing="drop")
    row = result.rows.loc["run 5"]
    assert not row["used"] and "speed" in row["note"] and pd.isna(row[case.answer])
    assert "Left out 1 of 400 rows" in told(result) and "1 row" in result.set_aside["name"].tolist()


@with_inputs
def test_gaps_can_be_filled_and_are_counted(case):
    table = plant()
    table.iloc[:50, table.columns.get_loc("speed")] = np.nan
    result = case.run(table, missing="fill")
    assert result.rows["used"].all() and "Filled 50 gaps" in told(result)
    assert result.rows["note"].str.contains("speed").sum() == 50


@with_inputs
def test_a_change_of_unit_or_origin_changes_no_verdict(case):
    table = plant()
    expected = usual(case)
    for speed in (table["speed"] * 1000, table["speed"] * 1e-12, table["speed"] + 1e9):
        result = case.run(table.assign(speed=speed))
        assert_series_equal(result.rows[case.answer], expected.rows[case.answer], rtol=1e-6)
        assert_series_equal(result.summary, expected.summary, rtol=1e-6)


@every
def test_shuffled_rows_give_the_same_answers_in_their_own_order(case):
    table = plant()
    shuffled = table.sample(frac=1, random_state=1)
    assert_frame_equal(case.run(shuffled).rows, usual(case).rows.loc[shuffled.index])


@every
def test_a_repeated_index_is_kept(case):
    table = plant()
    repeated = table.set_axis([0, 1] * 200)
    assert_frame_equal(case.run(repeated).rows, usual(case).rows.set_axis(repeated.index))


@with_inputs
def test_text_stays_text(case):
    table = plant().rename(columns={"flow": "<img src=x>"})
    table["machine"] = table["machine"].replace("M2", "<script>$a$")
    result = case.run(table)
    panel = result.panel()
    pages = [result._repr_html_()]
    for name in panel.pages:
        panel.screen.pages.value = name
        pages += [view.value for view in descendants(panel.wait().screen) if isinstance(view, HTML)]
    assert not re.search("<img src=x|<script", "".join(pages)) and "&lt;" in "".join(pages)


@every
def test_a_cheap_change_repeats_no_costly_step(case):
    call, steps = case.run(plant()).call, []
    costly = {
        name: kept[1]
        for name, kept in call.kept.items()
        if not name.endswith(("PcaModel", "ScorePlane", "grow_tree", "Chosen", "Rehearsal"))
    }
    with watching(lambda doing, done: steps.append(doing)):
        for change in case.cheap:
            assert call.but(**change).run().code != call.code
    assert costly and all(call.kept[name][1] is answer for name, answer in costly.items())
    assert set(steps) <= {"Growing trees"}  # the loop over trees, in which none has to grow


@picking
def test_identifiers_times_and_constants_are_left_out_and_named(case):
    table = plant(43).assign(setpoint=27.2, job_number=np.arange(43) * 7 + 1000, dead=np.nan)
    table["patchy"] = table["flow"].where(np.arange(43) < 9)
    result = case.run(table)
    expected = {"lot": "identifier", "job_number": "identifier", "made": "time stamp"}
    expected |= {"setpoint": "constant", "dead": "empty", "patchy": "mostly empty"}
    assert expected.items() <= dict(result.set_aside[["name", "reason"]].to_numpy()).items()
    assert all(f"'{name}'" in told(result) and name not in result.terms.index for name in expected)


@picking
def test_the_order_of_rows_is_named_and_never_guessed(case):
    table = plant()
    assert "'made'" in told(usual(case)).replace("time stamp: 'made'", "")
    assert "the time index" in told(case.run(table.set_index("made")))
    assert "the rows as given" in told(case.run(table.drop(columns="made")))
    table["shipped"] = table["made"].to_numpy()[::-1]
    with pytest.raises(qk.InputError, match=r"'made' and 'shipped'.*time="):
        case.run(table).score(table)
    assert "'shipped'" in told(case.run(table, time="shipped")).replace("'made' and 'shipped'", "")


@scoring
def test_scores_match_by_name_and_alone_or_in_company(case):
    result, new = usual(case), plant(100, seed=1)
    together = result.score(new)
    assert together.index.equals(new.index) and together["used"].all()
    assert_frame_equal(result.score(new[new.columns[::-1]]), together)
    assert_frame_equal(result.score(new.iloc[[17]]), together.iloc[[17]])
    if not case.rows_held_out:
        assert_series_equal(result.score(plant())[case.answer], result.rows[case.answer])
    assert_frame_equal(result.score(new.head(0)), together.head(0))
    with pytest.raises(qk.InputError, match="lack 'speed'"):
        result.score(new.drop(columns="speed"))


@scoring
def test_an_unseen_level_is_not_scored(case):
    new = plant(3, seed=1)
    new.loc["run 1", case.nominal_input] = "never seen"
    scored = usual(case).score(new)
    assert (
        scored["used"].tolist() == [True, False, True] and case.nominal_input in scored.loc["run 1", "note"]
    )
    assert scored.drop(columns=[*case.never_missing]).loc["run 1"].isna().all()


@scoring
def test_a_gap_in_a_new_row_is_marked_and_a_dead_row_withheld(case):
    new = plant(3, seed=1)
    new.loc["run 0", "temp"] = np.nan
    new.loc["run 1", ["temp", "speed", "flow"]] = np.nan
    scored = usual(case).score(new)
    assert "temp" in scored.loc["run 0", "note"] and pd.notna(scored.loc["run 0", case.answer])
    assert (
        scored.drop(columns=[*case.never_missing]).loc["run 1"].isna().all()
        and scored.loc["run 2", "note"] == ""
    )


@every
def test_the_thread_count_plays_no_part(case, monkeypatch):
    table = plant(4500)
    monkeypatch.setattr("qualitykit.core.blocks._BLOCK_CELLS", 1)
    monkeypatch.setattr("qualitykit.core.blocks._THREADED_CELLS", 1)
    rows = []
    for threads in (1, 3):
        monkeypatch.setattr("os.cpu_count", lambda threads=threads: threads)
        rows.append(case.run(table).rows)
    assert_frame_equal(*rows, check_exact=True)
