"""Random tables, written in random ordinary styles, read back as they were."""

import csv
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import qualitykit as qk

DATES = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M",
    "%d/%m/%Y %H:%M",
    "%m/%d/%Y %I:%M:%S %p",
    "%d.%m.%Y %H:%M",
    "%d-%b-%y %H:%M:%S",
    "%b %d, %Y %H:%M",
    "%Y/%m/%d %H:%M",
]
STATUS = ["", "Bad Input", "I/O Timeout", "#N/A", "#WERT!", "Sensor defekt", "n/a", "Hors service"]
LEVELS = ["NA", "None", "grün", "weiß", "Line 2", "a,b", 'the "B" side', "x;y"]
NAMES = ["Temperatur", "Größe", "flow rate", "TI-101.PV", "Färbung", "speed, top", "y", "pH"]


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_table(rng):
    n = pick(rng, [6, 15, 70, 400])
    makers = {
        "number": lambda: (rng.normal(rng.normal() * 100, 10 ** rng.uniform(0, 4), n)).round(
            pick(rng, [1, 2])
        ),
        "count": lambda: rng.choice(5000, n, replace=False) * 1.0,
        "level": lambda: np.r_[["Line 2"], rng.choice(LEVELS, n - 1)],
        "lot": lambda: [f"{lot:04d}" for lot in np.r_[12, rng.integers(0, 3000, n - 1)]],
        "time": lambda: (
            pd.Timestamp("2024-05-13")
            + pd.to_timedelta(np.r_[0, rng.integers(1, 300, n - 1).cumsum()], "min")
        ),
    }
    kinds = rng.permutation(["number", *rng.choice(list(makers), rng.integers(1, 6))])
    table = pd.DataFrame(
        {str(name): makers[kind]() for name, kind in zip(rng.permutation(NAMES), kinds, strict=False)}
    )
    for name in table.select_dtypes("number")[1:].columns[1:]:
        table.loc[rng.choice(n, n // 6, replace=False), name] = np.nan
    return table


def spelled(rng, column, decimal, as_values):
    if column.dtype.kind == "M":
        return column.tolist() if as_values else column.dt.strftime(pick(rng, DATES)).tolist()
    if column.dtype.kind != "f":
        return column.tolist()
    thousands = pick(rng, ["", "", " ", "." if decimal == "," else ","])
    marks = str.maketrans({",": thousands, ".": decimal})
    digits = 0 if (column.dropna() % 1 == 0).all() else 2
    return [
        pick(rng, STATUS) if np.isnan(v) else v if as_values else f"{v:,.{digits}f}".translate(marks)
        for v in column
    ]


def laid_out(rng, table, decimal, as_values):
    rows = [
        list(row)
        for row in zip(
            *(spelled(rng, column, decimal, as_values) for _, column in table.items()), strict=True
        )
    ]
    if rng.random() < 0.3:
        rows.insert(rng.integers(1, len(rows)), [""] * table.shape[1])
    units = (
        {name: pick(rng, ["°C", "bar", "kg/h", "%"]) for name in table.select_dtypes("number")}
        if rng.random() < 0.4
        else {}
    )
    heading = [
        [name + " " * rng.integers(2) for name in table],
        *[[units.get(name, "") for name in table]] * bool(units),
    ]
    titles = pick(
        rng, [[], [], [["Schichtbericht für März"]], [["Report, hall 2"], ["Exported:", "by QA"], []]]
    )
    margin = [""] * pick(rng, [0, 0, 1, 2])
    return [margin + row for row in [*titles, *heading, *rows]], units


def as_text(rng, rows, separator):
    text, quoting = io.StringIO(), pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    width = max(map(len, rows)) * rng.integers(2)
    writer = csv.writer(
        text, delimiter=separator, quoting=quoting, lineterminator=pick(rng, ["\n", "\r\n", "\r"])
    )
    writer.writerows(row + [""] * (width - len(row)) for row in rows)
    data = text.getvalue().encode(pick(rng, ["utf-8", "utf-8-sig", "cp1252", "utf-16"]))
    return gzip.compress(data) if rng.random() < 0.2 else data


def as_workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    sheet = book.create_sheet("data")
    for row in rows:
        sheet.append([value if value != "" else None for value in row])
    book.save(file)
    return file.getvalue()


def check(seed):
    rng = np.random.default_rng(seed)
    table, separator = random_table(rng), pick(rng, [",", ";", "\t", "|", "workbook"])
    rows, units = laid_out(
        rng, table, "." if separator == "," else pick(rng, ".,"), as_values=separator == "workbook"
    )
    found = qk.read(as_workbook(rows) if separator == "workbook" else as_text(rng, rows, separator))
    assert_frame_equal(found, table, check_dtype=False, rtol=1e-12)
    assert qk.units(found) == units


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_a_table_comes_back_from_any_ordinary_style(first_seed):
    for seed in range(first_seed, first_seed + 50):
        check(seed)
