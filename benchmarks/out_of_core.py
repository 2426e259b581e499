"""PCA and logistic regression on a simulated Parquet folder that is four times larger than their memory cap.

    python benchmarks/out_of_core.py [--cap MB] [--columns N] [--times 4]

Each analysis runs in a process of its own, on two threads. The process is killed if its resident memory passes the cap,
and its peak, as the kernel recorded it, must be under the cap too. The folder is temporary. Needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROWS_PER_FILE = 7000
FACTORS = 3
SLOPES = {"tag_000": 0.8, "tag_001": -0.5}


def write(folder, columns, least_bytes):
    """Files of tags that follow three factors, with gaps and a totaliser near 1e9. Returns the rows and the bytes."""
    rng, rows, size = np.random.default_rng(0), 0, 0
    loadings = rng.normal(size=(FACTORS, columns))
    while size < least_bytes:
        tags = rng.normal(size=(ROWS_PER_FILE, FACTORS)) @ loadings + rng.normal(
            size=(ROWS_PER_FILE, columns)
        )
        part = pd.DataFrame(tags, columns=[f"tag_{j:03d}" for j in range(columns)])
        log_odds = sum(slope * part[name] for name, slope in SLOPES.items()) - 2
        part["failed"] = rng.logistic(size=ROWS_PER_FILE) < log_odds
        part["time"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows + part.index, unit="min")
        part["tag_002"] += 1e9
        part.loc[rng.random(ROWS_PER_FILE) < 0.08, "tag_003"] = np.nan
        path = Path(folder, f"part{rows // ROWS_PER_FILE}.parquet")
        part.to_parquet(path, index=False, use_dictionary=False)
        rows, size = rows + ROWS_PER_FILE, size + path.stat().st_size
    return rows, size


def analyse(name, folder):
    """Run one analysis with its default options, and hold its answer against what was planted."""
    import qualitykit as qk

    result = qk.pca(folder) if name == "pca" else qk.logistic(folder, "failed")
    print(" ", result.findings[0])
    if name == "pca":
        assert (result.eigenvalues > 2).sum() == FACTORS
        print(f"  Beyond the 1% limit of Q: {result.rows['q_high'].mean().compute():.2%} of the rows.")
    else:
        found = result.terms.loc[list(SLOPES)]
        assert (abs(found["estimate"] - list(SLOPES.values())) < 4 * found["se"]).all()
        print(f"  Slopes {found['estimate'].round(3).tolist()}, planted {list(SLOPES.values())}.")


def resident(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def capped(name, folder, cap):
    """The peak memory and the CPU seconds of an analysis."""
    child = subprocess.Popen(
        [sys.executable, "-u", __file__, "--only", name, folder], env=os.environ | {"DASK_NUM_WORKERS": "2"}
    )
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        if resident(child.pid) > cap:
            child.kill()
        time.sleep(0.01)
    _, status, usage = ended
    if status or usage.ru_maxrss * 1024 > cap:
        sys.exit(
            f"{name} did not finish within the cap. Its peak was {usage.ru_maxrss * 1024 / 1e6:,.0f} MB."
        )
    return usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cap", type=float, default=1200, help="megabytes")
    parser.add_argument("--columns", type=int, default=300)
    parser.add_argument("--times", type=float, default=4, help="the folder's size, in caps")
    parser.add_argument("--only", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.only:
        return analyse(*given.only)
    with tempfile.TemporaryDirectory() as folder:
        rows, size = write(folder, given.columns, given.times * given.cap * 1e6)
        print(
            f"{rows:,} rows of {given.columns} tags: {size / 1e6:,.0f} MB on disk. The cap is {given.cap:,.0f} MB.",
            flush=True,
        )
        for name in ("pca", "logistic"):
            peak, seconds = capped(name, folder, given.cap * 1e6)
            print(f"{name}: peak {peak / 1e6:,.0f} MB, {seconds:.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    main()
