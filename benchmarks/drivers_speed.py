"""`partition`, `drivers` and `surface` beside their peers: a data frame in, the figures out. The tables are simulated.

python benchmarks/drivers_speed.py

The rpart column needs R with the rpart package.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from functions import best_seconds
from plant_noise import remembering
from sklearn.tree import DecisionTreeRegressor

import qualitykit as qk

# rpart does here what partition(prune=False) does: no validation, and no surrogate or competing splits.
RPART = """
arguments <- commandArgs(TRUE); rows <- as.integer(arguments[2]); columns <- as.integer(arguments[3])
table <- as.data.frame(matrix(readBin(arguments[1], "double", rows * columns), rows))
limits <- rpart::rpart.control(maxdepth = 4, minsplit = 20, minbucket = 7, cp = 0, xval = 0, maxcompete = 0, maxsurrogate = 0)
formula <- as.formula(paste0("V", columns, " ~ ."))
cat(min(replicate(2, system.time(rpart::rpart(formula, table, control = limits))[["elapsed"]])))
"""


def plant(n, p, memory=0.0):
    rng = np.random.default_rng(n + p)
    series = remembering(rng, n, p + 1, memory)
    table = pd.DataFrame(series[:, :p]).add_prefix("x")
    return table.assign(y=table["x0"] + (table["x1"] > 0) + series[:, p])


def scikit_learn_seconds(table):
    tree = DecisionTreeRegressor(max_depth=4, min_samples_split=20, min_samples_leaf=7)
    inputs, start = table.drop(columns="y"), perf_counter()
    tree.fit(inputs, table["y"])
    once = perf_counter() - start
    return once if once > 5 else best_seconds(lambda: tree.fit(inputs, table["y"]))


def rpart_seconds(table):
    with tempfile.TemporaryDirectory() as folder:
        table.to_numpy().T.tofile(file := Path(folder, "table"))
        (script := Path(folder, "tree.R")).write_text(RPART)
        return float(subprocess.check_output(["Rscript", script, file, *map(str, table.shape)]))


def line(job, table, ours, peer, theirs):
    size = f"{len(table):,} × {table.shape[1] - 1:,}"
    print(
        f"| {job} | {size} | {1000 * ours:,.0f} | {peer} | {1000 * theirs:,.0f} | {theirs / ours:.1f} |",
        flush=True,
    )


def trees(n, p):
    table, job = plant(n, p), "`partition(prune=False)`, depth 4"
    ours = best_seconds(lambda: qk.partition(table, "y", max_depth=4, prune=False).splits)
    line(job, table, ours, "scikit-learn's tree", scikit_learn_seconds(table))
    if shutil.which("Rscript"):
        line(job, table, ours, "rpart", rpart_seconds(table))


def search(memory):
    table = plant(1000, 1000, memory)
    ours = best_seconds(lambda: qk.drivers(table, "y").terms)
    job = f"`drivers`, two drivers, autocorrelation {memory}"
    line(job, table, ours, "10 scikit-learn trees", 10 * scikit_learn_seconds(table))


def surface(n):
    table, z = plant(n, 3), [f"standardize(x{i})" for i in range(3)]
    formula = f"y ~ ({' + '.join(z)}) ** 2 + " + " + ".join(f"I({name} ** 2)" for name in z)
    ours = best_seconds(lambda: qk.surface(table, "y", reduce=False).terms)
    line(
        "`surface(reduce=False)`",
        table,
        ours,
        "statsmodels' formula",
        best_seconds(lambda: smf.ols(formula, table).fit().pvalues),
    )


if __name__ == "__main__":
    print("| Job | Rows × inputs | qualitykit, ms | Peer | Peer, ms | Ratio |\n|" + "---|" * 6)
    trees(1500, 450)
    trees(50_000, 600)
    search(0)
    search(0.9)
    surface(1000)
    surface(200_000)
