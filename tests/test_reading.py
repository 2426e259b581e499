import bz2
import gzip
import io
import json
import lzma
import zipfile
from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xlwt
from cases import plant
from pandas.testing import assert_frame_equal

import qualitykit as qk

EXPORTS = Path(__file__).parent / "exports"
EXPECTED = json.loads((EXPORTS / "expected.json").read_text(encoding="utf-8"))


def cells(table):
    def plain(value):
        return None if pd.isna(value) else value.isoformat() if isinstance(value, pd.Timestamp) else value

    return {name: [plain(value) for value in column] for name, column in table.items()}


def read(text, **options):
    return cells(qk.read(text.encode(), **options))


def counts(table):
    return qk.ledger(table).groupby("action")["count"].sum().to_dict()


@pytest.mark.parametrize("name", EXPECTED)
def test_plant_exports(name):
    if "table" in EXPECTED[name]:
        table = qk.read(EXPORTS / name)
        assert list(cells(table).items()) == list(EXPECTED[name]["table"].items())
        assert_frame_equal(qk.read((EXPORTS / name).read_bytes()), table)
        assert_frame_equal(qk.read(table), table)
        assert qk.ledger(qk.read(table)).equals(qk.ledger(table))
        return
    with pytest.raises(qk.InputError) as refusal:
        qk.read(EXPORTS / name)
    assert all(word in str(refusal.value) for word in EXPECTED[name]["error_names"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1,2\n", {"a": [1], "b": [2]}),
        ("temp\n70.1\n\n70.3", {"temp": [70.1, 70.3]}),
        ("a b\n 1   2.5\n30   4\n", {"a": [1, 30], "b": [2.5, 4]}),
        ("sep=;\na;b\n1;2,5\n", {"a": [1], "b": [2.5]}),
        ("Temp, °C;Flow, l\n70,5;5,1\n70,7;5,2\n", {"Temp, °C": [70.5, 70.7], "Flow, l": [5.1, 5.2]}),
        ('a, b\n1, "x, y"\n2, "z"\n', {"a": [1, 2], "b": ["x, y", "z"]}),
        ("a,b\r1,2,\r3,4,\r", {"a": [1, 3], "b": [2, 4]}),
        ("a,a, b ,\n1,2,3,4\n", {"a": [1], "a (2)": [2], "b": [3], "column 4": [4]}),
        (",a\n0,1.5\n1,2.5\n", {"column 1": [0, 1], "a": [1.5, 2.5]}),
        (
            ",Dryer,,Press\nlot,temp,rh,temp\nA,1,2,3\n",
            {"lot": ["A"], "Dryer temp": [1], "rh": [2], "Press temp": [3]},
        ),
        ("Plant:,Izmir\nStep,60\n\nlot,y\nA,1\nB,2\nC,4\n", {"lot": ["A", "B", "C"], "y": [1, 2, 4]}),
        ("TI1,FI2\nDryer temp,Water flow\n[K],[l/h]\n1,2\n3,4\n", {"TI1": [1, 3], "FI2": [2, 4]}),
        ("a,b\nBad Input,I/O Timeout\n1.5,2\n2.5,3\n", {"a": [None, 1.5, 2.5], "b": [None, 2, 3]}),
        ("a,b\nKein Wert,Kein Wert\n1.5,2\n2.5,3\n", {"a": [None, 1.5, 2.5], "b": [None, 2, 3]}),
        ("lot,a\nL1,\nL2,2\nL3,3\n", {"lot": ["L1", "L2", "L3"], "a": [None, 2, 3]}),
        ("1.5,7\n2.5,3\n", {"column 1": [1.5, 2.5], "column 2": [7, 3]}),
        (
            "id,400,410,420\nA,1,5,2\nB,3,1,4\n",
            {"id": ["A", "B"], "400": [1, 3], "410": [5, 1], "420": [2, 4]},
        ),
        ("m,p\nA,coated\nB,super\n", {"m": ["A", "B"], "p": ["coated", "super"]}),
        ("m,y\nA,1\nB,2\nm,y\nC,4\nTotal,7\n\nEnd of the report\n", {"m": ["A", "B", "C"], "y": [1, 2, 4]}),
        ("g,y\nGood,1\nPoor,9\nAverage,4\n", {"g": ["Good", "Poor", "Average"], "y": [1, 9, 4]}),
        ('a,b\n"1,200",(35)\n950,12-\n', {"a": [1200, 950], "b": [-35, -12]}),
        ("a;b\n1.234;1 200,5\n2.000;−0,5\n", {"a": [1234, 2000], "b": [1200.5, -0.5]}),
        ("a\tb\n1.234\t5\n2.000\t6\n", {"a": [1.234, 2], "b": [5, 6]}),
        ("a;b\n1,5;1\n2.5;2\n", {"a": [1.5, 2.5], "b": [1, 2]}),
        ("a,b\n12%,5 kg\n7.5 %,6 g\n", {"a": [12, 7.5], "b": ["5 kg", "6 g"]}),
        ("m,y\n1,1\n2,2\n2B,3\n", {"m": ["1", "2", "2B"], "y": [1, 2, 3]}),
        (
            "n,y\n12345678901234567891,1\n12345678901234567892,2\n",
            {"n": [f"1234567890123456789{i}" for i in "12"], "y": [1, 2]},
        ),
        ("ok,y\nTRUE,1\nfalse,2\n", {"ok": [True, False], "y": [1, 2]}),
        ("blend,y\n75/10/15,1\n43/53/4,2\n", {"blend": ["75/10/15", "43/53/4"], "y": [1, 2]}),
        ('note,y\n"two\nlines",1\n5" pipe,2\n', {"note": ["two\nlines", '5" pipe'], "y": [1, 2]}),
        (
            "date,y\n45335.25,1\n45336,2\n",
            {"date": ["2024-02-13T06:00:00", "2024-02-14T00:00:00"], "y": [1, 2]},
        ),
        (
            "d,y\n2/13/24 1:05 PM,1\n3/1/24,2\n?,3\n",
            {"d": ["2024-02-13T13:05:00", "2024-03-01T00:00:00", None], "y": [1, 2, 3]},
        ),
        (
            "d,y\n01.02.2024,1\n03.04.2024,2\n",
            {"d": ["2024-02-01T00:00:00", "2024-04-03T00:00:00"], "y": [1, 2]},
        ),
        (
            "d,y\n2024-01-01T08:00+01:00,1\n2024-07-01T08:00+02:00,2\n",
            {"d": ["2024-01-01T07:00:00+00:00", "2024-07-01T06:00:00+00:00"], "y": [1, 2]},
        ),
    ],
)
def test_as_people_save_it(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "message", "option", "expected"),
    [
        ("a;b\n1.234;1\n2.345;2\n", r"'a' has '1.234'.*decimal=", {"decimal": ","}, [1234, 2345]),
        ("a\tb\n1,234\t1\n2,345\t2\n", r"'a' has '1,234'.*decimal=", {"decimal": ","}, [1.234, 2.345]),
        ("a,b\n01/02/2024,1\n", r"'a'.*dayfirst", {"dayfirst": False}, ["2024-01-02T00:00:00"]),
        ("a,b\n24-02-13,1\n", r"'a'.*date_format", {"date_format": "%y-%m-%d"}, ["2024-02-13T00:00:00"]),
        (
            "a,b\n13/02/2024,1\n02/14/2024,2\n",
            r"'a' fits no one",
            {"roles": {"a": "nominal"}},
            ["13/02/2024", "02/14/2024"],
        ),
        ("T\n\na,b\n1,2\n3,4,5\n6,7\n", r"line 5.*extra_cells=", {"extra_cells": "drop"}, [1, 3, 6]),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", r"line 4.*truncated.*last_row=3", {"last_row": 3}, [1, 4]),
    ],
)
def test_what_cannot_be_decided_names_its_option(text, message, option, expected):
    with pytest.raises(qk.InputError, match=message):
        read(text)
    assert read(text, **option)["a"] == expected


