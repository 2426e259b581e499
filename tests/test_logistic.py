import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve

import qualitykit as qk
from qualitykit.analyses.failures import risk_model
from qualitykit.core.unbuilt import Unbuilt
from qualitykit.methods.likelihood import Separation, independent_columns, maximum_likelihood

MAIN = "press_type ink_type press_speed viscosity ink_temperature humidity ink_pct hardener current_density".split()  # noqa: SIM905
MODELS = {
    "bands_main": ("cylinder_bands.csv", "band", MAIN, []),
    "secom": ("secom.csv.gz", "fail", ["s060", "s104", "s511", "s022", "s130"], []),
    "bands_second_order": (
        "cylinder_bands.csv",
        "band",
        ["press_type", "press_speed", "viscosity", "ink_pct"],
        [("viscosity", "viscosity"), ("press_speed", "ink_pct")],
    ),
}


def generated(n, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"a": rng.normal(50, 5, n), "b": rng.gamma(2, 1, n), "m": rng.choice(list("ABC"), n)}
    )
    log_odds = 0.2 * (table["a"] - 50) - 0.4 * table["b"] + (table["m"] == "C")
    return table.assign(y=rng.random(n) < special.expit(log_odds))


def exogenous(table):
    return sm.add_constant(pd.get_dummies(table[["a", "b", "m"]], drop_first=True, dtype=float))


def assert_coefficients(terms, expected):
    assert_allclose(
        terms[["estimate", "se", "p"]], [[c["estimate"], c["se"], c["p_value"]] for c in expected], rtol=1e-6
    )


@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_r(name, reference, prepared):
    (file, target, inputs, terms), expected = MODELS[name], reference("logistic")[name]
    table = prepared(file)[[target, *inputs]].dropna()
    result = qk.logistic(table, target, inputs, terms, test=0)
    corner = expected["closest_to_corner"]
    figures = {key: expected[key] for key in ("deviance", "null_deviance", "auc")}
    figures |= {"auc_se": expected["auc_delong_se"], "cutoff": corner["threshold"]}
    figures |= {key: corner[key] for key in ("sensitivity", "specificity")}
    assert_allclose(result.summary[list(figures)], list(figures.values()), rtol=1e-6)
    first = [[row["p"], row["lower95"], row["upper95"]] for row in expected["predictions_first5"]]
    assert_allclose(result.score(table.head())[["probability", "lower", "upper"]], first, rtol=1e-6)
    # R multiplies raw columns and qualitykit centred ones, so only the products' own coefficients coincide.
    assert_coefficients(result.terms[-len(terms) :], expected["coefficients"][-len(terms) :])
    raw = table.assign(**{"*".join(term): table[term[0]] * table[term[1]] for term in terms})
    assert_coefficients(qk.logistic(raw, target, test=0).terms, expected["coefficients"])
    judged = np.arange(len(table)) % 5 == 4
    later = qk.logistic(pd.concat([table[~judged], table[judged]]), target, inputs, terms, test=judged.mean())
    assert_allclose(later.summary["auc"], expected["test_auc"], rtol=1e-6)


