"""How accurate MARS and chains are, and how often `predict_quality` is wrong. Needs R with earth, and ../shared.

python benchmarks/prediction_rates.py [mars] [chains] [study]
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtr
from scipy.stats import zscore
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.multioutput import MultiOutputRegressor
from timing.harness import in_r
from timing.plants import friedman

import qualitykit as qk
from qualitykit.analyses.prediction.quality_contest import entrant, forest_sizes

SHARED = Path(__file__).resolve().parents[2] / "shared"


def show(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def five_fold_rmse(model, x, y):
    predicted = cross_val_predict(model, x, y, cv=PredefinedSplit(np.arange(len(y)) % 5))
    return np.sqrt(np.mean((predicted - y) ** 2, axis=0))


def small_tables(seed, n=100):
    rng = np.random.default_rng(seed)
    u, z, noise = rng.uniform(size=(n, 6)), rng.normal(size=(n, 6)), rng.normal(size=n)
    yield friedman(n, 6, seed)
    yield z, z[:, :4] @ [3, 2, 1, 1] + noise
    yield u, 8 * np.maximum(u[:, 0] - 0.3, 0) - 5 * np.abs(u[:, 1] - 0.5) + 2 * u[:, 2] + 0.3 * noise
    yield np.exp(z / 2), z[:, 0] + np.exp(z[:, 1] / 4 + z[:, 2] / 4) + 0.2 * noise
    yield u, np.sin(6 * u[:, 0]) + 4 * u[:, 1] * u[:, 2] + 0.2 * noise


SHAPES = (
    lambda z, a: z,
    lambda z, a: z,
    lambda z, a: np.maximum(z - a, 0),
    lambda z, a: np.abs(z - a),
    lambda z, a: (z - a) ** 2,
    lambda z, a: np.sin(1.5 * z + 3 * a),
    lambda z, a: np.tanh(2 * (z - a)),
    lambda z, a: np.exp(z / 2),
    lambda z, a: np.log(z - z.min() + 0.5),
)


def varied_table(seed):
    """A table whose size, inputs, shapes, products and noise are all drawn. The signal explains 75% to 97%."""
    rng = np.random.default_rng(seed)
    n, p, shared = rng.integers(80, 131), rng.integers(4, 13), rng.choice([0, 0, 0.3, 0.7])
    z = (1 - shared) ** 0.5 * rng.normal(size=(n, p)) + shared**0.5 * rng.normal(size=(n, 1))
    x = (z, ndtr(z), np.exp(z / 2), np.floor(5 * ndtr(z)))[rng.integers(4)]
    parts = [SHAPES[rng.integers(len(SHAPES))](v, rng.uniform(-0.7, 0.7)) for v in zscore(x).T]
    parts = parts[: rng.integers(2, 6)]
    parts += [parts[i] * zscore(x[:, i + 1]) for i in range(rng.choice([0, 0, 1, 2]))]
    signal = zscore(
        zscore(parts, axis=1).T @ (rng.uniform(0.4, 1, len(parts)) * rng.choice([-1, 1], len(parts)))
    )
    noise = zscore(rng.standard_t(rng.choice([5, 1000]), n))
    return x, signal + noise * np.sqrt(1 / rng.uniform(0.75, 0.97) - 1)


EARTH = """fold <- (seq_len(nrow(x)) - 1) %% 5
for (degree in 1:2) for (variant in list(list(), list(minspan = 3), list(penalty = degree + 2))) { p <- y
for (k in 0:4) p[fold == k] <- predict(
  do.call(earth, c(list(x[fold != k, ], y[fold != k], degree = degree), variant)), x[fold == k, ])
cat(sqrt(mean((p - y)^2)), "") }"""


def earth_rmse(tables):
    """Five-fold RMSE by table, degree and variant: earth's defaults, another `minspan`, and another `penalty`."""
    stacked = np.vstack(
        [
            np.pad(np.c_[np.full(len(y), i), x], [(0, 0), (0, 12 - x.shape[1])])
            for i, (x, y) in enumerate(tables)
        ]
    )
    each = "for (i in unique(d[, 2])) { y <- d[d[, 2] == i, 1]; x <- d[d[, 2] == i, -(1:2)]; x <- x[, colSums(x != 0) > 0]"
    return in_r(stacked, np.concatenate([y for _, y in tables]), f"{each}; {EARTH} }}").reshape(-1, 2, 3)


FILES = {
    "concrete": "concrete.csv",
    "debutanizer": "debutanizer.csv",
    "sru_y2": "sru.csv.gz",
    "kamyr": "kamyr_digester.csv",
    "slump_strength": "slump.csv",
    "chem_proc_yield": "chem_proc_yield.csv",
}


