"""Reading files, and the command line."""

import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from sklearn.cross_decomposition import PLSRegression

import qualitykit as qk

from .harness import job, once
from .plants import MILLS, mill, sensors

folder = cache(TemporaryDirectory)


def csv(n, p, digits=3, spoil=lambda texts: texts, delimiter=",", **columns):
    """A file of ten different columns of readings, over and over."""
    noise, path = np.random.default_rng(0).normal(size=(10, n)), Path(folder().name, "plant.csv")
    ten = [spoil(pa.array((2.0**j + noise[j]).round(digits)).cast("string")) for j in range(10)]
    table = pa.table(columns | {f"tag{j}": ten[j % 10] for j in range(p)})
    pa.csv.write_csv(table, path, pa.csv.WriteOptions(delimiter=delimiter, quoting_style="none"))
    return path


def with_status_words(n, p):
    return csv(n, p, spoil=lambda texts: pc.if_else(np.random.default_rng(0).random(n) < 0.01, "Bad", texts))


def a_tenth(path):
    return pd.read_csv(path, nrows=100_000, low_memory=False).apply(pd.to_numeric, errors="coerce")


def german(n, p):
    times = pc.strftime(pa.array(pd.date_range("2022", periods=n, freq="min", unit="s")), "%d.%m.%Y %H:%M")
    return csv(n, p, 3, lambda texts: pc.replace_substring(texts, ".", ","), ";", time=times)


def read(path):
    return qk.read(path)  # looked up late, so that its import counts in the first call


peers = {"read_csv": pd.read_csv, "with pyarrow": partial(pd.read_csv, engine="pyarrow")}
job("read", "clean CSV", [(10_000, 50), (100_000, 50), (1_000_000, 50), (20_000, 600)], csv, read, peers)
job("read", "17 digits", [(200_000, 50)], partial(csv, digits=15), read, peers)
peers = {"to_numeric": partial(once, a_tenth, times=10)}
job("read", "1% status words", [(1_000_000, 50)], with_status_words, read, peers)
peers = {"told the format": partial(pd.read_csv, sep=";", decimal=",", parse_dates=[0], dayfirst=True)}
job("read", "decimal commas, day-first times", [(200_000, 50)], german, read, peers)


def python(code, words=""):
    command = [sys.executable, "-c", code, *words.split()]
    return lambda _: subprocess.run(command, check=True, cwd=folder().name, stdout=subprocess.DEVNULL)


def to_score(n, p):
    table, there = sensors(n, p), Path(folder().name)
    table.round(3).to_csv(there / "new.csv", index=False)
    qk.soft_sensor(table[:3000], "y").save(there / "model.qk")
    pd.to_pickle(PLSRegression().fit(table[:3000].drop(columns="y"), table["y"][:3000]), there / "pls")


qualitykit = partial(python, "import sys; from qualitykit.cli.main import main; sys.exit(main())")
peers = {"import pandas": python("import pandas")}
job("commands", "`import qualitykit`", [()], list, python("import qualitykit"), peers, "other")
job("commands", "`--help`", [()], list, qualitykit("--help"), peers, "other")
ours = qualitykit("report a.csv --target y --above 25 -o a.html")
job("commands", "`report`", MILLS[:1], lambda n: mill(n).to_csv(f"{folder().name}/a.csv", index=False), ours)
script = "import pandas as pd; y = pd.read_pickle('pls').predict(pd.read_csv('new.csv').drop(columns='y'))"
sizes, peers = [(3000, 20), (100_000, 20)], {"script": python(f"{script}; print(pd.Series(y).to_csv())")}
job("commands", "`score`", sizes, to_score, qualitykit("score -q model.qk new.csv"), peers, "more")
