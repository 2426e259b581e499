import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate
from sklearn.decomposition import PCA

import qualitykit as qk
from qualitykit.methods.limits import counted_limit, q_fitted

FILES = {
    "tep": "tep/d00.csv.gz",
    "ldpe": "ldpe.csv",
    "cylinder_bands": "cylinder_bands.csv",
    "secom": "secom.csv.gz",
}


def correlated(rng, n, p, noise=None):
    mixing = np.random.default_rng(0).normal(size=(4, p))
    return pd.DataFrame(rng.normal(size=(n, 4)) @ mixing + (noise or rng.normal)(size=(n, p)))


@pytest.mark.parametrize("name", FILES)
def test_agrees_with_r(name, reference, prepared):
    expected = reference("pca")[name]
    whole = prepared(FILES[name])[expected["columns"]]
    table = whole.fillna(whole.median()) if name == "secom" else whole.dropna().head(expected["n"])
    for limits in expected["limits"]:
        result = qk.pca(table, components=expected["k"], alpha=limits["alpha"], limits="textbook")
        found = result.limits["limit"][["t2", "q", "t2_new"]]
        assert_allclose(
            found, [limits[key] for key in ("t2_beta", "q_jackson_mudholkar", "t2_new")], rtol=1e-6
        )
        assert result.rows[["t2_high", "q_high"]].sum().tolist() == [
            limits["train_over_t2_beta"],
            limits["train_over_q"],
        ]
    assert_allclose(result.eigenvalues, expected["eigenvalues"], rtol=1e-6, atol=1e-9)
    assert_allclose(result.summary["explained"], expected["explained"], rtol=1e-6)
    assert_allclose(
        result.rows[["t2", "q"]].head(10).T, [expected["t2_first10"], expected["q_first10"]], rtol=1e-6
    )
    assert_allclose(result.rows.filter(like="PC").iloc[0].abs(), np.abs(expected["scores_row1"]), rtol=1e-6)
    if "loadings" in expected:
        assert_allclose(
            result.loadings.iloc[:, :3].abs(), np.abs(list(expected["loadings"].values())), atol=1e-6
        )
    if "new" in expected:
        assert_allclose(
            result.score(whole.tail(4))[["t2", "q"]].T,
            [expected["new"]["t2"], expected["new"]["q"]],
            rtol=1e-6,
        )


