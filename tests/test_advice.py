"""Advice against processes whose truth is known, and its page."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import qualitykit as qk


def ovens(n=500, seed=0):
    """Strength is 0.2 oven - 0.1 speed + 25, and shade 0.05 oven + 0.1 speed. The fan does nothing."""
    rng = np.random.default_rng(seed)
    lots = pd.DataFrame(rng.uniform([120, 20, 0], [180, 80, 100], (n, 3)), columns=["oven", "speed", "fan"])
    return lots.assign(
        strength=25 + 0.2 * lots["oven"] - 0.1 * lots["speed"] + rng.normal(0, 0.3, n),
        shade=0.05 * lots["oven"] + 0.1 * lots["speed"] + rng.normal(0, 0.1, n),
    )


DIALS, NOW = ["oven", "speed", "fan"], {"oven": 140, "speed": 50, "fan": 30}


@pytest.fixture(scope="module")
def strength():
    return qk.surface(ovens(), "strength", DIALS)


def valley(runs):
    return expit(0.6 * (runs["heat"] - 0.5) ** 2 + 0.4 * (runs["speed"] + 0.5) ** 2 + 0.6 * runs["damp"] - 3)


@pytest.mark.parametrize("terms", [[("heat", "heat"), ("speed", "speed")], []])
@pytest.mark.parametrize("seed", range(3))
def test_following_the_advice_lowers_the_true_failure_rate(terms, seed):
    rng = np.random.default_rng(seed)
    runs = pd.DataFrame(rng.normal(size=(3000, 4)), columns=["heat", "speed", "fan", "damp"])
    model = qk.logistic(runs.assign(failed=rng.random(3000) < valley(runs)), "failed", terms=terms, test=0)
    now = {"heat": -1.3, "speed": 0.8, "fan": 0, "damp": 0}
    advice = model.advise(0.1, ["heat", "speed", "fan"], now)
    stated, after = advice.predictions.iloc[0], valley(advice.settings)
    assert valley(now) > 0.4 and after < 0.1 and "fan" not in advice.changes.index
    assert stated["lower"] <= after <= stated["upper"]
    assert stated["change_lower"] <= after - valley(now) <= stated["change_upper"] < 0


def test_the_change_is_the_smallest_and_is_the_same_every_time(strength):
    advice = strength.advise((50, None), DIALS, NOW, margin=False)
    assert list(advice.changes.index) == ["oven"] and advice.settings["oven"] == pytest.approx(150, abs=0.6)
    assert advice.verdict == "borderline" and "observational" in advice.findings[-1]
    again = eval(advice.code, {"qk": qk, "table": ovens()})
    assert again.findings == advice.findings
    safe = strength.advise((50, None), DIALS, NOW)
    assert safe.verdict == "met" and safe.settings["oven"] == pytest.approx(153.3, abs=1)


def test_bounds_hold_and_a_goal_out_of_reach_gets_the_nearest(strength):
    both = strength.advise((50, None), {"oven": (None, 145), "speed": None}, NOW, margin=False).settings
    assert (both["oven"], both["speed"]) == pytest.approx((145, 40), abs=1.2) and both["oven"] <= 145
    advice = strength.advise((55, None), {"oven": (130, 150)}, NOW)
    assert advice.verdict == "not met" and "cannot be met" in advice.findings[0]
    assert 149 <= advice.settings["oven"] <= 150


def test_it_says_when_nothing_need_change_and_when_nothing_is_known_to_help(strength):
    fine, idle = strength.advise((45, 52), DIALS, NOW), strength.advise(52, "fan", NOW)
    assert fine.changes.empty and fine.findings[0].startswith("Nothing need change")
    assert idle.changes.empty and idle.verdict == "not met" and "tell from none" in idle.findings[0]


def test_two_targets_at_once_from_a_row_of_the_table():
    lots = ovens()
    advice = qk.soft_sensor(lots, ["strength", "shade"]).advise(
        {"strength": 53, "shade": 12}, DIALS, lots.tail(1)
    )
    assert (advice.settings["oven"], advice.settings["speed"]) == pytest.approx((160, 40), abs=1.5)
    assert advice.verdict == "met" and "fan" not in advice.changes.index


def test_a_forest_is_advised_across_its_step():
    lots = ovens().drop(columns="shade")
    lots["strength"] = 48 + 4 * (lots["oven"] > 160) + np.random.default_rng(1).normal(0, 0.3, len(lots))
    model = qk.predict_quality(lots, "strength", model="forest", trees=10, folds=2, degree=1)
    advice = model.advise((50, None), DIALS, NOW)
    assert list(advice.changes.index) == ["oven"] and 160 < advice.settings["oven"] < 166
    assert advice.predictions["change_lower"].iloc[0] < 4 < advice.predictions["change_upper"].iloc[0]


def yarns():
    rng = np.random.default_rng(0)
    count = rng.uniform(10, 50, 600)
    traveller, noise = 20 + count / 4 + rng.normal(0, 0.5, 600), rng.normal(size=600)
    return pd.DataFrame({"count": count, "traveller": traveller, "breaks": count + noise})


def test_a_mere_companion_of_the_cause_gets_no_advice():
    model, now = qk.soft_sensor(yarns(), "breaks", components=1), {"count": 40, "traveller": 30}
    assert model.coefficients.loc["traveller", "breaks"] > 1
    assert model.advise((None, 38), "traveller", now).changes.empty


def test_advice_stays_where_the_plant_has_run():
    model, now = qk.surface(yarns(), "breaks"), {"count": 40, "traveller": 30}
    alone, both = (model.advise((None, 20), free, now) for free in ("count", ["count", "traveller"]))
    assert alone.verdict == "not met" and 30 < alone.settings["count"] < 38
    assert both.verdict == "met" and abs(both.settings["traveller"] - 20 - both.settings["count"] / 4) < 2
    assert any("'traveller' has no sure effect" in finding for finding in both.findings)


def test_only_a_machine_that_is_really_worse_is_left():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"machine": rng.choice(list("ABCDEFGHIJKL"), 3000), "speed": rng.normal(size=3000)})
    runs["failed"] = rng.random(3000) < np.where(runs["machine"] == "C", 0.5, 0.15)
    model = qk.machines(runs, "failed", "machine")
    assert model.advise(0.3, {"machine": ["B", "C"]}, {"machine": "C"}).settings["machine"] == "B"
    left = [name for name in "ABDEFGHIJKL" if len(model.advise(0.05, "machine", {"machine": name}).changes)]
    assert len(left) <= 1  # each has up to a 5% chance, though all but one have a machine that looks better


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"goal": None}, "Give a goal"),
        ({"goal": (52, 50)}, "lower end first"),
        ({"goal": {"shade": 3}}, "does not predict 'shade'"),
        ({"goal": "high"}, "pair of numbers"),
        ({"change": []}, "inputs that can be set"),
        ({"change": "ovn"}, "Did you mean 'oven'"),
        ({"change": "shade"}, "no setting of 'shade'"),
        ({"change": {"oven": (300, 400)}}, "usually ran from"),
        ({"at": ovens(3)}, "one row"),
    ],
)
def test_a_bad_request_is_explained(strength, request_, words):
    with pytest.raises(qk.InputError, match=words):
        strength.advise(**{"goal": 50, "change": DIALS} | request_)


def test_the_page_keeps_its_state_in_the_call(strength):
    live = strength.panel()
    live.screen.pages.value = "Advice"
    page = live.wait().pages["Advice"]
    for box, text in (page.goals[0].low, "50"), (page.inputs[0].now, "140"), (page.inputs[0].high, "hot"):
        box.value = text
        live.wait()
    assert "pair of numbers" in page.words.value and live.screen.state == "current"
    page.inputs[0].high.value = "170"
    assert live.wait().call["advice"] == {"goal": {"strength": (50, None)}, "change": {"oven": (None, 170)}}
    advice = eval(live.result.code, {"qk": qk, "table": ovens()}).advise()
    assert advice.verdict == "met" and f"from 140 to {advice.settings['oven']:g}" in page.words.value
    live.change(inputs=["speed", "fan"])
    assert "tick the inputs" in live.wait().pages["Advice"].words.value
    live.discard()


def test_a_row_is_not_advised_by_the_model_of_another_group():
    lots = ovens().assign(line=np.resize([1, 2], 500))
    model = qk.logistic(lots, "strength", DIALS, below=50, by="line", group="1")
    assert model.advise(0.1, "oven", NOW | {"line": 1}).settings["oven"] > 150
    with pytest.raises(qk.InputError, match="group='2'"):
        model.advise(0.1, "oven", NOW | {"line": 2})
