import gzip
import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from saved_models import KINDS, SAVED, TAGS, fitted, later_rows, plant

import qualitykit as qk
from qualitykit.analyses.control import chart_scorer
from qualitykit.cli.main import main
from qualitykit.output.saving import as_model
from qualitykit.reading import pieces, streaming

REMEMBERING = [
    "monitor_dynamic",
    "soft_sensor_lags",
    "surface_lags",
    "chart_xbar_r",
    "chart_xbar_s",
    "chart_cusum",
]


def saved(kind):
    return qk.load(SAVED / f"{kind}.qk")


def in_pieces(model, new, cuts, **options):
    "The scores of a stream that is put to bed and woken again between pieces."
    stream, scores = model.stream(**options), []
    for start, stop in pairwise([0, *cuts, len(new)]):
        scores.append(stream.score(new[start:stop]))
        stream = model.stream(**options, state=stream.state())
    return pd.concat([*scores, stream.finish()])


@pytest.mark.parametrize("kind", KINDS)
def test_pieces_equal_the_whole(kind):
    model, new = saved(kind), later_rows()
    cuts = [1, 3, 21, 22, 22, *np.sort(np.random.default_rng(len(kind)).integers(23, 90, 3))]
    assert_frame_equal(
        in_pieces(model, new, cuts), model.score(new), rtol=1e-4 if kind == "chart_neural" else 1e-9
    )


@pytest.mark.parametrize("kind", ["monitor_pca", "monitor_dynamic", "soft_sensor", "soft_sensor_lags"])
def test_single_rows_equal_the_whole(kind):
    model, new = saved(kind), later_rows()[:66]
    stream = model.stream(contributors=2)
    singly = pd.concat([stream.score(new[i : i + 1]) for i in range(len(new))])
    assert_frame_equal(singly, model.stream(contributors=2).score(new), rtol=1e-9)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.astype({"a": "float32"}),
        lambda rows: rows.astype({"a": str}),
        lambda rows: rows.astype({"a": "Float32", "b": object}),
        lambda rows: rows.assign(a=pd.to_timedelta(rows["a"], "s"), b=rows["b"] > 20),
        lambda rows: rows.assign(a=rows["a"].astype("Float64").shift(), b=20.5),
        lambda rows: rows.set_index("at"),
        lambda rows: rows.assign(at=rows["at"].dt.tz_localize("Asia/Tokyo")),
        lambda rows: rows[::-1],
        lambda rows: rows.assign(a=np.nan, b=[1e30, np.nan] * 3),
        lambda rows: rows.assign(a=np.inf, press=" p2"),
    ],
)
def test_a_few_rows_are_read_as_many_are(change, monkeypatch):
    rows, models = change(plant(6, 2)), [saved("monitor_dynamic"), saved("soft_sensor")]
    quick = [model.score(rows) for model in models]
    monkeypatch.setattr("qualitykit.analyses.few_rows.FEW", 0)
    for model, scores in zip(models, quick, strict=True):
        assert_frame_equal(scores, model.score(rows), rtol=1e-12)


def test_scores_can_be_edited_without_touching_the_next():
    model, row = saved("monitor_pca"), plant(1, 2)
    first = model.score(row)
    first.loc[0, "note"], first.columns.name, first.index.name = "mine", "mine", "mine"
    second = model.score(row)
    assert second.loc[0, "note"] == "" and second.columns.name is None and row.index.name is None


def test_contributors_name_the_faulty_signal():
    model, new = saved("monitor_static"), later_rows()
    scores = model.stream(contributors=3).score(new)
    assert scores["contributors"][55][0] == "setpoint" and "b" in scores["contributors"][35]
    assert (scores["contributors"].map(bool) == scores["alarm"].fillna(False)).all()
    alarmed = scores.index[scores["alarm"].fillna(False)]
    assert (
        scores["contributors"][alarmed].str[0] == model.contributions(new).loc[alarmed].idxmax(axis=1)
    ).all()


@pytest.mark.parametrize("kind", REMEMBERING)
def test_a_state_does_not_grow(kind):
    stream, sizes = saved(kind).stream(), []
    for n in (303, 3003):
        stream.score(plant(n, n))
        sizes.append(len(stream.state()))
    assert sizes[1] < sizes[0] + 300


def test_a_state_of_another_model_is_refused():
    for state in (saved("chart_ewma").stream().state(), saved("monitor_pca").stream().state(), b"PK"):
        with pytest.raises(qk.InputError, match="state"):
            saved("monitor_dynamic").stream(state=state)


