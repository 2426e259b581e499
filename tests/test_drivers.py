"""The search for drivers. Its error rates are measured at length in benchmarks/drivers_rates.py."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from cases import plant
from scipy import signal

import qualitykit as qk
from qualitykit.methods.causes.wander import Catalogue, Lens, fit_wander, waves


def series(seed, n=126, p=30, memory=0.9):
    shocks = np.random.default_rng(seed).normal(size=(n, p))
    return pd.DataFrame(signal.lfilter([1], [1, -memory], shocks, axis=0)).pipe(lambda x: x / x.std())


def search(table, y, **options):
    return qk.drivers(table.assign(y=y), "y", **{"permutations": 99} | options)


def confirmed(result):
    return result.terms.index[result.terms["verdict"] == "confirmed"].tolist()


def test_a_lens_is_generalised_least_squares():
    x, y = series(0, p=2, memory=1).to_numpy().T
    left = Lens(Catalogue(126).keeping(1), waves(x[None])).unexplained(waves(y))
    assert np.allclose(np.diff(left), sm.OLS(np.diff(y), np.diff(x)).fit().resid)


@pytest.mark.parametrize("pass_fail", [False, True])
def test_unrelated_random_walks_are_drift_and_not_drivers(pass_fail):
    tables = [series(seed, memory=1) for seed in range(20)]
    results = [search(x.drop(columns=0), x[0] > x[0].median() if pass_fail else x[0]) for x in tables]
    assert sum(bool(confirmed(result)) for result in results) <= 2
    assert sum(result.summary["drift"] > 0 for result in results) >= 18
    assert all(result.summary["chance_r2"] > 2 * result.summary["chance_r2_shuffled"] for result in results)


@pytest.mark.parametrize(
    ("shared", "words"),
    [
        (np.linspace(0, 6, 126), "a trend"),
        (2 * np.sin(np.arange(126) * 2 * np.pi / 7), "a cycle of 7 rows"),
        (5.0 * (np.arange(126) >= 80), "a step at row 81"),
    ],
)
def test_what_the_clock_explains_confirms_nothing(shared, words):
    table = series(1, memory=0).add(shared, axis=0)
    result = search(table, table.pop(0))
    assert set(result.terms["verdict"]) == {"drift"} and words in " ".join(result.findings)
    assert confirmed(search(table, table[5] + series(2, memory=0)[0] / 2))[0] == 5


@pytest.mark.parametrize(
    ("effect", "shape"),
    [(lambda x: -x, "slope"), (np.abs, "U"), (lambda x: 1.0 * (x > x.quantile(0.88)), "threshold")],
)
def test_each_shape_is_found_and_named(effect, shape):
    table = series(3, 300, memory=0.5)
    terms = search(table, effect(table[7]) / effect(table[7]).std() + table.pop(0)).terms
    assert terms.index[0] == 7 and terms.iloc[0][["verdict", "shape"]].tolist() == ["confirmed", shape]


def test_a_slow_driver_under_fresh_noise_is_found():
    table = series(4, 400, memory=0.98)
    assert confirmed(search(table, table[3] + series(5, 400, memory=0)[0])) == [3]


def test_a_slow_driver_is_found_though_the_clock_could_explain_its_drift():
    results = []
    for seed in range(16):
        table = series(seed, memory=1)
        results.append(search(table, table[3] + series(100 + seed, memory=0)[0]))
    clocked = [result for result in results if result.verdicts.round_of(3).terms]
    assert len(clocked) >= 6 and sum(3 in confirmed(result) for result in clocked) >= len(clocked) - 1


def test_a_signal_that_copies_a_faint_step_with_the_trend_and_cycle_is_drift():
    rows = np.arange(126)
    clock = np.sin(rows / 2) + 2 * (rows > 70) + rows / 50
    tables = [series(seed, p=6, memory=0) for seed in range(4)]
    assert not any(
        confirmed(search(x.iloc[:, 2:].assign(copy=clock + x[1] / 50), clock + x[0])) for x in tables
    )


def test_a_regular_sawtooth_belongs_to_the_clock():
    noise, wear = series(0, p=6, memory=0) / 10, np.arange(126) / 23 % 1
    result = search(noise.iloc[:, 2:].assign(twin=wear + noise[1]), wear + noise[0])
    assert not confirmed(result) and "a cycle of 23 rows" in " ".join(result.findings)


@pytest.mark.parametrize("pattern", [np.arange(126) % 7 > 4, np.arange(126) > 80], ids=["weekend", "step"])
def test_a_clean_copy_of_the_clock_is_drift_in_a_later_round_too(pattern):
    copies = 0
    for seed in range(4):
        table = series(seed, p=6, memory=0).assign(calendar=1.0 * pattern)
        found = confirmed(search(table, 6 * table[1] + 4 * table["calendar"] + table.pop(0)))
        assert found[0] == 1
        copies += "calendar" in found
    assert copies <= 1


def test_nominals_gaps_and_skew():
    table, rng = np.exp(series(6, 300, 10, memory=0.5)), np.random.default_rng(0)
    table["machine"] = rng.choice(list("ABCDEFGH"), 300)
    y = np.exp(np.log(table[2]) + 2 * (table["machine"] == "C") + rng.normal(size=300))
    result = search(table.mask(rng.random(table.shape) < 0.15), y)
    assert set(confirmed(result)) == {2, "machine"} and result.rows["used"].all()
    assert "C" in set(result.trial["machine"])


def test_a_hidden_second_driver_and_a_joint_one():
    table = series(7, 200, memory=0.5)
    noise = table.pop(0)
    second = search(table, 8 * table[1] + table[2] + noise)
    assert confirmed(second) == [1, 2] and second.terms["r2"][2] < second.summary["chance_r2"]
    joint = search(table, 3 * table[1] + table[1] * table[2] + noise)
    assert confirmed(joint) == [1, 2] and joint.terms["shape"][2] == "joint"


def test_a_lag_is_found_and_carried_to_the_surface():
    table = series(8, 200, 8, memory=0.3)
    y = (table[4].shift(3) + 0.5 * table.pop(0)).where(np.arange(200) % 2 == 0)
    assert not confirmed(search(table, y))
    result = search(table, y, max_lag=5)
    assert confirmed(result) == [4] and result.terms["lag"][4] == 3
    fit = result.surface()
    assert fit.summary["r2"] > 0.7
    assert np.allclose(fit.score(table)["predicted"][fit.rows["used"]], fit.rows["predicted"].dropna())


def test_copies_share_their_wins_and_the_trial_parts_them():
    table = series(9, p=6)
    table["copy"] = 10 - 2 * table[1]
    result = search(table, table[1] + table.pop(0))
    assert result.groups["wins"].to_dict() == pytest.approx({1: 0.5, "copy": 0.5})
    assert result.summary["drivers"] == 1 and abs(result.trial.corr().iloc[0, 1]) < 1e-9


def test_sorted_rows_can_be_declared_independent():
    table = series(10, 60, 4, memory=0).assign(recipe=np.repeat(["A", "B"], 30))
    y = 3 * (table["recipe"] == "B") + table.pop(0)
    assert search(table, y).terms["verdict"]["recipe"] == "drift"
    assert confirmed(search(table, y, independent=True)) == ["recipe"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"alpha": 0.001}, "more permutations"),
        ({"max_lag": 99}, "quarter"),
        ({"permutations": 5}, "permutations"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(qk.InputError, match=words):
        search(series(0, p=2), np.arange(126.0), **options)


def test_nylon_gives_back_its_two_drivers():
    lots = qk.datasets.nylon()
    result = qk.drivers(lots, "quality", permutations=199)
    assert (result.summary["rows"], result.summary["signals"]) == (126, 600)
    assert set(confirmed(result)) == {"polymer_rate", "pump_speed", "pump_current", "line_gate"}
    assert result.summary["drivers"] == 2 and "simulated" in result.findings[-1]
    assert pickle.loads(pickle.dumps(result)).terms.equals(result.terms)


@pytest.mark.parametrize(
    ("file", "target", "driver"),
    [("secom.csv.gz", "label", "s060"), ("chem_proc_yield.csv", "yield", "man_proc_32")],
)
def test_public_files_run_as_they_are(shared, file, target, driver):
    result = qk.drivers(shared / "data" / file, target, permutations=99)
    assert driver in confirmed(result) and result.rows["used"].all() and result.surface().summary["r2"] > 0


def test_one_click_leads_to_a_surface_and_back():
    panel = qk.drivers(plant(), "iron", permutations=99).panel().wait()
    panel.controls["Next step"].children[-1].click()
    fit = panel.next.wait().result
    assert panel.next.screen in panel.children and fit.call["inputs"] == panel.result.verdicts.leaders
    assert "on these same rows" in fit.findings[0]
    panel.next.children[0].children[0].click()
    assert panel.next is None and panel.screen in panel.children


def test_one_click_opens_the_surface_tab_of_the_workbench():
    bench = qk.workbench(plant(), "iron")
    panel = bench.show("drivers").wait()
    panel.controls["Next step"].children[-1].click()
    assert bench.children[bench.selected_index].children[-1] is bench.panels["surface"]
    assert bench.panels["surface"].wait().call["inputs"] == panel.result.verdicts.leaders


@pytest.mark.parametrize("spoiler", ["wild reading", "trend", "random walk"])
def test_the_direction_is_that_of_the_confirmed_match(spoiler):
    table, noise = series(3, p=5, memory=1 if spoiler == "random walk" else 0), series(4, memory=0)[0]
    ramp = np.linspace(0, 8, 126)
    if spoiler == "wild reading":
        y = (table[0] + noise / 2).mask(table.index == table[0].idxmin(), 9999)
    else:
        table[0] += ramp
        y = table[0] - 3 * ramp + noise / 10
    assert table[0].corr(y) < 0
    assert "the target rises with it" in search(table, y).findings[1]


def test_the_trial_is_sized_by_the_effect_that_was_found():
    table, noise = series(5, p=5, memory=0), series(6, memory=0)[0]
    table[1] += table[0]
    # Signal 1 has a large effect, and no plain correlation with the target.
    hidden = search(table, table[1] - 2 * table[0] + noise / 3)
    wild = search(table, (table[2] + noise / 2).mask(table.index == 7, 9999))
    assert sorted(confirmed(hidden)) == [0, 1] and confirmed(wild) == [2]
    assert len(hidden.trial) <= 16 and len(wild.trial) <= 16


def test_a_confirmed_driver_stays_in_its_surface():
    table = series(0, p=3, memory=1)
    found = search(table, table[0] + table.pop(2))
    assert confirmed(found) == [0] and len(found.surface(alpha=0.001, keep=None).terms) == 1
    assert len(found.surface(alpha=0.001).terms) == 2


def test_two_machines_logged_in_turn_have_a_memory_of_their_own():
    y = series(0, n=63, p=2, memory=0.95).to_numpy().ravel()
    wander = fit_wander(waves(y), np.empty((0, 125)))
    assert len(wander.catalogue.extra) == 1 and wander.shocks(y).std() < 0.6 * y.std()
