"""`partition`, `drivers`, `surface`, and `predict_quality` with its parts."""

from functools import partial
from itertools import permutations

import numpy as np
import statsmodels.api as sm
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.multioutput import RegressorChain
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import PolynomialFeatures, scale
from sklearn.tree import DecisionTreeRegressor

import qualitykit as qk

from .harness import Timed, job, once, timed_in_r
from .plants import MILLS, lab_results, mill, sensors


def tree(table, depth=4):
    model = DecisionTreeRegressor(max_depth=depth, min_samples_split=20, min_samples_leaf=7)
    return model.fit(table.drop(columns="y"), table["y"])


def rpart(options):
    same = "minsplit = 20, minbucket = 7, cp = 0, maxcompete = 0, maxsurrogate = 0"
    return {"rpart": partial(timed_in_r, call=f"rpart::rpart(y ~ ., d, {same}, {options})")}


sizes, limits = [(126, 600), (1260, 600), (50_000, 600)], {"max_depth": 4, "prune": False}
peers = {"scikit-learn": tree, **rpart("maxdepth = 4, xval = 0")}
job("partition", "unpruned", sizes, sensors, lambda t: qk.partition(t, "y", **limits).splits, peers)
peers = rpart("maxdepth = 3, xval = 10")
job("partition", "defaults, mill", MILLS, mill, lambda t: qk.partition(t, "y").splits, peers)

sizes, drifting = [(126, 600), (1260, 600), (1000, 1000), (20_000, 100)], partial(sensors, memory=0.9)
peers = {"10 trees": lambda t: Timed(10 * once(tree, t).seconds)}
job("drivers", "defaults, drifting", sizes, drifting, lambda t: qk.drivers(t, "y").terms, peers, "other")


sizes, expand = [(126, 3), (1260, 3), (1_000_000, 3)], PolynomialFeatures().fit_transform
peers = {"statsmodels": lambda t: sm.OLS(t["y"], expand(scale(t.drop(columns="y")))).fit().pvalues}
job("surface", "all terms", sizes, sensors, lambda t: qk.surface(t, "y", reduce=False).terms, peers)

sizes, one = [(103, 7), (1511, 19), (20_000, 20), (1_000_000, 20)], partial(lab_results, count=1)
peers = {"earth": partial(timed_in_r, call="earth(x, y, degree = 2)")}
job("MARS", "degree 2", sizes, one, lambda t: qk.MARS(2).fit(t.drop(columns="y"), t["y"]), peers)


def forest(trees):
    return RandomForestRegressor(trees, max_features=0.5, min_samples_leaf=3)


def ensemble(estimator, table):
    x = table.filter(like="x")
    return qk.ChainEnsemble(estimator).fit(x, table.filter(like="y")).predict(x)


def chains(estimator, workers, table):
    x, y = table.filter(like="x"), table.filter(like="y")
    fits = (delayed(RegressorChain(estimator, order=order).fit)(x, y) for order in permutations(range(4)))
    return np.mean([chain.predict(x) for chain in Parallel(workers, prefer="threads")(fits)], axis=0)


sizes = [(1511, 19)]
job(
    "chains",
    "the default forests",
    sizes,
    lab_results,
    partial(ensemble, None),
    {"in threads": partial(chains, forest(30), -1)},
)
for estimator in (forest(10), DecisionTreeRegressor(min_samples_leaf=5), Ridge()):
    peers = {"one by one": partial(chains, estimator, 1), "in threads": partial(chains, estimator, -1)}
    job("chains", type(estimator).__name__, sizes, lab_results, partial(ensemble, estimator), peers)


def lof(table):
    from qualitykit.methods.prediction.lof import fit_lof

    return fit_lof(table.to_numpy(), 10)


sizes = [(1511, 19), (15_110, 19)]
peers = {"scikit-learn": LocalOutlierFactor(10).fit}
job("lof", "10 neighbours", sizes, partial(sensors, target=False), lof, peers)
three, results = partial(lab_results, count=3), ["y", "y1", "y2"]
job("predict_quality", "defaults, findings", sizes, three, lambda t: qk.predict_quality(t, results).findings)
