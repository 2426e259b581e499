"""The false-alarm rates, run lengths and coverage in docs/control-charts.md. All data are simulated.

python benchmarks/control_chart_rates.py [known] [baselines] [networks] [faults] [counts] [capability]
"""

import sys

import numpy as np
import pandas as pd
from scipy import signal, stats

import qualitykit as qk
from qualitykit.analyses.control.chart_models import is_classical
from qualitykit.methods.control.chart_race import limits_arl
from qualitykit.methods.control.laws import mean_law, tabulate

NON_NORMAL = {
    "exponential": stats.expon(),
    "gamma(1.5)": stats.gamma(1.5),
    "lognormal(0.7)": stats.lognorm(0.7),
    "t(4)": stats.t(4),
}
OTHERS = {
    "Weibull(1.5)": stats.weibull_min(1.5),
    "beta(5, 1.5)": stats.beta(5, 1.5),
    "Laplace": stats.laplace(),
    "gamma(20)": stats.gamma(20),
    "t(15)": stats.t(15),
    "normal": stats.norm(),
}
rng = np.random.default_rng(2024)


def frame(values):
    return pd.DataFrame({"x": np.ravel(values)})


def show(*cells, head=False):
    print("| " + " | ".join(map(str, cells)) + " |" + ("\n|" + "---|" * len(cells)) * head, flush=True)


def spread(arls):
    low, middle, high = np.quantile(np.minimum(arls, 99_999), [0.05, 0.5, 0.95])
    return f"{middle:,.0f} ({low:,.0f} to {high:,.0f})"


def fresh_arl(chart, truth, subgroups):
    return subgroups / max(chart.score(frame(truth.rvs(5 * subgroups, rng)))["alarm"].sum(), 1)


def known():
    show("Readings", "3-sigma ARL₀", "Neural ARL₀", "x̄", "5-5-3", "Neural", "Bound", "Neural / x̄", head=True)
    for name, truth in (NON_NORMAL | OTHERS).items():
        chart = qk.control_chart(frame(truth.rvs(5, rng)), "x", 5, "neural", distribution=truth)
        table = qk.compare_charts(truth)
        mean = np.exp(np.log(table.loc[[-2, -1, 1, 2]]).mean())
        steady = f"{table.loc[0, '3-sigma']:.0f}", f"{fresh_arl(chart, truth, 1_000_000):.0f}"
        shifted = (f"{mean[runner]:.1f}" for runner in ("probability", "5-5-3", "neural", "bound"))
        show(name, *steady, *shifted, f"{mean['neural'] / mean['probability']:.2f}")


def baselines(times=100):
    show("Readings", "25 subgroups", "100", "4,000", "In 250 to 550", "Range holds", head=True)
    for name, truth in (
        NON_NORMAL | {name: OTHERS[name] for name in ("Weibull(1.5)", "Laplace", "normal")}
    ).items():
        means, cells, holds = mean_law(tabulate(truth), 5), [], []
        for m in (25, 100, 4000):
            charts = [qk.control_chart(frame(truth.rvs(5 * m, rng)), "x", 5) for _ in range(times)]
            arls = np.array([limits_arl(means, *chart.summary[["lower", "upper"]], 0) for chart in charts])
            inside = [
                chart.arl_range[0] <= arl <= chart.arl_range[1]
                for chart, arl in zip(charts[:40], arls, strict=False)
            ]
            cells.append(spread(arls))
            holds.append(f"{np.mean(inside):.0%}")
        show(name, *cells, f"{np.mean((arls >= 250) & (arls <= 550)):.0%}", ", ".join(holds))


def networks(times=12):
    show("Readings", "100 subgroups", "4,000", head=True)
    for name, truth in NON_NORMAL.items():
        cells = []
        for m in (100, 4000):
            charts = (qk.control_chart(frame(truth.rvs(5 * m, rng)), "x", 5, "neural") for _ in range(times))
            cells.append(spread([fresh_arl(chart, truth, 150_000) for chart in charts]))
        show(name, *cells)


def remembering(phi, n):
    return signal.lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=n + 300))[300:]


def with_spikes(values, count, height):
    values[rng.choice(len(values), count, replace=False)] = height
    return values


