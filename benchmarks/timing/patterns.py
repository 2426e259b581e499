"""`pca`, `ca` and `mca`."""

from functools import partial

import numpy as np
import prince
from process_improve.multivariate import methods as process_improve
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import qualitykit as qk

from .harness import job
from .plants import MILLS, encoded, mill, sensors


def distances(z, scores, variances):
    squares = scores**2
    return squares @ (1 / variances), np.einsum("ij,ij->i", z, z) - squares.sum(axis=1)


def with_limits(t2, q):
    n, scale = len(q), q.var() / q.mean() / 2
    return t2 > stats.beta.isf(0.01, 2.5, (n - 6) / 2) * n, q > scale * stats.chi2.isf(0.01, q.mean() / scale)


def with_scikit_learn(table):
    z, model = StandardScaler().fit_transform(table), PCA(5, svd_solver="covariance_eigh")
    return with_limits(*distances(z, model.fit_transform(z), model.explained_variance_))


def with_prince(table):
    model = prince.PCA(n_components=5).fit(table)
    z, scores = model.scaler_.transform(table.to_numpy()), model.row_coordinates(table).to_numpy()
    return with_limits(*distances(z, scores, model.eigenvalues_))


def with_process_improve(table):
    model = process_improve.PCA(5).fit(process_improve.MCUVScaler().fit_transform(table))
    return model.hotellings_t2_, model.spe_, model.hotellings_t2_limit(0.99), model.spe_limit(0.99)


sizes, clean = [(500, 52), (5000, 52), (20_000, 86), (1_000_000, 50)], partial(sensors, target=False)
peers = {"scikit-learn": with_scikit_learn, "prince": with_prince, "process-improve": with_process_improve}
job("pca", "5 components, T², Q and limits", sizes, clean, lambda t: qk.pca(t, components=5).rows, peers)

sizes, messy = [(3000, 40), (30_000, 40), (300_000, 40)], partial(clean, messy=True)
peers = {"scikit-learn": lambda t: with_scikit_learn(encoded(t))}
job("pca", "defaults and findings, messy", sizes, messy, lambda t: qk.pca(t).findings, peers, "more")

TWO, FIVE = ["machine", "composition"], ["machine", "color", "composition", "twist_direction", "spinning"]


def ca(table, axes=2):
    counts = table.groupby(TWO).size().unstack(fill_value=0)
    model = prince.CA(n_components=axes).fit(counts)
    return model.eigenvalues_, model.row_coordinates(counts), model.column_coordinates(counts)


def mca(table, axes=2):
    model = prince.MCA(n_components=axes).fit(table[FIVE])
    return model.eigenvalues_, model.column_coordinates(table[FIVE])


job("ca", "mill", MILLS, lambda n: mill(n)[TWO], lambda t: qk.ca(t, *TWO).row_coordinates, {"prince": ca})
sizes, peers = [(1000,), *MILLS], {"prince": mca}
job("mca", "5 nominals, mill", sizes, lambda n: mill(n)[FIVE], lambda t: qk.mca(t).coordinates, peers)
