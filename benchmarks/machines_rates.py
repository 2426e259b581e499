"""How often `machines` and `logistic(select=True)` name something idle, and how often they find what is real.
All data are simulated.

python benchmarks/machines_rates.py
"""

import numpy as np
import pandas as pd
from error_rates import noise, rng, table
from scipy.special import expit, softmax

import qualitykit as qk

# The SD of each machine's own log-odds, and the share of them that is kept from row to row.
SPELLS = {
    "spells per machine": (0.7, 0.99),
    "faint spells per machine": (0.4, 0.99),
    "slow spells per machine": (0.7, 0.996),
}


def plant(runs, count, kind):
    """Machines with unequal work, and the log-odds of failure if the machines are equal."""
    shares = rng.dirichlet(np.full(count, 1 if kind == "unequal sizes" else 1e6))
    machine = rng.choice(count, runs, p=shares)
    if kind.startswith("campaigns"):
        machine = rng.permutation(np.arange(runs // 10) % count).repeat(10)
    products = 150 if kind == "150 products" else 6
    taste = rng.normal(size=(count, products))
    product = rng.multinomial(1, softmax(taste, axis=1)[machine]).argmax(axis=1)
    speed = rng.normal(size=runs) + rng.normal(0, 0.8, count)[machine]
    odds = rng.normal(0, 0.7, products)[product] + 0.6 * speed
    work = pd.DataFrame({"machine": machine, "product": product.astype(str), "speed": speed})
    if kind == "curved effect":
        odds += 0.5 * speed**2 - 0.8
    if kind == "60 idle inputs":
        work = work.join(pd.DataFrame(rng.normal(size=(runs, 60))).add_prefix("x"))
    if kind == "25% gaps":
        work = work.join(pd.DataFrame(rng.normal(size=(runs, 6))).add_prefix("x"))
        work[["product", "speed"]] = work[["product", "speed"]].mask(rng.random((runs, 2)) < 0.25)
    if kind == "skewed input":
        work["speed"] = np.exp(1.2 * speed)
    if kind == "products as numbers":
        work["product"] = 101 + product
    if kind == "slopes by product":
        odds += rng.normal(0, 0.7, 6)[product] * speed
    if kind == "late machines, trend":
        when = np.linspace(0, 1, runs)
        work["machine"], odds = (
            np.where((machine < 2) & (when < 0.6), machine + 2, machine),
            odds + 2 * when - 1,
        )
    if kind.endswith("drift"):
        odds += noise(runs, 1, "autocorrelated 0.98")[:, 0]
    if kind in SPELLS:
        size, keeps = SPELLS[kind]
        odds += size * noise(runs, count, f"autocorrelated {keeps}")[np.arange(runs), machine]
    if "drifting inputs" in kind:
        signals = noise(runs, 13, "autocorrelated 0.9")
        work = work.join(pd.DataFrame(signals[:, 1:]).add_prefix("x"))
        odds += 1.5 * signals[:, int("one real" in kind)]
    return work, odds - 3.5 * (kind in ("5% failures", "unequal sizes"))


def league(runs, count, kind, faulty=0, ratio=1):
    work, odds = plant(runs, count, kind)
    failed = rng.random(runs) < expit(odds + np.log(ratio) * (work["machine"] < faulty))
    result = qk.machines(work.assign(failed=failed), "failed", "machine")
    worse = result.terms["verdict"] == "worse"
    guilty = worse.index < faulty
    if not faulty:
        return result.summary["p"] <= 0.05, worse.any(), result.summary["p_bonferroni"] <= 0.05
    return result.summary["p"] <= 0.05, worse[guilty].any(), worse[guilty].mean(), worse[~guilty].mean()


def search_claims(runs, inputs, kind):
    x = noise(runs, inputs + 3, kind)
    runs = pd.DataFrame(x[:, 3:]).assign(failed=x[:, 0] > np.median(x[:, 0]))
    for name, values in (("color", x[:, 1]), ("blend", x[:, 2])):
        runs[name] = pd.qcut(values, 9, labels=list("ADGBEHCFI"))
    return len(qk.logistic(runs, "failed", select=True, test=0).terms) > 1


def held_out_fit_rejected(runs):
    x = rng.normal(size=(runs, 3))
    result = qk.logistic(pd.DataFrame(x).assign(failed=rng.random(runs) < expit(x @ [0.8, 0.5, 0])), "failed")
    return (
        *(result.calibration["p"] < 0.05),
        result.calibration["p_adjusted"].iloc[1] < 0.05,
        "risks were too" in repr(result),
    )


def levels_differ(runs, kind):
    work, odds = plant(runs, 8, kind)
    work["failed"] = rng.random(runs) < expit(odds)
    inputs = [name for name in work if name not in ("machine", "failed")]
    return qk.logistic(work, "failed", inputs, per="machine", test=0).per.test["p"] < 0.05


def league_tables():
    kinds = ["plain", "curved effect", "5% failures", "unequal sizes", "25% gaps", "drift", "skewed input"]
    kinds += ["products as numbers", "slopes by product", "late machines, trend", "campaigns and drift"]
    equal = [(930, 10, kind) for kind in (*kinds, *SPELLS)]
    equal += [(200, 4, "plain"), (300, 8, "campaigns, drift, 12 idle drifting inputs")]
    large = [(930, 10, "60 idle inputs"), (930, 10, "150 products")]
    large += [(4000, 10, "spells per machine"), (5500, 55, "plain")]
    faulty = [(930, 10, "plain", 5, 2.4), (930, 10, "plain", 1, 2.9), (930, 10, "drift", 5, 2.4)]
    faulty += [(300, 8, "campaigns, 12 drifting inputs, one real", 4, 5)]
    plants = ["Runs", "Machines", "Plant"]
    blamed = [*plants, "`p` ≤ 0.05", "Any “worse”", "Bonferroni"]
    found = [*plants, "Faulty", "Odds ×", "`p` ≤ 0.05", "Any found", "Faulty named", "Sound named"]
    table("Equal machines", blamed, league, equal, 400)
    table("Faulty machines", found, league, faulty, 400)
    table("Equal machines, large plants", blamed, league, large, 200)
    table("Faulty machines, large plants", found, league, [(5500, 55, "plain", 1, 2.9)], 200)


if __name__ == "__main__":
    league_tables()
    kinds = ["normal", "skewed", "autocorrelated 0.9", "random walk"]
    searches = [*((500, 10, kind) for kind in kinds), (200, 300, "normal")]
    table("Idle inputs", ["Rows", "Inputs", "Data", "Any term chosen"], search_claims, searches, 400)
    table(
        "Hosmer-Lemeshow at 5%",
        ["Rows", "Training", "Held out", "`p_adjusted`", "Finding"],
        held_out_fit_rejected,
        [(1000,)],
        2500,
    )
    plants = [(300, "plain"), (300, "campaigns, drift, 12 idle drifting inputs")]
    table("Equal machines under per=", ["Runs", "Plant", "`p` < 0.05"], levels_differ, plants, 400)