def test_every_guess_can_be_overruled():
    text = "x|y|z\na|b|c\nskip|me|too\n007|-9999|k\n008|2|K\n"
    options = {
        "separator": "|",
        "header": 2,
        "first_row": 4,
        "gaps": [-9999],
        "merge_levels": False,
        "roles": {"a": "number"},
    }
    assert read(text, **options) == {"a": [7, 8], "b": [None, 2], "c": ["k", "K"]}
    assert cells(qk.read(qk.read(text.encode(), **options)))["c"] == ["k", "K"]
    assert read("a,b\nc,d\n", header=0) == {"column 1": ["a", "c"], "column 2": ["b", "d"]}
    assert list(qk.read("ą,b\n1,2\n".encode("cp1250"), encoding="cp1250")) == ["ą", "b"]
    with pytest.raises(qk.InputError, match="no column 'q'"):
        read("a,b\n1,2\n", roles={"q": "number"})


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1252", "m³/h °C"),
        ("cp1252", "Crème brûlée"),
        ("cp1250", "Prędkość żółty"),
        ("cp1251", "Температура"),
        ("cp1254", "Sıcaklık değeri"),
        ("cp932", "温度とロット"),
        ("gb18030", "温度压力合格"),
        ("utf-16", "°C"),
        ("utf-16-be", "ü"),
        ("utf-8", "°C"),
    ],
)
def test_the_only_accented_word_may_come_late(encoding, word):
    data = ("x,note\n" + "70.125,ok\n" * 150_000 + f"1,{word}\n").encode(encoding)
    assert qk.read(data)["note"].iloc[-1] == word


