"""How accurate MARS and chains are, and how often `predict_quality` is wrong. Needs R with earth, and ../shared.

python benchmarks/prediction_rates.py [mars] [chains] [study]
"""

import json
import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.multioutput import MultiOutputRegressor
from small_tables import SHARED, other_table, public_samples, varied_table
from timing.harness import in_r

import qualitykit as qk
from qualitykit.analyses.prediction.quality_contest import entrant, forest_sizes


def show(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def five_fold_rmse(model, x, y):
    predicted = cross_val_predict(model, x, y, cv=PredefinedSplit(np.arange(len(y)) % 5))
    return np.sqrt(np.mean((predicted - y) ** 2, axis=0))


EARTH = """for (i in unique(d[, 2])) { y <- d[d[, 2] == i, 1]; x <- d[d[, 2] == i, -(1:2)]; x <- x[, colSums(x != 0) > 0]
fold <- (seq_len(nrow(x)) - 1) %% 5
for (degree in 1:2) for (span in c(0, 3)) { p <- y
for (k in 0:4) p[fold == k] <- predict(earth(x[fold != k, ], y[fold != k], degree = degree, minspan = span), x[fold == k, ])
cat(sqrt(mean((p - y)^2)), "") } }"""


def earth_rmse(tables):
    """Five-fold RMSE by table and degree, with earth's defaults and with another `minspan`."""
    width = max(x.shape[1] for x, _ in tables)
    numbered = [
        np.c_[np.full(len(x), i), x, np.zeros((len(x), width - x.shape[1]))]
        for i, (x, _) in enumerate(tables)
    ]
    return in_r(np.vstack(numbered), np.concatenate([y for _, y in tables]), EARTH).reshape(-1, 2, 2)


def beside_earth(kind, tables):
    earth = earth_rmse(tables)
    rivals = {
        name: [[five_fold_rmse(qk.MARS(d, passes=passes), *table) for d in (1, 2)] for table in tables]
        for name, passes in (("`MARS`", None), ("`MARS`, `passes=1`", 1))
    }
    for name, rmse in (rivals | {"earth, `minspan=3`": earth[..., 1]}).items():
        ratios = (rmse / earth[..., 0]).T
        figures = [
            (f"{np.median(r):.2f}", f"{r.max():.2f}", (r > 1.1).sum(), (r < 0.9).sum()) for r in ratios
        ]
        show(
            f"{len(tables)} {kind}",
            name,
            *(f"{first}, {second}" for first, second in zip(*figures, strict=True)),
        )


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
    print()
    show("Tables", "Against earth's defaults", "Median", "Worst", "Over 10% worse", "Over 10% better")
    beside_earth(
        "simulated", [make(seed) for make in (varied_table, other_table) for seed in range(9000, 9105)]
    )
    beside_earth("public", [(x, y) for _, x, y in public_samples(seed=1)])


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
