"""What following `advise` really does, on simulated plants whose truth is known.

python benchmarks/advice_rates.py [RUNS]
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import qualitykit as qk

SETTABLE = ["heat", "speed", "fan", "shadow"]
MOST_RISK, LEAST_RESULT = 0.1, -2.5


def valley(runs):
    """Best at heat 0.5 and speed -0.5. Nobody can set `damp`, and `fan` and `shadow` do nothing."""
    heat, speed = runs["heat"] - 0.5, runs["speed"] + 0.5
    return 0.6 * heat**2 + 0.4 * speed**2 + 0.3 * heat * speed + 0.6 * runs["damp"]


def steps(runs):
    return 2.0 * (runs["heat"] < -0.2) + 1.5 * (runs["speed"] > 0.4) + 0.6 * runs["damp"]


def idle(runs):
    return 1.5 + runs["damp"]


def risk_model(table):
    return qk.logistic(table, "y", terms=[("heat", "heat"), ("speed", "speed"), ("heat", "speed")], test=0)


def forest(table):
    return qk.predict_quality(table, "y", model="forest", trees=20, folds=2, degree=1)


@dataclass
class Plant:
    """`harm` raises the log odds of failure or, if `measured`, lowers a result that fails below LEAST_RESULT."""

    harm: Callable
    model: Callable
    rows: int
    measured: bool = True
    memory: float = 0
    lag: int = 0
    skewed: bool = False
    machines: int = 0

    def series(self, rng, count):
        draws = rng.normal(size=(count, self.rows + 100))
        return lfilter([np.sqrt(1 - self.memory**2)], [1, -self.memory], draws)[:, 100:]

    def noise(self, z):
        return 0.6 - 0.6 * np.exp(0.8 * z - 0.32) if self.skewed else 0.6 * z

    def history(self, rng):
        *columns, own, z = self.series(rng, 6)
        table = pd.DataFrame(dict(zip(["heat", "speed", "fan", "damp"], columns, strict=True)))
        table["shadow"] = 0.8 * table["damp"] + 0.6 * own
        if self.machines:
            table["machine"] = [f"M{i}" for i in rng.integers(self.machines, size=self.rows)]
        harm = self.harm(table).shift(self.lag).bfill()
        failed = rng.random(self.rows) < expit(harm - 3)
        return table.assign(y=self.noise(z) - harm if self.measured else failed)

    def results(self, settings):
        """The true risk at `settings`, or many single results."""
        z = np.random.default_rng(0).normal(size=4000)
        return self.noise(z) - self.harm(settings) if self.measured else expit(self.harm(settings) - 3)

    def failure_rate(self, settings):
        return np.mean(self.results(settings) < LEAST_RESULT if self.measured else self.results(settings))


PLANTS = {
    "Valley, `logistic`, 3,000 rows": Plant(valley, risk_model, 3000, False),
    "Valley, `logistic`, 600 rows": Plant(valley, risk_model, 600, False),
    "Valley, `logistic` without squares": Plant(valley, lambda t: qk.logistic(t, "y", test=0), 3000, False),
    "Valley, `surface`, 100 rows": Plant(valley, lambda t: qk.surface(t, "y"), 100),
    "Valley, `surface`, skewed noise": Plant(valley, lambda t: qk.surface(t, "y"), 500, skewed=True),
    "Valley, `surface`, drifting (0.9)": Plant(valley, lambda t: qk.surface(t, "y"), 1000, memory=0.9),
    "Valley, forest": Plant(valley, forest, 600),
    "Steps, forest": Plant(steps, forest, 600),
    "Slope, lagged `soft_sensor`": Plant(
        lambda runs: 1.5 - 0.8 * runs["heat"] + 0.5 * runs["speed"] + 0.6 * runs["damp"],
        lambda t: qk.soft_sensor(t, "y", max_lag=10),
        1000,
        memory=0.7,
        lag=5,
    ),
    "No effect, `logistic`, 20 machines": Plant(idle, risk_model, 2000, False, machines=20),
    "No effect, `surface`, drifting (0.9)": Plant(idle, lambda t: qk.surface(t, "y"), 500, memory=0.9),
    "No effect, forest": Plant(idle, forest, 600),
    "No effect, lagged `soft_sensor`": Plant(
        idle, lambda t: qk.soft_sensor(t, "y", max_lag=10), 1000, memory=0.7, lag=5
    ),
}


def one_trial(plant, seed):
    """Ask for advice at a past row that truly fails 20% to 70% of the time, and follow it."""
    table = plant.history(np.random.default_rng(seed))
    now = next(row for row in table.to_dict("records") if 0.2 < plant.failure_rate(row) < 0.7)
    settable = SETTABLE + ["machine"] * bool(plant.machines)
    advice = plant.model(table).advise((LEAST_RESULT, None) if plant.measured else MOST_RISK, settable, now)
    after, stated, changed = now | advice.settings, advice.predictions.iloc[0], len(advice.changes) > 0
    results, rates = plant.results(after), (plant.failure_rate(now), plant.failure_rate(after))
    change = np.mean(results - plant.results(now))
    useless = settable if plant.harm is idle else ["fan", "shadow"]
    return {
        "Advised": changed,
        "Fails before": rates[0],
        "After": rates[1],
        "Made worse": rates[1] > rates[0],
        "Idle input moved": advice.changes.index.isin(useless).any(),
        "Change held": stated["change_lower"] <= change <= stated["change_upper"] if changed else np.nan,
        "Level held": np.mean((stated["lower"] <= results) & (results <= stated["upper"])),
        "“Met”": advice.verdict == "met",
        "Truly met": rates[1] <= (0.05 if plant.measured else MOST_RISK)
        if advice.verdict == "met"
        else np.nan,
    }


def rates(plant, runs):
    return pd.DataFrame([one_trial(plant, seed) for seed in range(runs)], dtype=float).mean()


if __name__ == "__main__":
    for position, (name, plant) in enumerate(PLANTS.items()):
        found = rates(plant, int(sys.argv[1]) if sys.argv[1:] else 60)
        if not position:
            print(f"| Plant and model | {' | '.join(found.index)} |")
        print(f"| {name} | {' | '.join('–' if np.isnan(x) else f'{x:.1%}' for x in found)} |", flush=True)
