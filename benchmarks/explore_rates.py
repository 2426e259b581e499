"""How often the page of `qk.explore` confirms something in simulated plants where nothing is related.

python benchmarks/explore_rates.py [RUNS]
"""

import sys

import numpy as np
import pandas as pd
from plant_noise import unrelated

import qualitykit as qk

ROWS, SIGNALS = 300, 12
# The kind of series, whether the process is steady, and how many rows a machine works at a stretch.
PLANTS = {
    "independent": ("autocorrelation 0", True, 1),
    "skewed, with gaps": ("autocorrelation 0", True, 1),
    "autocorrelation 0.9": ("autocorrelation 0.9", False, 1),
    "autocorrelation 0.9, campaigns": ("autocorrelation 0.9", False, 10),
    "random walk, campaigns": ("autocorrelation 1", False, 10),
    "stepped, campaigns": ("stepped", False, 10),
    "trending, campaigns": ("trending", False, 10),
}


def plant(rng, name):
    kind, _, stretch = PLANTS[name]
    series = unrelated(rng, kind, ROWS, SIGNALS + 1)[1]
    if "gaps" in name:
        series = np.where(rng.random(series.shape) < 0.1, np.nan, np.exp(series))
    table = pd.DataFrame(series, columns=[*(f"s{i}" for i in range(SIGNALS)), "y"])
    for column, count in (("machine", 8), ("tool", 5), ("line", 3)):
        table[column] = rng.choice(list("ABCDEFGH")[:count], ROWS // stretch).repeat(stretch)
    return table


def confirmed(seed, name):
    """The analyses that confirm something. Every fourth target is a plain number; the others have a limit."""
    table = plant(np.random.default_rng([seed, list(PLANTS).index(name)]), name)
    limit = None if seed % 4 == 0 else table["y"].quantile(0.7)
    cards = qk.explore(table, "y", above=limit).cards
    return {card.call.analysis.__name__ for card in cards if card.standing == "Confirmed"}


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 150
    print("| Plant | A driver | A machine | A change over time | Anything false |\n|---|---|---|---|---|")
    for name, (_, steady, _) in PLANTS.items():
        pages = [confirmed(seed, name) for seed in range(runs)]
        false = {"drivers", "machines", "control_chart"} if steady else {"drivers", "machines"}
        kinds = ({"drivers"}, {"machines"}, {"control_chart"}, false)
        rates = (f"{np.mean([bool(page & kind) for page in pages]):.1%}" for kind in kinds)
        print(f"| {name} | {' | '.join(rates)} |", flush=True)
