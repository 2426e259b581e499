"""The simulated tables that are timed. The target is always called `y`."""

from functools import lru_cache

import numpy as np
import pandas as pd
from plant_noise import remembering

import qualitykit as qk

MILLS = [(10_051,), (100_510,), (1_000_000,)]


def sensors(n, p, messy=False, memory=0.0, target=True):
    """`p` sensors on five causes. A `messy` table has ties, 5% gaps in every fourth column, and a two-level nominal."""
    rng = np.random.default_rng(n + p)
    x = rng.normal(size=(p, 5)) @ remembering(rng, n, 5, memory).T + rng.standard_normal((p, n))
    y = x[0] - x[1] + 2 * (x[2] > 0) + 2 * rng.logistic(size=n)
    if messy:
        x = x.round(1)
        x[3::4][rng.random(x[3::4].shape) < 0.05] = np.nan
    table = pd.DataFrame(x.T, copy=False).add_prefix("x")
    table = table.assign(x2=np.where(x[2] > 0, "on", "off")) if messy else table
    return table.assign(y=y) if target else table


@lru_cache(3)
def mill(n):
    """Runs drawn from the spinning mill, with a time stamp, 6 nominals, 6 rounded numbers and 2% gaps in one."""
    runs = qk.datasets.ring_spinning().drop(columns="run").rename(columns={"breaks": "y"})
    rng = np.random.default_rng(n)
    runs = runs.sample(n, replace=n > len(runs), random_state=rng, ignore_index=True)
    gappy = runs["lot_size"].mask(rng.random(n) < 0.02)
    return runs.assign(date=pd.date_range("2020-01-01", periods=n, freq="min"), lot_size=gappy)


def encoded(table):
    """What a peer needs first: nominals as indicators, and gaps filled."""
    x = table.drop(columns=["y", "date", "machine_type"], errors="ignore")
    gappy = x.columns[x.isna().any()]
    return pd.get_dummies(x.fillna(x[gappy].median()), drop_first=True, dtype=float)


def friedman(n, p, seed=0):
    """Friedman's test function: five inputs matter, and the others are noise."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(n, p))
    signal = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return x, signal + rng.normal(size=n)


def lab_results(n, p, count=4):
    """Up to four related results of that function: `y`, `y1`, `y2` and `y3`."""
    x, y = friedman(n, p)
    others = np.c_[y + 20 * x[:, 5], 10 * x[:, 3] * x[:, 6], np.abs(y - 15)]
    others += np.random.default_rng(1).normal(size=others.shape)
    names = [*(f"x{i}" for i in range(p)), "y", "y1", "y2", "y3"]
    return pd.DataFrame(np.c_[x, y, others], columns=names).iloc[:, : p + count]
