"""Simulated processes with known truth, shared by the tests and benchmarks of monitors and soft sensors."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def wandering(rng, n, p, memory):
    """Unit-variance series that keep `memory` of themselves from row to row."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(n + 500, p)), axis=0)[500:]


def sensors(rng, n, p, memory=0.0, noise=0.5, causes=4):
    """`p` sensors on a few causes."""
    x = wandering(rng, n, causes, memory) @ rng.normal(size=(causes, p)) + noise * rng.normal(size=(n, p))
    return pd.DataFrame(x).add_prefix("x")


def delayed(rng, n, memory=0.9, noise=0.5, drift=0.0, every=1):
    """`y` follows `x0` after 7 rows and `x1` after 12. `x2` follows `x0` and does nothing."""
    x = wandering(rng, n + 12, 3, memory)
    x[:, 2] = 0.7 * x[:, 0] + 0.7 * x[:, 2]
    y = 10 + 2 * x[5:-7, 0] - x[:-12, 1] + noise * wandering(rng, n, 1, drift)[:, 0]
    return pd.DataFrame(x[12:]).add_prefix("x").assign(y=np.where(np.arange(n) % every, np.nan, y))


def with_gaps(rng, table, share):
    return table.mask(rng.random(table.shape) < share)
