"""The most power that any valid test can have against a slow driver under fresh noise. All data are simulated.

python benchmarks/drivers_oracle.py

The target is one of 600 signals, or its negative, plus fresh noise. It could as well be a 601st signal plus that noise,
and then nothing may be confirmed in more than 5% of runs. By the Neyman-Pearson lemma, no test that treats all signals and
both signs alike tells these two cases apart more often than their likelihood ratio does. The oracle is that ratio. It is told
the signals' memory, the size of the effect and of the noise, and that there is no other shape, trend, cycle or step.

The last two columns are no bound. They give the power of that ratio when the sizes of the effect and of the noise are
estimated, as they must be in a plant. It is still told everything else, and its critical value.
"""

import numpy as np
from plant_noise import remembering
from scipy import special, stats

ROWS, SIGNALS = 126, 600


def covariance(memory):
    """That of a signal's rows about their mean."""
    rows, centring = np.arange(ROWS), np.eye(ROWS) - 1 / ROWS
    raw = np.minimum.outer(rows, rows) if memory == 1 else memory ** np.abs(np.subtract.outer(rows, rows))
    return centring @ raw @ centring


def unit_signals(rng, memory, count, exactly):
    """Signals with variance 1: `exactly`, in these rows, or else as a process. A random walk has only its average."""
    series = remembering(rng, ROWS, count, memory)
    return series / (
        series.std(axis=0) if exactly else np.sqrt(covariance(1).trace() / ROWS) if memory == 1 else 1
    )


def causeless(targets, sizes, exactly):
    """The log density, up to a constant, of a hidden signal plus noise. `sizes` are the signal's eigenvalues."""
    if not exactly:
        return -(targets**2) @ (0.5 / (1 + sizes))
    # A standardised signal is a normal one of any scale, given its sum of squares. A gamma law stands for that sum.
    drift = np.outer(np.geomspace(0.02, 50, 60), sizes * ROWS / sizes.sum())
    kept, squares = drift / (1 + drift), targets**2
    mean = squares @ (kept**2).T + kept.sum(axis=1)
    variance = 4 * squares @ (kept**3).T + 2 * (kept**2).sum(axis=1)
    normal = -(squares @ (1 - kept).T + np.log1p(drift).sum(axis=1)) / 2
    return special.logsumexp(
        normal + stats.gamma.logpdf(ROWS, mean**2 / variance, scale=variance / mean), axis=1
    )


def unsized(targets, signals, sizes):
    """The log likelihood ratio, with the sizes of the effect and of the noise estimated."""
    left = (targets**2).sum(axis=1, keepdims=True) - (targets @ signals.T) ** 2 / (signals**2).sum(axis=1)
    spreads = 1 + np.outer(np.geomspace(0.01, 100, 40), sizes)
    alone = (ROWS - 1) * np.log(targets**2 @ (1 / spreads).T) + np.log(spreads).sum(axis=1)
    return special.logsumexp(-(ROWS - 1) / 2 * np.log(left), axis=1) - special.logsumexp(-alone / 2, axis=1)


def oracle_power(rng, memory, exactly, tables=100, each=200):
    sizes, axes = (part[..., 1:] for part in np.linalg.eigh(covariance(memory)))
    sizes = sizes * (ROWS / sizes.sum() if memory == 1 else 1)
    ratios = []
    for _ in range(tables):
        series = unit_signals(rng, memory, SIGNALS + each, exactly).T @ axes
        signals = series[:SIGNALS]
        targets = series[SIGNALS - each :] + rng.normal(size=(2 * each, ROWS - 1))
        match, cost = targets @ signals.T, (signals**2).sum(axis=1) / 2
        caused = special.logsumexp(np.logaddexp(match, -match) - cost, axis=1) - (targets**2).sum(axis=1) / 2
        both = caused - causeless(targets, sizes, exactly), unsized(targets, signals, sizes)
        ratios.append(np.reshape(both, (2, 2, each)))
    return [np.mean(driven > np.quantile(unrelated, 0.95)) for driven, unrelated in np.dstack(ratios)]


if __name__ == "__main__":
    print(
        "| Data | Bound, half in these rows | Bound, half on average | Sizes estimated | The same, on average |"
    )
    print("|---" * 5 + "|")
    for memory in (0.9, 0.97, 1):
        powers = [oracle_power(np.random.default_rng(0), memory, exactly) for exactly in (True, False)]
        print(
            f"| autocorrelation {memory} | {' | '.join(f'{power:.1%}' for power in np.ravel(powers, 'F'))} |",
            flush=True,
        )
