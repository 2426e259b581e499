"""One small plant, and how to call each analysis on it. The contract test needs a case for every analysis."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import qualitykit as qk


def plant(n=400, seed=0):
    rng = np.random.default_rng(seed)
    machine = rng.choice(["M1", "M2", "M3", "M4"], n)
    speed = rng.normal(9000, 400, n) + 300 * (machine == "M4")
    temp = 70 + 0.002 * (speed - 9000) + rng.normal(size=n)
    iron = 20 + 6 * (speed > 9100) + 5 * (machine == "M2") + 2 * (temp - 70) + rng.normal(0, 3, n)
    columns = {
        "lot": [f"L{i:04d}" for i in range(n)],
        "made": pd.date_range("2024-01-01", periods=n, freq="7h"),
        "machine": machine,
        "shift": rng.choice(["early", "late"], n),
        "speed": speed,
        "temp": temp,
        "flow": rng.gamma(4, 1, n),
        "iron": iron,
    }
    return pd.DataFrame(columns, index=[f"run {i}" for i in range(n)])


def descendants(widget):
    if widget.layout.display != "none":
        yield widget
        for child in getattr(widget, "children", ()):
            yield from descendants(child)


def place_of(live, key):
    """Where a live chart has the box with this id, the point with this tip, or else the point of this row."""
    for layer in live.chart.layers:
        keys = next(
            (k for name in ("ids", "tips", "rows") if (k := getattr(layer, name, None)) is not None), []
        )
        if key in list(keys) and np.isfinite(layer.y[list(keys).index(key)]):
            i = list(keys).index(key)
            x, y = (
                (getattr(layer, axis)[i] + getattr(layer, f"{axis}2", getattr(layer, axis))[i]) / 2
                for axis in "xy"
            )
            return live.frame.across(x), live.frame.up(y)
    raise LookupError(key)


@dataclass(eq=False)
class Case:
    name: str
    options: dict
    answer: str  # the column of `rows` that holds each row's verdict or prediction
    nominal_input: str = "machine"
    cheap: list = field(default_factory=list)  # changes that must refit nothing
    one_column: bool = (
        False  # it reads 'speed' alone, so has no inputs; test_control_chart has the counterparts
    )
    slow: bool = False  # a run takes seconds, so only its shape and its code are held here
    small: dict = field(default_factory=dict)  # options that make its workbench tab quick
    rows_held_out: bool = False  # `rows` measures each row by a model that did not see it, unlike `score`
    never_missing: tuple = ("used", "note")  # the columns that a withheld row still has

    def run(self, table, **changes):
        return getattr(qk, self.name)(table, **self.options | changes)

    @property
    def picks_columns(self):
        return self.name not in ("ca", "mca") and not self.one_column


CASES = [
    Case("explore", {"target": "iron"}, "expected", cheap=[{"alpha": 0.1}], slow=True),
    Case("overview", {"target": "speed"}, "value", cheap=[{"against": "temp"}], one_column=True),
    Case("pca", {}, "q", "shift", [{"components": 3}, {"alpha": 0.05}, {"axes": (2, 3)}, {"color": "shift"}]),
    Case("ca", {"rows": "machine", "columns": "speed"}, "row_level", cheap=[{"axes": (2, 3)}]),
    Case("mca", {"columns": ["machine", "shift", "speed"]}, "axis_1", cheap=[{"axes": (1, 3)}]),
    Case(
        "machines",
        {"target": "iron", "machine": "machine", "above": 26},
        "probability",
        cheap=[{"watch": "M1"}, {"at": {"temp": 71}}, {"arl0": 500}],
    ),
    Case(
        "logistic",
        {"target": "iron", "above": 26},
        "probability",
        cheap=[{"cutoff": 0.2}, {"at": {"temp": 71}}],
    ),
    Case("monitor", {}, "severity", "shift", [{"alpha": 0.05}, {"row": 7}], rows_held_out=True),
    Case(
        "soft_sensor",
        {"targets": "iron"},
        "iron",
        cheap=[{"components": 1}, {"coverage": 0.8}, {"bias_update": 0.3}],
        never_missing=("used", "note", "trusted"),
    ),
    Case("partition", {"target": "iron"}, "predicted", cheap=[{"max_depth": 1}, {"node": 2}]),
    Case("drivers", {"target": "iron", "permutations": 99}, "expected", cheap=[{"shown": 2}]),
    Case("surface", {"target": "iron"}, "predicted", cheap=[{"contour": ["temp"]}, {"at": {"temp": 71}}]),
    Case(
        "predict_quality",
        {"targets": ["iron"], "trees": 3, "folds": 2, "degree": 1},
        "iron",
        cheap=[{"threshold": 1.2}, {"alpha": 0.1}],
        small={"trees": 3, "folds": 2, "degree": 1},
    ),
    Case(
        "control_chart", {"value": "speed"}, "alarm", cheap=[{"arl0": 100}, {"rules": "we2"}], one_column=True
    ),
    Case(
        "capability", {"value": "speed", "upper": 9900}, "outside", cheap=[{"lower": 8000}], one_column=True
    ),
    Case("compare_charts", {"value": "speed"}, "used", cheap=[{"shift": 2}], one_column=True, slow=True),
]
