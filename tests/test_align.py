import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import qualitykit as qk

START = pd.Timestamp("2024-01-05")


def log(*rows, header="time,tag,value"):
    return "\n".join([header, *(f"2024-01-05 {row}" for row in rows)]).encode()


def count(table, words):
    return qk.ledger(table).loc[lambda entries: entries["action"].str.contains(words), "count"].sum()


def random_history(seed):
    rng = np.random.default_rng(seed)
    seconds = np.sort(rng.choice(20_000, 300, replace=False))
    values = np.where(rng.random(300) < 0.1, np.nan, 1e6 + rng.normal(size=300))
    process = pd.DataFrame(
        {"time": START + pd.to_timedelta(seconds, "s"), "tag": rng.choice(["A", "B"], 300), "value": values}
    )
    return process, pd.DataFrame(
        {"taken": START + pd.to_timedelta(rng.integers(2000, 22_000, 40), "s"), "y": rng.normal(size=40)}
    )


def test_change_only_values_are_weighted_by_time():
    table = qk.align(log("00:00,A,10", "00:58,A,20", "00:59,A,10"), every="1h")
    assert table["time"].tolist() == [START + pd.Timedelta("1h")] and table["A"].item() == pytest.approx(
        10.1667, abs=1e-4
    )


@pytest.mark.parametrize(("header", "tag"), [("time,tag,value", "A,"), ("time,A", "")])
def test_a_minute_of_status_words_is_missing_and_nothing_is_held_across_it(header, tag):
    rows = ["00:00:00,{}10", "00:01:00,{}Under Range", "00:01:30,{}I/O Timeout", "00:03:00,{}12"]
    table = qk.align(log(*(row.format(tag) for row in rows), header=header), every="1min")
    assert_allclose(table["A"], [10, np.nan, np.nan, 12])


def test_a_reading_sixty_days_old_leaves_the_sample_unmatched_and_counted():
    table = qk.align(
        log("08:00,A,1.5", "09:00,A,2.5"), b"taken,y\n2024-01-05 09:10,1\n2024-03-05 09:00,2\n,3\n"
    )
    assert_allclose(table["A"], [2.5, np.nan, np.nan])
    assert count(table, "unmatched") == 2 and table["y"].tolist() == [1, 2, 3]


def test_of_two_values_at_one_time_the_last_wins_and_the_conflict_is_counted():
    table = qk.align(log("08:00,A,1", "08:00,A,2", "08:00,B,5", "08:00,B,5", "08:05,B,6"))
    assert (
        table.drop(columns="time").to_dict("list") == {"A": [2, 2], "B": [5, 6]}
        and count(table, "conflicting") == 1
    )


def test_time_units_and_zones_join():
    process, lab = random_history(0)
    expected = qk.align(process, lab)[["A", "B"]]
    assert_frame_equal(
        qk.align(process.astype({"time": "M8[s]"}), lab.astype({"taken": "M8[ns]"}))[["A", "B"]], expected
    )
    process["time"] = process["time"].dt.tz_localize("Asia/Tokyo")
    assert_frame_equal(qk.align(process, lab)[["A", "B"]], expected)
    lab["taken"] = lab["taken"].dt.tz_localize("Asia/Tokyo").dt.tz_convert("UTC")
    assert_frame_equal(qk.align(process, lab)[["A", "B"]], expected)


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_pandas_second_by_second(seed):
    process, lab = random_history(seed)
    lags, seconds = (
        {"A": pd.Timedelta("7min"), "B": pd.Timedelta(0)},
        pd.date_range(START, periods=23_000, freq="s"),
    )
    last, means = (
        qk.align(process, lab, lag=lags, max_age="5min", window=window) for window in (None, "10min")
    )
    for tag, lag in lags.items():
        readings = process[process["tag"] == tag].set_index("time")["value"]
        assert_allclose(
            last[tag], readings.reindex(lab["taken"] - lag, method="ffill", tolerance="300s"), rtol=0
        )
        held = readings.reindex(seconds, method="ffill", tolerance="299s")
        assert_allclose(
            means[tag],
            held.rolling(600, min_periods=300).mean().shift()[lab["taken"] - lag],
            rtol=0,
            atol=1e-6,
        )