def test_surprises_deep_in_a_long_file_are_handled_like_early_ones():
    n = 200_000
    rows = [f"{i + 1000},{i % 97}.5,{i % 7}" for i in range(n)]
    rows[150_000], rows[160_000], rows[170_000] = "0012,<0.5,3", "5,Sensor defekt", '6,"1,200.5",4'
    table = qk.read(("lot,x,k\n" + "\n".join(rows) + "\nTotal,1,2\n").encode())
    assert len(table) == n and table["lot"][[0, 150_000, 160_000, 160_001]].tolist() == [
        "1000",
        "0012",
        "5",
        "161001",
    ]
    assert cells(table.loc[[150_000, 160_000, 170_000], ["x", "k"]]) == {
        "x": [0.5, None, 1200.5],
        "k": [3, None, 4],
    }
    assert qk.censored(table).to_numpy().tolist() == [[150_000, "x", "<"]]
    rows[180_000] = "1,2,3,4"
    with pytest.raises(qk.InputError, match="line 180002"):
        qk.read(("lot,x,k\n" + "\n".join(rows)).encode())


def test_a_tag_with_no_values_is_an_empty_column_and_a_note():
    table = qk.read(b"a,dead,down\n1,,I/O Timeout\n2,,I/O Timeout\n")
    assert table[["dead", "down"]].isna().all().all() and table["dead"].dtype == table["down"].dtype == float
    assert qk.ledger(table).query("column == 'dead'")["action"].tolist() == ["column has no values"]


@pytest.mark.parametrize("timezone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(
    ("step", "per_stamp", "direction"), [("1h", 1, 1), ("10min", 1, -1), ("1h", 3, 1), ("20min", 2, 1)]
)
def test_the_repeated_hour_gives_two_instants(timezone, step, per_stamp, direction):
    truth = pd.date_range("2024-10-26 22:30", "2024-10-27 06:30", freq=step, tz="Europe/Berlin").repeat(
        per_stamp
    )[::direction]
    table = qk.read(
        pd.DataFrame({"t": truth.strftime("%d.%m.%Y %H:%M"), "y": 1.5}).to_csv(index=False).encode(),
        timezone=timezone,
    )
    assert table["t"].tolist() == truth.tolist()