def test_secom_as_it_comes_is_prepared_like_the_reference(reference, shared):
    table = qk.read(shared / "data" / "secom.csv.gz").drop(columns="label")
    assert_allclose(qk.pca(table).eigenvalues, reference("pca")["secom"]["eigenvalues"], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(("n", "p"), [(300, 12), (30, 80), (20, 20), (70_000, 35)])
def test_agrees_with_scikit_learn(n, p):
    table = correlated(np.random.default_rng(n), n, p)
    result, z = qk.pca(table, components=3), ((table - table.mean()) / table.std()).to_numpy()
    theirs = PCA(3, svd_solver="full").fit(z)
    scores = theirs.transform(z)
    residuals = z - theirs.inverse_transform(scores)
    assert len(result.eigenvalues) == p
    assert_allclose(result.eigenvalues[:3], theirs.explained_variance_)
    assert_allclose(result.rows["t2"], (scores**2 / theirs.explained_variance_).sum(axis=1), rtol=1e-6)
    assert_allclose(result.rows["q"], (residuals**2).sum(axis=1), rtol=1e-6)
    assert_allclose(result.terms["explained"], 1 - residuals.var(axis=0, ddof=1), rtol=1e-6)


def test_two_levels_count_as_zero_and_one(mill):
    coded = mill.assign(spinning=(mill["spinning"] == "singled") * 1.0)
    assert_allclose(qk.pca(mill).loadings, qk.pca(coded).loadings, atol=1e-10)
    with pytest.raises(qk.InputError, match=r"'color'.*more than two levels"):
        qk.pca(mill, ["color", "lot_size"])


def test_components_are_capped_at_the_rank():
    table = correlated(np.random.default_rng(1), 50, 3).assign(copy=lambda table: table[0] * 2)
    result = qk.pca(table, components=4)
    assert result.summary["components"] == 3 and not result.rows["q_high"].any()
    assert "Kept 3, not the 4" in repr(result) and "Q has no limit" in repr(result)


def test_a_new_row_that_breaks_an_exact_relation_is_flagged():
    table = correlated(np.random.default_rng(1), 50, 3).assign(copy=lambda table: table[0] * 2)
    scored = qk.pca(table, components=3).score(table.head(2).assign(copy=[table["copy"][0], 99]))
    assert scored["q_high"].tolist() == [False, True]


@pytest.mark.parametrize("noise", ["normal", "exponential"])
def test_limits_hold_on_fresh_rows_with_nearly_as_many_tags_as_rows(noise):
    rng = np.random.default_rng(2)
    fresh = correlated(rng, 1500, 86, getattr(rng, noise))
    histories = (correlated(rng, 100, 86, getattr(rng, noise)) for _ in range(30))
    rates = np.mean(
        [qk.pca(history).score(fresh)[["t2_high", "q_high"]].mean() for history in histories], axis=0
    )
    assert ((rates > 0.003) & (rates < 0.018)).all()


def test_a_stable_skewed_process_is_flagged_at_the_stated_rate_and_an_upset_is_not_absorbed():
    rng = np.random.default_rng(3)
    assert qk.pca(correlated(rng, 4000, 10, rng.lognormal)).rows["q_high"].mean() == pytest.approx(
        0.01, abs=0.002
    )
    table = correlated(rng, 4000, 10)
    table.iloc[2000:2150] += rng.normal(0, 4, (150, 10))
    result = qk.pca(table, components=4)
    assert result.rows["q_high"][2000:2150].mean() > 0.85 and "not stable" in repr(result)


def test_the_ellipse_covers_its_share_of_a_five_component_model():
    result = qk.pca(correlated(np.random.default_rng(4), 5000, 10), components=5, alpha=0.05, axes=(1, 3))
    points, ellipse = result.charts["scores"].layers
    inside = (points.x / ellipse.x.max()) ** 2 + (points.y / ellipse.y.max()) ** 2 <= 1
    assert inside.mean() == pytest.approx(0.95, abs=0.01)


def test_limits_name_their_formula_and_phase():
    limits = qk.pca(correlated(np.random.default_rng(5), 60, 8), components=3).limits
    assert "Beta(1.5, 28)" in limits.loc["t2", "formula"] and limits.loc["t2", "phase"] == "I"
    assert "F(3, 57)" in limits.loc["t2_new_textbook", "formula"] and limits.loc["t2_new", "phase"] == "II"


@pytest.mark.parametrize("alpha", [0.05, 0.01, 0.001, 0.0001])
@pytest.mark.parametrize("weights", [[3] + [0.1] * 60, [3, 2] + [0.1] * 200, 1 / np.arange(1, 100)])
def test_the_q_limit_is_right_when_h0_is_negative(alpha, weights):
    weights = np.array(weights)
    limit = q_fitted(weights, alpha)

    def imhof(u):
        return (
            np.sin((np.arctan(weights * u).sum() - limit.value * u) / 2)
            / u
            * np.exp(-np.log1p((weights * u) ** 2).sum() / 4)
        )

    assert "h₀ = -" in limit.formula
    assert 0.5 + integrate.quad(imhof, 0, 30, limit=2000)[0] / np.pi == pytest.approx(alpha, rel=0.12)


@pytest.mark.parametrize("rows", [150, 6000])
@pytest.mark.parametrize("real", [1, 4])
def test_both_ways_of_counting_find_the_planted_components(rows, real):
    rng = np.random.default_rng(rows + real)
    table = pd.DataFrame(
        rng.normal(size=(rows, real)) @ rng.choice([-1, 1], (real, 24)) + rng.gamma(2, 0.7, (rows, 24))
    )
    assert [qk.pca(table, components=rule).summary["components"] for rule in ("auto", "cv")] == [real, real]


def test_cross_validation_predicts_each_reading_without_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 6)) + rng.normal(size=(200, 6))
    errors = np.zeros(3)
    for block in np.array_split(np.arange(200), 10):
        others = np.delete(x, block, axis=0)
        z, loadings = (
            (x[block] - others.mean(axis=0)) / others.std(axis=0, ddof=1),
            np.linalg.eigh(np.corrcoef(others.T))[1][:, ::-1],
        )
        errors[0] += (z**2).sum()
        for k, j in np.ndindex(2, 6):
            scores = np.linalg.lstsq(np.delete(loadings[:, : k + 1], j, axis=0), np.delete(z, j, axis=1).T)[0]
            errors[k + 1] += ((z[:, j] - loadings[j, : k + 1] @ scores) ** 2).sum()
    assert_allclose(qk.pca(pd.DataFrame(x)).counts["validated_error"][:2], errors[1:] / errors[0])


def test_a_limit_beyond_the_data_holds_on_average():
    rng = np.random.default_rng(7)
    limits = np.array([counted_limit(rng.exponential(size=200), 0.001).value for _ in range(3000)])
    assert np.exp(-limits).mean() == pytest.approx(0.001, rel=0.25)


@pytest.mark.parametrize("color", ["machine", "date", "breaks", "run", "spinning"])
def test_scores_take_their_colour_from_any_column(mill, color):
    groups = qk.pca(mill, color=color).charts["scores"].layers[0].groups
    assert 2 <= len(groups.names) <= 7 and len(groups.codes) == len(mill) and groups.label == color


def test_scattered_gross_errors_are_not_taken_for_a_heavy_tail():
    table = correlated(np.random.default_rng(8), 1000, 20)
    table.iloc[::25, 7] += 25
    assert qk.pca(table, components=4).rows["q_high"][::25].all()


@pytest.mark.parametrize("n, alpha", [(99, 0.01), (150, 0.995), (777, 0.05), (80_000, 0.01), (80_000, 1e-4)])
def test_a_counted_limit_is_weibulls_quantile(n, alpha):
    values = np.random.default_rng(n).exponential(size=n)
    for distances in (values, values.round(1), values + 9 * (np.arange(n) % 50 == 0)):
        expected = np.quantile(distances, 1 - alpha, method="weibull")
        assert counted_limit(distances, alpha).value == pytest.approx(expected, rel=1e-9)


def test_components_among_unrelated_drifting_columns_are_not_called_real():
    rng = np.random.default_rng(0)
    walks = [pd.DataFrame(rng.normal(size=(150, 12)).cumsum(axis=0)) for _ in range(20)]
    assert sum("none can be told from chance" in repr(qk.pca(table)) for table in walks) >= 17
    shared = walks[0].add(5 * rng.normal(size=150).cumsum(), axis=0)
    assert "1 component above chance" in repr(qk.pca(shared))
