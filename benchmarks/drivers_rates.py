"""How often `drivers`, `partition` and `surface` claim what is not there, and how often `drivers` finds what is.

python benchmarks/drivers_rates.py [level] [power] [whole] [pruning] [window] [surface] [interval]

All data are simulated. `level` and `power` run the search's first round on arrays, which is what decides whether
anything is confirmed, and spares reading 600 columns thousands of times. `whole` goes through `qk.drivers`.
drivers_oracle.py gives the power that no valid test can pass.
"""

import sys
from zlib import crc32

import numpy as np
import pandas as pd
from plant_noise import remembering, unrelated
from scipy import signal, special, stats

import qualitykit as qk
from qualitykit.methods.causes.driver_round import Draws, Question, Round
from qualitykit.methods.causes.driver_search import Search
from qualitykit.methods.causes.shapes import tamed

ROWS, SIGNALS, PERMUTATIONS = 126, 600, 199
MEMORIES = [f"autocorrelation {memory}" for memory in (0, 0.9, 0.97, 1)]
AWKWARD = ["seasonal", "stepped", "unevenly sampled"]
FRESH = ", target under fresh noise"
HARD = ["seasonal, unevenly sampled", "gappy", "nominal", "sawtooth", "ageing curve", "one copy of the clock"]
OTHERS = [
    "ageing, signals under drift",
    "trending",
    "skewed",
    "long-tailed",
    "smooth",
    "stepped at shared shutdowns",
    "autocorrelation 0.3",
    "random walk under noise",
    "two machines in turn",
    "weekday pattern",
    "noisy spell",
]


def history(rng, kind, n=ROWS, p=SIGNALS):
    """Times, signals, and one more series of the same kind."""
    if kind == "long-tailed":  # Student's shocks, with 3 degrees of freedom
        series = signal.lfilter([1], [1, -rng.choice([0, 0.9, 1])], rng.standard_t(3, (n, p + 1)), axis=0)
        return np.arange(n, dtype=float), series[:, :p], series[:, p]
    if kind == "ageing, signals under drift":  # the signals wander as well as age, and the target only ages
        times, series = unrelated(rng, "ageing curve", n, 1)
        return (
            times,
            np.exp(-4 * times[:, None] / n) * rng.normal(0, 6, p) + remembering(rng, n, p, 0.9),
            series[:, 0],
        )
    if kind == "one copy of the clock":  # of the target's trend, cycle and step, among signals of plain noise
        times, signals = unrelated(rng, "autocorrelation 0", n, p)
        cycle = np.sin(2 * np.pi * (times / rng.uniform(5, 40) + rng.random()))
        clock = stats.zscore(cycle + 2 * (times > rng.uniform(0.15, 0.8) * n) + 2.5 * times / n)
        signals[:, 0] = clock + 0.02 * signals[:, 0]
        return times, signals, rng.uniform(1, 2) * clock + rng.normal(size=n)
    times, series = unrelated(rng, "autocorrelation 0.9" if kind in ("gappy", "nominal") else kind, n, p + 1)
    signals = series[:, :p].copy()
    if kind == "gappy":  # outages of several rows, and single readings
        signals[(remembering(rng, n, p, 0.8) > 1) | (rng.random((n, p)) < 0.1)] = np.nan
    if kind == "nominal":  # campaigns on 2 to 12 levels
        campaigns = (rng.random((n, p)) < rng.choice([0.05, 0.2, 1], p)).cumsum(axis=0)
        signals = (
            np.take_along_axis(rng.integers(0, rng.integers(2, 13, p), (n + 1, p)), campaigns, axis=0) * 1.0
        )
    return times, signals, series[:, p]


def failing(y, share):
    return 1.0 * (y > np.quantile(y, 1 - share))


def first_round(rng, kind, times, signals, targets):
    draws = Draws(PERMUTATIONS, int(rng.integers(2**31)))
    search = Search(
        targets[0], list(signals.T), np.full(signals.shape[1], kind == "nominal"), times, False, draws
    )
    centred = (y - y.mean() for y in tamed(np.array(targets)))
    return [
        Round(
            Question(y, search.families, search.n_signals, np.empty((0, len(y) - 1)), search.clock, draws)
        ).p()
        for y in centred
    ]


def level(rng, kind):
    times, signals, y = history(rng, kind.removesuffix(FRESH))
    if kind.endswith(FRESH):
        y = y / y.std() + rng.normal(size=ROWS)
    return [
        p.min() <= 0.05
        for p in first_round(rng, kind, times, signals, [y, failing(y, 0.5), failing(y, 0.15)])
    ]


def power(rng, kind):
    times, signals, noise = history(rng, kind)
    alike, fresh = signals[:, 0] + noise, signals[:, 0] / signals[:, 0].std() + rng.normal(size=ROWS)
    # Half of the process's variance is more or less than half in any 126 rows. A random walk has only its average.
    spread = np.sqrt(signals.var(axis=0).mean()) if kind in ("autocorrelation 1", "stepped") else 1
    on_average = signals[:, 0] / spread + rng.normal(size=ROWS)
    targets = [alike, fresh, on_average, failing(alike, 0.5), failing(fresh, 0.5)]
    return [p[0] <= 0.05 for p in first_round(rng, kind, times, signals, targets)]


