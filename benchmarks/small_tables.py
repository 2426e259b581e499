"""Tables of about 100 rows on which MARS is compared with R's earth: simulated ones, and samples of real ones."""

import subprocess
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import zscore
from sklearn import datasets

SHARED = Path(__file__).resolve().parents[2] / "shared"

SHAPES = (
    lambda z, a: z,
    lambda z, a: z,
    lambda z, a: np.maximum(z - a, 0),
    lambda z, a: np.abs(z - a),
    lambda z, a: (z - a) ** 2,
    lambda z, a: np.sin(1.5 * z + 3 * a),
    lambda z, a: np.tanh(2 * (z - a)),
    lambda z, a: np.exp(z / 2),
    lambda z, a: np.log(z - z.min() + 0.5),
)


def varied_table(seed):
    """A table whose size, inputs, shapes, products and noise are all drawn. The signal explains 75% to 97%."""
    rng = np.random.default_rng(seed)
    n, p, shared = rng.integers(80, 131), rng.integers(4, 13), rng.choice([0, 0, 0.3, 0.7])
    z = (1 - shared) ** 0.5 * rng.normal(size=(n, p)) + shared**0.5 * rng.normal(size=(n, 1))
    x = (z, ndtr(z), np.exp(z / 2), np.floor(5 * ndtr(z)))[rng.integers(4)]
    parts = [SHAPES[rng.integers(len(SHAPES))](v, rng.uniform(-0.7, 0.7)) for v in zscore(x).T]
    parts = parts[: rng.integers(2, 6)]
    parts += [parts[i] * zscore(x[:, i + 1]) for i in range(rng.choice([0, 0, 1, 2]))]
    signal = zscore(
        zscore(parts, axis=1).T @ (rng.uniform(0.4, 1, len(parts)) * rng.choice([-1, 1], len(parts)))
    )
    noise = zscore(rng.standard_t(rng.choice([5, 1000]), n))
    return x, signal + noise * np.sqrt(1 / rng.uniform(0.75, 0.97) - 1)


def bumps(rng, n):
    """A sum of Gaussian bumps, each in one or two of eight inputs."""
    x = rng.normal(size=(n, 8))
    some = (x[:, rng.choice(5, rng.integers(1, 3), replace=False)] for _ in range(6))
    return x, sum(
        rng.uniform(-1, 1) * np.exp(-((z - rng.normal(size=z.shape[1])) ** 2).sum(1) / 4) for z in some
    )


def corners(rng, n):
    x, knots = rng.uniform(size=(n, rng.integers(3, 11))), rng.uniform(0.25, 0.75, 3)
    hinges = np.maximum(rng.choice([-1, 1], 3) * (x[:, :3] - knots), 0)
    return x, hinges @ rng.normal(size=3) + rng.choice([0, 4]) * hinges[:, 0] * hinges[:, 1]


def collinear(rng, n):
    x = rng.normal(size=(n, 3)) @ rng.normal(size=(3, 15)) + 0.5 * rng.normal(size=(n, 15))
    return x, x[:, :6] @ rng.normal(size=6)


def reaction(rng, n):
    """First-order conversion, from temperature, time and catalyst, beside three idle inputs."""
    x = np.c_[rng.normal(350, 8, n), rng.gamma(6, 5, n), rng.integers(1, 5, n), rng.lognormal(size=(n, 3))]
    return x, 1 - np.exp(-0.015 * x[:, 1] * np.sqrt(x[:, 2]) * np.exp(7000 * (1 / 350 - 1 / x[:, 0])))


def _from_scikit_learn(make):
    return lambda rng, n: make(n, random_state=rng.integers(2**31))


FRIEDMAN = datasets.make_friedman1, datasets.make_friedman2, datasets.make_friedman3
KINDS = bumps, corners, collinear, reaction, *map(_from_scikit_learn, FRIEDMAN)


def other_table(seed):
    """One of the `KINDS`, with 80 to 130 rows. The signal explains 75% to 99.5%."""
    rng = np.random.default_rng(seed)
    x, signal = KINDS[seed % len(KINDS)](rng, rng.integers(80, 131))
    return x, zscore(signal) + rng.normal(size=len(x)) * np.exp(rng.uniform(np.log(0.07), np.log(0.58)))


IN_R = {
    "airquality": "Ozone",
    "iris": "Petal.Width",
    "quakes": "stations",
    "ozone1": "O3",
    "Seatbelts": "front",
    "Theoph": "conc",
    "swiss": "Fertility",
    "LifeCycleSavings": "pop75",
}
IN_SHARED = {
    "sru.csv.gz": ("y1", ["y2"]),
    "slump.csv": ("FLOW_cm", ["SLUMP_cm", "Compressive_Strength_Mpa"]),
    "pulp_fiber.csv": ("Y1", ["Y2", "Y3", "Y4"]),
    "ldpe.csv": ("Mw", ["Conv", "Mn", "LCB", "SCB"]),
    "edm.csv": ("DGap", ["DFlow"]),
    "tep/d00.csv.gz": ("xmeas_18", []),
    "cylinder_bands.csv": ("solvent_pct", []),
}


def _public_tables():
    for name, target in IN_R.items():
        code = f"data(ozone1, package = 'earth'); write.csv(as.data.frame({name}), row.names = FALSE)"
        yield name, pd.read_csv(StringIO(subprocess.check_output(["Rscript", "-e", code], text=True))), target
    for file, (target, others) in IN_SHARED.items():
        yield file, pd.read_csv(SHARED / "data" / file).drop(columns=others), target
    yield "diabetes", datasets.load_diabetes(as_frame=True).frame, "target"
    yield "wine", datasets.load_wine(as_frame=True).data, "flavanoids"
    yield "breast cancer", datasets.load_breast_cancer(as_frame=True).data, "worst concavity"


def public_samples(seed, each=5):
    """The name, inputs and target of `each` samples of 100 rows from every public table, or of its shuffles."""
    rng = np.random.default_rng(seed)
    for name, table, target in _public_tables():
        table = table.select_dtypes("number").dropna()
        for _ in range(each):
            rows = table.iloc[rng.permutation(len(table))[:100]]
            inputs = rows.drop(columns=target).loc[:, lambda t: t.nunique() > 1]
            yield name, inputs.to_numpy(float), rows[target].to_numpy(float)
