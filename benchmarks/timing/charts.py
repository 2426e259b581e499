"""`control_chart`, `capability` and `compare_charts`."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import qualitykit as qk

from .harness import job, once

SKEWED, SIZES, rng = stats.gamma(1.5), [(125,), (1250,), (1_000_000,)], np.random.default_rng(0)


def readings(n):
    """Skewed, rounded readings in subgroups of five."""
    return pd.DataFrame({"sample": np.arange(n) // 5, "y": SKEWED.rvs(n, np.random.default_rng(n)).round(3)})


def with_pandas(table):
    groups = table.groupby("sample")["y"]
    means, ranges = groups.mean(), groups.max() - groups.min()
    center, usual = means.mean(), ranges.mean()
    limits = {"lower": center - 0.577 * usual, "upper": center + 0.577 * usual, "spread_upper": 2.114 * usual}
    alarms = {"alarm": ~means.between(limits["lower"], limits["upper"]), "wide": ranges > 2.114 * usual}
    return pd.DataFrame({"mean": means, "spread": ranges, **limits, **alarms})


def indices(table, upper=9):
    sigmas = np.array([with_pandas(table)["spread"].mean() / 2.326, table["y"].std()])
    return upper / 6 / sigmas, min(upper - (mean := table["y"].mean()), mean) / 3 / sigmas


on, peers = (SIZES, readings), {"pandas": with_pandas}
job("control_chart", "x̄ and R", *on, lambda t: qk.control_chart(t, "y", "sample", "xbar_r").points, peers)
job("control_chart", "defaults", *on, lambda t: qk.control_chart(t, "y", "sample").points, peers, "more")
peers = {"pandas": indices}
job("capability", "summary", *on, lambda t: qk.capability(t, "y", 0, 9, "sample").summary, peers, "more")


def detectors():
    """For each of the table's nine charts, where it signals in some subgroups of five."""
    from qualitykit.methods.control import laws, run_lengths, shift_network

    law, usual = laws.tabulate(SKEWED), SKEWED.rvs((400_000, 5), rng)
    means, transform = laws.mean_law(law, 5), laws.fit_box_cox(SKEWED.rvs(5000, rng))

    def tuned(statistic, share=1 / 370.4, low=0.5):
        lower, upper = np.quantile(statistic(usual), [share * low, 1 - share * (1 - low)])
        return lambda x: ((values := statistic(x)) < lower) | (values > upper)

    trackers = run_lengths.tuned_ewma(0.2, 370.4), run_lengths.tuned_cusum(0.5, 370.4)
    networks = [shift_network.neural_chart(law, 5, 370.4, published) for published in (False, True)]
    return [
        lambda x: np.abs(x.mean(axis=1) - means.mean) > 3 * means.sd,
        tuned(lambda x: np.abs(x.mean(axis=1) - means.mean), low=0),
        tuned(lambda x: x.mean(axis=1)),
        tuned(lambda x: transform(x).mean(axis=1)),
        tuned(lambda x: np.abs(x.reshape(-1, 20).mean(axis=1) - means.mean), 4 / 370.4, low=0),
        *(lambda x, chart=chart: chart.alarms(means.scores(x.mean(axis=1))) for chart in trackers),
        *(lambda x, chart=chart: chart.alarms(chart.network((x - law.mean) / law.sd)) for chart in networks),
    ]


def fifty_runs(charts):
    from qualitykit.analyses.control.compare_charts import SHIFTS

    shifts = np.repeat([0, *SHIFTS, *np.negative(SHIFTS)], 50) * SKEWED.std() / 5**0.5
    for alarms, shift in product(charts, shifts):
        x = rng.gamma(1.5, size=(32, 5)) + shift
        while not alarms(x).any():
            x = np.vstack([x, rng.gamma(1.5, size=x.shape) + shift])


peers = {"NumPy loop": lambda runs: once(fifty_runs, detectors(), runs / 50)}
job("compare_charts", "ARL table", [(10_000,)], int, lambda _: qk.compare_charts(SKEWED).arl, peers)
