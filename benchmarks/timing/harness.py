"""How a job is declared, and how its time and memory are measured."""

import ctypes
import gc
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
import pyarrow as pa

JOBS = defaultdict(list)


def job(name, what, sizes, make, ours, peers=(), work="same"):
    """Declares that `ours` and each of the `peers` is timed on `make(*size)`, for each of the `sizes`."""
    JOBS[name].append((what, sizes, make, ours, dict(peers), work))


class Timed(NamedTuple):
    """A contender that times itself returns this."""

    seconds: float
    scaled: bool = False


def once(work, subject, times=1):
    start = perf_counter()
    answer = work(subject)
    return answer if isinstance(answer, Timed) else Timed(times * (perf_counter() - start), times > 1)


def repeated(work, subject, first):
    """The median of the calls after the `first` that start within half a second, unless that one took three seconds.

    A first call also pays for memory that the system has yet to hand out, which would fall on whoever goes first.
    """
    calls, start = [], perf_counter()
    while first.seconds < 3 and len(calls) < 25 and perf_counter() - start < 0.5:
        calls.append(once(work, subject))
    return first._replace(seconds=median(call.seconds for call in calls or [first]))


def peer_time(work, subject):
    """A peer that would take over 6 seconds on a long table gets the first rows only, and its time is scaled up."""
    n = len(subject) if isinstance(subject, pd.DataFrame) else 0
    rows = max(n // 50, 2000)
    while n > 60_000 and rows < n:
        seconds = once(work, subject[:rows]).seconds
        if seconds * n / rows < 6:
            break
        if seconds > 0.7:
            return Timed(seconds * n / rows, True)
        rows = int(rows / seconds)
    return repeated(work, subject, once(work, subject))


def peak_bytes():
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def our_figures(work, subject):
    """Seconds, the bytes by which the process grew at its peak, and the bytes of the table given or read."""
    gc.collect()  # memory that was freed but kept for reuse would hide the call's own
    pa.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    answers, before = [], peak_bytes()
    first = once(lambda subject: answers.append(work(subject)), subject)
    peak, table = peak_bytes() - before, answers.pop() if isinstance(subject, Path) else subject
    size = int(table.memory_usage().sum()) if isinstance(table, pd.DataFrame) else 0
    return repeated(work, subject, first).seconds, peak, size


def measure(name, smallest=False):
    """The seconds of the first call, with an empty cache of compiled code, and the figures of each job and size."""
    firsts, rows = [], []
    with TemporaryDirectory() as numba.config.CACHE_DIR:
        for what, sizes, make, ours, peers, work in JOBS[name]:
            for size in sizes[: 1 if smallest else None]:
                subject = make(*size)
                firsts += [once(ours, subject).seconds] if size == sizes[0] else []
                figures = our_figures(ours, subject)
                theirs = {peer: tuple(peer_time(recipe, subject)) for peer, recipe in peers.items()}
                rows.append((what, size, work, *figures, theirs))
    return firsts[0], rows


def in_r(x, y, code):
    """The numbers that R `code` prints, given `x`, `y` and the earth package."""
    with TemporaryDirectory() as folder:
        np.c_[y, x].T.tofile(f"{folder}/table")
        load = f'd <- matrix(readBin("table", "double", {x.size + len(y)}), {len(y)})'
        script = f"suppressMessages(library(earth)); {load}; y <- d[, 1]; x <- d[, -1]; {code}"
        printed = subprocess.check_output(["Rscript", "-e", script], cwd=folder, text=True)
    return np.array(printed.split(), float)


def timed_in_r(table, call):
    """R's own time for a `call` on the data frame `d`, which is ready beforehand. A quick call is made twice."""
    x = table.drop(columns=["y", "date"], errors="ignore")
    nominal = list(x.select_dtypes(exclude="number"))
    x = x.assign(**{name: x[name].factorize()[0] for name in nominal})
    factors = "".join(f"d[[{i + 1}]] <- factor(d[[{i + 1}]]); " for i in x.columns.get_indexer(nominal))
    clock = f"f <- function() system.time({call})[[3]]; s <- f(); cat(if (s < 1) f() else s)"
    return Timed(float(in_r(x.to_numpy(float), table["y"], f"d <- data.frame(x, y); {factors}{clock}")[0]))
