"""`machines` and `mca` beside their peers, on simulated tables.

python benchmarks/machines_speed.py
"""

from itertools import product

import numpy as np
import pandas as pd
import prince
import statsmodels.api as sm
from functions import best_seconds
from machines_rates import plant, rng
from scipy.special import expit

import qualitykit as qk


def groupings(runs):
    work, odds = plant(runs, 10, "plain")
    table = work.assign(failed=rng.random(runs) < expit(odds + 0.5 * (work["machine"] < 5)))
    x = sm.add_constant(pd.get_dummies(work[["product", "speed"]], drop_first=True, dtype=float))
    x = np.c_[x, work["speed"] ** 2]
    machine, y = work["machine"].to_numpy(), table["failed"].to_numpy(float)

    def deviance(side):
        return -2 * sm.Logit(y, np.c_[x, side[machine]]).fit(disp=0).llf

    def every_fit():
        return min(deviance(np.array([0, *side])) for side in list(product([0, 1], repeat=9))[1:])

    def ours():
        return qk.machines(table, "failed", "machine").splits

    loss = deviance(np.isin(np.arange(10), ours()["worse"].iloc[0])) - every_fit()
    return (
        f"`machines`, {runs:,} runs (its split's deviance is {loss:.3f} above the best)",
        ours,
        "511 statsmodels fits",
        every_fit,
    )


def joint_map(rows):
    table = pd.DataFrame({name: rng.choice([f"{name}{i}" for i in range(8)], rows) for name in "abcde"})
    return (
        f"`mca`, {rows:,} × 5",
        lambda: qk.mca(table).coordinates,
        "prince",
        lambda: prince.MCA().fit(table).column_coordinates(table),
    )


if __name__ == "__main__":
    print("| Work | qualitykit, ms | Peer | Peer, ms | Ratio |\n|" + "---|" * 5)
    for job, size in [(groupings, 930), (groupings, 10_000), (joint_map, 1000), (joint_map, 200_000)]:
        work, ours, peer, theirs = job(size)
        seconds, others = best_seconds(ours), best_seconds(theirs)
        print(
            f"| {work} | {1000 * seconds:,.1f} | {peer} | {1000 * others:,.0f} | {others / seconds:.1f} |",
            flush=True,
        )
