"""Chain ensembles against scikit-learn's single chains."""

import sys
import threading
import warnings
from itertools import permutations

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import RegressorChain
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import qualitykit as qk
from qualitykit.core.progress import Cancelled, watching
from qualitykit.methods.prediction.forests import Trees


def lab(n=120, targets=4, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 5))
    return x, x @ rng.normal(size=(5, targets)) + rng.normal(0, 0.3, (n, targets))


@pytest.mark.parametrize("train_on", ["true", "predicted"])
@pytest.mark.parametrize("estimator", [Ridge(), None], ids=["ridge", "forest"])
def test_scikit_learns_checks(estimator, train_on):
    check_estimator(qk.ChainEnsemble(estimator, train_on=train_on, orders=2, folds=2, n_jobs=1), on_skip=None)


def test_a_grid_search_over_a_pipeline_with_missing_results():
    x, y = lab(targets=2)
    y[::7, 0] = np.nan
    pipeline = make_pipeline(StandardScaler(), qk.ChainEnsemble(Ridge()))
    search = GridSearchCV(pipeline, {"chainensemble__estimator__alpha": [1e4, 1]}, cv=3).fit(x, y)
    assert search.best_index_ == 1 and search.best_score_ > 0.9


@pytest.mark.parametrize(("train_on", "cv", "models"), [("true", None, 32), ("predicted", KFold(3), 64)])
def test_the_average_of_24_single_chains(train_on, cv, models):
    (x, y), new, base = lab(), lab(20, seed=1)[0], KNeighborsRegressor(weights="distance")
    chains = [
        RegressorChain(base, order=order, cv=cv).fit(x, y).predict(new) for order in permutations(range(4))
    ]
    ensemble = qk.ChainEnsemble(base, train_on=train_on, folds=3).fit(x, y)
    np.testing.assert_allclose(ensemble.predict(new), np.mean(chains, axis=0))
    assert len(ensemble.estimators_) == models and np.ptp(chains, axis=0).mean() > 0.01


def test_the_default_forests_are_as_accurate_as_scikit_learns():
    (x, y), forest = lab(900, targets=2), RandomForestRegressor(30, min_samples_leaf=3, max_features=0.5)
    ours, theirs = (
        np.std(qk.ChainEnsemble(base).fit(x[:300], y[:300]).predict(x[300:]) - y[300:])
        for base in (None, forest)
    )
    assert ours < 1.03 * theirs


@pytest.mark.parametrize("leaf", [1, 7])
def test_a_tree_is_scikit_learns_on_tied_readings_with_weights(leaf):
    (x, y), weights = lab(300), np.random.default_rng(1).integers(0, 4, 300)
    x = np.c_[x.round(1), np.ones(300), x[:, 0] > 2]
    ours, theirs = (
        model.fit(x, y[:, 0], sample_weight=weights).predict(x[weights > 0])
        for model in (Trees(1, leaf), DecisionTreeRegressor(min_samples_leaf=leaf))
    )
    np.testing.assert_allclose(ours, theirs)


def test_trees_that_draw_a_small_part_of_the_rows_still_learn():
    x, y = lab(2000)
    assert Trees(20, 3, drawn=300, random_state=0).fit(x, y[:, 0]).score(x, y[:, 0]) > 0.75


def test_each_distinct_model_is_fitted_once(monkeypatch):
    fits, fit = [], Ridge.fit
    monkeypatch.setattr(Ridge, "fit", lambda *args: fits.append(1) or fit(*args))
    x, y = lab()
    y[3, 1] = np.nan
    qk.ChainEnsemble(Ridge()).fit(x, y)
    assert len(fits) == 32


def test_columns_come_back_by_name():
    x, y = lab(targets=3)
    results = pd.DataFrame(y * [0.01, 1, 100] + [1, 100, 10_000], columns=["a", "b", "c"])
    ensemble = qk.ChainEnsemble(Ridge(), orders=[["c", "a", "b"]]).fit(x, results)
    assert ensemble.target_names_ == ["a", "b", "c"] and ensemble.orders_ == [(2, 0, 1)]
    np.testing.assert_allclose(ensemble.predict(x), results, rtol=0.02)
    shuffled = results[["b", "c", "a"]].astype("Float64").mask(results > results.quantile(0.9))
    assert ensemble.score(x, shuffled) > 0.9


@pytest.mark.parametrize("train_on", ["true", "predicted"])
def test_a_row_with_a_missing_result_still_trains_the_others(train_on):
    x, y = lab(targets=3)
    y[np.arange(120), np.arange(120) % 3] = np.nan  # no row is complete
    ensemble = qk.ChainEnsemble(KNeighborsRegressor(3), train_on=train_on).fit(x, y)
    assert {model.n_samples_fit_ for model in ensemble.estimators_.values()} == {80}
    assert np.isfinite(ensemble.predict(x)).all()


def test_many_targets_get_a_seeded_sample_of_orders():
    x, y = lab(targets=9)
    first, again, other = (
        qk.ChainEnsemble(Ridge(), orders=4, seed=seed).fit(x, y).orders_ for seed in (0, 0, 1)
    )
    assert first == again != other and len(set(first)) == 4


def test_workers_change_nothing():
    x, y = lab(targets=3)
    tree = DecisionTreeRegressor(max_features=2, max_depth=4)
    with joblib.parallel_config(backend="sequential"):
        alone = qk.ChainEnsemble(tree).fit(x, y).predict(x)
    assert (qk.ChainEnsemble(tree, n_jobs=3).fit(x, y).predict(x) == alone).all()


@pytest.mark.parametrize(("head_start", "threaded"), [(60, False), (0, True)])
def test_only_slow_fits_go_to_threads(monkeypatch, head_start, threaded):
    caller, threads, joined, fit = threading.get_ident(), [], threading.Event(), Ridge.fit

    def watched(*args):
        threads.append(threading.get_ident())
        joined.set() if len(threads) > 1 else joined.wait(10 * threaded)
        return fit(*args)

    monkeypatch.setattr("qualitykit.methods.prediction.chain_links._HEAD_START", head_start)
    monkeypatch.setattr(Ridge, "fit", watched)
    qk.ChainEnsemble(Ridge(), n_jobs=2).fit(*lab(targets=2))
    assert threads.count(caller) == (0 if threaded else 3)


@pytest.mark.filterwarnings("error")
def test_a_fit_can_be_cancelled():
    seen = []

    def impatient(doing, done):
        seen.append(done)
        if done > 0.2:
            raise Cancelled

    with watching(impatient), pytest.raises(Cancelled):
        qk.ChainEnsemble(Ridge(), n_jobs=1).fit(*lab())
    assert seen == [i / 32 for i in range(8)]


@pytest.mark.filterwarnings("error")
def test_forests_in_threads_leave_the_users_warnings_as_they_were():
    filters, before, interval = warnings.filters, list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # so that the threads do collide
    try:
        qk.ChainEnsemble(RandomForestRegressor(10), n_jobs=8).fit(*lab(30))
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters is filters and filters == before
    with pytest.warns(ConvergenceWarning):
        qk.ChainEnsemble(Lasso(1e-6, max_iter=1), n_jobs=2).fit(*lab(targets=2))


def test_bad_input_is_named():
    x, y = lab(targets=2)
    with pytest.raises(qk.InputError, match="every target once"):
        qk.ChainEnsemble(Ridge(), orders=[[0, 0]]).fit(x, y)
    with pytest.raises(qk.InputError, match="'b' has no values"):
        qk.ChainEnsemble(Ridge()).fit(x, pd.DataFrame({"a": y[:, 0], "b": np.nan}))
