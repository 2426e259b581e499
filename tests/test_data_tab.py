"""The Data tab and what it hands to the other tabs, without a browser."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
from cases import plant
from ipywidgets.widgets.widget import _instances
from pandas.testing import assert_series_equal
from panel_fixtures import forget_widgets  # noqa: F401

import qualitykit as qk


def set_role(data, name, role):
    data.columns.pager.search.value = name
    data.columns.roles[0].value = role
    data.wait()


def test_roles_and_filters_reach_the_panels_and_their_code(tmp_path):
    plant().assign(press=[821, 824, 827, 821] * 100).to_csv(tmp_path / "runs.csv", index=False)
    bench = qk.workbench(tmp_path / "runs.csv", "iron", above=26)
    bench.show("logistic").change(cutoff=0.25)
    set_role(bench.data, "press", "nominal")
    set_role(bench.data, "flow", "ignored")
    bench.data.filter.column.value = "speed"
    bench.data.filter.low.value = "8,800"
    assert "speed from 8800" in bench.data.wait().filter.children[-1].value
    result = bench.show("logistic").wait().result
    assert len(result.rows) == (plant()["speed"] >= 8800).sum() and result.cutoff == 0.25
    assert "press[827]" in result.terms.index and "flow" not in result.terms.index
    assert_series_equal(eval(result.code, {"qk": qk}).summary, result.summary)
    set_role(bench.data, "flow", None)
    bench.data.filter.clear.click()
    bench.data.wait()
    assert "flow" in bench.show("logistic").wait().result.terms.index and len(bench.data.table) == 400


def test_an_undecided_file_opens_on_the_data_tab_and_is_settled_there():
    table = plant(12).assign(made=pd.date_range("2024-01-01", periods=12).strftime("%d/%m/%Y"))
    bench = qk.workbench(table.to_csv(index=False).encode())
    assert bench.titles[bench.selected_index] == "Data" and "dayfirst" in bench.data.screen.headline.value
    assert bench.show("pca") is None
    bench.data.options["Dates"].choice.value = True
    assert bench.data.wait().table["made"].dt.month.eq(1).all() and bench.show("pca").wait().result


def test_a_path_or_an_upload_replaces_the_table_and_a_bad_one_hides_old_results(tmp_path):
    pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=list("abc")).to_csv(
        tmp_path / "b.csv", index=False
    )
    bench = qk.workbench(plant(), "iron")
    bench.data.picker.path.value = str(tmp_path)
    bench.data.picker.browser.label = "b.csv"
    bench.data.wait()
    assert bench.show("partition").wait().result.code == f"qk.partition({str(tmp_path / 'b.csv')!r}, 'c')"
    bench.data.picker.path.value = str(tmp_path / "gone.csv")
    assert "There is no file" in bench.data.wait().screen.headline.value and bench.show("partition") is None
    content = memoryview(b"p;q\n1,5;2\n2,5;Bad\n4,5;7\n")
    upload = {"name": "up.csv", "type": "", "size": 1, "content": content, "last_modified": datetime.now(UTC)}
    bench.data.picker.upload.value = [upload]
    assert bench.data.wait().table["p"].tolist() == [1.5, 2.5, 4.5] and bench.data.call.source == "'up.csv'"


def test_the_preview_and_the_ledger_show_text_as_text():
    data = qk.workbench(b"<b>x</b>,y,z\n1.5,<i>Bad</i>,1\n2.5,3.5,2\n4,5.5,4\n").data
    assert "&lt;b&gt;x" in data.columns.children[1].children[0].children[0].value
    for page, shown in (("Preview", "&lt;b&gt;x"), ("Ledger", "&lt;i&gt;Bad")):
        data.screen.pages.value = page
        assert shown in data.wait().screen.body.children[0].children[0].value


def test_new_tables_leak_no_widgets():
    bench = qk.workbench(plant())

    def cycle():
        for where in ({"shift": ["early"]}, None):
            bench.data.change(where=where)
            bench.data.wait()
            assert bench.show("pca").wait().result
        return len(_instances)

    assert cycle() == cycle() == cycle()
