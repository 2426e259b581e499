"""The memory of a watch over 1,000,000 rows, and how often relearning changes a model. All data are simulated.

python benchmarks/floor_rates.py [memory] [luck] [lines]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import qualitykit as qk

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from floor_plant import line, wandering, wins

MEASURED = """
import resource, sys, time, qualitykit as qk
with qk.watch(*sys.argv[1:4], relearn=sys.argv[4] == "True") as watch:
    for mark in (100_000, 250_000, 500_000, 1_000_000):
        while watch.count < mark and watch.wait(0.05).running:
            pass
        print(next(int(text.split()[1]) // 1024 for text in open("/proc/self/status") if text.startswith("VmHWM")))
"""


def memory():
    print(
        "| Peak memory in MB, after rows | 100,000 | 250,000 | 500,000 | 1,000,000 |\n|---|---|---|---|---|"
    )
    table = line(1_005_000, step="s")
    sparse = table.assign(iron=table["iron"][::1000])
    models = {
        "Monitor": (qk.monitor(table[:5000].drop(columns="iron")), False),
        "Soft sensor with lags, relearning": (
            qk.soft_sensor(table[:5000], "iron", lags={"temp": (0, 2)}),
            True,
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        sparse[5000:].to_csv(source := Path(folder, "line.csv"), index=False)
        for name, (model, relearn) in models.items():
            model.save(saved := Path(folder, "model.qk"))
            command = [
                sys.executable,
                "-c",
                MEASURED,
                saved,
                source,
                Path(folder, f"{name}.sqlite"),
                str(relearn),
            ]
            print(
                f"| {name} | {' | '.join(subprocess.check_output(command, text=True).split())} |", flush=True
            )


def errors_of(kind, rng, n):
    if kind == "Heavy tails (t, 3 degrees)":
        return rng.standard_t(3, n)
    if kind == "Half slow (0.95), half independent":
        return wandering(rng, 0.95, n) + rng.normal(size=n)
    return wandering(rng, 0 if kind == "Independent" else float(kind.split()[-1]), n)


def luck(runs=500, learnt=60, later=640, alpha=0.01):
    """Two equally good models. Their errors are their own, or one disturbance with opposite biases. No trial is dropped."""
    print("| Errors | Each model's own | One disturbance, opposite biases |\n|---|---|---|")
    kinds = ["Independent", "Heavy tails (t, 3 degrees)", *(f"Autocorrelation {r}" for r in (0.5, 0.9, 0.98))]
    n = np.arange(20, later + 1)
    bars = stats.t.isf(alpha, n - 1)
    for kind in [*kinds, "Half slow (0.95), half independent"]:
        rng, cells = np.random.default_rng(0), []
        for shared in (False, True):
            ours, naive = [], []
            for _ in range(runs):
                old, new = (errors_of(kind, rng, learnt + later) for _ in range(2))
                old, new = (new + 0.5, new - 0.5) if shared else (old, new)
                ours.append(wins(old, new, learnt, alpha))
                gain = (np.abs(old) - np.abs(new))[learnt:]
                mean, square = (np.cumsum(gain**power)[19:] / n for power in (1, 2))
                naive.append((mean > bars * np.sqrt(np.abs(square - mean**2) / (n - 1))).any())
            cells.append(f"{np.mean(ours):.1%} ({np.mean(naive):.0%})")
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)


DRIFTS = {
    "No drift": lambda table, since: 0,
    "The level steps by 4 sd": lambda table, since: 2 * (since >= 0),
    "A slope changes": lambda table, since: (since >= 0) * -1.5 * (table["temp"] - 70),
    "The level creeps by 4 sd over 300 results": lambda table, since: 2 * np.clip(since / 1500, 0, 1),
}


def one_line(drift, memory, seed):
    """A soft sensor from 200 results, watched for 800 more. The drift begins at the 100th."""
    table = line(5000, seed, memory=0)
    truth = 20 + 2 * (table["temp"] - 70) + 2 * (table["flow"] - 5) + drift(table, table.index - 1500)
    noise = 0.5 * wandering(np.random.default_rng([seed, 1]), memory, 1000)
    table["iron"] = truth[::5] + noise
    model = qk.soft_sensor(table[:1000], "iron", test=0)
    with tempfile.TemporaryDirectory() as folder:
        watch = qk.watch(model, table[1000:], Path(folder, "log.sqlite"), relearn=True, once=True)
        rows, kinds = watch.rows(), watch.events()["kind"].tolist()
    late = table["iron"][-1000:].to_numpy()
    predictions = model.score(table[-1000:])["iron"], rows["iron"][-1000:], truth[-1000:]
    old, new, best = (np.nanmean(np.abs(late - predicted.to_numpy())) for predicted in predictions)
    first = (rows["model"] == 1).sum() / 5 - 100 if "relearnt" in kinds else np.nan
    return (
        kinds.count("relearnt"),
        kinds.count("relearnt") + kinds.count("kept"),
        first,
        old / best,
        new / best,
    )


def lines(runs=8):
    print(
        "| Line | Errors' autocorrelation | Challengers promoted | Results until the first | Error kept | Error relearnt |"
    )
    print("|---|---|---|---|---|---|")
    for name, drift in DRIFTS.items():
        for memory in (0, 0.8):
            found = pd.DataFrame([one_line(drift, memory, seed) for seed in range(runs)])
            promoted, judged, (first, old, new) = found[0].sum(), found[1].sum(), found[[2, 3, 4]].median()
            errors = f"{old:.2f} | {new:.2f} (worst {found[4].max():.2f})"
            print(
                f"| {name} | {memory} | {promoted} of {judged} | {first:.0f} | {errors} |".replace(
                    "nan", "–"
                ),
                flush=True,
            )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["memory", "luck", "lines"]:
        {"memory": memory, "luck": luck, "lines": lines}[part]()
        print()
