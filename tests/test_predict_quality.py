"""The quality study: unusual rows against R and planted truth, its tests against SciPy, and its honesty."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from sklearn import metrics

import qualitykit as qk
from qualitykit.datasets.fabric_finishing import planted_upsets
from qualitykit.methods.forecast_errors import paired
from qualitykit.methods.prediction.lof import REMOTE, fit_lof, fit_remoteness
from qualitykit.methods.prediction.neighbours import Neighbours

SMALL = {"trees": 4, "folds": 2, "degree": 1}
RESULTS = ["permeability", "tear_strength", "abrasion"]


def line(n=200, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    noise = rng.normal(0, 0.3, (2, n))
    return table.assign(shade=10 + table["a"] + noise[0], gloss=50 + 3 * table["b"].abs() + noise[1])


def small_study(table, targets=("shade", "gloss"), **options):
    return qk.predict_quality(table, list(targets), **SMALL | options)


def told(result):
    return " ".join(result.findings)


@pytest.fixture(scope="module")
def finishing():
    return small_study(qk.datasets.finishing_line(), RESULTS, trees=8, folds=3)


@pytest.mark.parametrize(
    ("case", "file"), [("ldpe", "ldpe.csv"), ("kamyr", "kamyr_digester.csv"), ("slump", "slump.csv")]
)
def test_lof_agrees_with_r(reference, prepared, case, file):
    expected = reference("lof")[case]
    table = prepared(file)[expected["x"]].dropna()
    table["y"] = np.sin(np.arange(len(table)))
    np.testing.assert_allclose(small_study(table, ["y"], test=0).rows["lof"], expected["lof"], rtol=1e-8)


@pytest.mark.parametrize(
    ("n", "width", "k"),
    [(2, 1, 1), (513, 1, 10), (1100, 2, 10), (700, 3, 200), (1024, 30, 127), (40, 300, 39)],
)
@pytest.mark.parametrize("wild", [0, 1e5])
def test_the_neighbours_are_those_of_measuring_every_pair_and_ties_go_to_the_earlier(n, width, k, wild):
    rng = np.random.default_rng(n)
    states = rng.permutation(np.unique(rng.integers(0, 3 + 3000 ** (1 / width), (n, width)), axis=0)) / 8
    states[0] += wild
    z = np.r_[states, states[:9] + 1 / 16, states[:1] - 1e5]
    squares = cdist(z, states, "sqeuclidean")
    expected = np.argsort(np.where(squares, squares, np.inf), axis=1, kind="stable")[:, :k]
    near, found = Neighbours(states).nearest(z, k)
    assert (near == expected).all() and np.allclose(found**2, np.take_along_axis(squares, expected, 1))


def test_a_reading_beside_twelve_repeats_is_ordinary():
    table = pd.DataFrame({"temp": [70.0] * 12 + [70.1], "y": np.sin(np.arange(13))})
    rows = small_study(table, ["y"], test=0).rows
    assert not rows["unusual"].any() and rows["lof"].max() < 1.1
    z = np.r_[np.full(12, 70.0), 70.1, np.random.default_rng(0).normal(70, 1, 60)][:, None]
    assert fit_lof(z, 10)[1][12] < 1.5


def test_a_row_scores_the_same_in_training_and_later_even_in_a_thinned_history(monkeypatch):
    monkeypatch.setattr("qualitykit.methods.prediction.lof._MOST_STATES", 100)
    z = np.random.default_rng(0).normal(size=(400, 2)).round(1)
    lof, own = fit_lof(z, 10)
    assert len(lof.states) == 100 and (own == lof.score(z)).all()


@pytest.mark.parametrize(("n", "width"), [(100, 1), (115, 4), (1500, 17), (5000, 40)])
def test_an_upset_that_is_its_own_neighbourhood_is_remote(n, width):
    x = np.random.default_rng(n).normal(size=(n, width))
    x[40:55, 0] += 10
    z = x / x.std(axis=0)
    remote = fit_remoteness(z).score(z) > REMOTE
    assert remote[40:55].all() and remote.sum() <= 15 + n / 200


def test_the_finishing_line_gives_back_what_was_planted(finishing):
    unusual = finishing.rows["unusual"].to_numpy(bool)
    assert unusual[600:615].all() and unusual[planted_upsets()].sum() >= 75 and unusual.sum() <= 90
    assert (finishing.set_aside["reason"] == "constant").sum() == 2 and len(finishing.terms) == 17
    assert finishing.importance[["permeability", "abrasion"]].idxmax().tolist() == [
        "oven_temp",
        "fabric_weight",
    ]
    assert finishing.chosen["proven"][["permeability", "abrasion"]].all() and "simulated" in told(finishing)
    widths = finishing.intervals
    assert widths.loc["tear_strength", "unusual"] > 2 * widths.loc["tear_strength", "normal"]
    assert widths["coverage"].between(0.91, 0.99).all()


@pytest.mark.parametrize("segment", ["normal", "unusual"])
def test_the_tables_agree_with_scipy_and_scikit_learn(finishing, segment):
    rows = finishing.rows["held_out"] & (finishing.rows["unusual"] == (segment == "unusual"))
    y, case = finishing.call.table.loc[rows, "permeability"], ("permeability", segment)
    names = ["chain", "forest", "MARS", "tree"]
    residuals = {
        name: y - finishing.call.but(model=name).run().rows.loc[rows, "permeability"] for name in names
    }
    chain, forest = residuals["chain"], residuals["forest"]
    sizes = (
        metrics.mean_absolute_percentage_error,
        metrics.mean_absolute_error,
        metrics.root_mean_squared_error,
    )
    assert finishing.errors.loc[(*case, "chain")].iloc[1:4].tolist() == pytest.approx(
        [size(y, y - chain) for size in sizes]
    )
    wins = int((chain.abs() < forest.abs()).sum())
    expected = {
        "wins": wins,
        "p_sign": stats.binomtest(wins, len(y)).pvalue,
        "p_absolute": stats.ttest_rel(chain.abs(), forest.abs()).pvalue,
        "p_squared": stats.ttest_rel(chain**2, forest**2).pvalue,
        "p_bias": stats.ttest_rel(chain, forest).pvalue,
    }
    assert dict(finishing.comparisons.loc[(*case, "chain", "forest"), list(expected)]) == pytest.approx(
        expected
    )
    bias = [
        stats.ttest_1samp(chain, 0).pvalue,
        stats.f_oneway(*(residuals[name] for name in names[1:])).pvalue,
    ]
    assert finishing.bias.loc[(*case, "chain"), ["p", "p_anova"]].tolist() == pytest.approx(bias)


def test_held_out_rows_play_no_part_in_any_choice():
    table = line()
    spoilt = table.copy()
    spoilt.iloc[160:] = 50 * line(40, seed=1).to_numpy()
    first, second = small_study(table), small_study(spoilt)
    columns = ["shade", "gloss", "lof", "unusual"]
    assert_frame_equal(first.score(table)[columns], second.score(table)[columns])
    assert "the process has moved" in told(second) and not second.chosen["proven"].any()


def test_targets_of_any_size_and_order_come_back_by_name():
    table = line().assign(wear=lambda t: 10_000 + 100 * t["c"], shade=lambda t: t["shade"] / 10)
    scored = small_study(table, ["wear", "shade", "gloss"], model="chain").score(table.iloc[:, :4])
    assert all(scored[name].corr(table[name]) > 0.9 for name in ("wear", "shade", "gloss"))
    assert scored[["shade", "wear"]].mean().tolist() == pytest.approx([1, 10_000], rel=0.02)


def test_a_missing_result_costs_no_row_and_a_test_taken_up_lately_is_still_learnt():
    table = line()
    table.loc[:119, "shade"] = np.nan
    table.loc[5, "gloss"] = np.nan
    study = small_study(table)
    assert study.rows["used"].sum() == 199 and study.chosen["proven"].all()
    assert study.errors.xs(("training", "chain"), level=[1, 2])["rows"].tolist() == [40, 159]
    assert "In 119 rows, a lab result is missing" in told(study)


def test_the_forest_has_as_many_trees_as_the_chains():
    table = line()
    table[["shade", "gloss"]] += (
        9 * np.sign(table[["a", "b"]].to_numpy()) * np.sin(3 * table[["c", "d"]].to_numpy())
    )
    contest = small_study(table, trees=25).judged.contest
    chained = sum(forest.count for forest in contest.models["chain"].estimators_.values())
    assert (
        contest.base == "forest" and chained == sum(forest.count for forest in contest.models["forest"]) == 52
    )


def test_a_chain_that_is_a_shortcut_is_said_to_help():
    table = line(1500)
    cure = table[list("abcd")].abs().sum(axis=1)
    study = small_study(
        table.assign(shade=cure, gloss=(cure - 3).abs() + 0.3 * (table["shade"] - table["a"]))
    )
    assert (
        study.findings[1].startswith("Chaining helped 'gloss'")
        and study.chosen.loc["gloss", "model"] == "chain"
    )


def test_unrelated_drifting_series_show_no_skill():
    walks = [np.random.default_rng(seed).normal(size=(300, 5)).cumsum(axis=0) for seed in range(12)]
    assert sum(small_study(pd.DataFrame(walk), [4]).chosen["proven"].item() for walk in walks) <= 1


def test_intervals_hold_after_a_short_drifting_history():
    held, told = [], []
    for seed in range(16):
        noise = np.random.default_rng(seed).normal(size=(400, 3))
        table = pd.DataFrame(lfilter([1], [1, -0.9], noise, axis=0)[50:], columns=["a", "b", "y"])
        study = small_study(table[:50], ["y"])
        scored = study.score(table[50:])
        held.append(table["y"][50:].between(scored["y_lower"], scored["y_upper"]).mean())
        told.append("Its errors drift" in study.findings[2])
    assert np.mean(held) > 0.93 and np.mean(told) > 0.9


def test_intervals_allow_for_errors_that_wander():
    held = []
    for seed in range(12):
        walks = pd.DataFrame(np.random.default_rng(seed).normal(size=(250, 3)).cumsum(axis=0))
        scored = small_study(walks[:200], [2]).score(walks[200:])
        held.append(walks[2][200:].between(scored["2_lower"], scored["2_upper"]).mean())
    assert np.mean(held) > 0.93


def test_one_side_of_a_slow_swing_proves_no_model_better():
    swing = 5 + np.sin(np.linspace(0, 3.8 * np.pi, 100)) + np.random.default_rng(0).normal(0, 0.1, 100)
    tests = paired(swing[80:], np.full(20, 5.0), earlier=swing[:80] - 5)
    assert tests["p_absolute"] < 0.001 and tests["p_drift"] > 0.2


def test_the_papers_protocol_keeps_every_unusual_row_for_testing():
    table = line()
    table.loc[20:34, ["c", "shade"]] += 10
    study = small_study(table, learn_from="normal")
    assert study.errors.loc[("shade", "unusual", "linear"), "rows"] == study.rows["unusual"].sum() >= 15
    assert study.errors.loc[("shade", "unusual", "linear"), "mae"] > 5


def test_with_nothing_held_out_the_figures_are_cross_validated():
    study = small_study(line().assign(shade=lambda t: t["shade"] - t["a"] - 10), test=0, model="forest")
    assert study.summary["r2[shade]"] < 0.05 < study.errors.loc[("shade", "training", "forest"), "r2"]
    assert study.summary[["coverage[shade]", "mape[shade]"]].isna().all() and "In cross-validation" in told(
        study
    )


@pytest.mark.parametrize(
    ("file", "targets"),
    [
        ("slump.csv", ["SLUMP_cm", "FLOW_cm", "Compressive_Strength_Mpa"]),
        ("edm.csv", ["DFlow", "DGap"]),
        ("pulp_fiber.csv", ["Y1", "Y2", "Y3", "Y4"]),
        ("ldpe.csv", ["Conv", "Mn", "Mw", "LCB", "SCB"]),
    ],
)
def test_public_tables(shared, file, targets):
    study = small_study(shared / "data" / file, targets, orders=4)
    assert np.isfinite(study.score(shared / "data" / file)[targets].to_numpy()).all()
    assert study.findings[1].startswith("Chaining") and all(
        len(table.frame) for table in study.tables.values()
    )


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (line(9), {}, "'shade' has 7 results to learn from, and needs 10"),
        (line(), {"show": "a"}, "show must be one of the targets"),
        (line(), {"threshold": 0.5}, "threshold must be"),
        (line(), {"targets": ["shade"], "model": "chain"}, "two targets or more"),
        (line().rename(columns={"gloss": "unusual"}), {"targets": ["unusual"]}, "Rename it"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(qk.InputError, match=message):
        small_study(table, **options)


def test_the_panel_follows_its_targets_and_a_new_threshold_refits_nothing():
    panel = small_study(line(), show="gloss").panel().wait()
    before = panel.result
    panel.controls["Unusual above"].dial.box.value = 1.1
    assert panel.wait().result.judged.contest is before.judged.contest
    assert panel.result.summary["unusual_rows"] > before.summary["unusual_rows"]
    panel.controls["Targets"].choice.value = ("gloss",)
    assert (
        list(panel.wait().result.chosen.index) == ["shade"] and panel.controls["Show"].choice.value == "shade"
    )


@pytest.mark.parametrize("model", ["linear", "MARS", "forest"])
def test_a_wild_reading_is_marked_and_gives_no_wild_prediction(model):
    scored = small_study(line(), model=model).score(line(1).assign(a=1e45)).iloc[0]
    assert scored["unusual"] and 10 < scored["shade"] < 25


def test_a_wild_result_is_pointed_out():
    table = line()
    table.loc[7, "gloss"] = 9999
    assert "'gloss' has 1 result far from the rest, such as 9,999" in told(small_study(table))