def faults(times=200):
    baselines = {
        "25 × 5 normal": (5, lambda: rng.normal(size=125)),
        "200 normal": (1, lambda: rng.normal(size=200)),
        "100 × 5 exponential": (5, lambda: rng.exponential(size=500)),
        "100 × 5 t(4)": (5, lambda: rng.standard_t(4, 500)),
        "200, autocorrelation 0.5": (1, lambda: remembering(0.5, 200)),
        "200, autocorrelation 0.9": (1, lambda: remembering(0.9, 200)),
        "2,000, autocorrelation 0.9": (1, lambda: remembering(0.9, 2000)),
        "100 × 5, batch effect of 1σ": (
            5,
            lambda: (rng.normal(size=(100, 5)) + rng.normal(size=(100, 1))) / 2**0.5,
        ),
        "200, step of 3σ": (1, lambda: rng.normal(size=200) + 3 * (np.arange(200) >= 100)),
        "200, step of 1σ": (1, lambda: rng.normal(size=200) + (np.arange(200) >= 100)),
        "50, step of 2σ": (1, lambda: rng.normal(size=50) + 2 * (np.arange(50) >= 25)),
        "200, ten in a row up 3σ": (1, lambda: rng.normal(size=200) + 3 * (np.arange(200) // 10 == 8)),
        "200, autocorrelation 0.5, step of 3σ": (
            1,
            lambda: remembering(0.5, 200) + 3 * (np.arange(200) >= 100),
        ),
        "100 × 5, spread doubles for the last 30": (
            5,
            lambda: rng.normal(size=500) * np.where(np.arange(500) < 350, 1, 2),
        ),
        "200, drift of 3σ": (1, lambda: rng.normal(size=200) + np.linspace(0, 3, 200)),
        "200, three outliers at 6σ": (1, lambda: with_spikes(rng.normal(size=200), 3, 6)),
        "25 × 5, three subgroups up 2σ": (
            5,
            lambda: rng.normal(size=(25, 5)) + with_spikes(np.zeros((25, 1)), 3, 2),
        ),
        "100 × 5 exponential, three subgroups up 4σ": (
            5,
            lambda: rng.exponential(size=(100, 5)) + with_spikes(np.zeros((100, 1)), 3, 4),
        ),
        "200 exponential, step of 2σ": (1, lambda: rng.exponential(size=200) + 2 * (np.arange(200) >= 100)),
        "100 × 5 exponential, one reading at 20σ": (5, lambda: with_spikes(rng.exponential(size=500), 1, 20)),
    }
    show(
        "Baseline", "Step or drift", "Outliers", "Classical limits", "Half-width in σ of the mean", head=True
    )
    for name, (size, make) in baselines.items():
        found = []
        for _ in range(times):
            chart = qk.control_chart(frame(make()), "x", size)
            seen, width = (
                chart.model.faults,
                (chart.summary["upper"] - chart.summary["lower"]) / 2 * size**0.5,
            )
            changed = bool(seen.changes.cuts or seen.spread_cuts) or seen.changes.drifts
            found.append([changed, seen.outliers.any(), is_classical(chart.model.baseline), width])
        *shares, widths = np.array(found, dtype=float).T
        low, middle, high = np.quantile(widths, [0.05, 0.5, 0.95])
        show(name, *(f"{share.mean():.0%}" for share in shares), f"{middle:.1f} ({low:.1f} to {high:.1f})")


def counts(times=100):
    show("100 lots", "Textbook p chart", "Default", head=True)
    cases = {
        "50 parts, 1% defective": (50, stats.binom(50, 0.01)),
        "500 parts, 5% defective": (500, stats.binom(500, 0.05)),
        "5,000 parts, 2% ± 0.4% defective": (5000, stats.betabinom(5000, 24.5, 1200)),
    }
    for name, (size, truth) in cases.items():
        arls, chances, rates = (
            {"p": [], "auto": []},
            truth.pmf(np.arange(size + 1)),
            np.arange(size + 1) / size,
        )
        for _ in range(times):
            lots = frame(truth.rvs(100, rng))
            for kind, found in arls.items():
                lower, upper = qk.control_chart(lots, "x", kind=kind, inspected=size).summary[
                    ["lower", "upper"]
                ]
                found.append(1 / chances[(rates < lower) | (rates > upper)].sum())
        show(name, *map(spread, arls.values()))


def capability(times=150):
    show("Readings", "Ppk", "Ppk, textbook interval", "Ppk by percentiles", head=True)
    cases = {
        f"{n} {name}": (truth, lambda truth=truth, n=n: truth.rvs(n, rng))
        for name, truth in (("normal", stats.norm()), *list(NON_NORMAL.items())[1:3])
        for n in (125, 1000)
    }
    cases["1000 normal, autocorrelation 0.8"] = stats.norm(), lambda: remembering(0.8, 1000)
    for name, (truth, make) in cases.items():
        upper, covered = truth.mean() + 4 * truth.std(), []
        by_percentiles = (upper - truth.median()) / (truth.isf(0.00135) - truth.median())
        for _ in range(times):
            result = qk.capability(frame(make()), "x", upper=upper)
            (ppk, low, high), (_, least, most) = result.terms.loc[["ppk", "ppk_percentile"]].to_numpy()
            n = result.summary["readings"]
            bissell = 1.96 * np.sqrt(1 / (9 * n) + ppk**2 / (2 * n - 2))
            covered.append(
                [low <= 4 / 3 <= high, abs(ppk - 4 / 3) <= bissell, least <= by_percentiles <= most]
            )
        show(name, *(f"{share:.0%}" for share in np.mean(covered, axis=0)))


if __name__ == "__main__":
    for part in (known, baselines, networks, faults, counts, capability):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
            print()
