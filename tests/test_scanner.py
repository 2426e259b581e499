"""The compiled scanner against Python's own `float` and `csv`."""

import csv
import io

import numpy as np
import pytest

import qualitykit as qk
from qualitykit.reading.sources import identify
from qualitykit.reading.streaming import Layout, scan_pieces


@pytest.mark.parametrize(
    "spell", [repr, "{:.3f}".format, "{:.17g}".format, "{:.18e}".format, "{:.6E}".format]
)
def test_floats_are_those_of_python_to_the_last_bit(spell):
    rng = np.random.default_rng(0)
    values = (
        rng.normal(size=100_000)
        * 10.0 ** np.r_[rng.integers(-8, 12, 90_000), rng.integers(-300, 300, 10_000)]
    )
    texts = [spell(value) for value in values.tolist() if abs(value) < 1e14 or "e" in spell(value).lower()]
    assert qk.read("\n".join(["x", *texts]).encode())["x"].tolist() == list(map(float, texts))


@pytest.mark.parametrize("seed", range(30))
def test_cells_are_those_of_csv_wherever_blocks_are_cut(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr("qualitykit.reading.streaming._BLOCK_BYTES", int(rng.integers(60, 200)))
    pieces = ["a", "ü", "1", "0", ".", "-", "e", '"', ",", ";", "\n", "\r\n", "x y"]
    rows = [["k" + "".join(rng.choice(pieces, rng.integers(5))) for _ in range(3)] for _ in range(60)]
    csv.writer(
        text := io.StringIO(),
        lineterminator=["\n", "\r\n", "\r"][seed % 3],
        quoting=seed % 2 or seed % 3 // 2,
    ).writerows(rows)
    layout, encoding = Layout(",", ".", np.array([0, -1, 1])), ["utf-8", "utf-16"][seed // 15]
    *columns, extra = next(
        scan_pieces(identify(text.getvalue().encode(encoding)), encoding, 1, layout, np.inf)
    ).columns()
    assert [
        list(row) for row in zip(*(cells.texts.to_pylist() for cells in columns), strict=True)
    ] == rows and not len(extra.rows)


def test_any_bytes_give_a_table_or_a_plain_refusal():
    rng, outcomes = np.random.default_rng(0), set()
    pieces = [
        b"1",
        b"23",
        b"0",
        b".",
        b",",
        b",",
        b";",
        b"\t",
        b" ",
        b"\n",
        b"\n",
        b"\r",
        b'"',
        b"-",
        b"e",
        b"ab",
        b"\xe9",
        b"13/02/2024",
        b"<",
    ]
    for _ in range(1500):
        data = b"".join(pieces[i] for i in rng.integers(len(pieces), size=rng.integers(1, 30)))
        try:
            outcomes.add(len(qk.read(data)) > 0)
        except qk.InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
