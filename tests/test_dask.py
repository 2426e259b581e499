"""Results on partitions, on a two-worker cluster and without one, against the same results in memory."""

import subprocess
import sys
import uuid
from pathlib import Path

import dask
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import qualitykit as qk
from qualitykit.core import partwise
from qualitykit.core.blocks import spread

N = 6000
CUTS = [0, 0, 1500, 1502, 1502, 4000, N]


def plant():
    """A drifting plant with a totaliser near 1e9, gaps, a wild value, untidy text, and a press in one partition only."""
    rng = np.random.default_rng(5)
    slow = pd.DataFrame(rng.normal(size=(N, 2))).ewm(alpha=0.1).mean().to_numpy() * 4
    tags = slow @ rng.normal(size=(2, 4)) + 0.4 * rng.normal(size=(N, 4))
    table = pd.DataFrame(tags + np.array([1e9, 70, 5, 0]), columns=["total", "temp", "flow", "load"])
    table["made"] = pd.date_range("2024-01-01", periods=N, freq="10min")
    table["lot"] = [f"L{i}" for i in range(N)]
    table["press"] = np.where(tags[:, 1] + rng.normal(size=N) > 0, "A", rng.choice(["B", "C"], N))
    table.loc[2000:2200, "press"] = "D"
    table.loc[4100:4200, "press"] = "a "
    table["shift"] = pd.Categorical(rng.choice(["late", "early"], N), ["late", "early", "never"])
    table["setpoint"] = 27.5
    table["rare"] = np.where(rng.random(N) < 0.2, rng.normal(size=N), np.nan)
    table["lab"] = np.where(np.arange(N) % 3, np.nan, 20 + np.roll(tags[:, 1], 4) + 0.2 * rng.normal(size=N))
    table["failed"] = rng.random(N) < 1 / (1 + np.exp(1 - tags[:, 0] / 2 - tags[:, 2] / 2))
    table.loc[rng.random(N) < 0.08, "flow"] = np.nan
    table.loc[[700, 5000], "load"] = 9999, np.inf
    return table


TABLE = plant()
TAGS = ["total", "temp", "flow", "load"]
CALLS = {
    "pca": lambda table: qk.pca(table, color="press"),
    "logistic": lambda table: qk.logistic(table, "failed", per="press"),
    "ca": lambda table: qk.ca(table, "press", "temp", color="shift"),
    "mca": lambda table: qk.mca(table),
    "monitor": lambda table: qk.monitor(table, period=(1, 4500)),
    "soft_sensor": lambda table: qk.soft_sensor(table, "lab", TAGS, max_lag=6, bias_update=0.2),
}


def in_parts(table, cuts=CUTS, read=pd.DataFrame.copy):
    parts = [table.iloc[start:stop] for start, stop in zip(cuts, cuts[1:], strict=False)]
    return dd.from_map(read, parts, meta=table.iloc[:0], enforce_metadata=False)


def as_folder(table, folder, cuts=CUTS):
    for number, (start, stop) in enumerate(zip(cuts, cuts[1:], strict=False), 8):
        table.iloc[start:stop].to_parquet(folder / f"part{number}.parquet", index=False)
    return folder


def same_frame(ours, theirs):
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-8, atol=1e-8, check_freq=False)


def same_result(ours, theirs, charts=True):
    assert ours.findings == theirs.findings
    same_frame(ours.summary.to_frame(), theirs.summary.to_frame())
    same_frame(ours.terms, theirs.terms)
    same_frame(ours.set_aside, theirs.set_aside)
    assert isinstance(ours.rows, dd.DataFrame)
    same_frame(ours.rows.compute(), theirs.rows)
    for name in theirs.charts if charts else ():
        for layer, expected in zip(ours.charts[name].layers, theirs.charts[name].layers, strict=True):
            np.testing.assert_allclose([layer.x, layer.y], [expected.x, expected.y], 1e-8, 1e-8, err_msg=name)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    with dask.config.set(scheduler=cluster):
        yield cluster


@pytest.mark.parametrize("name", CALLS)
def test_a_folder_gives_the_result_in_memory(name, tmp_path):
    ours, theirs = CALLS[name](as_folder(TABLE, tmp_path)), CALLS[name](TABLE)
    same_result(ours, theirs)
    for table in theirs.tables:
        assert ours.tables[table].frame.shape == theirs.tables[table].frame.shape


@pytest.mark.parametrize("name", CALLS)
def test_a_cluster_gives_the_result_in_memory(name, client):
    same_result(CALLS[name](in_parts(TABLE)), CALLS[name](TABLE), charts=False)