def test_a_refused_piece_leaves_the_stream_as_it_was(monkeypatch):
    monkeypatch.setattr(chart_scorer, "MAX_HELD", 20)
    stream = saved("chart_auto").stream()
    stream.score(later_rows()[:6])
    before = stream.state()
    with pytest.raises(qk.InputError, match="label changes"):
        stream.score(later_rows().assign(lot="stuck"))
    assert stream.state() == before


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    "Runs `qualitykit score` in this process, with pieces of a few dozen rows."
    monkeypatch.setattr(streaming, "_BLOCK_BYTES", 4000)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 8000)
    monkeypatch.chdir(tmp_path)

    def run(model, file, *options, out="out.parquet"):
        model = SAVED / f"{model}.qk" if model in KINDS else model
        if main(["score", str(model), file, *(["-o", out] if out else []), *options]):
            raise qk.InputError(capsys.readouterr().err)
        return pd.read_parquet(out) if out == "out.parquet" else capsys.readouterr()

    return run


def assert_as_whole(scores, kind, file, **reading):
    stream = saved(kind).stream(per_row=True)
    whole = pd.concat(
        [stream.score(qk.read(file, **reading).reset_index(drop=True)), stream.finish()]
    ).sort_index()
    whole = whole.astype(dict.fromkeys(whole.select_dtypes("category"), "str"))
    assert_frame_equal(scores[whole.columns], whole, rtol=1e-6, check_dtype=False)


@pytest.mark.parametrize("kind", [*REMEMBERING, "logistic_by", "quality_chain"])
def test_rows_in_any_order_score_as_the_whole_does(kind, command):
    new = later_rows(300)
    new["at"] = new["at"].dt.floor("2min")
    new.loc[100:199, "lot"] = np.tile(["side", "by", "side", None], 25)
    shuffled = new.sample(frac=1, random_state=0) if len(kind) % 2 else new[::-1]
    pd.concat([new[21:22], shuffled]).to_csv("new.csv", index=False)
    scores = command(kind, "new.csv")
    assert_as_whole(scores, kind, "new.csv")
    assert_frame_equal(scores[["at", "lot"]], qk.read("new.csv")[["at", "lot"]], check_dtype=False)


def plant_export():
    "Only the last rows show that the day comes first, and that the commas are decimal."
    new = plant(400, 1)[["lot", "at", *TAGS, "press"]]
    new["at"] = pd.date_range(end="2024-03-13", periods=400, freq="min").strftime("%d/%m/%Y %H:%M")
    new[TAGS] = new[TAGS].map("{:.3f}".format).replace(r"\.", ",", regex=True)
    new.loc[399, TAGS], new.loc[300, "b"], new.loc[:250, "press"] = "20,5", "I/O Timeout", "P1"
    body = new.to_csv(sep=";", index=False)
    totals = ";".join(f"{x:.2f}".replace(".", ",") for x in qk.read(body.encode())[TAGS].sum())
    return f"Linie Süd\n\n{body}Total;;{totals};\n".encode("cp1252")


@pytest.mark.parametrize("name", ["new.csv", "new.csv.gz", "new.xlsx", "new.parquet"])
def test_files_as_plants_save_them(name, command, tmp_path):
    text = plant_export()
    cells = pd.read_csv(io.BytesIO(text), sep=";", skiprows=2, dtype=str, encoding="cp1252")[:-1]
    {
        "new.csv": lambda path: path.write_bytes(text),
        "new.csv.gz": lambda path: path.write_bytes(gzip.compress(text)),
        "new.xlsx": lambda path: cells.to_excel(path, index=False, startrow=2),
        "new.parquet": lambda path: cells.astype({"press": "category"}).to_parquet(path),
    }[name](tmp_path / name)
    scores = command("soft_sensor", name)
    assert len(scores) == 400 and scores["at"].iloc[0].month == 3 and scores["used"].mean() > 0.9
    assert_as_whole(scores, "soft_sensor", name)


def test_a_time_index_or_another_time_column_orders_the_rows(command):
    new = plant(300, 1)[::-1]
    new.set_index("at").rename_axis(None).to_parquet("indexed.parquet")
    new.rename(columns={"at": "when"}).to_csv("renamed.csv", index=False)
    assert np.allclose(
        command("monitor_dynamic", "indexed.parquet")["drift"], saved("monitor_dynamic").score(new)["drift"]
    )
    assert np.allclose(
        command("chart_ewma", "renamed.csv")["plotted"], saved("chart_ewma").score(new)["plotted"]
    )


