"""Simulated signals that have nothing to do with one another, in the ways that plant signals wander."""

import numpy as np
from scipy import signal


def remembering(rng, n, p, memory):
    if memory == 1:
        return rng.normal(size=(n, p)).cumsum(axis=0)
    shocks = rng.normal(size=(n, p))
    shocks[0] /= np.sqrt(1 - memory**2)
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)


def stepped(rng, n, p, steps, shared=False):
    moments = rng.random((n, 1 if shared else p)) < steps / n
    return (moments * rng.normal(0, 2, (n, p))).cumsum(axis=0) + 0.5 * rng.normal(size=(n, p))


def seasonal(rng, times, p, period):
    cycles = np.sin(2 * np.pi * (times[:, None] / period + rng.random(p)))
    return rng.uniform(0.3, 3, p) * cycles + remembering(rng, len(times), p, 0.3)


def unevenly_sampled(rng, times, p):
    kept = np.exp(-np.diff(times) / 30)
    series = rng.normal(size=(len(times), p))
    for row, share in enumerate(kept, 1):
        series[row] = share * series[row - 1] + np.sqrt(1 - share**2) * series[row]
    return series


def unrelated(rng, kind, n, p):
    """The hour of each row, and `p` independent series of one kind."""
    times = np.cumsum(rng.lognormal(0, 1.5, n)) if "uneven" in kind else np.arange(n, dtype=float)
    ramp = np.linspace(0, 1, n)[:, None]

    def noise():
        return rng.normal(size=(n, p))

    makers = {
        "random walk under noise": lambda: 0.3 * remembering(rng, n, p, 1) + noise(),
        "smooth": lambda: signal.lfilter([1], [1, -0.85], remembering(rng, n, p, 0.95), axis=0),
        "two machines in turn": lambda: remembering(rng, n, 2 * p, 0.95).reshape(-1, p)[:n],
        "trending": lambda: ramp * rng.normal(0, 4, p) + noise(),
        "ageing curve": lambda: np.exp(-4 * ramp) * rng.normal(0, 6, p) + noise(),
        "seasonal": lambda: seasonal(rng, times, p, rng.choice([7, 12, 24, 52])),
        "weekday pattern": lambda: rng.normal(size=(7, p))[np.arange(n) % 7] + noise(),
        "stepped": lambda: stepped(rng, n, p, rng.choice([2, 5, 10])),
        "stepped at shared shutdowns": lambda: stepped(rng, n, p, 3, shared=True),
        "unevenly sampled": lambda: unevenly_sampled(rng, times, p),
        "seasonal, unevenly sampled": lambda: seasonal(rng, times, p, 24),
        "skewed": lambda: np.exp(remembering(rng, n, p, rng.choice([0, 0.9]))),
        "noisy spell": lambda: noise() * np.where(np.abs(ramp - 0.4) < 0.1, 4, 1),
        "sawtooth": lambda: (times[:, None] / rng.uniform(15, 60, p) + rng.random(p)) % 1 + 0.1 * noise(),
    }
    if kind in makers:
        return times, makers[kind]()
    return times, remembering(rng, n, p, float(kind.split()[-1]))
