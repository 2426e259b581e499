import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from cases import plant
from numpy.testing import assert_allclose
from scipy import signal

import qualitykit as qk
from qualitykit.datasets.nylon_and_iron import planted_iron


@pytest.mark.parametrize("name", ["concrete", "chem_proc_yield"])
def test_agrees_with_r(name, reference, shared):
    expected = reference("second_order")[name]
    result = qk.surface(shared / "data" / f"{name}.csv", expected["y"], expected["x"], reduce=False)
    for ours, theirs in (("estimate", "estimate"), ("se", "se"), ("p", "p_value")):
        assert_allclose(result.terms[ours], [term[theirs] for term in expected["coefficients"]], rtol=1e-6)
    assert_allclose(
        result.summary[["rows", "r2", "r2_adjusted", "sigma"]],
        [expected[figure] for figure in ("n", "r2", "adjusted_r2", "sigma")],
        rtol=1e-6,
    )


@pytest.mark.parametrize("seed", range(8))
def test_agrees_with_least_squares_on_ties_gaps_and_nominals(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"a": rng.integers(0, 4, 80), "b": rng.gamma(2, size=80), "level": rng.choice(list("XYZ"), 80)}
    )
    table = table.mask(rng.random(table.shape) < 0.05).assign(y=rng.normal(size=80))
    result, rows = qk.surface(table, "y", reduce=False, missing="drop"), table.dropna()
    x = np.c_[pd.get_dummies(rows["level"]), rows[["a", "b"]], rows[["a", "b"]] ** 2, rows["a"] * rows["b"]]
    fit = sm.OLS(rows["y"], x.astype(float)).fit()
    assert_allclose(result.rows["predicted"].dropna(), fit.fittedvalues, atol=1e-9)
    assert_allclose(result.terms["uncoded"][["a", "b", "a²", "b²", "a·b"]], fit.params[3:], atol=1e-9)


def test_the_printed_equation_gives_the_scores():
    table = plant()
    result = qk.surface(table, "iron", ["speed", "temp", "machine"], reduce=False)
    code = result.equation.split(" = ")[1].replace("−", "-").replace("²", "**2").replace("·", "*")
    code = re.sub(r"\[(\w+)\]", r".eq('\1')", re.sub(r"(\d) ([a-z])", r"\1*\2", code))
    assert_allclose(eval(code, dict(table.items())), result.score(table)["predicted"], atol=0.01)


def test_iron_gives_back_expression_2():
    months = qk.datasets.iron()
    result = qk.surface(months, "iron", ["x1", "x2"])
    assert months.shape == (36, 12) and result.terms.index[1:].tolist() == ["x1", "x2", "x1²", "x1·x2"]
    assert (abs(result.terms["estimate"] - [737, 46.3, 204.1, -143.9, 188]) < 2 * result.terms["se"]).all()
    assert planted_iron(1, 1) == pytest.approx(1031.5) and result.summary["r2"] == pytest.approx(
        0.74, abs=0.05
    )
    assert result.set_aside["name"].tolist() == ["x2²"] and "same rows" not in result.findings[0]


def test_a_two_level_design_loses_its_squares_and_keeps_its_products():
    x = pd.DataFrame(np.random.default_rng(0).choice([10.0, 20], (40, 3)), columns=list("abc"))
    result = qk.surface(x.assign(y=x["a"] * x["b"]), "y", reduce=False)
    assert result.terms.index[4:].tolist() == ["·".join(pair) for pair in combinations("abc", 2)]
    assert "'a²', 'b²' and 'c²'" in " ".join(result.findings) and result.summary["r2"] == pytest.approx(1)


