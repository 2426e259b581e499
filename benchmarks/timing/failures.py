"""`logistic` and `machines`."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LogisticRegression

import qualitykit as qk

from .harness import job, once
from .plants import MILLS, encoded, mill, sensors


def with_statsmodels(x, y):
    return sm.Logit(y, np.c_[np.ones(len(x)), x], check_rank=False).fit(disp=0)


def with_scikit_learn(x, y):
    risk = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(x, y).predict_proba(x)
    weighted = np.c_[np.ones(len(x)), x] * np.sqrt(risk[:, :1] * risk[:, 1:])
    return np.sqrt(np.diag(np.linalg.inv(weighted.T @ weighted)))


def standard_errors(inputs, limit):
    return lambda t: qk.logistic(t, "y", above=limit, test=0).terms, {
        "statsmodels": lambda t: with_statsmodels(inputs(t), t["y"] > limit).bse,
        "scikit-learn": lambda t: with_scikit_learn(inputs(t), t["y"] > limit),
    }


sizes = [(930, 20), (9300, 20), (1_000_000, 20)]
job("logistic", "standard errors", sizes, sensors, *standard_errors(lambda t: t.drop(columns="y"), 1))
job("logistic", "standard errors, mill", MILLS, mill, *standard_errors(encoded, 25))


def arrays(n, p):
    table = sensors(n, p)
    return np.asfortranarray(np.c_[np.ones(n), table.drop(columns="y")]), (table["y"] > 1).to_numpy(float)


def solve(model, xy):
    from qualitykit.methods.likelihood import maximum_likelihood

    return maximum_likelihood(*xy) if model is None else model.fit(xy[0][:, 1:], xy[1])


models = {name: LogisticRegression(C=np.inf, solver=name, tol=1e-6) for name in ("newton-cholesky", "lbfgs")}
models["glum"] = GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=1e-6)
peers = {name: partial(solve, model) for name, model in models.items()}
job("logistic", "the solver alone", sizes[-1:], arrays, partial(solve, None), peers)


def ten_machines(n):
    return mill(n)[["composition", "yarn_count", "y"]].assign(machine=np.random.default_rng(0).choice(10, n))


def eight_fits(table):
    x = encoded(table.drop(columns="machine")).assign(square=table["yarn_count"] ** 2).to_numpy()
    sides = [np.c_[x, table["machine"] > cut] for cut in range(8)]
    return once(lambda y: [with_statsmodels(x, y).llf for x in sides], table["y"].to_numpy() > 25, 511 / 8)


sizes, peers = [(930,), (9300,), (300_000,)], {"511 fits": eight_fits}
job("machines", "mill", sizes, ten_machines, lambda t: qk.machines(t, "y", "machine", above=25).splits, peers)
