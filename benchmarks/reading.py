"""`qk.read` beside pandas on simulated CSV files. Each reading runs in a fresh process, so that its peak memory can be told.

python benchmarks/reading.py
"""

import io
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from qualitykit import read

READERS = {
    "qualitykit": read,
    "read_csv": pd.read_csv,
    "read_csv, to_numeric": lambda path: pd.read_csv(path).apply(pd.to_numeric, errors="coerce"),
    "read_csv, told the format": lambda path: pd.read_csv(
        path, sep=";", decimal=",", parse_dates=["time"], dayfirst=True
    ),
}
FILES = [
    ("clean", 1_000_000, 50, "read_csv"),
    ("clean, 17 digits", 1_000_000, 50, "read_csv"),
    ("1% status words", 1_000_000, 50, "read_csv, to_numeric"),
    ("decimal commas, day-first times", 1_000_000, 50, "read_csv, told the format"),
    ("clean", 50_000, 600, "read_csv"),
    ("clean", 10_000, 20, "read_csv"),
]


def write(path, style, n, p):
    rng, german = np.random.default_rng(0), "commas" in style
    columns = (
        {
            "time": pc.strftime(
                pa.array(pd.date_range("2022-01-01", periods=n, freq="min", unit="s")), "%d.%m.%Y %H:%M"
            )
        }
        if german
        else {}
    )
    for j in range(p):
        values = rng.normal(10 ** rng.uniform(-1, 3), 1, n)
        texts = pa.array(values if "17" in style else values.round(3)).cast(pa.string())
        if "status" in style:
            texts = pc.if_else(
                rng.random(n) < 0.01,
                pa.array(["Bad Input", "I/O Timeout"]).take(rng.integers(2, size=n)),
                texts,
            )
        columns[f"tag{j}"] = pc.replace_substring(texts, ".", ",") if german else texts
    pyarrow.csv.write_csv(
        pa.table(columns),
        path,
        pyarrow.csv.WriteOptions(delimiter=";" if german else ",", quoting_style="none"),
    )


def peak_bytes():
    # getrusage would include the parent's peak from before this process started.
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def measure(reader, path):
    warnings.simplefilter("ignore", pd.errors.DtypeWarning)
    start = perf_counter()
    READERS[reader](io.BytesIO(b"time;x\n13.01.2022;1,5\n"))
    loading, before, start = perf_counter() - start, peak_bytes(), perf_counter()
    table = READERS[reader](path)
    print(perf_counter() - start, (peak_bytes() - before) / table.memory_usage(deep=True).sum(), loading)


def best(readers, path):
    """Each reader's best of several turns, taken alternately so that both meet the same noise."""
    runs = {reader: [] for reader in readers}
    while len(runs[readers[0]]) < 2 or (
        len(runs[readers[0]]) < 5 and sum(run[0] for run in runs[readers[1]]) < 8
    ):
        for reader in readers:
            printed = subprocess.check_output([sys.executable, __file__, reader, path], text=True)
            runs[reader].append(tuple(map(float, printed.split())))
    return map(min, runs.values())


def main():
    print(
        "| File | Rows × columns | qualitykit, s | Peak memory / table | pandas | pandas, s | Ratio |\n|"
        + "---|" * 7
    )
    with TemporaryDirectory() as folder:
        for style, n, p, peer in FILES:
            write(path := Path(folder, "plant.csv"), style, n, p)
            (ours, memory, loading), (theirs, *_) = best(["qualitykit", peer], path)
            print(
                f"| {style} | {n:,} × {p} | {ours:.2f} | {memory:.1f} | {peer} | {theirs:.2f} | {theirs / ours:.2f} |",
                flush=True,
            )
    print(f"\nThe first text file in a process takes {loading:.1f} s more, to load the compiled scanner.")


if __name__ == "__main__":
    measure(*sys.argv[1:]) if len(sys.argv) > 1 else main()