@pytest.mark.parametrize("n", [200, 3000, 60_000])
def test_agrees_with_statsmodels_and_scikit_learn(n):
    table = generated(n, seed=n)
    result, train, test = qk.logistic(table, "y"), table[: n * 7 // 10], table[n * 7 // 10 :]
    theirs = sm.Logit(train["y"], exogenous(train)).fit(disp=0, tol=1e-12)
    assert_allclose(result.terms[["estimate", "se"]], np.c_[theirs.params, theirs.bse], rtol=1e-6)
    assert_allclose(result.terms["p"], theirs.pvalues, rtol=1e-4)
    assert_allclose(result.terms[["lower", "upper"]], np.exp(theirs.conf_int()), rtol=1e-6)
    risk = theirs.predict(exogenous(test))
    assert_allclose(result.summary["auc"], roc_auc_score(test["y"], risk))
    false, caught, cutoffs = roc_curve(train["y"], theirs.predict())
    closest = cutoffs[np.argmin(false**2 + (1 - caught) ** 2)]
    assert ((theirs.predict() >= closest) == result.rows["flagged"][: len(train)]).all()
    expected = confusion_matrix(test["y"], risk >= result.cutoff, labels=[True, False])
    assert result.confusion.to_numpy()[2:].tolist() == expected.tolist()


def test_held_out_rows_are_the_latest_and_teach_nothing():
    table = generated(500).assign(day=pd.date_range("2024-01-01", periods=500)[::-1])
    table.loc[::3, "a"] = np.nan
    result, spoiled = qk.logistic(table, "y"), table.copy()
    spoiled.loc[:149, "a"] += 100
    assert result.rows["held_out"].tolist() == [True] * 150 + [False] * 350
    assert (
        qk.logistic(spoiled, "y").terms.equals(result.terms)
        and qk.logistic(spoiled, "y").cutoff == result.cutoff
    )


def test_a_machine_that_always_fails_gets_a_finite_significant_estimate():
    table = pd.DataFrame({"machine": ["A", "B"] * 40 + ["C"] * 20, "failed": [0, 0, 1, 1] * 20 + [1] * 20})
    result = qk.logistic(table, "failed", test=0)
    assert result.terms.loc["machine[C]", "odds_ratio"] == pytest.approx(41, rel=1e-6)
    assert result.terms.loc["machine[C]", "p"] < 0.001 and "machine = C failed in 20 of 20 rows" in repr(
        result
    )


def test_firth_agrees_with_a_direct_search(reference, prepared):
    table = prepared("cylinder_bands.csv")[["paper_type", "press_speed", "band"]].dropna()
    table["press_speed"] /= 1000
    result = qk.logistic(table, "band", test=0)
    x = np.c_[np.ones(len(table)), pd.get_dummies(table["paper_type"], drop_first=True), table["press_speed"]]

    def loss(coefficients):
        p = special.expit(x @ coefficients)
        return (
            -stats.bernoulli.logpmf(table["band"], p).sum()
            - np.linalg.slogdet(x.T * (p * (1 - p)) @ x)[1] / 2
        )

    def search(function, size):
        return optimize.minimize(function, np.zeros(size), method="BFGS", jac="3-point", tol=1e-7)

    best = search(loss, 4)
    held = [search(lambda free, j=j: loss(np.insert(free, j, 0)), 3).fun for j in range(4)]
    assert_allclose(result.terms["estimate"], best.x, rtol=1e-5)
    assert_allclose(result.terms["p"], stats.chi2.sf(2 * (np.array(held) - best.fun), 1), rtol=1e-4)
    failures = reference("logistic")["separation"]["paper_type"]["super"][0]
    assert f"super failed in {failures} of {failures} rows" in repr(
        qk.logistic(prepared("cylinder_bands.csv"), "band", ["paper_type"], test=0)
    )


def test_separation_is_found_exactly_when_a_linear_program_finds_it():
    verdicts = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        n = rng.integers(8, 60)
        x = np.c_[np.ones(n), rng.standard_t(2, (n, 2)).round(seed % 3), rng.random((n, 2)) < 0.2]
        y = (rng.random(n) < special.expit(x @ rng.normal(size=5))) * 1.0
        if 0 < y.sum() < n and independent_columns(x[:, 1:]).all():
            signed = x * (2 * y - 1)[:, None]
            separable = (
                optimize.linprog(-signed.sum(axis=0), -signed, np.zeros(n), bounds=(-1, 1)).fun < -1e-7
            )
            assert isinstance(maximum_likelihood(x, y), Separation) == separable, seed
            verdicts.append(separable)
    assert 0.2 < np.mean(verdicts) < 0.8


def test_speeds_near_ten_thousand_and_their_square_converge():
    rng = np.random.default_rng(0)
    z = rng.normal(size=3000)
    table = pd.DataFrame({"speed": 10_000 + 20 * z, "y": rng.random(3000) < special.expit(z**2 - 1)})
    square = qk.logistic(table, "y", terms=[("speed", "speed")], test=0).terms.loc["speed²"]
    assert abs(square["estimate"] - 1 / 400) < 3 * square["se"] < 1 / 1000


def test_a_redundant_input_is_named_and_changes_nothing():
    table = generated(400)
    result = qk.logistic(table.assign(total=table["a"] + table["b"]), "y")
    assert_allclose(result.terms, qk.logistic(table, "y").terms)
    assert "'total'" in repr(result)


@pytest.mark.parametrize(
    ("good", "bad", "event"),
    [(False, True, "True"), (-1, 1, "1"), (0.0, 1.0, "1"), ("ok", "band", "ok"), (2, 3, "2")],
)
def test_the_event_is_true_or_one_or_else_the_rarer_level(good, bad, event):
    table = generated(200).assign(y=[good, bad, bad, bad] * 50)
    assert f"y = {event}" in qk.logistic(table, "y").findings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "a"}, "above= or below="),
        ({"target": "m"}, "3 levels.*event="),
        ({"target": "a", "above": 1000}, "No row has a above 1,000"),
        ({"target": "m", "event": "Z"}, "never 'Z'"),
        ({"target": "y", "inputs": ["a", "y"]}, "is the target"),
        ({"target": "y", "terms": [("a", "z")]}, "terms uses 'z'"),
        ({"target": "y", "cutoff": 50}, "cutoff"),
        ({"target": "y", "test": 30}, "test must be a share"),
    ],
)
def test_errors_name_the_remedy(options, message):
    with pytest.raises(qk.InputError, match=message):
        qk.logistic(generated(100), **options)


