"""Reports, workbooks and pictures: complete, offline, and with users' text as text."""

import json
import os
import re
import subprocess
import sys
import xml.etree.ElementTree as xml
from datetime import date, datetime
from html.parser import HTMLParser
from io import BytesIO

import numpy as np
import openpyxl
import pandas as pd
import pytest
from cases import CASES, plant
from PIL import Image

import qualitykit as qk
from qualitykit.cli.main import main
from qualitykit.core.charts import share_bars
from qualitykit.core.results import Table
from qualitykit.data.fingerprint import fingerprint
from qualitykit.output.exports import workbook
from qualitykit.output.guides import copy_guide, guide_titles
from qualitykit.output.report import report_html, report_workbook
from qualitykit.output.static import png


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def assert_offline(page):
    parsed = Parsed(page)
    assert not {"script", "link", "iframe", "img", "object", "b"} & set(parsed.tags)
    assert not [name for name, _ in parsed.attributes if name.startswith("on")]
    links = [value for name, value in parsed.attributes if name in ("src", "href", "xlink:href")]
    assert all(link.startswith(("#", "data:")) for link in links) and not re.search(
        r"url\((?!#)|@import", page
    )


def cells(content):
    return {sheet.title: list(map(list, sheet.values)) for sheet in openpyxl.load_workbook(BytesIO(content))}


@pytest.fixture(scope="module")
def small():
    return qk.ca(plant(60), "machine", "shift")


def test_every_analysis_fits_in_one_report():
    table = plant(120)
    results = [case.run(table) for case in CASES if not case.slow]
    page = report_html(results)
    parsed, places = (
        Parsed(page),
        [page.index(f'id="{part}"') for part in ("findings", "charts", "tables", "data", "code")],
    )
    assert_offline(page)
    assert places == sorted(places) and parsed.tags.count("svg") == sum(
        len(result.charts) for result in results
    )
    assert all(text in parsed.text for result in results for text in [*result.findings, result.code])
    assert parsed.text.count("Fingerprint") == 1 and fingerprint(qk.read(table)) in parsed.text
    assert len(cells(report_workbook(results))) == 3 + sum(len(result.tables) for result in results)


def test_a_table_in_partitions_is_reported_like_one_in_memory():
    table = plant(60).reset_index(drop=True)[["machine", "shift", "speed"]]
    pytest.importorskip("distributed")
    parts = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=2)
    assert fingerprint(table) in report_html(qk.ca(parts, "machine", "shift"))


def test_the_code_in_a_report_reproduces_it(small):
    code = Parsed(re.search("<pre.*</pre>", report_html(["first", (small, "a note")]), re.S)[0]).text
    exec(code, scope := {"table": plant(60)})
    assert scope["result_1"].findings == small.findings


def test_markup_and_formulas_stay_text():
    names = {"speed": "<script>alert(1)</script>", "iron": '=HYPERLINK("x")', "temp": "</svg><b>$a$\x0b"}
    table = (
        plant(150).rename(columns=names).replace({"M2": "<img src=x onerror=1>", "M1": "http://a.example"})
    )
    items = ["<b>note", (qk.explore(table, names["iron"], above=26), "=1+1")]
    page = report_html(items, title="</title><script>")
    assert_offline(page)
    assert all(
        text in Parsed(page).text for text in ("<b>note", "</title><script>", names["speed"], "<img src=x")
    )
    found = [
        cell
        for sheet in openpyxl.load_workbook(BytesIO(report_workbook(items)))
        for row in sheet
        for cell in row
    ]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in found)
    assert {"=1+1", "http://a.example"} <= {cell.value for cell in found}


def test_what_was_left_out_or_simulated_comes_before_any_finding(mill):
    whole, part = (
        qk.ca(table, "color", "spinning")
        for table in (mill, qk.read(mill, where={"machine": [1, 2, 20]}, exclude=[(3, 9)]))
    )
    top = Parsed(report_html([whole, part]).partition('id="findings"')[0]).text
    assert "simulated" in top and "Left out before the analysis (result 2)" in top
    assert (
        "7 (rows 3 to 9)" in top and f"{(~mill['machine'].drop(range(2, 9)).isin([1, 2, 20])).sum():,}" in top
    )


