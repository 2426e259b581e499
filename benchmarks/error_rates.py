"""Stated error rates against real ones, on simulated data in which nothing is wrong.

python benchmarks/error_rates.py
"""

import numpy as np
import pandas as pd
from plant_noise import remembering
from scipy import special, stats

import qualitykit as qk

rng = np.random.default_rng(2024)


def noise(n, p, kind):
    if kind.startswith("autocorrelated"):
        return remembering(rng, n, p, float(kind.split()[1]))
    if kind == "two machines in turn":
        return np.stack([noise(n // 2, p, "autocorrelated 0.9") for _ in "AB"], axis=1).reshape(n, p)
    if kind == "random walk":
        return rng.normal(size=(n, p)).cumsum(axis=0)
    return rng.lognormal(0, 0.8, (n, p)) if kind == "skewed" else rng.normal(size=(n, p))


def pca_rates(n, p, kind, limits):
    mixing = rng.normal(size=(4, p))

    def process(n):
        table = pd.DataFrame(noise(n, 4, kind) @ mixing + noise(n, p, kind))
        return table.mask(rng.random((n, p)) < 0.1) if kind == "10% gaps" else table

    result = qk.pca(process(n), components=4, limits=limits)
    return [
        rows[name].mean()
        for rows in (result.score(process(2000)), result.rows)
        for name in ("t2_high", "q_high")
    ]


def components_claimed(runs, inputs, kind):
    fit = qk.pca(pd.DataFrame(noise(runs, inputs, kind))).model.fit
    claimed = fit.above_chance if fit.beyond_drift is None else fit.beyond_drift
    return fit.above_chance > 0, claimed > 0, fit.validated > 0


def ca_claims(n, kind):
    cuts = [-2, -1.5, 0, 1.5, 2]
    x = noise(n, 2, kind)
    table = pd.DataFrame(np.searchsorted(cuts, stats.zscore(x)), columns=["a", "b"])
    result = qk.ca(table, "a", "b")
    return result.summary[["p", "p_drift"]] < 0.05


def logistic_claims(n, p, kind):
    table = pd.DataFrame(noise(n, p + 1, kind))
    result = qk.logistic(table, p, above=table[p].median(), test=0)
    claims = (result.terms[["p", "p_drift"]][1:] < 0.05 / p).any()
    try:
        predicts = "model predicts" in qk.logistic(table, p, above=table[p].median()).findings[0]
    except qk.InputError:  # the training rows had one outcome
        predicts = False
    return [*claims, predicts]


def auc_covered(n, failure_rate):
    failed = rng.random(n) < failure_rate
    summary = qk.logistic(pd.DataFrame({"x": rng.normal(size=n) + failed, "y": failed}), "y").summary
    return summary["auc_lower"] < special.ndtr(np.sqrt(0.5)) < summary["auc_upper"]


def table(title, header, trial, settings, runs):
    print(f"\n{title} ({runs} runs each)\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for setting in settings:
        rates = np.atleast_1d(np.mean([trial(*setting) for _ in range(runs)], axis=0))
        print("| " + " | ".join([*map(str, setting), *(f"{rate:.1%}" for rate in rates)]) + " |", flush=True)


if __name__ == "__main__":
    shapes = [(100, 86, "normal"), (500, 20, "normal"), (500, 20, "skewed"), (500, 20, "10% gaps")]
    shapes += [(500, 20, "autocorrelated 0.9"), (5000, 20, "skewed")]
    header = ["Rows", "Tags", "Data", "Limits", "New T²", "New Q", "Fitted T²", "Fitted Q"]
    table(
        "PCA at 1%",
        header,
        pca_rates,
        [(*shape, limits) for shape in shapes for limits in ("auto", "textbook")],
        200,
    )
    kinds = ["normal", "autocorrelated 0.5", "autocorrelated 0.9", "two machines in turn", "random walk"]
    shapes = [(6000, 20, "skewed"), *((200, 20, kind) for kind in ["skewed", *kinds])]
    header = ["Rows", "Columns", "Data", "Parallel analysis", "The findings", "Cross-validation"]
    table("Unrelated columns", header, components_claimed, shapes, 400)
    header = ["Rows", "Data", "`p` < 0.05", "`p_drift` < 0.05"]
    table("CA at 5%", header, ca_claims, [(60, "normal"), *((500, kind) for kind in kinds)], 1000)
    header = ["Rows", "Inputs", "Data", "Any `p`", "Any `p_drift`", "“Predicts” (2.5%)"]
    table("Logistic at 5%", header, logistic_claims, [(500, 10, kind) for kind in ["skewed", *kinds]], 1000)
    table(
        "The 95% interval of the AUC",
        ["Rows", "Failure rate", "Covered"],
        auc_covered,
        [(500, 0.4), (1500, 0.05)],
        1000,
    )
