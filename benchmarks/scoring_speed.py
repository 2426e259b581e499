"""Scoring one row, and many, against the equivalent scikit-learn pipeline. Simulated data.

python benchmarks/scoring_speed.py
"""

import time

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qualitykit as qk

COMPONENTS, HISTORY, BATCH = 4, 3000, 200_000


def plant(rows, tags):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(rows, COMPONENTS))
    x = causes @ rng.normal(size=(COMPONENTS, tags)) + 0.3 * rng.normal(size=(rows, tags))
    table = pd.DataFrame(x).add_prefix("tag")
    return table, causes[:, 0] + 0.1 * rng.normal(size=rows)


def pca_peer(history):
    "T² and Q from one pass of the pipeline, and no limits, notes or table."
    pipeline = make_pipeline(StandardScaler(), PCA(COMPONENTS)).fit(history)
    scaler, pca = pipeline

    def score(rows):
        scaled = scaler.transform(rows)
        squares = pca.transform(scaled) ** 2
        return squares @ (1 / pca.explained_variance_), np.einsum("ij,ij->i", scaled, scaled) - squares.sum(
            axis=1
        )

    return score


def seconds_each(works, pieces, rounds):
    "The best CPU time per piece of each of `works`, which take turns."
    best = np.full(len(works), np.inf)
    for _ in range(rounds):
        for position, work in enumerate(works):
            start = time.process_time() if len(pieces) > 1 else time.perf_counter()
            for piece in pieces:
                work(piece)
            end = time.process_time() if len(pieces) > 1 else time.perf_counter()
            best[position] = min(best[position], (end - start) / len(pieces))
    return best


def cases(tags):
    table, y = plant(HISTORY + BATCH, tags)
    history, new = table[:HISTORY], table[HISTORY:]
    pls = make_pipeline(StandardScaler(), PLSRegression(COMPONENTS)).fit(history, y[:HISTORY])
    yield "PCA monitor", qk.monitor(history, method="pca", components=COMPONENTS), pca_peer(history), new
    yield (
        "Soft sensor",
        qk.soft_sensor(history.assign(y=y[:HISTORY]), "y", components=COMPONENTS),
        pls.predict,
        new,
    )


def main():
    print("| Model | Tags | Rows | scikit-learn | `score` | `stream().score` | Times as fast |")
    print("|---|---|---|---|---|---|---|")
    for tags in (10, 50):
        for name, ours, peer, new in cases(tags):
            singles = [new.iloc[[row]] for row in range(100)]
            for pieces, rounds, unit, scale in ((singles, 7, "µs", 1e6), ([new], 3, "ms", 1e3)):
                times = seconds_each([peer, ours.score, ours.stream().score], pieces, rounds)
                cells = " | ".join(f"{seconds * scale:,.0f} {unit}" for seconds in times)
                print(
                    f"| {name} | {tags} | {len(pieces[0]):,} | {cells} | {times[0] / times[1:].max():.1f} |"
                )


if __name__ == "__main__":
    main()
