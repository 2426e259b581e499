"""A small model of every kind, from simulated data. `python tests/saved_models.py` writes those that tests/saved lacks.

The files in tests/saved are format 1 as users have it. Never write them again to make a test pass.
"""

import sqlite3
import warnings
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import signal, stats

import qualitykit as qk

SAVED = Path(__file__).with_name("saved")
LOG = SAVED.with_name("format_1.watch.sql")
TAGS = ["a", "b", "c", "d"]


def plant(n, seed):
    rng = np.random.default_rng(seed)
    causes = signal.lfilter([0.6], [1, -0.8], rng.normal(size=(n, 2)), axis=0)
    x = causes @ [[1, 1, 0, 0.5], [0, 0.3, 1, -1]] + 0.3 * rng.normal(size=(n, 4))
    table = pd.DataFrame(x + 20, columns=TAGS).assign(
        at=pd.date_range("2024-03-10", periods=n, freq="min") + pd.Timedelta(days=seed),
        lot=[f"L{seed}-{i // 4:04}" for i in range(n)],
        press=rng.choice(["P1", "P2", "P3"], n),
        setpoint=27.2,
        width=x[:, 0] + np.abs(x[:, 2]) + 0.2 * rng.normal(size=n),
        late=np.roll(x[:, 0], 3) + 0.1 * rng.normal(size=n),
        wait=rng.exponential(size=n),
        held=np.repeat(rng.normal(size=n), 3)[:n],
        units=rng.integers(80, 120, n),
    )
    table["gloss"] = table["width"] - x[:, 1] + 0.2 * rng.normal(size=n)
    table["rejects"] = rng.binomial(table["units"], 0.05)
    table["failed"] = x[:, 0] + (table["press"] == "P2") + rng.logistic(size=n) > 1
    return table.round(dict.fromkeys(table.select_dtypes(float), 3))


def later_rows(n=90):
    "Rows with a fault, gaps, a stuck sensor, a changed setting and an unseen press."
    new = plant(n, 1)
    new.loc[30:45, ["b", "wait"]] += 2.5
    new.loc[60:85, "d"] = 20.5
    new.loc[[7, 19], "a"] = new.loc[[20, 50], "wait"] = np.nan
    new.loc[11, TAGS] = np.nan
    new.loc[13, "press"], new.loc[55, "setpoint"], new.loc[[21, 22], "at"] = "P9", 28.0, pd.NaT
    return new


def _quality(model, **options):
    targets = ["width", "gloss"]
    return lambda t: qk.predict_quality(
        t[:120], targets, [*TAGS, "press"], model=model, trees=3, folds=2, **options
    )


def _chart(*args, **options):
    return lambda t: qk.control_chart(t, *args, **options)


KINDS = {
    "pca": lambda t: qk.pca(t, TAGS),
    "logistic": lambda t: qk.logistic(t, "failed", [*TAGS, "press"], terms=[("a", "a")]),
    "logistic_by": lambda t: qk.logistic(t, "failed", TAGS, by="press"),
    "machines": lambda t: qk.machines(t, "failed", "press", ["a"]),
    "partition": lambda t: qk.partition(t, "failed", [*TAGS, "press"], prune=False),
    "surface": lambda t: qk.surface(t, "width", ["a", "c", "press"]),
    "surface_lags": lambda t: qk.surface(t, "late", ["a", "c"], lags={"a": 3}),
    **{
        f"monitor_{method}": lambda t, method=method: qk.monitor(t, [*TAGS, "setpoint"], method)
        for method in ("pca", "static", "dynamic")
    },
    "soft_sensor": lambda t: qk.soft_sensor(t, ["width", "gloss"], [*TAGS, "press"]),
    "soft_sensor_lags": lambda t: qk.soft_sensor(
        t, "late", TAGS, max_lag=5, bias_update=0.3, lab_delay="4min"
    ),
    **{
        f"quality_{model.lower()}": _quality(model)
        for model in ("mean", "linear", "tree", "MARS", "forest", "chain")
    },
    "quality_chain_predicted": _quality("chain", train_on="predicted"),
    "chart_auto": _chart("wait", "lot"),
    "chart_xbar_r": _chart("b", 5, "xbar_r", rules="nelson"),
    "chart_xbar_s": _chart("b", "lot", "xbar_s", merge=3),
    "chart_individuals": _chart("b", rules="western_electric"),
    "chart_held": _chart("held"),
    "chart_boxcox": _chart("units", limits="boxcox"),
    "chart_ewma": _chart("b", kind="ewma"),
    "chart_cusum": _chart("wait", 2, "cusum", head_start=0.5),
    "chart_neural": _chart("wait", 5, "neural", 50, stats.expon(), network="published"),
    "chart_known": _chart("wait", 3, distribution=stats.gamma(1, scale=1.1)),
    "chart_p": _chart("rejects", inspected="units", rules="we4"),
    "chart_np": _chart("failed", 10, "np", event=True),
    "chart_c": _chart("rejects", kind="c"),
    "chart_u": _chart("rejects", "lot", "u", inspected="units"),
}


@cache
def fitted(kind):
    return KINDS[kind](plant(400, 0))


def watch_rows(folder, count):
    "The watch of the first rows, with lags, a bias update and a challenger."
    rows = pd.read_parquet(SAVED / "new_rows.parquet")[["at", *TAGS, "late"]][:count]
    rows.to_csv(folder / "line.csv", index=False, lineterminator="\n")
    model = SAVED / "soft_sensor_lags.qk"
    return qk.watch(model, folder / "line.csv", folder / "line.sqlite", relearn=True, once=True)


def dumped_log(folder):
    with closing(sqlite3.connect(watch_rows(folder, 50).log)) as db:
        names = ("application_id", "user_version")
        pragmas = [f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};" for name in names]
        return "\n".join([*pragmas, *db.iterdump(), ""]).replace(str(folder / "line.csv"), "SOURCE")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    if not (SAVED / "new_rows.parquet").exists():
        later_rows().to_parquet(SAVED / "new_rows.parquet")
    for kind in KINDS:
        if not (SAVED / f"{kind}.qk").exists():
            fitted(kind).save(SAVED / f"{kind}.qk")
            scores = fitted(kind).score(pd.read_parquet(SAVED / "new_rows.parquet"))
            scores.to_csv(SAVED / f"{kind}.csv.gz")
    if not LOG.exists():
        with TemporaryDirectory() as folder:
            LOG.write_text(dumped_log(Path(folder)), "utf-8")
