"""`monitor`, `soft_sensor`, their `score`, and `align`."""

from contextlib import redirect_stdout
from functools import cache, partial

import numpy as np
import pandas as pd
from ikpls import numpy as ikpls
from ikpls.fast_cross_validation.numpy import PLS
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import StandardScaler

import qualitykit as qk

from .harness import job
from .patterns import distances
from .plants import encoded, sensors


def scorer(baseline):
    scaler = StandardScaler()
    model = PCA(5, svd_solver="covariance_eigh").fit(scaler.fit_transform(baseline))
    return lambda new: distances(z := scaler.transform(new), model.transform(z), model.explained_variance_)


def counted_alarms(baseline, new, alpha=0.01):
    """The alarms in `new`, under limits that are counted on five held-out blocks."""
    x = baseline.to_numpy()
    held_out = np.hstack([scorer(x[train])(x[test]) for train, test in KFold(5).split(x)])
    limits = np.quantile(held_out, 1 - alpha / 2, axis=1, keepdims=True)
    return np.array(scorer(x)(new.to_numpy())) / limits


def on_thirds(work):
    return lambda table: work(table[: len(table) // 3], table[len(table) // 3 :])


sizes, drifting = [(1500, 52), (15_000, 52), (300_000, 52)], partial(sensors, memory=0.9, target=False)
ours, theirs = on_thirds(lambda old, new: qk.monitor(old, components=5).score(new)), on_thirds(counted_alarms)
job("monitor", "PCA: learn a third, score the rest", sizes, drifting, ours, {"scikit-learn": theirs})
ours = on_thirds(lambda old, new: qk.monitor(old).score(new))
peers = {"scikit-learn": lambda t: theirs(encoded(t))}
job("monitor", "the same by default, messy", sizes, partial(drifting, messy=True), ours, peers, "more")


def with_a_loop(table):
    x, y = table.drop(columns="y").to_numpy(), table["y"].to_numpy()
    return np.argmax([cross_val_score(PLSRegression(k), x, y, cv=KFold(10)).mean() for k in range(1, 16)])


def with_ikpls(table):
    x, y, n = table.drop(columns="y").to_numpy(), table[["y"]].to_numpy(), len(table)
    with redirect_stdout(None):  # it prints a line whatever its verbosity
        errors = PLS(algorithm=2).cross_validate(
            x, y, 15, np.arange(n) * 10 // n, lambda y, fit: ((fit - y) ** 2).sum((1, 2)), n_jobs=1, verbose=0
        )
    return ikpls.PLS(algorithm=2).fit(x, y, int(np.argmin(sum(errors.values()))) + 1)


sizes = [(500, 20), (5000, 20), (20_000, 86), (1_000_000, 20)]
peers, messy = {"ikpls": with_ikpls, "scikit-learn": with_a_loop}, partial(sensors, messy=True, memory=0.9)
job("soft_sensor", "1-15 components", sizes, sensors, lambda t: qk.soft_sensor(t, "y", test=0).terms, peers)
sizes = [(3000, 40), (30_000, 40), (300_000, 40)]
job("soft_sensor", "lags, messy", sizes, messy, lambda t: qk.soft_sensor(t, "y", max_lag=30).findings)


@cache
def learnt(what, ours):
    x, y = sensors(3000, 50, target=False), sensors(3000, 50)["y"]
    if what == "PCA monitor":
        return qk.monitor(x, components=5).score if ours else scorer(x)
    return qk.soft_sensor(x.join(y), "y", components=5).score if ours else PLSRegression(5).fit(x, y).predict


on = [(1, 50), (200_000, 50)], lambda n, p: sensors(3000, p, target=False).sample(n, replace=True)
for what in ("PCA monitor", "soft sensor"):
    peers = {"scikit-learn": lambda new, what=what: learnt(what, False)(new)}
    job("score", what, *on, lambda new, what=what: learnt(what, True)(new), peers, "more")


def dated(n, p):
    return messy(n, p).assign(time=pd.date_range("2020-01-01", periods=n, freq="min"))


def hourly(table):
    return table[["time"]][::60] + pd.Timedelta("20s")


peers = {"pandas": lambda t: pd.merge_asof(hourly(t), t, on="time", tolerance=pd.Timedelta("3min"))}
job("align", "a sample an hour, messy", sizes, dated, lambda t: qk.align(t, hourly(t)), peers, "more")