def test_a_log_with_a_row_per_tag_is_not_taken_for_a_clock_change():
    stamps = pd.date_range("2024-10-27", periods=6, freq="h").repeat(2)
    assert (
        qk.read(pd.DataFrame({"t": stamps, "y": 1.5}).to_csv(index=False).encode())["t"].tolist()
        == stamps.tolist()
    )


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("runs.csv", data)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, zipped, lambda data: pa.compress(data, "zstd", True)]
)
def test_compressed_text_is_read_and_a_truncated_copy_refused(pack):
    data = plant().to_csv(index=False).encode()
    assert_frame_equal(qk.read(pack(data)), qk.read(data))
    with pytest.raises(qk.InputError, match="truncated"):
        qk.read(pack(data)[:-300])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"\n \n", "is empty"),
        (b"a,b\n", "no rows"),
        (np.random.default_rng(0).bytes(5000), "binary"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "binary"),
        (bytes(5000), "binary|not a table"),
        (b"<html><table></table></html>", "not a table"),
        (plant().to_parquet()[:-50], "truncated"),
        (saved(workbook(runs=[["a"], [1]]))[:-50], "truncated"),
        (b'a,b\n1,"x\n2,y\n3,z\n', "quote.*line 2"),
        (b'a,b\n1,"x\n2,y\n3,z"\n', "quote.*line 2"),
        (b",".join([b"a"] * 20_001) + b"\n1,2\n", "at most 20,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(qk.InputError, match=message):
        qk.read(data)


def test_a_file_past_the_size_limit_is_refused_packed_or_not(tmp_path, monkeypatch):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(9 * 10**9)
    with pytest.raises(qk.InputError, match="more than 8 GB"):
        qk.read(tmp_path / "huge.csv")
    monkeypatch.setattr("qualitykit.reading.sources.MAX_BYTES", 10**6)
    for pack in (gzip.compress, zipped):
        with pytest.raises(qk.InputError, match="the most that can be read"):
            qk.read(pack(b"a,b\n" + b"1,2\n" * 10**6))


def test_a_hand_kept_workbook():
    rows = [[], [None, "Hall 2"], [], [None, "Day", "Machine", "Speed"], [None, None, None, "rpm"]]
    rows += [
        [None, date(2024, 3, 4), "M1", 9100],
        [None, "05.03.2024", None, "9350,5"],
        [None, datetime(2024, 3, 6, 8), 7, "#DIV/0!"],
    ]
    book = workbook(cover=[["Made by QA"]], runs=[*rows, [None, "Summe", None, 18450.5]])
    book["runs"].merge_cells("C6:C7")
    table = qk.read(saved(book))
    days = ["2024-03-04T00:00:00", "2024-03-05T00:00:00", "2024-03-06T08:00:00"]
    assert cells(table) == {"Day": days, "Machine": ["M1", "M1", "7"], "Speed": [9100, 9350.5, None]}
    assert (
        qk.units(table) == {"Speed": "rpm"} and "'runs', not 'cover'" in qk.ledger(table)["detail"].tolist()
    )
    with pytest.raises(qk.InputError, match=r"no sheet 'Runs'.*'runs'"):
        qk.read(saved(book), sheet="Runs")


def test_an_old_xls_workbook():
    sheet = (book := xlwt.Workbook()).add_sheet("runs")
    for (row, column), value in np.ndenumerate(
        np.array([["lot", "speed"], ["0012", 9100], ["0013", 9350.5]], dtype=object)
    ):
        sheet.write(row + 2, column + 1, value)
    assert cells(qk.read(saved(book))) == {"lot": ["0012", "0013"], "speed": [9100, 9350.5]}


def test_stacked_files_settle_each_others_doubts():
    table = qk.read([b"day,x\n13/01/2024,1.5\n", "x;day;new\nBad;01/02/2024;grün\n".encode("cp1252")])
    assert cells(table) == {
        "day": ["2024-01-13T00:00:00", "2024-02-01T00:00:00"],
        "x": [1.5, None],
        "new": [None, "grün"],
    }
    assert cells(qk.read([pd.DataFrame({"x": [1.0]}), b"x\n2\n"])) == {"x": [1, 2]}
    with pytest.raises(qk.InputError, match="'x' is in bar in one file and psi"):
        qk.read([b"x,y\nbar,\n1,2\n", b"x,y\npsi,\n1,2\n"])


def test_frames_get_the_same_care_and_keep_their_owners_choices():
    columns = {
        "temp": ["70.1", "Bad Input", "<5"],
        "press": ["821", "824", "821"],
        "day": ["13/02/2024"] * 3,
        "p": ["a", "A ", "a"],
    }
    frame = pd.DataFrame(columns, index=[7, 8, 9]).assign(
        kept=pd.Categorical(["a", "A", "a"]), mixed=[1.5, "#N/A", 2]
    )
    original, table = frame.copy(), qk.read(frame)
    expected = {
        "temp": [70.1, None, 5],
        "press": columns["press"],
        "day": ["2024-02-13T00:00:00"] * 3,
        "p": ["a"] * 3,
    }
    assert cells(table) == expected | {"kept": ["a", "A", "a"], "mixed": [1.5, None, 2]}
    assert frame.equals(original) and not frame.attrs and qk.censored(table)["row"].tolist() == [9]
    assert (
        cells(qk.read(pa.table(columns)))
        == cells(qk.read(pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow")))
        == expected
    )


def test_the_ledger_counts_every_cell_and_reaches_findings_and_axes():
    table = plant(60).astype({"flow": object}).reset_index(drop=True)
    table.loc[:2, "flow"], table.loc[5, "machine"] = (
        ["<0.1", "Calc Failed", None],
        table.loc[5, "machine"].lower(),
    )
    header, body = table.to_csv(index=False).split("\n", 1)
    table = qk.read(f"Line 2\n{header}\n,,,,rpm,°C,l/h,ppm\n{body}".encode())
    expected = [
        "rows above the table skipped",
        "detection limits taken as values",
        "words among numbers taken as gaps",
        "spellings merged or trimmed",
    ]
    assert all(counts(table)[action] == 1 for action in [*expected, "empty cells"])
    assert all(action in repr(qk.partition(table, "iron")) for action in expected)
    assert "detection" not in repr(qk.pca(table, ["speed", "temp"]))
    assert "temp (°C)" in qk.pca(table).charts["loadings"].y.ticks.values()
    assert qk.partition(table, "iron", ["speed"], prune=False).splits["rule"][1].endswith(" rpm")
    assert qk.ledger(qk.read(table.to_parquet())).equals(qk.ledger(table))


def test_roles_reach_the_analyses():
    table = plant().assign(
        press=[821, 824] * 200, row=range(400), shipped=lambda table: table["made"].to_numpy()[::-1]
    )
    roles = {
        "press": "nominal",
        "row": "number",
        "machine": "identifier",
        "flow": "ignored",
        "shipped": "identifier",
    }
    result = qk.logistic(qk.read(table, roles=roles), "iron", above=26)
    assert list(result.terms.index[1:]) == [
        "shift[late]",
        "speed",
        "temp",
        "press[824]",
        "row",
    ] and "'flow'" in repr(result)


def test_filters_agree_with_pandas_and_are_counted():
    table = plant()
    kept = qk.read(
        table, where={"machine": ["m1", "M2"], "speed": (9000, None), "made": ("2024-02-01", "2024-02-29")}
    )
    assert_frame_equal(kept, table.query("machine in ['M1', 'M2'] and speed >= 9000 and made.dt.month == 2"))
    assert counts(kept)["rows filtered out"] == 400 - len(kept)


def test_a_model_reads_new_rows_as_it_learnt_them():
    table = plant().assign(
        machine=lambda table: table["machine"].map({"M1": "01", "M2": "2", "M3": "A", "M4": "b"})
    )
    result = qk.logistic(table, "iron", ["machine", "speed", "temp"], above=26)
    new = b"day,machine,speed,temp\n01/02/2024,2,9000,Bad Input\n"
    assert result.score(new)["note"].tolist() == ["no value of 'temp': filled"]
    assert result.score(new.replace(b",2,", b",B,"))["used"].all()


def test_public_data_read_as_pandas_reads_them(shared):
    for path in sorted((shared / "data").glob("*.csv*")):
        theirs = pd.read_csv(path).drop(columns="timestamp", errors="ignore")
        assert_frame_equal(
            qk.read(path)[theirs.select_dtypes(exclude="str").columns],
            theirs.select_dtypes(exclude="str"),
            check_dtype=False,
        )
    assert qk.read(shared / "data" / "cylinder_bands.csv")["paper_type"].nunique() == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,v\n304,1.5\n316,2.5\n316L,3.5\n", ["304", "316", "316L"]),
        ("a,v\n24E01,1.5\n24E02,2.5\n", ["24E01", "24E02"]),
        ("a,v\n1e5,1.5\n2.5,2.5\n", [1e5, 2.5]),
        ("a,C,S\nA,ND,BDL\nB,0.1,0.2\nC,0.2,0.1\n", ["A", "B", "C"]),
        ("a,t,f\nA,offen,fehlt\nB,20.5,3.1\nC,20.7,3.2\n", ["A", "B", "C"]),
        ("l,a\nA,(null)\nB,(null)\nD,1.5\nE,2.5\n", [None, None, 1.5, 2.5]),
        ("a\n20,5\n21,5\n22,1\n", [20.5, 21.5, 22.1]),
        ("Lot #:,a,b\nA,1.5,2\nB,2.5,3\n", [1.5, 2.5]),
        ("Plant,Leeds,Line 2\n\na,C,N\nA,0.1,0.2\nB,0.2,0.3\n", ["A", "B"]),
        (
            "Start,2024-01-01\nEnd,2024-01-09\nDay,a\n2024-01-01,5\n2024-01-02,6\n2024-01-03,4\n2024-01-04,2\n",
            [5, 6, 4, 2],
        ),
        ("a,2023,2024\nA,10,12\nB,11,14\nC,9,8\n", ["A", "B", "C"]),
        ("a,defects\nAnna,0\nBob,1\nAnna,0\nMax,1\n", ["Anna", "Bob", "Anna", "Max"]),
        (
            "Tag,a\nUnits,bar\nMax,200\n2024-01-01,5\n2024-01-02,6\nSubtotal,11\n2024-01-03,4\n2024-01-04,2\n",
            [5, 6, 4, 2],
        ),
        ("s,a,b\n,Brix,Brix\nA,50.5,51.2\nB,50.6,52.1\n", [50.5, 50.6]),
        ("l,a\nA,<0.01 U\nB,0.03 J\nC,0.05*\nD,12.3 OOS\nE,1.5 ± 0.1\n", [0.01, 0.03, 0.05, 12.3, 1.5]),
        ("l,a\nA,<10\nB,<10\nC,viele\nD,20\n", [10, 10, None, 20]),
        ("l,a\nA,1.#QNAN\nB,-1.#IND\nC,6.5\n", [None, None, 6.5]),
        ("l,a\nA,0.953\nB,95.1%\n", ["0.953", "95.1%"]),
        ('"a" "b"\n"1" 1.5 "x"\n"2" 2.5 "y"\n', [1.5, 2.5]),
    ],
)
def test_close_calls(text, expected):
    assert read(text)["a"] == expected


@pytest.mark.parametrize(
    "spelling",
    [
        "15.1.24 14:00",
        "15.1.2024 14.00",
        "01/15/2024 2:00\u202fPM",
        "15/01/2024 2:00:00 p. m.",
        "15-JAN-24 02.00.00.000000 PM",
        "15JAN2024:14:00:00",
        "2024. 01. 15. 14:00",
        "2024-01-15 14:00:00:000",
        "2024-01-15 14:00:00 CET",
        "Monday, 15 January 2024 14:00",
    ],
)
def test_spellings_of_one_time(spelling):
    assert read(f"a;v\n{spelling};1\n")["a"][0].startswith("2024-01-15T14:00:00")


@pytest.mark.parametrize(
    "source",
    [
        [b"l;v\nA;1,234\nB;1,250\n", b"l,v\nC,2.5\nD,2.25\n"],
        saved(workbook(lab=[["lot", "v"], ["A", 1.234], ["B", "1.345"], ["C", "<0,01"]])),
        b"l\tv\n" + b"A\t0\n" * 400 + b"B\t1,250\n",
        b"t,v\n24/01/15,1\n24/01/16,2\n24/01/17,2\n",
    ],
    ids=["stack", "workbook", "late comma", "year first"],
)
def test_a_guess_that_could_be_far_out_is_refused(source):
    with pytest.raises(qk.InputError, match=r"decimal=|date_format"):
        qk.read(source)


def test_an_empty_export_in_a_stack_and_lone_accents():
    assert cells(qk.read([b"l,v\n", "l,v\nUnità,£1.5\n".encode("cp1252")])) == {"l": ["Unità"], "v": [1.5]}
