"""MARS against R's earth, a brute-force search and scikit-learn's contract."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman3
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import qualitykit as qk
from qualitykit.methods.prediction.mars_candidates import Factor, term_values
from qualitykit.methods.prediction.mars_passes import deletion_path, grow, prune, term_cost


def friedman(n, seed=0, p=6):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(n, p))
    signal = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return x, signal + rng.normal(size=n)


def error_of(terms, x, y, weights=1):
    roots = np.sqrt(weights * np.ones(len(x)))[:, None]
    columns, y = (
        np.column_stack([term_values(term, x) for term in terms]) * roots,
        y.reshape(len(x), -1) * roots,
    )
    return ((y - columns @ np.linalg.lstsq(columns, y)[0]) ** 2).sum()


@pytest.mark.parametrize(("degree", "passes"), [(1, 2), (2, 1)])
def test_scikit_learns_checks(degree, passes):
    check_estimator(qk.MARS(degree, passes=passes), on_skip=None)


def test_a_grid_search_over_a_pipeline_finds_the_interaction():
    search = GridSearchCV(make_pipeline(StandardScaler(), qk.MARS(passes=2)), {"mars__degree": [1, 2]}, cv=3)
    assert search.fit(*friedman(400)).best_params_ == {"mars__degree": 2} and search.best_score_ > 0.9


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize(
    ("case", "file", "margin"),
    [
        ("concrete", "concrete.csv", 1.03),
        ("debutanizer", "debutanizer.csv", 1.03),
        ("sru_y2", "sru.csv.gz", 1.03),
        ("slump_strength", "slump.csv", 1.1),
    ],
)
def test_as_accurate_as_earth(reference, prepared, case, file, margin, degree):
    earth = reference("mars")[case]
    table = prepared(file)[[*earth["x"], earth["y"]]].dropna()
    x, y = table[earth["x"]].to_numpy(), table[earth["y"]].to_numpy()
    predicted = cross_val_predict(qk.MARS(degree), x, y, cv=PredefinedSplit(np.arange(len(y)) % 5))
    assert np.sqrt(np.mean((y - predicted) ** 2)) < margin * earth[f"degree{degree}"]["cv5_rmse"]


@pytest.mark.parametrize("seed", range(3))
def test_each_forward_step_is_the_best_of_all_least_squares_fits(seed):
    rng = np.random.default_rng(seed)
    x, counts = (
        rng.normal(size=(60, 3)).round(1),
        rng.uniform(1, 2, 60) * 1e6,
    )  # so many that no term is charged for
    y = np.c_[np.abs(x[:, 0]) * x[:, 1], np.sin(2 * x[:, 2])] + rng.normal(0, 0.2, (60, 2))
    y -= np.average(y, axis=0, weights=counts)
    terms = grow(x, y.T, counts, degree=2, max_terms=12, penalty=0, tolerance=0, spacing=(1, 1)).terms
    size = 1
    while size < 10:
        pairs = (
            [(*parent, Factor(column, knot, side)) for side in (1, -1)]
            for parent in terms[:size]
            for column in range(3)
            if len(parent) < 2 and all(factor.column != column for factor in parent)
            for knot in np.unique(x[term_values(parent, x) != 0, column])
        )
        best = min(error_of(terms[:size] + pair, x, y, counts) for pair in pairs)
        size += 1 + (terms[size + 1] == (*terms[size][:-1], terms[size][-1]._replace(side=-1)))
        assert error_of(terms[:size], x, y, counts) == pytest.approx(best, rel=1e-6)


def test_the_backward_pass_is_stepwise_deletion():
    x, y = friedman(200)
    basis = grow(x, (y - y.mean())[None], np.ones(200), degree=2, max_terms=15, penalty=0)
    terms, expected = basis.terms, []
    while terms:
        expected.append(error_of(terms, x, y))
        smaller = [terms[:i] + terms[i + 1 :] for i in range(1, len(terms))]
        terms = min(smaller, key=lambda kept: error_of(kept, x, y), default=[])
    np.testing.assert_allclose(deletion_path(basis)[1], expected[::-1])


def test_pruning_averages_the_nested_fits_by_their_gcv():
    x, y = friedman(90)
    basis = grow(x, (y - y.mean())[None], np.ones(90), degree=2, max_terms=21, penalty=4)
    (order, errors), pruned = deletion_path(basis), prune(basis, 4, 90)
    gcv = errors / 90 / (1 - np.cumsum([term_cost(basis.terms[i], 4) for i in order]) / 90) ** 2
    columns = np.column_stack([term_values(term, x) for term in basis.terms])
    nested = [columns[:, order[:size]] for size in range(1, len(order) + 1)]
    fits = [some @ np.linalg.lstsq(some, y - y.mean())[0] for some in nested]
    average = np.average(fits, axis=0, weights=(gcv.min() / gcv) ** (90 / 8))
    kept = columns[:, pruned.kept]
    np.testing.assert_allclose(pruned.coefficients[:, 0], np.linalg.lstsq(kept, average)[0], atol=1e-7)
    assert ((kept @ pruned.coefficients[:, 0] - average) ** 2).sum() <= gcv.min() / 2
    assert len(pruned.kept) < len(order)


def test_on_small_tables_the_consensus_beats_one_search_and_stays_short():
    errors = []
    for seed in range(5):
        x, y = make_friedman3(2080, noise=0.1, random_state=seed)
        several, one = (qk.MARS(2, passes=passes).fit(x[:80], y[:80]) for passes in (None, 1))
        errors.append([np.std(model.predict(x[80:]) - y[80:]) for model in (several, one)])
        assert len(several.terms_) <= 15
    several, one = np.mean(errors, axis=0)
    assert several < 0.98 * one


def test_the_consensus_ignores_the_order_of_rows():
    x, y = friedman(100)
    assert qk.MARS(2).fit(x, y).equation() == qk.MARS(2).fit(x[::-1], y[::-1]).equation()


@pytest.mark.parametrize("prune", [False, True])
def test_knots_keep_their_distance(prune):
    x = np.arange(200.0)[:, None]
    model = qk.MARS(min_span=15, end_span=30, prune=prune, tolerance=0).fit(x, np.sin(x[:, 0] / 6))
    knots = np.unique([term[0].knot for term in model.terms_[1:] if term[0].side])
    assert len(knots) > 4 and np.diff(knots).min() >= 15 and knots.min() >= 30 and knots.max() <= 169


@pytest.mark.parametrize("n", [100, 900])
def test_whole_weights_are_repeats_and_other_weights_have_no_scale(n):
    x, y = friedman(n)
    repeats = np.random.default_rng(0).integers(0, 4, n)

    def fitted(*rows):
        return qk.MARS(2).fit(*rows).predict(x)

    np.testing.assert_allclose(fitted(x, y, repeats), fitted(x.repeat(repeats, 0), y.repeat(repeats)))
    np.testing.assert_allclose(fitted(x, y, repeats / 7), fitted(x, y, repeats / repeats.sum()))


def test_units_and_origins_change_no_prediction():
    x, y = friedman(500)
    both, scale = np.c_[y, np.abs(x[:, 5] - 0.5) + 0.01 * y], np.array([1e-9, 1e6])
    moved = x * [1e4, 1e-12, 1, 1, 1, 1] + [1e9, 0, 0, -1e6, 0, 0]
    expected = qk.MARS(2).fit(x, both).predict(x)
    np.testing.assert_allclose(
        qk.MARS(2).fit(moved, both * scale).predict(moved) / scale, expected, atol=1e-5
    )
    assert np.std(both[:, 1] - expected[:, 1]) < 0.02


def test_the_equation_reproduces_the_predictions_and_idle_inputs_have_no_importance():
    x, y = friedman(800)
    table = pd.DataFrame(x * 100 - 30, columns=list("abcdef"))
    model = qk.MARS(2).fit(table, pd.Series(y, name="shade"))
    name, formula = model.equation(digits=12).split(" = ")
    np.testing.assert_allclose(
        eval(f"({formula})", {"max": np.maximum, **table}), model.predict(table), atol=1e-7
    )
    assert name == "shade" and model.feature_importances_[5] < 0.005 < model.feature_importances_[:5].min()


def test_awkward_columns():
    rng = np.random.default_rng(0)
    a, flag = rng.normal(size=200), np.arange(200) < 4
    x = np.c_[a, a, np.full(200, 27.2), flag, np.r_[rng.normal(size=199), 1e9]]
    assert len(qk.MARS(2).fit(x, np.full(200, 27.2)).terms_) == 1
    exact = qk.MARS(2).fit(x, 3 * a + 5 * flag)
    assert len(exact.terms_) == 3 and np.allclose(exact.predict(x), 3 * a + 5 * flag)


def test_extrapolation_can_be_levelled_off():
    x = np.linspace(0, 10, 50)[:, None]
    far = [qk.MARS(extrapolate=share).fit(x, 2 * x[:, 0]).predict([[100]])[0] for share in (None, 0.1)]
    assert far == pytest.approx([200, 22])
    assert qk.MARS().fit(x, 2 * x[:, 0]).predict([[20], [100]]) == pytest.approx([40, 40])


def test_threads_change_nothing(monkeypatch):
    x, y = friedman(1000)
    alone = qk.MARS(2).fit(x, y).predict(x)
    monkeypatch.setattr("qualitykit.core.blocks._THREADED_CELLS", 1)
    assert (qk.MARS(2).fit(x, y).predict(x) == alone).all()


@pytest.mark.parametrize(
    "option", [{"degree": 0}, {"penalty": -1}, {"max_terms": 1.5}, {"extrapolate": "far"}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(qk.InputError, match=next(iter(option))):
        qk.MARS(**option).fit(*friedman(30))


def bend():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4))
    return x, np.abs(x[:, 0]) + rng.normal(0, 0.3, 300)


@pytest.mark.parametrize(("low", "high"), [(2, 2), (20, 40), (1, 50)])
def test_batch_sizes_as_weights_do_not_make_it_fit_noise(low, high):
    x, y = bend()
    sizes = np.resize(np.arange(low, high + 1), len(y))
    assert qk.MARS(2).fit(x, y, sizes).terms_ == qk.MARS(2).fit(x, y, sizes / 7).terms_


@pytest.mark.parametrize("stuck", [-999_999, 999_999])
def test_one_stuck_reading_does_not_hide_a_bend(stuck):
    x, y = bend()
    x[0, 0] = stuck
    assert qk.MARS().fit(x, y).score(x[1:], np.abs(x[1:, 0])) > 0.9


def test_the_equation_keeps_the_digits_of_a_target_far_from_zero():
    x, y = bend()
    model = qk.MARS().fit(x, y + 101_325.4)
    assert float(model.equation().split()[2]) == pytest.approx(model.coef_[0], abs=1e-5)
