"""MARS beside R's earth, and chains and LOF beside scikit-learn. The tables are simulated. Needs R with earth.

python benchmarks/prediction_speed.py
"""

import subprocess
import tempfile
from itertools import permutations

import numpy as np
from functions import best_seconds
from sklearn.ensemble import RandomForestRegressor
from sklearn.multioutput import RegressorChain
from sklearn.neighbors import LocalOutlierFactor

import qualitykit as qk
from qualitykit.methods.lof import fit_lof


def friedman(n, p, seed=0):
    """Friedman's test function: five inputs matter, and the others are noise."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(n, p))
    signal = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return x, signal + rng.normal(size=n)


def in_r(x, y, code):
    """The numbers that R `code` prints, given `x`, `y` and the earth package."""
    with tempfile.TemporaryDirectory() as folder:
        np.c_[y, x].T.tofile(f"{folder}/table")
        load = (
            f'd <- matrix(readBin("table", "double", {x.size + len(y)}), {len(y)}); y <- d[, 1]; x <- d[, -1]'
        )
        script = f"suppressMessages(library(earth)); {load}; {code}"
        return np.array(
            subprocess.check_output(["Rscript", "-e", script], cwd=folder, text=True).split(), float
        )


def mars(n, p, degree):
    x, y = friedman(n, p)
    theirs = in_r(x, y, f"cat(replicate(2, system.time(earth(x, y, degree = {degree}))[3]))").min()
    return f"`MARS(degree={degree})`", n, p, best_seconds(lambda: qk.MARS(degree).fit(x, y)), "earth", theirs


def mars_alone(n, p):
    x, y = friedman(n, p)
    return "`MARS(degree=2)`", n, p, best_seconds(lambda: qk.MARS(2).fit(x, y)), "not run", None


def chains(n, p):
    x, y = friedman(n + 500, p)
    y = np.c_[y, y + 20 * x[:, 5], 10 * x[:, 3] * x[:, 6], np.abs(y - 15)] + np.random.default_rng(1).normal(
        size=(len(x), 4)
    )
    forest, errors = RandomForestRegressor(10, max_features=0.5, min_samples_leaf=3, random_state=0), {}

    def judge(who, predicted):
        errors[who] = np.sqrt(np.mean((predicted - y[n:]) ** 2, axis=0))

    def single_chains():
        fitted = (RegressorChain(forest, order=order).fit(x[:n], y[:n]) for order in permutations(range(4)))
        judge("theirs", np.mean([chain.predict(x[n:]) for chain in fitted], axis=0))

    ours = best_seconds(lambda: judge("ours", qk.ChainEnsemble(forest).fit(x[:n], y[:n]).predict(x[n:])))
    theirs, gap = best_seconds(single_chains), np.abs(errors["ours"] / errors["theirs"] - 1).max()
    return (
        "`ChainEnsemble` of forests, 4 targets",
        n,
        p,
        ours,
        f"24 `RegressorChain`s (RMSE within {gap:.1%})",
        theirs,
    )


def lof(n, p):
    z = np.random.default_rng(0).normal(size=(n, p))
    theirs = best_seconds(lambda: LocalOutlierFactor(10).fit(z))
    return "LOF", n, p, best_seconds(lambda: fit_lof(z, 10)), "scikit-learn", theirs


def study():
    samples, targets = qk.datasets.finishing_line(), ["permeability", "tear_strength", "abrasion"]
    return (
        "`predict_quality`, 3 targets",
        1511,
        19,
        best_seconds(lambda: qk.predict_quality(samples, targets).findings),
        "none",
        None,
    )


JOBS = [
    (mars, 1511, 19, 2),
    (mars, 20_000, 20, 1),
    (mars, 20_000, 20, 2),
    (mars_alone, 100_000, 20),
    (mars_alone, 1_000_000, 20),
    (chains, 1511, 19),
    (lof, 1511, 17),
    (study,),
]

if __name__ == "__main__":
    print("| Job | Rows × inputs | qualitykit, ms | Peer | Peer, ms | Ratio |\n|" + "---|" * 6)
    for job, *sizes in JOBS:
        name, n, p, ours, peer, theirs = job(*sizes)
        versus = f"{1000 * theirs:,.0f} | {theirs / ours:.1f}" if theirs else "– | –"
        print(f"| {name} | {n:,} × {p} | {1000 * ours:,.0f} | {peer} | {versus} |", flush=True)
