"""The real error rates of monitors and soft sensors, on simulated processes and on public data.

python benchmarks/monitoring_rates.py [false_alarms] [diagnoses] [tennessee_eastman] [intervals] [lags] [refinery]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import qualitykit as qk

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
sys.path.insert(0, str(ROOT / "tests"))
from simulated_processes import delayed, sensors, wandering, with_gaps  # noqa: E402


def table(*header):
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def mixed(rng, n, p, memory):
    return pd.DataFrame(wandering(rng, n, p, memory) @ rng.normal(size=(p, p)))


def heavy(rng, n, p):
    return sensors(rng, n, p, 0.7) + rng.standard_t(3, (n, p))


def patchy(rng, n, p):
    rows = sensors(rng, n, p, 0.9)
    rows.iloc[:500:2, :3] = np.nan
    return rows


IN_CONTROL = [
    (100, 86, "independent rows, 4 causes", sensors),
    (100, 86, "independent rows, unrelated signals", lambda *shape: pd.DataFrame(wandering(*shape, 0))),
    (100, 86, "independent rows, 86 causes", lambda *shape: mixed(*shape, 0)),
    (30, 5, "independent rows", sensors),
    (100, 300, "independent rows", sensors),
    (500, 20, "4 causes, autocorrelation 0.7", lambda *shape: sensors(*shape, 0.7)),
    (500, 20, "4 causes, autocorrelation 0.9", lambda *shape: sensors(*shape, 0.9)),
    (500, 20, "4 causes, autocorrelation 0.98", lambda *shape: sensors(*shape, 0.98)),
    (500, 20, "20 causes, autocorrelation 0.9", lambda *shape: mixed(*shape, 0.9)),
    (500, 20, "20 causes, autocorrelation 0.97", lambda *shape: mixed(*shape, 0.97)),
    (500, 20, "skewed", lambda *shape: np.exp(sensors(*shape, 0.7) / 3)),
    (500, 20, "heavy tails", heavy),
    (500, 20, "rounded to whole numbers", lambda *shape: sensors(*shape, 0.9).round()),
    (500, 20, "10% gaps", lambda rng, n, p: with_gaps(rng, sensors(rng, n, p, 0.9), 0.1)),
    (500, 20, "half of three signals missing, in the baseline only", patchy),
    (10_000, 20, "4 causes, autocorrelation 0.9", lambda *shape: sensors(*shape, 0.9)),
]


def false_alarms(methods=({}, {"method": "pca"}, {"limits": "textbook"})):
    table("Baseline", "Process", "Default", '`method="pca"`', '`limits="textbook"`')
    for n, p, name, process in IN_CONTROL:
        rates = []
        for seed in range(10 if n * p > 20_000 else 60):
            rows = process(np.random.default_rng(seed), n + 2000, p)
            rates.append(
                [qk.monitor(rows[:n], **options).score(rows[n:])["alarm"].mean() for options in methods]
            )
        row(f"{n:,} × {p}", name, *(f"{rate:.1%}" for rate in np.mean(rates, axis=0)))


FAULTS = {
    "one sensor stuck": ("stuck sensor", ["x3"], lambda t, cause: t.assign(x3=t["x3"].iloc[0])),
    "one sensor dead": ("dead sensor", ["x3"], lambda t, cause: t.assign(x3=-50.0)),
    "one biased by 4 times its noise": ("biased sensor", ["x3"], lambda t, cause: t.assign(x3=t["x3"] + 1.2)),
    "two biased together": (
        "biased sensor",
        ["x4", "x5"],
        lambda t, cause: t.assign(x4=t["x4"] + 2, x5=t["x5"] + 2),
    ),
    "a cause shifts by 6 standard deviations": ("process shift", None, lambda t, cause: t + 6 * cause),
}


def diagnoses():
    table("Fault", "Right verdict and sensors")
    right = []
    for seed in range(60):
        rows = sensors(np.random.default_rng(seed), 1100, 20, 0.9, noise=0.3)
        sizes, vectors = np.linalg.eigh(rows.cov())
        result, cause = qk.monitor(rows[:1000]), vectors[:, -1] * np.sqrt(sizes[-1])
        for verdict, signals, fault in FAULTS.values():
            events = result.diagnose(fault(rows[1000:], cause)).nlargest(1, "rows")
            right.append(
                any(e.verdict == verdict and signals in (None, e.signals) for e in events.itertuples())
            )
    for name, share in zip(FAULTS, np.reshape(right, (-1, len(FAULTS))).mean(axis=0), strict=True):
        row(name, f"{share:.0%}")


def tennessee_eastman():
    baseline = pd.read_csv(DATA / "tep/d00.csv.gz")
    monitors = (
        qk.monitor(baseline),
        qk.monitor(baseline, components=11),
        qk.monitor(baseline, components=11, limits="textbook"),
    )
    runs = [pd.read_csv(DATA / f"tep/d{fault:02d}_te.csv.gz") for fault in range(22)]
    alarms = np.array([[monitor.score(run)["alarm"].to_numpy(bool) for run in runs] for monitor in monitors])
    missed, detectable = 1 - alarms[:, :, 160:].mean(axis=2), [f for f in range(1, 22) if f not in (3, 9, 15)]
    table("", "Default", "PCA", "PCA, textbook limits")
    row("False alarms on `d00_te`", *(f"{rate:.1%}" for rate in alarms[:, 0].mean(axis=1)))
    row("False alarms before the faults", *(f"{rate:.1%}" for rate in alarms[:, 1:, :160].mean(axis=(1, 2))))
    row("Missed, mean of 18 faults", *(f"{rate:.1%}" for rate in missed[:, detectable].mean(axis=1)))
    table("Fault", "Missed", "Delay, rows", "Missed by PCA")
    for fault in range(1, 22):
        lasting = np.convolve(alarms[0, fault, 160:], np.ones(3), "valid") == 3
        row(
            fault,
            f"{missed[0, fault]:.1%}",
            lasting.argmax() if lasting.any() else "none",
            f"{missed[1, fault]:.1%}",
        )


LAGGED = {
    "independent errors": lambda rng, n: delayed(rng, n),
    "errors with autocorrelation 0.9": lambda rng, n: delayed(rng, n, drift=0.9),
    "inputs at 0.99, errors at 0.98": lambda rng, n: delayed(rng, n, memory=0.99, drift=0.98),
    "a result in every tenth row": lambda rng, n: delayed(rng, n, every=10),
    "slow inputs, noisy target": lambda rng, n: delayed(rng, n, memory=0.98, noise=1.5),
    "skewed errors": lambda rng, n: delayed(rng, n, noise=0).pipe(
        lambda t: t.assign(y=t["y"] + rng.lognormal(-1, 1, n))
    ),
    "5% gaps": lambda rng, n: with_gaps(rng, delayed(rng, n), 0.05),
}


def intervals():
    table("Process", "90% interval covers", "Lags identified", "Their intervals hold the truth")
    for name, process in LAGGED.items():
        covered, identified, held = [], [], []
        for seed in range(60):
            rows = process(np.random.default_rng(seed), 3000)
            result = qk.soft_sensor(rows[:1000], "y", max_lag=20)
            later = result.score(rows).assign(y=rows["y"])[1000:].dropna()
            covered.append(later["y"].between(later["y_lower"], later["y_upper"]).mean())
            found = result.lag_intervals[:2].assign(truth=[7, 12]).query("verdict == 'identified'")
            identified.append(len(found) / 2)
            held += found["truth"].between(found["lower"], found["upper"]).tolist()
        row(name, *(f"{np.mean(shares):.0%}" for shares in (covered, identified, held)))


def lags():
    table("Eight inputs unrelated to the target", "Any lag identified", "Skill claimed")
    kinds = {
        "independent rows": lambda rng: rng.normal(size=(500, 9)),
        "skewed": lambda rng: rng.lognormal(size=(500, 9)),
        "autocorrelation 0.9": lambda rng: wandering(rng, 500, 9, 0.9),
        "random walks": lambda rng: rng.normal(size=(500, 9)).cumsum(axis=0),
    }
    for name, kind in kinds.items():
        results = [
            qk.soft_sensor(pd.DataFrame(kind(np.random.default_rng(seed))), 8, max_lag=10)
            for seed in range(100)
        ]
        found = [
            ((r.lag_intervals["verdict"] == "identified").any(), "That beats" in r.findings[0])
            for r in results
        ]
        row(name, *(f"{share:.0%}" for share in np.mean(found, axis=0)))


def refinery():
    table("File", "Target", "`max_lag`", "Default", "`test=0`", "No lags", "The mean", "Withheld")
    for file, targets, max_lag in [
        ("debutanizer.csv", ["y"], 30),
        ("sru.csv.gz", ["y1", "y2"], 10),
        ("kamyr_digester.csv", ["Y-Kappa"], 6),
    ]:
        rows = pd.read_csv(DATA / file)
        first, second = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        results = [
            qk.soft_sensor(first, targets, max_lag=lag, test=test)
            for lag, test in ((max_lag, 0.3), (max_lag, 0), (0, 0))
        ]
        guesses = [result.score(second.drop(columns=targets)) for result in results]
        for name in targets:
            errors = (
                f"{((guess[name] - second[name]) ** 2).mean() ** 0.5:.3g}"
                for guess in [*guesses, first[targets].mean()]
            )
            row(f"`{file}`", f"`{name}`", max_lag, *errors, guesses[0][name].isna().sum())


if __name__ == "__main__":
    for part in (false_alarms, diagnoses, tennessee_eastman, intervals, lags, refinery):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
