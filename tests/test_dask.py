"""Results on partitions, on a two-worker cluster and without one, against the same results in memory."""

import os
import re
import subprocess
import sys
from functools import partial
from itertools import pairwise

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import qualitykit as qk
from qualitykit.core import partwise
from qualitykit.core.blocks import spread
from qualitykit.reading import partitions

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
    "soft_sensor": lambda table: qk.soft_sensor(table, "lab", TAGS, max_lag=6, window=1, bias_update=0.2),
}


def in_parts(table, cuts=CUTS, read=pd.DataFrame.copy):
    parts = [table.iloc[start:stop] for start, stop in pairwise(cuts)]
    return dd.from_map(read, parts, meta=table.iloc[:0], enforce_metadata=False)


def as_folder(table, folder, cuts=CUTS):
    for number, (start, stop) in enumerate(pairwise(cuts), 8):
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


@pytest.mark.parametrize("name", CALLS)
def test_a_folder_gives_the_result_in_memory(name, tmp_path, monkeypatch):
    monkeypatch.setattr(partwise, "MOST_CELLS", 100)  # so that nothing is small enough to be held
    same_result(CALLS[name](as_folder(TABLE, tmp_path)), CALLS[name](TABLE))


def dies_once(mark, part):
    """Read a partition. The first worker to find the mark is killed."""
    try:
        os.remove(mark)
    except FileNotFoundError:
        return part.copy()
    os._exit(1)


def test_a_cluster_gives_the_results_in_memory_though_a_worker_is_killed(tmp_path):
    whole, mark = TABLE.drop(columns=["flow", "load", "lot"]), tmp_path / "mark"
    frame = in_parts(whole, [0, 0, 1900, 2300, N], partial(dies_once, mark))
    quick = CALLS | {
        "monitor": lambda table: qk.monitor(table, ["total", "temp"], "dynamic"),
        "soft_sensor": lambda table: qk.soft_sensor(
            table, "lab", ["total", "temp"], lags={"temp": 4}, window=0
        ),
    }
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as workers, Client(workers) as client:
        for call in quick.values():
            same_result(result := call(frame), call(whole), charts=False)
        for new in (frame, frame.persist()):
            same_frame(result.score(new).compute(), result.score(whole))

        with joblib.parallel_config(backend="dask"):
            assert os.getpid() not in spread(lambda _: os.getpid(), range(4), "Asking")
            chance = qk.pca(whole[:300]).counts
        assert chance.equals(qk.pca(whole[:300]).counts)

        del new  # or the cluster would not need to read the partitions again
        before, fit = set(client.nthreads()), qk.pca(frame[["made", "total", "temp"]])
        mark.touch()
        same_frame(fit.limits, qk.pca(whole[["made", "total", "temp"]]).limits)
        assert not mark.exists() and set(client.nthreads()) != before


def test_rows_in_any_order_serve_the_analyses_that_do_not_look_back(tmp_path):
    TABLE.drop(columns="lot").set_index("made").to_parquet(tmp_path, partition_cols=["shift"])
    whole = pd.read_parquet(tmp_path)
    for name in ("pca", "logistic", "ca"):
        same_result(CALLS[name](tmp_path), CALLS[name](whole), charts=False)
    with pytest.raises(qk.InputError, match=r"overlap in time.*sort_values"):
        qk.monitor(tmp_path)
    with pytest.raises(qk.InputError, match=r"goes back in the time index.*sort_values"):
        qk.monitor(whole, TAGS).score(tmp_path).compute()


def test_separation_by_a_level_of_one_partition_gives_firths_fit(monkeypatch):
    whole = TABLE.assign(failed=TABLE["failed"] & (TABLE["press"] != "D"))
    theirs = qk.logistic(whole, "failed", ["press"])
    monkeypatch.setattr(partwise, "MOST_CELLS", 100)
    ours = qk.logistic(in_parts(whole, [0, 4200, N]), "failed", ["press"])
    assert ours.findings == theirs.findings and "Firth" in ours.findings[0]
    same_frame(ours.terms, theirs.terms)


