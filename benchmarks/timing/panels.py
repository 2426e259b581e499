"""A cheap change in each panel, beside the usual recipe: a refit, and a matplotlib redraw of the same page.

They run inside a Jupyter kernel, so that widget messages and pictures are really serialised and sent.
"""

import ast
from functools import cache, lru_cache, partial
from itertools import cycle
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.api as sm
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.metrics import roc_curve
from sklearn.preprocessing import scale
from sklearn.tree import plot_tree

import qualitykit as qk

from . import charts, failures, monitors, patterns, regression
from .harness import job
from .plants import MILLS, encoded, mill

SET_UP = f"import sys; sys.path.insert(0, {str(Path(__file__).resolve().parents[1])!r})\n"
NUMBERS = ["lot_size", "roving_count", "twist_level", "traveler_number", "yarn_count", "spindle_speed"]


def pca(table, axes, value):
    model, fifth = PCA(max(np.max(value), 2)), pd.qcut(table["y"], 5, labels=False).to_numpy()
    scores = model.fit_transform(scale(table[NUMBERS]))
    axes[0].bar(range(model.n_components_), model.explained_variance_ratio_)
    for colour in range(5):
        axes[1].plot(*scores[fifth == colour][:, [0, -1]].T, ".", markersize=2)
    for loadings in model.components_[[0, -1]]:
        axes[2].barh(NUMBERS, loadings)


def level_map(fit, table, axes, value):
    inertias, *sides = fit(table, max(np.max(value), 6))
    axes[1].bar(range(len(inertias)), inertias)
    for side in sides:
        axes[0].plot(side[0], up := side[np.max(value) - 1], "o")
        for point in zip(side[0], up, side.index, strict=True):
            axes[0].text(*point)


def logistic(table, axes, _):
    x, y, n = table.drop(columns="y"), table["y"] > 25, len(table) * 7 // 10
    model = failures.with_statsmodels(x[:n], y[:n])
    risk, clearest = x @ model.params.to_numpy()[1:], model.pvalues.nsmallest(16).index
    for rows in (slice(n), slice(n, None)):
        axes[0].plot(*roc_curve(y[rows], risk[rows])[:2])
    axes[1].errorbar(model.params[clearest], clearest, xerr=1.96 * model.bse[clearest], fmt="o")


def partition(table, axes, depth):
    plot_tree(regression.tree(table, depth), feature_names=list(table)[:-1], filled=True, ax=axes[0])


def monitor(table, axes, alpha):
    axes[0].plot(monitors.counted_alarms(table[NUMBERS], table[NUMBERS], alpha).max(axis=0))


def soft_sensor(table, axes, _):
    axes[0].plot(np.c_[table["y"], PLSRegression(3).fit(table[NUMBERS], table["y"]).predict(table[NUMBERS])])


