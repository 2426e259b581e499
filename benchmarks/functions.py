"""Each analysis as a function call beside its peers: a data frame in, the figures out. The tables are simulated.

python benchmarks/functions.py
"""

from time import perf_counter

import numpy as np
import pandas as pd
import prince
import statsmodels.api as sm
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import qualitykit as qk


def readings(n, p):
    rng = np.random.default_rng(n + p)
    return pd.DataFrame(
        rng.normal(size=(n, 5)) @ rng.normal(size=(5, p)) + rng.normal(size=(n, p))
    ).add_prefix("x")


def pca(n, p):
    table = readings(n, p)

    def with_scikit_learn():
        z, model = scale(table), PCA(5)
        scores = model.fit_transform(z)
        return (scores**2 / model.explained_variance_).sum(axis=1), (
            (z - model.inverse_transform(scores)) ** 2
        ).sum(axis=1)

    peers = {
        "scikit-learn": with_scikit_learn,
        "prince": lambda: prince.PCA(n_components=5).fit(table).row_coordinates(table),
    }
    return lambda: qk.pca(table, components=5).rows, peers


def ca(n, levels):
    rng = np.random.default_rng(n)
    table = pd.DataFrame({name: rng.choice([f"{name}{i}" for i in range(levels)], n) for name in "ab"})

    def with_prince():
        counts = pd.crosstab(table["a"], table["b"])
        return prince.CA(n_components=2).fit(counts).row_coordinates(counts)

    return lambda: qk.ca(table, "a", "b").row_coordinates, {"prince": with_prince}


def logistic(n, p):
    x = readings(n, p)
    table = x.assign(y=x["x0"] - x["x1"] + 3 * np.random.default_rng(0).logistic(size=n) > 1)
    peers = {"statsmodels": lambda: sm.Logit(table["y"], sm.add_constant(x)).fit(disp=0).bse}
    return lambda: qk.logistic(table, "y", test=0).terms, peers


def best_seconds(work):
    times = []
    while len(times) < 2 or (sum(times) < 2 and len(times) < 15):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times)


SIZES = {
    pca: [(500, 52), (20_000, 86), (1_000_000, 50)],
    ca: [(10_000, 20), (1_000_000, 40)],
    logistic: [(500, 12), (10_000, 60), (1_000_000, 20)],
}

if __name__ == "__main__":
    print(
        "| Analysis | Rows × columns or levels | qualitykit, ms | Fastest peer | Peer, ms | Ratio |\n|"
        + "---|" * 6
    )
    for job, sizes in SIZES.items():
        for n, p in sizes:
            ours, peers = job(n, p)
            seconds, (theirs, peer) = (
                best_seconds(ours),
                min((best_seconds(work), name) for name, work in peers.items()),
            )
            figures = f"{1000 * seconds:,.1f} | {peer} | {1000 * theirs:,.1f} | {theirs / seconds:.1f}"
            print(f"| `{job.__name__}` | {n:,} × {p} | {figures} |", flush=True)