MODELS = {
    "pca": lambda table: qk.pca(table, TAGS),
    "groups": lambda table: qk.logistic(table, "failed", TAGS, by="shift"),
    "subgroups": lambda table: qk.control_chart(table, "temp", subgroup=7),
    "monitor": lambda table: qk.monitor(table, TAGS),
    "soft_sensor": lambda table: qk.soft_sensor(table, "lab", TAGS, lags={"temp": 4}, bias_update=0.2),
}


@pytest.mark.parametrize("name", MODELS)
def test_scores_are_lazy_and_equal_those_in_memory(name, tmp_path):
    model, reads = MODELS[name](TABLE[:1400]), []
    lazy = model.score(in_parts(TABLE, read=lambda part: reads.append(1) or part))
    assert isinstance(lazy, dd.DataFrame) and not reads
    same_frame(lazy.compute(), expected := model.score(TABLE))
    assert lazy.dtypes.equals(expected.dtypes)
    same_frame(model.score(as_folder(TABLE, tmp_path)).compute(), expected)


def test_a_model_fitted_on_partitions_is_saved_and_profiled(tmp_path):
    ours, theirs = (qk.logistic(table, "failed", TAGS) for table in (in_parts(TABLE), TABLE))
    same_frame(ours.profile().prediction, theirs.profile().prediction)
    ours.save(tmp_path / "model")
    same_frame(qk.load(tmp_path / "model").score(in_parts(TABLE)).compute(), theirs.score(TABLE))


@pytest.mark.parametrize(
    "attempt",
    [
        lambda table: qk.drivers(table, "temp"),
        lambda table: qk.control_chart(table, "temp"),
        lambda table: qk.logistic(table, "failed", select=True),
        lambda table: qk.logistic(table, "failed", by="shift"),
        lambda table: qk.logistic(table, "failed", TAGS).yardstick,
        lambda table: qk.ca(table, "press", "shift").panel(),
        qk.read,
    ],
)
def test_what_needs_memory_offers_samples_in_time_order(attempt):
    table = in_parts(TABLE)
    with pytest.raises(qk.InputError, match="needs the table in memory") as refusal:
        attempt(table)
    samples = [
        eval(code, {"table": table}) for code in re.findall(r"table\.\w.*?compute\(\)", str(refusal.value))
    ]
    assert len(samples) == 2 and all(
        0 < len(rows) < N and rows["made"].is_monotonic_increasing for rows in samples
    )


def test_other_analyses_read_a_small_folder_and_refuse_a_large_one(tmp_path, monkeypatch):
    folder = as_folder(TABLE, tmp_path)
    assert qk.control_chart(folder, "temp").findings == qk.control_chart(TABLE, "temp").findings
    monkeypatch.setattr(partitions, "MOST_BYTES", 1000)
    with pytest.raises(qk.InputError, match=r"qk.control_chart needs the table in memory.*read_parquet"):
        qk.control_chart(folder, "temp")


def test_a_fresh_process_imports_dask_only_for_partitions(tmp_path):
    code = f"""
import sys, pandas as pd, qualitykit as qk
table = pd.read_parquet(folder := {str(as_folder(TABLE[TAGS], tmp_path, [0, 50]))!r})
qk.pca(table).score(table)
assert "dask" not in sys.modules
qk.pca(folder).rows.compute()
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_files_that_disagree_on_a_type_or_an_index_are_one_table(tmp_path):
    first, second, third = (TABLE[["temp", "total", "press"]][i : i + 300] for i in (0, 300, 600))
    parts = [
        first[first["temp"] > 68].astype({"press": "category"}),
        second.assign(temp=second["temp"].astype("str").mask(second.index == 310, "Bad Input")),
        third.assign(press=np.nan),
    ]
    for number, part in enumerate(parts):
        part.to_parquet(tmp_path / f"month{number}.parquet")
    whole = pd.concat(parts, ignore_index=True)
    same_frame(qk.pca(tmp_path).rows.compute(), qk.pca(whole).rows)
    assert list(qk.read(tmp_path)) == list(whole)
    third.assign(temp=True).to_parquet(tmp_path / "month3.parquet")
    with pytest.raises(qk.InputError, match="store 'temp' in ways that cannot be joined"):
        qk.pca(tmp_path)
