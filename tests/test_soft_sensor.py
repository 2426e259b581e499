"""`qk.soft_sensor` against R's PLS, real refinery data, and simulated plants with planted lags."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from simulated_processes import delayed, sensors, wandering, with_gaps

import qualitykit as qk

FILES = {"kamyr": "kamyr_digester.csv", "debutanizer": "debutanizer.csv", "sru": "sru.csv.gz"}
REFERENCES = [
    "kamyr",
    "debutanizer",
    "debutanizer_lagged",
    "sru_lagged",
    "ldpe",
    "pulp_fiber",
    "slump",
    "edm",
]


def told(result):
    return " ".join(result.findings)


def as_in_r(name, case, prepared):
    stem = name.removesuffix("_lagged")
    table = prepared(FILES.get(stem, f"{stem}.csv"))
    if name != stem:
        lagged = {x: table[x.split("_lag")[0]].shift(int(x.split("_lag")[1])) for x in case["x"]}
        table = table.assign(**lagged).dropna()
    table = table[case["x"] + case["y"]].head(case["n"])
    return table.fillna(table.median())


@pytest.mark.parametrize("name", REFERENCES)
def test_pls_agrees_with_r(name, reference, prepared):
    case = reference("pls")[name]
    table, n = as_in_r(name, case, prepared), case["n"]
    result = qk.soft_sensor(table, case["y"], components=case["components"], test=0)
    found = np.vstack([result.intercepts, result.coefficients])
    assert found == pytest.approx(np.array(list(case["coefficients"].values())), rel=1e-6)
    assert result.vip.tolist() == pytest.approx(case["vip"], rel=1e-6)
    assert result.score(table[:3])[case["y"]].to_numpy() == pytest.approx(np.array(case["fitted_first3"]))
    # R's ten blocks put the spare rows first. A clock that ticks once per block makes ours the same.
    ticks = np.concatenate([np.full(len(rows), i) for i, rows in enumerate(np.array_split(range(n), 10))])
    blocks = [slice(*np.searchsorted(ticks, [i, i + 1])) for i in range(10)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "qualitykit.analyses.monitoring.soft_sensor_fit.time_blocks", lambda times, count: blocks
        )
        validation = qk.soft_sensor(table, case["y"], test=0).validation[: case["max_components"]]
    assert (
        pytest.approx(np.array(list(case["rmsep_consecutive10"].values())), rel=1e-6)
        == validation.to_numpy().T
    )
    if later := case.get("chronological"):
        accuracy = result.call.but(test=1 - later["n_train"] / n).run().accuracy
        expected = [errors[case["components"] - 1] for errors in later["rmsep"].values()]
        assert accuracy["rmse_all"].tolist() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("test", [0.3, 0])
def test_debutanizer(prepared, test):
    table = prepared("debutanizer.csv")
    predicted = qk.soft_sensor(table[:1197], "y", max_lag=30, test=test).score(table[1197:].drop(columns="y"))
    assert np.sqrt(np.mean((predicted["y"] - table["y"][1197:]).to_numpy() ** 2)) <= 0.12


def test_components_are_capped_at_the_rank():
    x = np.random.default_rng(0).normal(size=(6, 3))
    table = pd.DataFrame(x[:, [0, 1, 0, 1, 0, 1, 2]], columns=[*"abcdefy"])
    result = qk.soft_sensor(table, "y", components=5, test=0)
    assert result.summary["components"] == 2 and "not the 5 asked for" in told(result)


@pytest.mark.parametrize("options", [{}, {"max_lag": 15, "window": 2}, {"max_lag": 120, "window": 120}])
def test_the_equation_reproduces_score(options):
    rng = np.random.default_rng(0)
    table = delayed(rng, 600).assign(x0=lambda t: 9000 + 400 * t["x0"]).rename(columns={"x1": "it's\n'"})
    table["press"] = rng.choice([*"ABCD"], 600, p=[0.6, 0.36, 0.02, 0.02])
    result = qk.soft_sensor(table, "y", lump=0.05, **options)
    typed = eval(result.equations["y"], {"table": table})
    assert typed[120:].to_numpy() == pytest.approx(result.score(table)["y"][120:].to_numpy(), rel=1e-9)


def test_no_skill_is_claimed_for_unrelated_drifting_series():
    rng, identified = np.random.default_rng(0), 0
    for run in range(20):
        table = pd.DataFrame(rng.normal(size=(400, 9)).cumsum(axis=0), columns=[*"abcdefghy"])
        result = qk.soft_sensor(table, "y", max_lag=10 * (run % 2))
        assert "does not beat" in result.findings[0]
        identified += (result.lag_intervals["verdict"] == "identified").any()
    assert identified <= 2


@pytest.mark.parametrize("options", [{}, {"every": 10}, {"drift": 0.98}])
def test_lags_are_found_with_their_coefficients(options):
    result = qk.soft_sensor(delayed(np.random.default_rng(0), 3000, **options), "y", max_lag=20)
    assert result.lags[:2].tolist() == [7, 12] and "lag of 'x2' cannot be identified" in told(result)
    assert result.coefficients["y"].tolist() == pytest.approx([2, -1, 0], abs=0.15)


def test_lags_can_be_given_and_a_short_search_says_so():
    table = delayed(np.random.default_rng(0), 1000)
    given = qk.soft_sensor(table, "y", lags={"x0": 7, "x1": (10, 13)})
    assert given.terms["first_lag"].tolist() == [7, 10, 11, 12, 13, 0] and given.summary["rmse"] < 0.55
    assert "raise max_lag" in told(qk.soft_sensor(table, "y", max_lag=9))


def test_later_rows_teach_nothing():
    table = delayed(np.random.default_rng(0), 1000)
    spoilt = pd.concat([table[:700], 3 * table[700:][::-1] + 5], ignore_index=True)
    ours, theirs = (qk.soft_sensor(rows, "y", max_lag=15) for rows in (table, spoilt))
    assert_frame_equal(ours.terms, theirs.terms)


def test_intervals_cover_their_share():
    rng, shares = np.random.default_rng(0), []
    for _ in range(6):
        table = delayed(rng, 1600, drift=0.7)
        scored = qk.soft_sensor(table[:600], "y", max_lag=15).score(table)[600:]
        shares.append(table["y"][600:].between(scored["y_lower"], scored["y_upper"]).mean())
    assert 0.87 <= np.mean(shares) <= 0.93


def test_intervals_widen_when_later_rows_fall_outside():
    table = delayed(np.random.default_rng(0), 1000)
    table.loc[700:, "y"] += 2
    result = qk.soft_sensor(table, "y", max_lag=15)
    assert (
        result.summary["coverage"] < 0.2
        and result.summary["half_width"] > 2
        and "covered only" in told(result)
    )


def test_a_missing_result_still_trains_the_other_targets():
    table = sensors(np.random.default_rng(0), 200, 8)
    table.loc[::2, "x0"] = np.nan
    both, alone = (
        qk.soft_sensor(table, names, [*table.columns[2:]], test=0) for names in (["x0", "x1"], "x1")
    )
    assert both.accuracy["results"].tolist() == [100, 200] and both.rows["x0"].notna().all()
    assert both.coefficients["x1"].tolist() == pytest.approx(alone.coefficients["x1"].tolist())


def test_lab_results_are_matched_by_align():
    glass = qk.datasets.glass_forming(failure=False)
    process, lab = glass.iloc[:, :-2], glass[["time", "wall_thickness"]].dropna()
    on_grid = qk.soft_sensor(qk.align(lab, process, max_age="30s"), "wall_thickness", max_lag=60)
    assert on_grid.lag_intervals["delay"].median() == pd.Timedelta("45min")
    by_sample = qk.soft_sensor(qk.align(process, lab, lag="45min"), "wall_thickness")
    assert all(r.summary["rmse"] < 0.05 and "That beats" in r.findings[0] for r in (on_grid, by_sample))


@pytest.fixture(scope="module")
def plant():
    table = delayed(np.random.default_rng(2), 1300, drift=0.995, noise=1, every=5)
    table["at"] = pd.date_range("2024-03-04", periods=1300, freq="min")
    table["told"] = table["at"] + pd.Timedelta("9min")
    return table[:1000], table[1000:]


@pytest.mark.parametrize("late", [{"lab_delay": 9}, {"lab_delay": "9min"}, {"reported": "told"}])
def test_a_result_is_used_only_once_it_is_known(plant, late):
    history, new = plant
    result = qk.soft_sensor(history, "y", max_lag=15, bias_update=0.5, time="at", **late)
    changed = result.score(new.assign(y=new["y"] + 5 * (new.index == 1100)))["y"] != result.score(new)["y"]
    assert changed.idxmax() == 1109
    assert result.summary["rmse"] < 0.8 * result.call.but(bias_update=0).run().summary["rmse"]


def test_pieces_equal_the_whole(plant):
    history, new = plant
    result = qk.soft_sensor(history, "y", max_lag=15, window=2, bias_update=0.5, lab_delay=9, time="at")
    new = new.assign(**with_gaps(np.random.default_rng(0), new[["x0", "x1", "x2"]], 0.02)).drop(
        range(1200, 1240)
    )
    new.loc[1100:1120, "x0"] = 0.5
    whole, stream, cuts = (
        result.score(new),
        result.stream(),
        [0, 1, 2, 2, 9, 52, 53, 103, 110, 200, 201, len(new)],
    )
    assert_frame_equal(pd.concat([stream.score(new[a:b]) for a, b in pairwise(cuts)]), whole, rtol=1e-9)
    assert "reach back" in whole.loc[1241, "note"] and whole["trusted"].any() and not whole["used"].all()


def test_strange_inputs_are_not_trusted_and_dead_ones_withheld():
    table = sensors(np.random.default_rng(0), 560, 7, noise=0.1, causes=2)
    result, new = qk.soft_sensor(table[:500], "x0"), table[500:].copy()
    leading = result.vip.idxmax()
    new.loc[510, "x2"] += 50
    new.loc[520, leading] -= 2.5 * np.sign(new.loc[520, leading]) * table[leading].std()
    new.loc[530, leading], new.loc[540:, leading] = np.nan, 0.0
    scored = result.score(new)
    assert scored["trusted"][:10].all() and not scored["trusted"][[510, 520, 550]].any()
    assert "'x2' is far outside" in scored["note"][510] and f"'{leading}' is at odds" in scored["note"][520]
    assert scored["trusted"][530] and abs(scored["x0"][530] - new["x0"][530]) < 0.4
    assert scored["x0"].loc[:540].notna().all() and scored["x0"].loc[545:].isna().all()
    assert "stopped moving" in scored["note"][550] and not scored["used"][550]


def test_the_profiler_shows_the_settled_prediction():
    result = qk.soft_sensor(delayed(np.random.default_rng(0), 1000), "y", max_lag=15)
    assert result.profile({"x0": 1, "x1": 1, "x2": 0}).prediction.loc["y", "prediction"] == pytest.approx(
        11, abs=0.15
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": ["x0", "y"]}, "'y' is a target"),
        ({"max_lag": 500}, "smaller max_lag"),
        ({"max_lag": 10**6}, "the limit is 20,000"),
        ({"lags": {"x9": 3}}, "lags names 'x9'"),
        ({"lags": {"x0": (5, 2)}}, "last lag of 'x0'"),
        ({"lab_delay": "2h"}, "need time stamps"),
        ({"bias_update": 2}, "bias_update must be"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(qk.InputError, match=message):
        qk.soft_sensor(delayed(np.random.default_rng(0), 100), "y", **options)


@pytest.mark.parametrize(
    ("column", "rows", "value"), [("x0", [50, 300], 9e9), ("x0", range(200, 260), -40), ("y", [70, 400], 300)]
)
def test_bad_values_in_the_history_do_not_spoil_the_model(column, rows, value):
    table = delayed(np.random.default_rng(3), 1000)
    sound = qk.soft_sensor(table, "y", max_lag=15)
    table.loc[rows, column] = value
    result = qk.soft_sensor(table, "y", max_lag=15)
    assert result.summary["rmse"] < 1.2 * sound.summary["rmse"]
    assert f"{len(rows)} of '{column}' from row {rows[0] + 1}" in told(result)
    assert "wild" not in told(sound) and (table.loc[rows, column] == value).all()


def test_far_values_that_are_real_still_teach():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"flow": rng.normal(size=400), "purge": np.arange(400) % 40 == 7})
    result = qk.soft_sensor(
        table.assign(y=table["flow"] + 50 * table["purge"] + rng.normal(0, 0.2, 400)), "y"
    )
    assert result.summary["rmse_all"] < 0.3 and "wild" not in told(result)


def test_a_held_result_counts_once():
    sparse = delayed(np.random.default_rng(0), 1500, every=10)
    held = sparse.assign(y=sparse["y"].ffill())
    ours, theirs = (qk.soft_sensor(rows, "y", max_lag=15, bias_update=0.3) for rows in (held, sparse))
    assert_frame_equal(ours.rows, theirs.rows)
    stream = ours.stream()
    assert_frame_equal(pd.concat([stream.score(held[:705]), stream.score(held[705:])]), theirs.score(sparse))
    assert "repeated until the next" in told(ours)


def test_a_smeared_effect_is_not_credited_to_bystanders():
    rng = np.random.default_rng(0)
    x = 0.9 * wandering(rng, 1000, 1, 0.95) + 0.3 * wandering(rng, 1000, 5, 0.9)
    y = sum(np.roll(x[:, 0], lag) for lag in range(4, 13)) / 9 + rng.normal(0, 0.05, 1000)
    found = qk.soft_sensor(pd.DataFrame(x).assign(y=y), "y", max_lag=25).lag_intervals
    assert (found["verdict"] == "identified").tolist() == [True, False, False, False, False]
    assert found.loc[0, "lower"] <= 5 and found.loc[0, "upper"] >= 11


def test_another_coverage_keeps_both_fits_and_the_estimates():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 3))).add_prefix("x")
    table["y"] = table["x0"] + rng.normal(0, 0.1, 300)
    table.loc[50, "x0"] = 9999
    first = qk.soft_sensor(table, "y", max_lag=2)
    second = first.call.but(coverage=0.99).run()
    assert "wild" in told(second) and second.trial.rehearsal is first.trial.rehearsal
    pd.testing.assert_frame_equal(second.rows, qk.soft_sensor(table, "y", max_lag=2, coverage=0.99).rows)


def test_a_long_table_is_scored_as_in_pieces_and_drawn_with_its_extremes():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(30_000, 20)).round(1)).add_prefix("x")
    table["y"] = table["x0"].shift(2) + rng.normal(0, 0.5, len(table))
    table.loc[rng.random(len(table)) < 0.01, "x0"] = np.nan
    table.loc[26_000:26_500, "x0"] = 1.0
    result = qk.soft_sensor(table, "y", lags={"x0": 2})
    stream, whole = result.stream(), result.score(table)
    pieces = pd.concat([stream.score(table[start : start + 7001]) for start in range(0, len(table), 7001)])
    pd.testing.assert_frame_equal(whole, pieces)
    layers = {layer.name: layer for layer in result.charts["history"].layers}
    trusted = whole[whole["trusted"]]
    assert list(layers).index("measured") < list(layers).index("predicted")
    assert layers["predicted"].y[3] == pytest.approx(trusted.loc[450:599, "y"].mean())
    assert np.nanmax(layers["90% interval"].y) == pytest.approx(trusted["y_upper"].max())