AWKWARD = {
    "three rows": lambda: plant(3),
    "one column": lambda: plant(40)[["iron"]],
    "all gaps in a column": lambda: plant(40)[["speed", "iron"]].assign(speed=np.nan),
    "non-Latin and numeric names": lambda: plant(60).set_axis(
        ["ロット", 1, "станок", 2.5, "速度", 0, "ροή", 7], axis=1
    ),
    "a repeated index": lambda: plant(60).set_axis([0, 1] * 30),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_an_awkward_table_gives_a_page(kind):
    table = AWKWARD[kind]()
    result = qk.explore(table, above=table.iloc[:, -1].median())
    assert result.findings[0] in Parsed(report_html(result)).text and result.rows.index.equals(table.index)
    assert len(result.terms) >= 5 and result.findings[0] in str(cells(report_workbook(result))["Findings"][2])


def test_the_data_are_never_overwritten(small, tmp_path):
    plant(60).to_excel(book := tmp_path / "runs.xlsx")
    plant(60).to_csv(odd := tmp_path / "runs.html")
    (link := tmp_path / "link.html").symlink_to(odd)
    before, from_file = {path: path.read_bytes() for path in (book, odd)}, qk.ca(odd, "machine", "shift")
    for result, path in ((small, book), (from_file, odd), (from_file, link), (small, tmp_path / "runs.csv")):
        with pytest.raises(qk.InputError):
            qk.report(result, path)
    assert main(["report", str(odd), "--target", "iron", "-o", str(odd)]) == 2
    assert all(path.read_bytes() == content for path, content in before.items())


@pytest.mark.parametrize("name", ["review.html", "review.xlsx"])
def test_a_report_replaces_the_last_one_only_when_it_is_whole(small, name, tmp_path):
    qk.report("old", path := tmp_path / name)
    old = path.read_bytes()
    with pytest.raises(qk.InputError, match="not a DataFrame"):
        qk.report([small, plant(3)], path)
    assert path.read_bytes() == old != qk.report(small, path).read_bytes() and os.listdir(tmp_path) == [name]


def test_the_command_takes_names_and_levels_as_typed(tmp_path, capsys):
    table = plant(80)[["machine", "speed", "iron"]]
    for name, levels, event in ((2024, [3, 4, 5], "5"), ("качество", ["Брак", "годен", "годен"], "брак")):
        graded = table.join(pd.Series(np.resize(levels, 80), table.index, name=name))
        graded.to_excel(tmp_path / "runs.xlsx", index=False)
        given = [tmp_path / "runs.xlsx", "--target", name, "--event", event, "-o", tmp_path / "out.html"]
        assert main(["report", *map(str, given)]) == 0
        headline = capsys.readouterr().out.splitlines()[0]
        assert headline.lower().startswith(f"{name} = {event} in 2")
        assert headline in Parsed((tmp_path / "out.html").read_text(encoding="utf-8")).text


def test_the_command_says_what_it_needs_in_its_own_terms(tmp_path, capsys):
    plant(30).to_csv(path := tmp_path / "runs.csv")
    assert main(["report", str(path), "--target", "machine", "-o", str(tmp_path / "out.html")]) == 2
    assert "--event 'M1'" in capsys.readouterr().err and os.listdir(tmp_path) == ["runs.csv"]


def test_a_workbook_keeps_what_excel_has_no_type_for():
    given = [
        np.nan,
        np.inf,
        2**60,
        pd.Timestamp("2024-10-27 02:30+01:00"),
        date(1850, 1, 1),
        "<r>&</r>",
        "007",
    ]
    given += [pd.Timestamp("2024-01-02 03:04"), np.True_, np.float32(0.5), pd.NaT, ("a", 1)]
    kept = [None, "inf", str(2**60), "2024-10-27 02:30:00+01:00", "1850-01-01", "<r>&</r>", "007"]
    kept += [datetime(2024, 1, 2, 3, 4), True, 0.5, None, "('a', 1)"]
    assert cells(workbook([Table("t", pd.DataFrame([given], dtype=object))]))["t"][1] == kept
    with pytest.raises(qk.InputError, match="32,767"):
        workbook([Table("t", pd.DataFrame({"a": ["x" * 40_000]}))])


def test_every_table_gets_sheets_whatever_its_title_or_length(monkeypatch):
    monkeypatch.setattr("qualitykit.output.exports._ROWS", 4)
    titles = ["History", "", "'a/b?'", "x" * 40, "X" * 40, "𠮷" * 40]
    sheets = cells(workbook(Table(title, pd.DataFrame({"n": range(5)}, list("abcde"))) for title in titles))
    assert len({name.lower() for name in sheets} - {"history"}) == 12
    assert all(len(name.encode("utf-16-le")) <= 62 for name in sheets)
    assert [row for rows in sheets.values() for row in rows[1:]] == [
        list(pair) for pair in zip("abcde", range(5), strict=True)
    ] * 6


def test_a_chart_is_saved_as_its_name_says(tmp_path):
    chart = share_bars("Доля", "$", ["a\x01<b>", "温度"], np.array([0.2, 0.5]))
    chart.save(tmp_path / "a.svg")
    chart.save(tmp_path / "a.PNG", 300, 200)
    assert "温度" in "".join(xml.parse(tmp_path / "a.svg").getroot().itertext())
    assert Image.open(tmp_path / "a.PNG").width == 600
    with pytest.raises(qk.InputError, match="neither"):
        chart.save(tmp_path / "a.csv")


def test_a_png_borrows_letters_from_other_fonts():
    # Arial and Liberation lack Georgian, and would draw the same box for both. matplotlib's own DejaVu has it.
    first, second = (png(share_bars(letter, "", ["a"], np.ones(1))) for letter in "აბ")
    assert first != second


def test_a_fingerprint_is_the_same_in_another_process_and_sees_any_change(tmp_path):
    table = plant(50).assign(grade=pd.Categorical(["a", None] * 25))
    table.to_pickle(tmp_path / "table")
    code = (
        "import pandas, qualitykit.data.fingerprint as f; print(f.fingerprint(pandas.read_pickle('table')))"
    )
    assert subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, text=True
    ).strip() == fingerprint(table)
    others = [
        table[::-1],
        table[1:],
        table.replace("L0007", "L007"),
        table.assign(flow=table["temp"], temp=table["flow"]),
    ]
    assert len({*map(fingerprint, [table, *others, table.assign(lists=[[1]] * 50)])}) == 6


def test_a_guide_is_copied_whole_and_an_edited_copy_is_left_alone(tmp_path):
    assert len(guide_titles()) >= 5
    for name, title in guide_titles().items():
        path = copy_guide(name, tmp_path)
        prose = [
            cell["source"]
            for cell in json.loads(path.read_bytes())["cells"]
            if cell["cell_type"] == "markdown"
        ]
        assert title in prose[0][0] and not re.search(r"\]\((?!#)", str(prose)), (
            "a link would be dead in a copy"
        )
        assert copy_guide(name, tmp_path) == path
        path.write_bytes(edited := path.read_bytes().replace(b"qk.", b"mine.", 1))
        assert copy_guide(name, tmp_path) != path and path.read_bytes() == edited
