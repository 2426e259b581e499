"""Control charts and the ARL table beside the same work in pandas and NumPy. The readings are simulated.

python benchmarks/control_chart_speed.py
"""

import numpy as np
import pandas as pd
from functions import best_seconds
from scipy import stats

import qualitykit as qk
from qualitykit.methods.laws import fit_box_cox, mean_law, tabulate
from qualitykit.methods.run_lengths import tuned_cusum, tuned_ewma
from qualitykit.methods.shift_network import neural_chart

rng = np.random.default_rng(0)
TRUTH, SAMPLED_RUNS = stats.gamma(1.5), 50


def with_pandas(table):
    groups = table.groupby("sample")["x"].agg(["mean", "min", "max"])
    ranges = groups["max"] - groups["min"]
    beyond = (groups["mean"] - groups["mean"].mean()).abs() > 0.577 * ranges.mean()
    return groups.assign(alarm=beyond, spread_alarm=ranges > 2.114 * ranges.mean())


def detectors():
    """For each chart of the table, where it signals in some subgroups of five. Tuning them is not timed."""
    law = tabulate(TRUTH)
    means, networks = (
        mean_law(law, 5),
        [neural_chart(law, 5, 370.4, published) for published in (False, True)],
    )
    transform = fit_box_cox(TRUTH.rvs(5000, rng))

    def tuned(statistic, share, symmetric):
        usual = statistic(TRUTH.rvs((400_000, 5), rng))
        reach = np.quantile(np.abs(usual - usual.mean()), 1 - share)
        low, high = (
            usual.mean() + np.array([-reach, reach])
            if symmetric
            else np.quantile(usual, [share / 2, 1 - share / 2])
        )
        return lambda x: ((values := statistic(x)) < low) | (values > high)

    return [
        lambda x: np.abs(x.mean(axis=1) - means.mean) > 3 * means.sd,
        tuned(lambda x: x.mean(axis=1), 1 / 370.4, True),
        tuned(lambda x: x.mean(axis=1), 1 / 370.4, False),
        tuned(lambda x: transform(x).mean(axis=1), 1 / 370.4, False),
        tuned(lambda x: x.reshape(-1, 20).mean(axis=1), 4 / 370.4, True),
        lambda x: tuned_ewma(0.2, 370.4).alarms(means.scores(x.mean(axis=1))),
        lambda x: tuned_cusum(0.5, 370.4).alarms(means.scores(x.mean(axis=1))),
        *(lambda x, chart=chart: chart.alarms(chart.network((x - law.mean) / law.sd)) for chart in networks),
    ]


def in_a_loop(charts, distances):
    """Each run is drawn in blocks that double until it signals."""
    for alarms in charts:
        for distance in distances:
            for _ in range(SAMPLED_RUNS):
                readings = rng.gamma(1.5, size=(32, 5)) + distance
                while not alarms(readings).any():
                    readings = np.vstack([readings, rng.gamma(1.5, size=readings.shape) + distance])


def show(job, ours, peer, theirs):
    print(f"| {job} | {1000 * ours:,.1f} | {peer} | {1000 * theirs:,.1f} | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    print("| Job | qualitykit, ms | Peer | Peer, ms | Ratio |\n|" + "---|" * 5)
    for m in (25, 4000, 200_000):
        table = pd.DataFrame({"sample": np.arange(5 * m) // 5, "x": TRUTH.rvs(5 * m, rng)})
        theirs = best_seconds(lambda table=table: with_pandas(table))
        for kind, job in (("xbar_r", "x̄ and R"), ("auto", "Default, with its checks")):
            ours = best_seconds(
                lambda table=table, kind=kind: qk.control_chart(table, "x", "sample", kind).points
            )
            show(f"{job}, {m:,} × 5", ours, "x̄ and R in pandas", theirs)
    distances, charts = qk.compare_charts(TRUTH).arl.index * TRUTH.std() / 5**0.5, detectors()
    theirs = best_seconds(lambda: in_a_loop(charts, distances)) * 10_000 / SAMPLED_RUNS
    show(
        "ARL table, with training",
        best_seconds(lambda: qk.compare_charts(TRUTH).arl),
        f"NumPy loop ({SAMPLED_RUNS} runs a cell, scaled to 10,000)",
        theirs,
    )