def whole(rng, job):
    _, signals, noise = history(
        rng, "autocorrelation 0.9", 30 if "30 rows" in job else 1000 if "1,000" in job else ROWS, 50
    )
    x = signals[:, 0] / signals[:, 0].std()
    effects = {
        "slope": x,
        "U": np.abs(x),
        "threshold": x > np.quantile(x, rng.uniform(0.1, 0.9)),
        "lag 3": np.roll(x, 3),
    }
    effect = next(
        (effect / np.std(effect) for name, effect in effects.items() if job.startswith(name)), 0 * x
    )
    table = pd.DataFrame(signals).assign(y=effect + noise)
    terms = qk.drivers(table, "y", max_lag=5 * ("lags" in job), permutations=PERMUTATIONS).terms
    confirmed = terms.index[terms["verdict"] == "confirmed"]
    true = [0] if effect.any() else []
    return [0 in confirmed if true else np.nan, len(confirmed.difference(true)) > 0]


def pruning(rng, kind):
    times, signals, y = history(rng, kind, 500, 20)
    table = pd.DataFrame(signals).assign(hour=times)
    return [len(qk.partition(table.assign(y=y), "y", time="hour").splits) > 0 for y in (y, failing(y, 0.3))]


def window(rng, kind):
    def lots(n):
        table = pd.DataFrame(unrelated(rng, kind, n, 6)[1]).add_prefix("x")
        risk = special.expit(2 * table["x0"] + table["x1"] + table.pop("x5"))
        return table.assign(failed=rng.random(n) < risk)

    tree, future = qk.partition(lots(400), "failed"), lots(10_000)
    passed = 1 - future["failed"][tree.score(future)["leaf"] == tree.window["leaf"]].mean()
    found = tree.window
    return [found["lower"] <= passed <= found["upper"], found["fitted"] - passed, found["held_out"] - passed]


def surface(rng, kind):
    """The share of the idle terms that are claimed: with two inputs, and in the reduced model of 6 to 10."""
    kind, uneven = ("autocorrelation 0", 1) if kind == "uneven spread" else (kind, 0)
    _, signals, y = history(rng, kind, ROWS, count := int(rng.integers(6, 11)))
    table = pd.DataFrame(signals).assign(y=y * np.abs(signals[:, 0]) ** uneven)
    two = qk.surface(table, "y", [0, 1], reduce=False).terms[["p", "p_drift"]][1:]
    many = qk.surface(table, "y").terms["p_drift"][1:]
    real = qk.surface(table.assign(y=table["y"] / table["y"].std() + stats.zscore(table[0])), "y", [0, 1])
    return [*(two < 0.05).mean(), (many < 0.05).sum() / (count * (count + 3) / 2), 0 in real.terms.index]


def interval(rng, kind):
    _, signals, noise = history(rng, kind, ROWS + 200, 2)
    table = pd.DataFrame(signals).assign(y=signals[:, 0] + noise)
    later = qk.surface(table[:ROWS], "y").score(table[ROWS:])
    covered = table["y"][ROWS:].between(later["lower"], later["upper"])
    return [covered[:ROWS].mean(), covered.mean()]


WHOLE = [
    "nothing, 30 rows",
    "nothing, 1,000 rows",
    "nothing, 6 lags",
    "slope",
    "U",
    "threshold",
    "lag 3, 6 lags",
]
TABLES = {
    level: (
        ["Numeric", "Half fail", "15% fail"],
        dict.fromkeys([*MEMORIES, MEMORIES[3] + FRESH, *AWKWARD], 400)
        | dict.fromkeys(HARD, 200)
        | dict.fromkeys(OTHERS, 100),
    ),
    power: (
        ["Numeric", "Fresh noise", "Fresh noise, half on average", "Half fail", "Half fail, fresh noise"],
        dict.fromkeys([*MEMORIES, "stepped"], 150) | dict.fromkeys(MEMORIES[2:], 400),
    ),
    whole: (["Found", "Anything false"], dict.fromkeys(WHOLE, 150)),
    pruning: (
        ["Numeric", "30% fail"],
        dict.fromkeys([*MEMORIES[:2], MEMORIES[3], "trending", "seasonal", "stepped"], 150),
    ),
    window: (["Covered", "Error of `fitted`", "Error of `held_out`"], dict.fromkeys(MEMORIES[:2], 200)),
    surface: (
        ["`p`", "`p_drift`", "6 to 10 inputs, reduced", "A true slope kept"],
        dict.fromkeys([*MEMORIES, *AWKWARD[:2], "trending", "skewed", "uneven spread"], 150),
    ),
    interval: (["Next 126 rows", "Next 200 rows"], dict.fromkeys([*MEMORIES, "trending"], 200)),
}

if __name__ == "__main__":
    for trial, (header, kinds) in TABLES.items():
        if trial.__name__ in sys.argv or len(sys.argv) == 1:
            print(
                f"\n{trial.__name__}\n\n| Data | Runs | {' | '.join(header)} |\n|{'---|' * (len(header) + 2)}"
            )
            for kind, runs in kinds.items():
                rng = np.random.default_rng(crc32(kind.encode()))
                rates = np.mean([trial(rng, kind) for _ in range(runs)], axis=0)
                print(
                    f"| {kind} | {runs} | {' | '.join(f'{rate:.1%}'.replace('nan%', '–') for rate in rates)} |",
                    flush=True,
                )