def control_chart(table, axes, _):
    points = charts.with_pandas(table[["y"]].assign(sample=table.index // 5))
    axes[0].plot(points[["mean", "lower", "upper"]])
    axes[1].plot(points[["spread", "spread_upper"]])


def capability(table, axes, upper):
    axes[0].hist(table["y"], 40)
    axes[0].set_title(charts.indices(table[["y"]].assign(sample=table.index // 5), upper))


def machines(table, axes, _):
    x, failed = table.drop(columns="y"), table["y"] > 25
    excess = (failed - failures.with_statsmodels(x, failed).predict())[
        x.filter(like="machine").iloc[:, 0] > 0
    ]
    axes[0].plot(excess.groupby(np.arange(len(excess)) // 20).mean())
    axes[1].plot(excess.cumsum() - excess.cumsum().cummin())


def drivers(table, axes, shown):
    weights = regression.tree(table[[*NUMBERS, "y"]]).feature_importances_
    axes[0].barh(NUMBERS, weights)
    axes[1].plot(table[NUMBERS[np.argsort(-weights)[shown - 1]]], table["y"], ".", markersize=2)


def surface(table, axes, _):
    model = sm.OLS(table["y"], regression.expand(scale(table[NUMBERS[3:]]))).fit()
    for trace, settings in zip(axes, np.eye(3), strict=True):
        found = model.get_prediction(regression.expand(np.outer(np.linspace(-2, 2), settings)))
        trace.plot(np.c_[found.predicted_mean, found.conf_int()])


def predict_quality(table, axes, _):
    x, y, n = table[NUMBERS], table["y"], len(table) * 8 // 10
    predicted = regression.forest(60).set_params(n_jobs=-1).fit(x[:n], y[:n]).predict(x[n:])
    axes[0].plot(predicted, y[n:], ".")
    axes[1].plot(y[n:] - predicted, ".")


ca, mca = partial(level_map, patterns.ca), partial(level_map, patterns.mca)
AXES, SENSOR = [(1, up) for up in (3, 4, 5, 6, 2)], {"targets": "y", "inputs": NUMBERS}
SETTINGS = [{"yarn_count": count} for count in range(12, 24)]
# The recipe, how many charts it draws, the call's options, and the values through which each control goes.
PANELS = {
    "pca": (pca, 3, {"columns": NUMBERS, "color": "y"}, {"components": [3, 4, 5, 2], "axes": AXES}),
    "ca": (ca, 2, {"rows": "machine", "columns": "composition"}, {"axes": AXES}),
    "mca": (mca, 2, {"columns": patterns.FIVE}, {"axes": AXES}),
    "logistic": (logistic, 2, {"target": "y", "above": 25}, {"cutoff": np.arange(20, 80, 2) / 100}),
    "partition": (partition, 1, {"target": "y", "max_depth": 4}, {"max_depth": [3, 2, 1, 2, 3, 4]}),
    "monitor": (monitor, 1, {"columns": NUMBERS}, {"alpha": [0.005, 0.02, 0.05, 0.01]}),
    "soft_sensor": (soft_sensor, 1, SENSOR, {"coverage": [0.8, 0.95, 0.99, 0.9]}),
    "control_chart": (control_chart, 2, {"value": "y", "subgroup": 5}, {"arl0": [200, 500, 1000, 370.4]}),
    "capability": (capability, 1, {"value": "y", "subgroup": 5, "upper": 50}, {"upper": range(60, 90)}),
    "machines": (
        machines,
        2,
        {"target": "y", "machine": "machine", "above": 25},
        {"arl0": [500, 1000, 5000]},
    ),
    "drivers": (drivers, 2, {"target": "y", "inputs": NUMBERS}, {"shown": [2, 3, 1]}),
    "surface": (surface, 3, {"target": "y", "inputs": NUMBERS[3:]}, {"at": SETTINGS}),
    "predict_quality": (predict_quality, 2, SENSOR, {"alpha": [0.1, 0.2, 0.01, 0.05]}),
}
# These shorten the first fit to a million rows. They leave the cost of the control as it is.
QUICKER = {
    "machines": {"inputs": ["spinning"]},
    "drivers": {"inputs": NUMBERS[3:], "permutations": 99},
    "predict_quality": {"trees": 3, "folds": 2, "degree": 1},
}
PAGES = {"machines": "Over time", "surface": "Profiler"}  # where the control acts, if not on the first page


@cache
def ready(n, as_levels):
    """The recipe's table is encoded beforehand, in its favour."""
    return mill(n) if as_levels else encoded(mill(n)).assign(y=mill(n)["y"])


def redraw(name, table, value):
    PANELS[name][0](table, plt.subplots(1, PANELS[name][1], figsize=(9.4, 4.2), squeeze=False)[1][0], value)
    plt.show()


@lru_cache(2)
def opened(name, n):
    options = PANELS[name][2] | (QUICKER.get(name, {}) if n > 100_000 else {})
    panel = getattr(qk, name)(mill(n), **options).panel().wait()
    panel.turn_to(PAGES.get(name))
    return panel.wait()


def table_for(name, n):
    opened(name, n)
    return ready(n, name in ("ca", "mca"))


def change(name, option, values, table):
    (panel := opened(name, len(table))).change(**{option: next(values)})
    assert panel.wait().result


for name, (*_, controls) in PANELS.items():
    for option, values in controls.items():
        ours, theirs = partial(change, name, option, cycle(values)), partial(redraw, name, value=values[0])
        job("panels", f"`{name}`: `{option}`", MILLS[::2], partial(table_for, name), ours, {"recipe": theirs})


def in_a_kernel(name, smallest):
    work = f"{SET_UP}from timing import harness, panels; found = harness.measure({name!r}, {smallest})"
    book = new_notebook(cells=[new_code_cell(work), new_code_cell("print(found)")])
    NotebookClient(book, kernel_name="python3", store_widget_state=False).execute()
    return ast.literal_eval(book.cells[1].outputs[0].text)