def mars():
    show("Table", "Rows × inputs", "RMSE over earth's, degree 1", "Degree 2")
    for name, case in json.loads((SHARED / "reference/mars.json").read_text()).items():
        table = pd.read_csv(SHARED / "data" / FILES[name])[[case["y"], *case["x"]]].dropna().to_numpy()
        ratios = [
            five_fold_rmse(qk.MARS(d), table[:, 1:], table[:, 0]) / case[f"degree{d}"]["cv5_rmse"]
            for d in (1, 2)
        ]
        show(name, f"{len(table):,} × {len(case['x'])}", *(f"{ratio:.3f}" for ratio in ratios))
    tables = [table for seed in range(200, 212) for table in small_tables(seed)]
    tables += [varied_table(seed) for seed in range(1000, 1140)]
    earth = earth_rmse(tables)
    ours = np.array([[five_fold_rmse(qk.MARS(d), *table) for d in (1, 2)] for table in tables])
    print()
    show(f"{len(tables)} simulated tables", "Degree", "Median", "Worst", "Over 10% worse", "Over 10% better")
    rivals = {"`MARS`": ours, "earth, `minspan=3`": earth[..., 1], "earth, `penalty` 1 higher": earth[..., 2]}
    for name, rmse in rivals.items():
        for degree, ratios in enumerate((rmse / earth[..., 0]).T, 1):
            figures = (
                f"{np.median(ratios):.2f}",
                f"{ratios.max():.2f}",
                (ratios > 1.1).sum(),
                (ratios < 0.9).sum(),
            )
            show(name, degree, *figures)


def chains():
    show("Table", "Forest, true", "Forest, predicted", "MARS, true", "MARS, predicted")
    for file, count in (("slump", 3), ("edm", 2), ("pulp_fiber", 4), ("ldpe", 5)):
        table, changes = pd.read_csv(SHARED / "data" / f"{file}.csv").to_numpy(), []
        x, y = table[:, :-count], table[:, -count:]
        for name, train_on in ((name, on) for name in ("forest", "MARS") for on in ("true", "predicted")):
            each, whole = (
                entrant(name, x.shape, trees, 1) for trees in forest_sizes(60, count, 6, train_on, 0)
            )
            whole.set_params(**{"random_state": 0} if name == "forest" else {})
            chained = five_fold_rmse(qk.ChainEnsemble(each, orders=6, train_on=train_on, n_jobs=1), x, y)
            changes.append(f"{np.mean(chained / five_fold_rmse(MultiOutputRegressor(whole), x, y)) - 1:+.0%}")
        show(file, *changes)


def drifting(rng, shape):
    return lfilter([0.19**0.5], [1, -0.9], rng.normal(size=(shape[0] + 50, shape[1])), axis=0)[50:]


# Rows, inputs, and how inputs and noise are drawn.
PLANTS = {
    "Normal, 400 rows": (400, 5, lambda rng, shape: rng.normal(size=shape)),
    "Skewed, with gaps": (400, 5, lambda rng, shape: rng.lognormal(0, 0.7, shape)),
    "Drifting (0.9)": (400, 5, drifting),
    "50 rows": (50, 5, lambda rng, shape: rng.normal(size=shape)),
    "50 rows, drifting": (50, 5, drifting),
    "80 rows, 100 inputs": (80, 100, lambda rng, shape: rng.normal(size=shape)),
    "Random walks": (400, 5, lambda rng, shape: rng.normal(size=shape).cumsum(axis=0) / 10),
}


def one_study(plant, seed):
    """Whether skill is claimed for a result that is noise, whether chaining is said to help, and the coverage."""
    (n, p, draw), rng = PLANTS[plant], np.random.default_rng(seed)
    *x, error, noise = draw(rng, (n + 100, p + 2)).T
    columns = {f"x{i}": values for i, values in enumerate(x)}
    table = pd.DataFrame(columns | {"real": 2 * x[0] + np.abs(x[1]) + error, "noise": noise})
    table = table.mask(rng.random(table.shape) < 0.05 * ("gaps" in plant))
    result, new = qk.predict_quality(table[:n], ["real", "noise"], trees=8, degree=1), table[n:]
    scored = result.score(new)
    inside = new["real"].between(scored["real_lower"], scored["real_upper"])[
        new["real"].notna() & scored["used"]
    ]
    return *result.chosen["proven"], (result.chaining["verdict"] == "helped").any(), inside.mean()


def study(runs=100):
    show(
        "Plant", "Real skill found", "Skill claimed for noise", "Chaining said to help", "95% intervals held"
    )
    for plant in PLANTS:
        show(
            plant,
            *(f"{share:.1%}" for share in np.mean([one_study(plant, seed) for seed in range(runs)], axis=0)),
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["mars", "chains", "study"]:
        {"mars": mars, "chains": chains, "study": study}[part]()
        print()