def test_training_figures_never_stand_in_for_held_out_ones():
    table = generated(200)
    table.loc[140:, "y"] = False
    result = qk.logistic(table, "y")
    assert np.isnan(result.summary["auc"]) and "all had one outcome" in result.findings[0]


def test_p_values_allow_for_drift_and_withheld_when_terms_outnumber_failures():
    rng = np.random.default_rng(2)
    walks = pd.DataFrame(rng.normal(size=(600, 3)).cumsum(axis=0), columns=["a", "b", "y"])
    result = qk.logistic(walks, "y", above=walks["y"].median(), test=0)
    assert result.terms["p"][1:].min() < 1e-3 and "for drift (see p_drift), none stands out" in repr(result)
    wide = pd.DataFrame(rng.normal(size=(100, 30))).assign(y=np.arange(100) % 10 == 0)
    assert qk.logistic(wide, "y").terms["p"].isna().all()


def test_machines_nested_in_lines_keep_their_reference():
    rng = np.random.default_rng(0)
    machine = rng.choice(list("ABCD"), 3000)
    table = pd.DataFrame({"line": np.where(machine < "C", "one", "two"), "machine": machine})
    result = qk.logistic(table.assign(y=rng.random(3000) < np.where(machine == "D", 0.6, 0.2)), "y")
    assert result.terms["odds_ratio"][1:].round().to_dict() == pytest.approx(
        {"machine[B]": 1, "machine[C]": 1, "machine[D]": 6}, rel=0.2
    )
    assert result.set_aside["name"].tolist() == ["line[two]"]


def test_a_limit_on_float32_readings_is_strict():
    table = generated(300).assign(y=np.float32([0.1, 0.2, 0.3] * 100))
    assert qk.logistic(table, "y", above=0.2).rows["event"].sum() == 100


def test_large_separated_models_get_nearly_the_exact_p_values(monkeypatch):
    table = generated(300).assign(y=lambda table: table["y"] | (table["m"] == "C"))
    exact = qk.logistic(table, "y").terms["p"]
    monkeypatch.setattr("qualitykit.methods.failures.firth._MOST_EXACT_WORK", 0)
    assert_allclose(np.log(qk.logistic(table, "y").terms["p"]), np.log(exact), rtol=0.05, atol=0.01)


def test_gaps_that_give_the_answer_away_are_named(shared):
    assert "gaps may give the answer away" in repr(
        qk.logistic(shared / "data" / "cylinder_bands.csv", "band_type", ["ink_pct", "wax"])
    )


def test_a_matrix_built_in_stretches_gives_the_same_model(monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"speed": rng.normal(size=60_000), "machine": rng.integers(12, size=60_000)})
    table = table.assign(hall=table["machine"] < 6, y=table["speed"] + rng.logistic(size=60_000) > 1)
    options = {"nominal": ["machine"], "per": "speed", "test": 0.1}
    whole = qk.logistic(table, "y", **options)
    monkeypatch.setattr(risk_model, "MOST_CELLS", 100)
    lean = qk.logistic(table, "y", **options)
    assert isinstance(lean.model.matrix(slice(None)), Unbuilt) and lean.model.aliased == ["hall[True]"]
    assert lean.findings == whole.findings
    for name in ("terms", "tests", "calibration"):
        assert_allclose(getattr(lean, name), getattr(whole, name), rtol=1e-7, atol=1e-12)


def test_levels_that_are_inputs_leave_nothing_to_test_on_a_long_table():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"speed": rng.normal(size=210_000), "press": rng.integers(3, size=210_000)})
    table["y"] = table["speed"] + table["press"] / 2 + rng.logistic(size=210_000) > 1
    result = qk.logistic(table, "y", nominal=["press"], per="press", test=0)
    x = np.c_[np.ones(210_000), table["speed"], table["press"] == 1, table["press"] == 2]
    theirs = sm.Logit(table["y"], x).fit(disp=0)
    assert_allclose(result.terms[["estimate", "se"]], np.c_[theirs.params, theirs.bse], rtol=1e-6)
    assert result.per.test["df"] == 0
