"""`qk.monitor` against R's values, the Tennessee Eastman runs, and simulated plants with planted faults."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from simulated_processes import sensors, with_gaps

import qualitykit as qk
from qualitykit.methods.monitoring.pacing import no_pace, paced
from qualitykit.methods.monitoring.reconstruction import reconstruct
from qualitykit.methods.monitoring.whitening import Whitening, squared_lengths


@pytest.fixture(scope="module")
def tep(prepared):
    return prepared("tep/d00.csv.gz"), [prepared(f"tep/d{fault:02d}_te.csv.gz") for fault in range(22)]


@pytest.fixture(scope="module")
def line():
    """A monitor of twelve slow sensors, and 300 further rows of the same process."""
    table = 50 + sensors(np.random.default_rng(1), 1300, 12, memory=0.9, noise=0.2, causes=2)
    table["at"] = pd.date_range("2024-03-04", periods=1300, freq="min")
    return qk.monitor(table[:1000]), table[1000:]


def test_textbook_pca_agrees_with_r(tep, reference):
    (baseline, runs), expected = tep, reference("tep_monitoring")["pca"]
    result, textbook = (
        qk.monitor(baseline, method="pca", components=11, limits="textbook"),
        expected["theoretical"],
    )
    assert result.limits["limit"].tolist() == pytest.approx(
        [textbook["t2_limit"], textbook["q_limit"]], rel=1e-8
    )
    assert "F(11, 489)" in result.limits.loc["t2", "formula"]
    assert result.rows["alarm"].mean() == pytest.approx(textbook["false_alarm_d00"]["either"])
    assert result.score(runs[0])["alarm"].mean() == pytest.approx(textbook["false_alarm_d00_te"]["either"])
    for fault in textbook["faults"]:
        scored = result.score(runs[fault["fault"]])[160:]
        found = (scored["t2"] > textbook["t2_limit"]).mean(), scored["alarm"].mean()
        assert found == pytest.approx((fault["t2_detected"], fault["either_detected"]))
    for name, top in expected["top_q_contributors"].items():
        plain = result.contributions(runs[int(name[5:])][160:180], "plain", "q").mean().nlargest(3)
        assert plain.add_suffix("_lag0").to_dict() == pytest.approx(top, rel=1e-8)


def test_t2_and_q_are_those_of_pca(prepared):
    table = prepared("ldpe.csv").iloc[:, :14]
    ours, theirs = (analysis(table[:50], components=3).score(table) for analysis in (qk.monitor, qk.pca))
    assert_frame_equal(ours[["t2", "q"]], theirs[["t2", "q"]])


def test_tennessee_eastman(tep):
    baseline, runs = tep
    result = qk.monitor(baseline)
    assert result.score(runs[0])["alarm"].mean() <= 0.02
    missed = [1 - result.score(runs[f])["alarm"][160:].mean() for f in range(1, 22) if f not in (3, 9, 15)]
    assert np.mean(missed) <= 0.03
    assert result.contributions(runs[4][160:200]).mean().idxmax() == "xmv_10"


@pytest.mark.parametrize(
    ("n", "p", "memory", "method", "kind"),
    [
        (100, 86, 0, "auto", "normal"),
        (100, 86, 0, "pca", "normal"),
        (500, 20, 0.9, "auto", "normal"),
        (500, 10, 0.7, "auto", "skewed"),
        (500, 10, 0.7, "auto", "gappy"),
        (5000, 8, 0.9, "auto", "normal"),
    ],
)
def test_alpha_is_the_real_rate(n, p, memory, method, kind):
    rng, rates = np.random.default_rng(0), []
    for _ in range(10 if n < 1000 else 3):
        table = sensors(rng, n + 1500, p, memory)
        table = np.exp(table / 3) if kind == "skewed" else with_gaps(rng, table, 0.05 * (kind == "gappy"))
        rates.append(qk.monitor(table[:n], method=method).score(table[n:])["alarm"].mean())
    assert 0.005 <= np.mean(rates) <= 0.02


@pytest.mark.parametrize("method", ["auto", "static", "pca"])
def test_pieces_equal_the_whole_and_nothing_looks_ahead(line, method):
    result, rng = line[0].call.but(method=method).run(), np.random.default_rng(0)
    new = with_gaps(rng, line[1].drop(columns="at"), 0.03).assign(at=line[1]["at"]).drop(range(1200, 1240))
    new.loc[1100:1130, "x3"], new.loc[1150:1155, "x0":"x11"] = 50.0, np.nan
    whole, stream = result.score(new), result.stream()
    cuts = [0, 1, 2, 2, 3, 102, 104, 105, 153, 200, 201, len(new)]
    assert_frame_equal(pd.concat([stream.score(new[a:b]) for a, b in pairwise(cuts)]), whole, rtol=1e-9)
    assert_frame_equal(result.score(new[:111]), whole[:111], rtol=1e-9)
    assert_frame_equal(result.score(new.sample(frac=1, random_state=0)).sort_index(), whole)
    assert whole["alarm"].any() and not whole.loc[1150:1155, "used"].any()


def test_a_signal_without_a_reading_is_never_blamed(line):
    new = line[1][:30].copy()
    new.loc[new.index[10], ["x1", "x2"]] = 9999, np.nan
    event = line[0].diagnose(new).nlargest(1, "peak").iloc[0]
    assert event["signals"] == ["x1"] and "nan" not in event["reason"]


@pytest.mark.parametrize("seed", range(5))
def test_flat_readings_are_those_that_a_plain_count_finds(seed):
    rng = np.random.default_rng(seed)
    x, limits = rng.choice([1.0, 2, np.nan], (80, 4), p=[0.75, 0.2, 0.05]), np.array([1, 3, 5, np.inf])
    counts, pace, found = np.zeros(x.shape), no_pace(4), []
    for row in range(1, len(x)):
        counts[row] = (x[row] == x[row - 1]) * (counts[row - 1] + 1)
    for piece in np.split(x, np.sort(rng.integers(0, 80, 9))):
        _, flat, pace = paced(piece, np.zeros(len(piece)), np.inf, limits, pace)
        found.append(flat)
    assert np.array_equal(np.vstack(found), counts >= limits)


def test_a_shutdown_is_not_a_surprise(line):
    result, new = line
    resumed = new.loc[[new["x0"].idxmin(), new["x0"].idxmax()]].assign(
        at=pd.to_datetime(["2025-01-03", "2025-01-06"])
    )
    assert result.score(resumed)["surprise"].iloc[1] < result.summary["surprise_limit"]
    assert result.score(resumed.drop(columns="at"))["surprise"].iloc[1] > result.summary["surprise_limit"]


def test_a_row_with_gaps_gets_the_distance_of_what_remains():
    rng = np.random.default_rng(0)
    weights, x = (
        rng.normal(size=(6, 6)) + 3 * np.eye(6),
        with_gaps(rng, pd.DataFrame(rng.normal(size=(40, 6))), 0.3),
    )
    whitening, covariance = Whitening(np.zeros(6), weights), np.linalg.inv(weights @ weights.T)
    found = squared_lengths(whitening(reconstruct(whitening, x.to_numpy()).filled))
    for row, seen, distance in zip(x.to_numpy(), x.notna().to_numpy(), found, strict=True):
        expected = row[seen] @ np.linalg.solve(covariance[np.ix_(seen, seen)], row[seen])
        assert distance == pytest.approx(expected, rel=1e-6)


def test_a_missing_sensor_neither_alarms_nor_hides_a_fault(line):
    result, new = line
    scored = result.score(new.assign(x0=np.nan))
    assert scored["alarm"].mean() < 0.04 and scored["note"].str.contains("x0").all()
    assert result.score(new.assign(x0=np.nan, x5=new["x5"] + 2))["alarm"].all()


@pytest.mark.parametrize(
    ("fault", "verdict", "signals"),
    [
        (lambda t, rng: t.assign(x3=t["x3"].iloc[0]), "stuck sensor", ["x3"]),
        (lambda t, rng: t.assign(x3=0.0), "dead sensor", ["x3"]),
        (lambda t, rng: t.assign(x3=1e30), "dead sensor", ["x3"]),
        (lambda t, rng: t.assign(x3=t["x3"] + 1.5), "biased sensor", ["x3"]),
        (lambda t, rng: t.assign(x4=t["x4"] - 2, x5=t["x5"] - 2), "biased sensor", ["x4", "x5"]),
        (lambda t, rng: t.assign(x4=0.0, x5=t["x5"] + 2), "dead sensor", ["x4", "x5"]),
        (lambda t, rng: t.assign(x7=t["x7"] + rng.normal(0, 3, len(t))), "erratic sensor", ["x7"]),
        (lambda t, rng: t + 8 * t.corrwith(t["x0"]) * t.std(), "process shift", None),
    ],
)
def test_a_failed_sensor_is_told_from_a_process_shift(line, fault, verdict, signals):
    result, new = line
    events = result.diagnose(fault(new.drop(columns="at"), np.random.default_rng(0)))
    longest = events.loc[events["rows"].idxmax()]
    assert longest["verdict"] == verdict and longest["rows"] > 50
    assert signals is None or longest["signals"] == signals


def test_a_signal_without_witnesses_gets_no_verdict():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(450, 5))).add_prefix("x")
    events = qk.monitor(table[:400]).diagnose(table[400:].assign(x2=table["x2"] + 9))
    assert events["verdict"].tolist() == ["sensor or process"]


def test_plain_contributions_add_up_and_smear_more(line):
    result, new = line
    biased = new.assign(x3=new["x3"] + 5)
    plain, rebuilt = (result.contributions(biased, kind, "distance") for kind in ("plain", "reconstruction"))
    assert np.allclose(plain.sum(axis=1), result.score(biased)["distance"])
    assert (rebuilt.idxmax(axis=1) == "x3").all() and (rebuilt["x3"] > plain["x3"]).mean() > 0.9


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_constant_alarms_when_it_moves(unit):
    table = sensors(np.random.default_rng(0), 43, 3).assign(setpoint=27.2 * unit)
    new = table.iloc[[5, 5]].assign(setpoint=[27.2 * unit, 27.21 * unit])
    result = qk.monitor(table)
    assert result.score(new)["alarm"].tolist() == [False, True]
    assert result.diagnose(new)["verdict"].item() == "setting changed"
    assert result.contributions(new).iloc[1].idxmax() == "setpoint"


def test_a_period_is_a_baseline_and_the_rest_is_new():
    glass = qk.datasets.glass_forming()
    result = qk.monitor(glass, period=("2024-03-04 06:00", "2024-03-04"))
    assert result.rows["baseline"].sum() == 1080 and "about 14 a day" in " ".join(result.findings)
    alone = qk.monitor(glass[:1080]).score(glass)
    assert_frame_equal(
        result.rows.drop(columns=["baseline", "event"])[1080:], alone.drop(columns="event")[1080:]
    )
    assert result.rows.loc[2600:, "event"].nunique() == 1 and "dead sensor" in result.findings[0]


def test_cleaning_restores_sensitivity(line):
    table, new = line[0].call.table.copy(), line[1].assign(x3=line[1]["x3"] + 1.5)
    upsets = [100, 215, 333, 470, 600, 901]  # too many to be taken out unasked
    table.loc[upsets, "x3"] += 40
    dirty, clean = qk.monitor(table), qk.monitor(table, clean=True)
    assert "far beyond the rest" in " ".join(dirty.findings) and dirty.score(new)["alarm"].mean() < 0.5
    assert not clean.rows["baseline"][upsets].any() and clean.score(new)["alarm"].mean() > 0.95
    by_hand = qk.monitor(table, exclude=[(row + 1, row + 1) for row in upsets])
    assert by_hand.summary["rows"] == 994


def test_cleaning_takes_out_an_upset_and_keeps_the_rest_of_its_block():
    kept = qk.monitor(qk.datasets.glass_forming(), clean=True).rows["baseline"]
    assert kept[:2570].mean() > 0.995 and not kept[2624:].any()


def test_rows_show_held_out_values():
    table = sensors(np.random.default_rng(0), 100, 86)
    result = qk.monitor(table)
    assert result.rows["distance"].mean() > 1.1 * result.score(table)["distance"].mean()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": (1, 5)}, "at least 10 usable rows"),
        ({"period": 5}, "first and a last row"),
        ({"period": ("2024-01-01", None)}, "rows have no times"),
        ({"method": "dynamic"}, "at least 100 rows"),
        ({"method": "static", "limits": "textbook"}, "Only PCA"),
        ({"every": "3"}, "duration with its unit"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(qk.InputError, match=message):
        qk.monitor(sensors(np.random.default_rng(0), 60, 3), **options)


def test_the_mouse_chooses_a_baseline_and_an_alarm():
    panel = qk.monitor(qk.datasets.glass_forming()).panel()
    panel.screen.pages.value = "Baseline"
    panel.wait().pages["Baseline"].children[0].gesture((0, 0), (0.5, 0))
    assert panel.wait().result.code == "qk.monitor(table, period=(0, 1500))"
    panel.screen.pages.value = "Alarms"
    live = panel.wait().pages["Alarms"].children[0]
    alarms = next(layer for layer in live.chart.layers if layer.role == "alarm")
    at = list(alarms.rows).index(2990)
    live.gesture((live.frame.across(alarms.x[at]), live.frame.up(alarms.y[at])))
    assert panel.wait().call["row"] == 2990
    assert "dead sensor" in panel.screen.headline.value


def test_a_counter_is_left_out_unless_it_is_named():
    rows = sensors(np.random.default_rng(0), 1500, 6).assign(hours=np.arange(1500) / 20)
    result = qk.monitor(rows[:500])
    assert result.score(rows[500:])["alarm"].mean() < 0.03
    assert "like a counter: 'hours'" in " ".join(result.findings)
    assert "hours" in qk.monitor(rows[:500], list(rows)).terms.index


def test_a_flag_that_was_never_set_alarms_when_it_is():
    rows = sensors(np.random.default_rng(0), 300, 4).assign(tripped=False)
    new = rows.mean().to_frame().T.iloc[[0, 0]].assign(tripped=[False, True])
    assert qk.monitor(rows).score(new)["alarm"].tolist() == [False, True]


def test_two_wild_readings_do_not_blind_the_monitor():
    rows = sensors(np.random.default_rng(0), 900, 12)
    rows.loc[[50, 400], "x0"] = 9999
    result = qk.monitor(rows[:800])
    assert result.score(rows[800:].assign(x0=rows["x0"] + 8))["alarm"].mean() > 0.9
    assert np.flatnonzero(~result.rows["baseline"]).tolist() == [50, 400]
    assert "Took 2 outliers" in " ".join(result.findings)