def test_drift_does_not_pass_for_terms():
    walks = [
        pd.DataFrame(np.random.default_rng(seed).normal(size=(200, 3)).cumsum(axis=0)) for seed in range(10)
    ]
    rates = np.mean(
        [qk.surface(x, 2, reduce=False).terms[["p", "p_drift"]][1:] < 0.05 for x in walks], axis=(0, 1)
    )
    assert rates[0] > 0.4 and rates[1] < 0.07


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        (None, lambda x, e: e),
        ("shape", lambda x, e: e + 0.4 * x**3),
        ("independence", lambda x, e: e + np.sin(np.arange(300) / 20)),
        ("spread", lambda x, e: e * np.exp(x / 2)),
        ("normality", lambda x, e: np.exp(e)),
        ("outliers", lambda x, e: e + 7 * (np.arange(300) == 9)),
    ],
)
def test_each_check_finds_its_flaw(check, spoil):
    x, errors = np.random.default_rng(1).normal(size=(2, 300))
    verdicts = qk.surface(pd.DataFrame({"x": x, "y": 3 * x + spoil(x, errors)}), "y").checks["verdict"]
    assert verdicts[check] == "fails" if check else set(verdicts) == {"passes"}


def test_contours_lie_at_their_labelled_heights():
    result = qk.surface(qk.datasets.iron(), "iron", ["x1", "x2"], contour=["x1", "x2"])
    labels = result.charts["contour"].layers[-1]
    heights = result.score(pd.DataFrame({"x1": labels.x, "x2": labels.y}))["predicted"]
    assert len(heights) > 3
    assert_allclose(heights, [float(text.replace(",", "")) for text in labels.text], atol=1)


def test_too_many_inputs_point_to_drivers():
    with pytest.raises(qk.InputError, match=r"600 inputs.*qk\.drivers"):
        qk.surface(qk.datasets.nylon(), "quality")


def test_a_limit_makes_the_target_pass_or_fail():
    table, inputs = qk.datasets.iron(), ["x1", "x2"]
    limit = table["iron"].median()
    by_hand = qk.surface(table.assign(iron=table["iron"] > limit), "iron", inputs)
    assert_allclose(qk.surface(table, "iron", inputs, above=limit).terms, by_hand.terms)


def test_terms_lost_to_drift_are_not_called_insignificant():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)).cumsum(axis=0), columns=["x", "y"])
    findings = qk.surface(table, "y").findings
    assert "told from drift" in findings[0] and "independent=True" in " ".join(findings)
    assert "x" in qk.surface(table, "y", independent=True).terms.index


@pytest.mark.parametrize(("memory", "least", "most"), [(0.5, 0.93, 0.98), (1, 0.88, 0.99)])
def test_the_interval_of_a_row_covers_later_rows_that_drift(memory, least, most):
    covered = []
    for seed in range(15):
        x, noise = signal.lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(2, 252)))
        table = pd.DataFrame({"x": x, "y": x + noise})
        later = qk.surface(table[:126], "y").score(table[126:])
        covered.append(table["y"][126:].between(later["lower"], later["upper"]).mean())
    assert least < np.mean(covered) < most


def test_the_drift_of_a_long_history_is_that_of_bartlett():
    x, noise = signal.lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=(2, 150_000)))
    model = qk.surface(pd.DataFrame({"x": x, "y": x + noise}), "y", reduce=False).model
    assert model.full.tests(model.kept)[2][1] == pytest.approx((1 + 0.95**2) / (1 - 0.95**2), rel=0.2)


def test_a_table_of_several_blocks_gets_the_fit_of_all_its_rows():
    x, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    table = pd.DataFrame({"x": x, "y": 1e6 + x + noise})
    terms, z = qk.surface(table, "y", reduce=False).terms, (x - x.mean()) / x.std(ddof=1)
    estimates, covariance = np.polyfit(z, table["y"], 2, cov=True)
    np.testing.assert_allclose(terms["estimate"], estimates[::-1], atol=1e-7)
    np.testing.assert_allclose(terms["se"], np.sqrt(np.diag(covariance))[::-1], rtol=1e-6)


def test_a_long_history_may_end_in_a_flat_stretch():
    x = np.random.default_rng(0).normal(size=9000).cumsum()
    result = qk.surface(pd.DataFrame({"x": x, "y": np.where(np.arange(9000) < 3000, x, 0)}), "y")
    assert result.terms["p_drift"].notna().all() and np.isfinite(result.rows["upper"]).all()
