"""Transforms, the search, models by group, diagnostics and the profiler."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import signal, special
from sklearn.metrics import roc_auc_score
from test_logistic import MODELS, exogenous, generated

import qualitykit as qk
from qualitykit.datasets.spinning_mill import EFFECTS, planted_factors
from qualitykit.methods.failures.calibration import hosmer_lemeshow_p
from qualitykit.methods.failures.roc import paired_areas

TRANSFORMS = {"lot_size": "log", "yarn_count": "reciprocal"}


@pytest.mark.parametrize("name", MODELS)
def test_diagnostics_agree_with_r(name, reference, prepared):
    (file, target, inputs, terms), expected = MODELS[name], reference("logistic")[name]
    result = qk.logistic(
        prepared(file)[[target, *inputs]].dropna(), target, inputs, terms, test=0, cutoff="youden"
    )

    # R takes a square for a variable of its own, and so tests viscosity without it.
    tested = [test for test in expected["lr_drop_one"] if (test["term"],) * 2 not in terms]

    def figures(test):
        return [test["statistic"], test["df"], test["p_value"]]

    assert_allclose(result.calibration.iloc[0, :3], figures(expected["hosmer_lemeshow_quantile"]), rtol=1e-6)
    assert_allclose(result.tests, [*map(figures, tested), figures(expected["lr_overall"])], rtol=1e-6)
    assert_allclose(result.rows["residual"][:5], expected["deviance_residuals_first5"], rtol=1e-6)
    assert_allclose(result.cutoff, expected["youden"]["threshold"], rtol=1e-6)


def test_the_studys_hosmer_lemeshow_p_values():
    assert hosmer_lemeshow_p(3.37, 10, held_out=False) == (8, pytest.approx(0.91, abs=0.005))
    assert hosmer_lemeshow_p(11.4, 10, held_out=True) == (10, pytest.approx(0.33, abs=0.005))


def test_tied_risks_give_one_hosmer_lemeshow_p_in_any_order():
    table = generated(900).assign(a=lambda table: table["a"] > 52)
    ordered, shuffled = (
        qk.logistic(rows, "y", ["a", "m"], test=0) for rows in (table.sort_values("y"), table)
    )
    assert_frame_equal(ordered.calibration, shuffled.calibration, atol=1e-8)
    assert shuffled.calibration.loc["training", "df"] <= 4


def test_calibration_and_the_check_by_level_agree_with_statsmodels():
    table = generated(3000)
    result = qk.logistic(table, "y", ["a", "b"], per="m")
    later, log_odds = table["y"][2100:] * 1.0, special.logit(result.rows["probability"][2100:])
    slope = sm.Logit(later, sm.add_constant(log_odds)).fit(disp=0)
    shift = sm.GLM(later, np.ones(900), sm.families.Binomial(), offset=log_odds).fit()
    expected = [slope.params.iloc[1], slope.bse.iloc[1], shift.params.iloc[0], shift.bse.iloc[0]]
    assert_allclose(result.calibration.loc["held out"].iloc[4:], expected, rtol=1e-5)
    x = exogenous(table[:2100])
    score = (
        sm.GLM(table["y"][:2100] * 1.0, x.iloc[:, :3], sm.families.Binomial())
        .fit()
        .score_test(exog_extra=x.iloc[:, 3:])
    )
    assert_allclose(result.per.test[["score", "df"]], [score[0][0], 2], rtol=1e-5)
    assert "levels of 'm' differ" in repr(result)


def test_transforms_equal_transformed_columns():
    table = generated(800)
    ours = qk.logistic(table, "y", terms=[("a", "b", "b")], transforms={"a": "log", "b": "reciprocal"})
    by_hand = qk.logistic(table.assign(a=np.log(table["a"]), b=1 / table["b"]), "y", terms=[("a", "b", "b")])
    assert_allclose(ours.terms, by_hand.terms, rtol=1e-8)
    assert ours.terms.index[[1, 2, -1]].tolist() == ["log(a)", "1/b", "log(a)·(1/b)²"]
    scored = ours.score(table.head(2).assign(b=[0, 1]))
    assert scored["used"].tolist() == [False, True] and "not above 0" in scored["note"][0]
    with pytest.raises(qk.InputError, match="log of 'a' needs values above 0, and those at index 3 are"):
        qk.logistic(table.assign(a=table["a"].mask(table.index == 3, 0)), "y", transforms={"a": "log"})


def test_costs_give_the_cheapest_cutoff():
    table = generated(20_000)
    results = [
        qk.logistic(table, "y", **rule) for rule in ({"costs": (4, 1)}, {"cutoff": 0.1}, {"cutoff": 0.35})
    ]
    costs = [result.confusion.to_numpy()[2:].ravel() @ [0, 4, 1, 0] for result in results]
    assert results[0].cutoff == 0.2 and np.argmin(costs) == 0


def test_the_paired_test_is_delongs():
    rng = np.random.default_rng(0)
    y = np.r_[np.ones(25), np.zeros(40)]
    first, second = (y + rng.normal(size=(2, 65))).round(1)
    wins = [np.sign(np.subtract.outer(s[y == 1], s[y == 0])) / 2 for s in (first, second)]
    gap = wins[0] - wins[1]
    se = np.sqrt(gap.mean(axis=1).var(ddof=1) / 25 + gap.mean(axis=0).var(ddof=1) / 40)
    assert_allclose(paired_areas(first, second, y), [roc_auc_score(y, first) - roc_auc_score(y, second), se])


def test_the_network_beats_only_a_model_that_lacks_something():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1500, 2)), columns=["a", "b"])
    table["y"] = rng.random(1500) < special.expit(table["a"] + 1.5 * table["a"] * table["b"])
    lacking, whole = (qk.logistic(table, "y", terms=terms).yardstick for terms in ([], [("a", "b")]))
    assert "the network is better" in lacking.finding and abs(whole.test["gain"]) < 0.02
    with pytest.raises(qk.InputError, match="needs held-out rows"):
        _ = qk.logistic(table, "y", test=0).yardstick


def test_models_by_type_recover_table_4(mill):
    flags = planted_factors(mill)[["Comp", "Col", "MF"]] > 0
    names = {
        "LS": "lot_size",
        "TL": "twist_level",
        "RC": "roving_count",
        "YC": "yarn_count",
        "TN": "traveler_number",
    }
    products = {term for effects in EFFECTS.values() for term in effects if " " in term}
    terms = [tuple(names[symbol] for symbol in term.split()) for term in sorted(products)]
    result = qk.logistic(
        mill.join(flags),
        "breaks",
        [*flags, *names.values()],
        terms,
        by="machine_type",
        test=0,
        above=25,
        transforms=TRANSFORMS,
    )
    symbols = ["1", *flags, *names, *sorted(products)]
    for kind, effects in EFFECTS.items():
        found = result.side_by_side.set_axis(symbols)[[f"{kind}: coded", f"{kind}: se"]].dropna()
        z = (found.iloc[:, 0] - [effects.get(symbol, 0) for symbol in found.index]) / found.iloc[:, 1]
        assert set(effects) <= set(z.index) and z.abs().max() < 3.3 and (z**2).mean() < 2
    assert result.side_by_side.loc["roving_count·(1/yarn_count)", "p_differ"] < 0.01


def test_each_group_is_the_model_of_its_own_rows():
    table = generated(1500)
    table.loc[:2, "m"] = ["rare", "rare", None]
    result = qk.logistic(table, "y", by="m", group="B")
    alone = qk.logistic(table[table["m"] == "B"], "y", ["a", "b"])
    assert_allclose(
        result.terms.filter(like="B: ", axis=0)[["estimate", "se"]],
        alone.terms[["estimate", "se"]],
        rtol=1e-6,
    )
    assert_frame_equal(result.rows[table["m"] == "B"], alone.rows, rtol=1e-6)
    assert result.rows["note"][:3].tolist() == ["no model for m = rare"] * 2 + ["no value of 'm'"]
    assert set(table["m"].iloc[result.charts["residuals"].layers[0].rows]) == {"B"}
    scored = result.score(table.set_axis([0] * 1500))
    assert_allclose(scored["probability"], result.rows["probability"])
    assert scored["note"].iloc[0] == "its 'm' has no model" and len(result.score(table.head(0))) == 0
    assert result.summary["deviance"] > alone.summary["deviance"] and result._repr_html_()


def searchable(n, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde"))
    return table.assign(color=rng.choice(list("PQRSTUVW"), n)), rng


def test_the_search_finds_products_and_groups_and_keeps_their_parts():
    table, rng = searchable(6000, 0)
    odds = (
        0.7 * table["a"] * table["b"]
        + 0.3 * table["a"] * table["b"] ** 2
        + table["color"].isin(["Q", "T", "U"])
    )
    result = qk.logistic(table.assign(y=rng.random(6000) < special.expit(odds - 0.5)), "y", select=True)
    assert set(result.terms.index[1:]) == {"a", "b", "b²", "a·b", "a·b²", "color[Q, T and U]"}
    assert result.steps["validated_deviance"].iloc[-1] < result.summary["null_deviance"]
    assert_allclose(result.score(table[["a", "b", "color"]])["probability"], result.rows["probability"])


def test_the_search_seldom_chooses_noise_and_keeps_what_was_asked_for():
    tables = [
        table.assign(y=rng.random(300) < 0.4) for table, rng in (searchable(300, seed) for seed in range(60))
    ]
    results = [qk.logistic(table, "y", select=True) for table in tables]
    assert sum(len(result.terms) > 1 for result in results) <= 6
    assert "found no input" in repr(min(results, key=lambda result: len(result.terms)))
    assert {"c", "d", "c·d"} <= set(qk.logistic(tables[0], "y", terms=[("c", "d")], select=True).terms.index)


def test_the_search_never_sees_held_out_rows_and_keeps_those_with_an_unchosen_level():
    table, rng = searchable(1000, 1)
    table["y"] = rng.random(1000) < special.expit(table["a"])
    spoiled = table.assign(
        y=table["y"].where(table.index < 700, table["e"] > 0),
        color=table["color"].where(table.index < 990, "new"),
    )
    ours, theirs = (qk.logistic(rows, "y", select=True) for rows in (table, spoiled))
    assert_frame_equal(ours.terms, theirs.terms)
    assert theirs.rows["used"].all()


def test_a_profile_is_the_score_of_its_settings(mill):
    inputs, terms = ["lot_size", "roving_count", "yarn_count", "color"], [("roving_count", "yarn_count")]
    result = qk.logistic(
        mill, "breaks", inputs, terms, above=25, transforms=TRANSFORMS, at={"roving_count": 556}
    )
    profile = result.profile({"color": "ecru"})
    assert profile.settings["lot_size"] == mill["lot_size"][:7036].median()
    for name in ("yarn_count", "color"):
        curve = profile.curve(name)
        rows = pd.DataFrame({**profile.settings, name: curve.index})
        assert_allclose(curve.iloc[:, :3], result.score(rows).iloc[:, :3])
    assert "only ran from" in result.profile({"yarn_count": 90}).prediction["outside"].item()
    assert "has not seen color = pink" in repr(result.profile({"color": "pink"}))
    with pytest.raises(qk.InputError, match="must be a number above 0"):
        repr(result.profile({"lot_size": -1}))


def test_trials_are_where_the_plant_never_ran():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(size=(3000, 3)), columns=list("abc")).query("a + b < 1.2")
    result = qk.logistic(table.assign(y=rng.random(len(table)) < 0.5), "y", terms=[("a", "b")])
    settings = dict(part.split(" = ") for part in result.profile().trials()["trial"][0].split(", "))
    assert set(settings) == {"a", "b"} and min(map(float, settings.values())) > 0.9
    assert result.profile({"a": 0.95, "b": 0.95}).prediction["outside"].item()
    assert not result.profile({"a": 0.95, "b": 0.1}).prediction["outside"].item()


def test_idle_drifting_inputs_do_not_hide_the_spells_from_the_check_by_level():
    rng, claims = np.random.default_rng(0), 0
    for _ in range(30):
        signals = signal.lfilter([0.44], [1, -0.9], rng.normal(size=(300, 13)), axis=0)
        runs = pd.DataFrame(signals[:, 1:]).assign(
            failed=1.5 * signals[:, 0] + rng.logistic(size=300) > 0,
            machine=rng.permutation(np.arange(15) % 8).repeat(20),
        )
        claims += qk.logistic(runs, "failed", list(range(12)), per="machine", test=0).per.test["p"] < 0.05
    assert claims <= 3
