"""The usual way to get a live chart: `interact`, a refit and a matplotlib redraw.

Each recipe draws what the first page of the matching panel shows. Tables are encoded beforehand, in the recipe's favour.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import prince
import statsmodels.api as sm
from ipywidgets import IntSlider, interactive
from sklearn.decomposition import PCA
from sklearn.metrics import confusion_matrix, roc_curve
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier, plot_tree

import qualitykit as qk

runs = qk.datasets.ring_spinning()
failed = runs["breaks"] > 25
encoded = pd.get_dummies(
    runs.drop(columns=["run", "date", "breaks", "machine_type"]), drop_first=True, dtype=float
)
readings = runs.select_dtypes("number").assign(
    z=runs["twist_direction"] == "Z", single=runs["spinning"] == "singled"
)
fifth = pd.qcut(runs["breaks"], 5, labels=False)
SIZE = (9.4, 4.2)


def pca(components=2, up=2):
    model = PCA(max(components, up))
    scores = model.fit_transform(scale(readings))
    _, (scree, cloud, loadings) = plt.subplots(1, 3, figsize=SIZE)
    scree.bar(range(model.n_components_), model.explained_variance_ratio_)
    cloud.scatter(scores[:, 0], scores[:, up - 1], c=fifth, s=4)
    for component in (0, up - 1):
        loadings.barh(readings.columns, model.components_[component])
    plt.show()


def ca(up=2):
    counts = pd.crosstab(runs["machine"], runs["composition"])
    model = prince.CA(n_components=12).fit(counts)
    _, (chart, inertias) = plt.subplots(1, 2, figsize=SIZE)
    for side in (model.row_coordinates(counts), model.column_coordinates(counts)):
        chart.scatter(side[0], side[up - 1])
        for level, x, y in zip(side.index, side[0], side[up - 1], strict=True):
            chart.text(x, y, level)
    inertias.bar(range(12), model.eigenvalues_)
    plt.show()


def logistic(cutoff=60):
    x, train = sm.add_constant(encoded), np.arange(len(runs)) < 7036
    model = sm.Logit(failed[train], x[train]).fit(disp=0)
    risk = model.predict(x)
    _, (curves, odds) = plt.subplots(1, 2, figsize=SIZE)
    for rows in (train, ~train):
        curves.plot(*roc_curve(failed[rows], risk[rows])[:2])
        curves.plot(*confusion_matrix(failed[rows], risk[rows] >= cutoff / 100, normalize="true")[:, 1], "ko")
    clearest = model.pvalues.nsmallest(16).index
    odds.errorbar(model.params[clearest], clearest, xerr=1.96 * model.bse[clearest], fmt="o")
    plt.show()


def partition(depth=3):
    model = DecisionTreeClassifier(max_depth=depth, min_samples_split=20, min_samples_leaf=7).fit(
        encoded, failed
    )
    plot_tree(model, feature_names=list(encoded), filled=True, ax=plt.figure(figsize=SIZE).gca())
    plt.show()


def recipe(change):
    """The recipe for one of the cheap changes, with its one slider."""
    return {
        "pca components": lambda: interactive(
            lambda value: pca(components=value), value=IntSlider(2, min=1, max=9)
        ),
        "pca axes": lambda: interactive(lambda value: pca(up=value), value=IntSlider(2, min=2, max=9)),
        "ca axes": lambda: interactive(lambda value: ca(up=value), value=IntSlider(2, min=2, max=12)),
        "logistic cut-off": lambda: interactive(
            lambda value: logistic(value), value=IntSlider(60, min=1, max=99)
        ),
        "partition depth": lambda: interactive(
            lambda value: partition(value), value=IntSlider(3, min=1, max=6)
        ),
    }[change]()