def test_each_row_of_a_chart_has_its_subgroups_verdict(command):
    later_rows().to_csv("new.csv", index=False)
    scores, points = (
        command("chart_auto", "new.csv").dropna(subset="plotted"),
        saved("chart_auto").score("new.csv"),
    )
    assert len(scores) == 88 and np.allclose(scores["plotted"], points["plotted"][scores["lot"]])


def test_a_file_of_nothing_but_readings_is_charted(command):
    (new := later_rows()[["b"]].dropna()).to_csv("new.csv", index=False)
    assert np.allclose(command("chart_ewma", "new.csv")["plotted"], saved("chart_ewma").score(new)["plotted"])


def test_a_label_is_one_subgroup_however_each_piece_spells_it(command):
    new = plant(400, 1).assign(lot=[f"{'Lot' if i < 200 else 'LOT'} {i // 2 % 100}" for i in range(400)])
    new.to_csv("new.csv", index=False)
    scores = command("chart_auto", "new.csv")
    assert_as_whole(scores, "chart_auto", "new.csv")
    assert scores["lot"].tolist() == new["lot"].tolist() and scores["plotted"][0] == scores["plotted"][200]


def test_a_stream_holds_a_subgroup_whose_label_changes_case():
    new, stream = plant(8, 1), saved("chart_auto").stream()
    new.loc[2:3, "lot"] = new["lot"][0].lower()
    points = pd.concat([stream.score(new[:2]), stream.score(new[2:]), stream.finish()])
    assert np.allclose(points["plotted"], saved("chart_auto").score(plant(8, 1))["plotted"])


def test_the_formats_agree_and_text_stays_text(command):
    new = later_rows().assign(**{"=who": "@cmd", "note": -1.5})
    new.loc[0, "lot"] = '=HYPERLINK("x"),\n1'
    new.to_csv("new.csv", index=False)
    options = "monitor_static", "new.csv", "--keep", "=who", "--keep", "note", "--contributors", "2"
    exact, shown = command(*options), command(*options, out=None)
    as_csv = pd.read_csv(io.StringIO(shown.out))
    command(*options, out="out.jsonl")
    as_json = pd.read_json("out.jsonl", lines=True, precise_float=True)
    assert np.allclose(as_csv["severity"], exact["severity"], 1e-14, 0, equal_nan=True) and as_json[
        "severity"
    ].equals(exact["severity"])
    assert as_csv["lot"][0] == "'" + as_json["lot"][0] and as_csv["'=who"][0] == "'@cmd"
    assert as_csv["note_input"][0] == -1.5 and as_csv["at"][0] == "2024-03-11 00:00:00"
    assert as_csv["contributors"][55].startswith("setpoint") and "100%" in shown.err


def test_refusals_leave_every_file_as_it_was(command, tmp_path):
    new = plant(300, 1)
    new.loc[290, "rejects"] = -1
    new.to_csv("new.csv", index=False)
    new.drop(columns="b").to_csv("short.csv", index=False)
    (tmp_path / "old.csv").write_text("kept")
    (tmp_path / "link.csv").symlink_to("new.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, out, words in [
        (("pca", "new.csv"), "link.csv", "is the input"),
        (("pca", "new.csv"), "out.xlsx", "--format"),
        (("pca", "short.csv"), "old.csv", "lacks 'b'"),
        (("pca", "none.csv"), "old.csv", "no file"),
        (("chart_c", "new.csv"), "old.csv", "must hold counts"),
        (("new.csv", "new.csv"), "old.csv", "not a saved"),
        (("pca", "new.csv", "--read", "colour=red"), "old.csv", "dayfirst"),
    ]:
        with pytest.raises(qk.InputError, match=words):
            command(*arguments, out=out)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_reading_options_settle_what_the_file_cannot(command):
    new = plant(60, 1)
    new.assign(at=new["at"].dt.strftime("%d/%m/%Y %H:%M"), b=new["b"].mask(new.index == 3, -999)).to_csv(
        "new.csv"
    )
    assert command("pca", "new.csv", "--keep", "a").shape[0] == 60
    with pytest.raises(qk.InputError, match="dayfirst"):
        command("chart_ewma", "new.csv")
    scores = command("chart_ewma", "new.csv", "--read", "dayfirst=True", "--read", "gaps=-999")
    assert scores["at"][0].month == 3 and scores["used"].tolist() == [row != 3 for row in range(60)]


def test_a_fitted_result_streams_as_its_model_does():
    result, new = fitted("chart_xbar_r"), later_rows()
    assert_frame_equal(in_pieces(result, new, [7]), in_pieces(as_model(result), new, [31]))
