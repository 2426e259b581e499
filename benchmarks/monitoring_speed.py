"""Soft sensors and monitors beside scikit-learn and ikpls, on simulated sensors.

python benchmarks/monitoring_speed.py
"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from time import perf_counter

import numpy as np
from functions import best_seconds
from ikpls.fast_cross_validation.numpy import PLS
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import StandardScaler

import qualitykit as qk
from qualitykit.data.order import time_blocks
from qualitykit.methods.block_folds import block_folds
from qualitykit.methods.pls import validate

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from simulated_processes import sensors


def choose_ours(table):
    return qk.soft_sensor(table, "x0", test=0).validation["x0"].idxmin()


def choose_on_arrays(table):
    """The validation alone, without the reading and checking of the table that a whole call does."""
    folds = block_folds(table[[*table.columns[1:], "x0"]].to_numpy(), time_blocks(np.arange(len(table)), 10))
    return validate(folds, folds, table.shape[1] - 1, 15).rmse.argmin() + 1


def choose_by_loop(table):
    x, y = table.drop(columns="x0").to_numpy(), table["x0"].to_numpy()
    scores = [
        cross_val_score(PLSRegression(k), x, y, cv=KFold(10), scoring="neg_mean_squared_error")
        for k in range(1, 16)
    ]
    return np.argmax(np.mean(scores, axis=1)) + 1


def choose_by_ikpls(table):
    x, y, folds = (
        table.drop(columns="x0").to_numpy(),
        table[["x0"]].to_numpy(),
        np.arange(len(table)) * 10 // len(table),
    )
    model = PLS(algorithm=2)
    with redirect_stdout(None):  # it prints a line whatever its verbosity
        errors = model.cross_validate(
            x, y, 15, folds, lambda y, found: ((found - y) ** 2).sum(axis=(1, 2)), n_jobs=1, verbose=0
        )
    return np.argmin(sum(errors.values())) + 1


def distances_by_pipeline(baseline, new):
    scaler = StandardScaler().fit(baseline)
    pca, scaled = PCA(4).fit(scaler.transform(baseline)), scaler.transform(new)
    scores = pca.transform(scaled)
    return (scores**2 / pca.explained_variance_).sum(axis=1), (
        (scaled - pca.inverse_transform(scores)) ** 2
    ).sum(axis=1)


def once(work):
    start = perf_counter()
    work()
    return perf_counter() - start


def row(job, ours, peer, theirs):
    print(
        f"| {job} | {1000 * ours:,.0f} ms | {peer} | {1000 * theirs:,.0f} ms | {theirs / ours:.1f}× |",
        flush=True,
    )


def choosing(n, p):
    table, job = (
        sensors(np.random.default_rng(0), n, p + 1, causes=20),
        f"Choose 1 to 15 components, {n:,} × {p}",
    )
    ours = best_seconds(lambda: choose_ours(table))
    row(job, ours, "scikit-learn loop", once(lambda: choose_by_loop(table)))
    row(job, ours, "ikpls", theirs := best_seconds(lambda: choose_by_ikpls(table)))
    row("The same, validation alone", best_seconds(lambda: choose_on_arrays(table)), "ikpls", theirs)


def monitoring(n, p, scored):
    table = sensors(np.random.default_rng(0), n + scored, p, 0.9)
    baseline, new = table[:n], table[n:]
    theirs = best_seconds(lambda: distances_by_pipeline(baseline, new))
    for name, options in (("PCA monitor", {"components": 4}), ("Default monitor", {})):
        ours = best_seconds(lambda options=options: qk.monitor(baseline, **options).score(new))
        row(f"{name}: learn {n:,} × {p}, score {scored:,}", ours, "scikit-learn T² and Q, no limits", theirs)


if __name__ == "__main__":
    print("| Job | qualitykit | Peer | Its time | Ratio |\n|---|---|---|---|---|")
    choosing(500, 20)
    choosing(20_000, 86)
    monitoring(500, 52, 960)
    monitoring(20_000, 86, 200_000)