@pytest.mark.parametrize("options", [{}, {"window": "20min"}])
def test_it_never_looks_ahead(options):
    process, lab = random_history(1)
    for now in lab["taken"][:8]:
        past = lab[lab["taken"] <= now]
        assert_frame_equal(
            qk.align(process[process["time"] <= now], past, **options),
            qk.align(process, past, **options),
            rtol=0,
        )
    with pytest.raises(qk.InputError, match="positive duration"):
        qk.align(process, lab, lag="-5min")
    with pytest.raises(qk.InputError, match="with its unit"):
        qk.align(process, lab, lag=40)


def test_an_outage_of_a_regularly_logged_tag_goes_stale():
    minutes = np.r_[0:60, 300:360]
    process = pd.DataFrame({"A": minutes * 1.0}, index=START + pd.to_timedelta(minutes, "min"))
    assert qk.align(process, every="1h")["A"].isna().tolist() == [False, True, True, True, True, False]


def test_blanks_of_a_change_only_wide_table_hold_but_its_status_words_do_not():
    rows = ["00:00,1,5.5,on", "00:01,2,,", "00:02,3,,", "00:03,4,Bad Input,off", "00:04,5,,", "00:05,6,,"]
    table = qk.align(log(*rows, header="time,fast,slow,pump"))
    assert_allclose(table["slow"], [5.5, 5.5, 5.5, np.nan, np.nan, np.nan])
    assert table["pump"].tolist() == ["on"] * 3 + ["off"] * 3


def test_a_daily_grid_ends_at_midnight_when_clocks_change():
    hours = pd.date_range("2024-10-25", "2024-10-28 23:00", freq="h", tz="Europe/Berlin")
    table = qk.align(pd.DataFrame({"time": hours, "A": hours.day * 1.0 + 0.5}), every="1D")
    assert (table["time"].dt.hour == 0).all() and table["A"].tolist() == [25.5, 26.5, 27.5, 28.5]


def test_what_was_done_reaches_the_findings():
    process, lab = random_history(2)
    lab.loc[0, "taken"] += pd.Timedelta("60D")
    assert "lab samples unmatched (" in repr(qk.partition(qk.align(process, lab), "y"))


@pytest.mark.parametrize(
    ("process", "expected"),
    [
        (b"Date,Time,T\n2024-01-05,00:00,10\n2024-01-05,00:30,20\n2024-01-05,23:00,99\n", {"T": 15}),
        (b"A Time,A,B Time,B\n2024-01-05 00:00,1.5,2024-01-05 03:00,2.5\n", {"A": 1.5, "B": None}),
        (b"time,A\n2023-11-02 00:00,11\n2024-01-09 00:00,11\n", {"A": None}),
        (log("00:00,1,", "00:10,1,", header="time,A,dead"), {"A": 1, "dead": None}),
        (b"tagpath,t_stamp,value\nT,1704412800000,20.5\nP,1704412800000,1.5\n", {"P": 1.5, "T": 20.5}),
        (log("00:00,101,20.5", "00:00,102,1.5"), {"101": 20.5, "102": 1.5}),
        (log("00:00,T,10", "00:00,Pump,On", "00:30,T,20", "00:40,Pump,Off"), {"Pump": "Off", "T": 15}),
        (log("00:00,T,10.5", "00:00,Pump,Running", "00:30,T,20.5"), {"Pump": "Running", "T": 15.5}),
        (log("00:00,T,10.5,Good", "00:30,T,0,Bad", header="time,tag,value,quality"), {"T": 10.5}),
        (log("00:00,10,", "00:00,,1", "00:30,20,", "00:30,,2", header="time,A,B"), {"A": 15, "B": 1.5}),
    ],
)
def test_shapes_of_export(process, expected):
    table = qk.align(process, b"day,clock,y\n2024-01-05,01:00,5\n", window="1h")
    assert {name: None if pd.isna(value) else value for name, value in table.iloc[0, 3:].items()} == expected
