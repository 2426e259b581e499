"""Run lengths against R's spc and against plain simulation, the neural chart, and compare_charts."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from panel_fixtures import untrained_networks  # noqa: F401
from pytest import approx
from scipy import special, stats

import qualitykit as qk
from qualitykit.methods.control.chart_race import race, sigma_arl
from qualitykit.methods.control.laws import mean_law, tabulate
from qualitykit.methods.control.run_lengths import Cusum, Ewma, simulate_runs, tuned_cusum, tuned_ewma
from qualitykit.methods.control.run_rules import RULES, breaches, rules_arl


@pytest.fixture(scope="module")
def spc(reference):
    return reference("arl")


def at_shifts(spc, arl, **options):
    return [arl(lambda score, shift=shift: special.ndtr(score - shift), **options) for shift in spc["shifts"]]


def test_zone_rules(spc):
    for name, known in spc["shewhart"].items():
        rules = tuple(f"we{digit}" for digit in name.split("_")[2:])
        assert [rules_arl(rules, 3.0, shift).arl for shift in spc["shifts"]] == approx(known, rel=1e-6)


def test_ewma(spc):
    for case in spc["ewma"]:
        for fixed, name in ((True, "fixed_limits"), (False, "time_varying_limits")):
            assert at_shifts(spc, Ewma(case["lambda"], case["L"], fixed).arl) == approx(case[name], rel=1e-3)
        assert tuned_ewma(case["lambda"], 370, True).width == approx(case["L_for_arl0_370"], rel=1e-4)


def test_cusum(spc):
    for case in spc["cusum"]:
        plain, started = Cusum(case["k"], case["h"]), Cusum(case["k"], case["h"], 0.5)
        assert at_shifts(spc, plain.arl) == approx(case["two_sided"], rel=1e-3)
        assert at_shifts(spc, plain.arl, upper_only=True) == approx(case["upper_only"], rel=1e-3)
        assert at_shifts(spc, started.arl, upper_only=True) == approx(
            case["upper_only_head_start_half_h"], rel=1e-3
        )
    for case in spc["cusum_h_for_arl0_370"]:
        assert tuned_cusum(case["k"], 370).height == approx(case["h"], rel=1e-4)


def test_three_sigma_limits_on_gamma_means(spc):
    for case in spc["xbar_gamma"]:
        means = mean_law(tabulate(stats.gamma(case["shape"])), case["n"])
        assert sigma_arl(means, 3, means.sd * np.array(spc["shifts"])) == approx(case["arl"], rel=1e-3)


@pytest.mark.parametrize("names", [("we2", "we3", "we4"), ("nelson2", "nelson7", "nelson8")])
def test_the_rules_that_run_have_the_arl_that_is_stated(names):
    def alarms(scores):
        return np.logical_or.reduce([np.abs(scores) > 3, *(breaches(RULES[name], scores) for name in names)])

    simulated = simulate_runs(alarms, 10_000, seed=1)
    assert abs(simulated.arl - rules_arl(names).arl) < 3 * simulated.se and not simulated.cut_off


@pytest.mark.parametrize("chart", [Ewma(0.1, 2.5), Cusum(0.5, 4, 0.5)], ids=["ewma", "cusum"])
def test_the_trackers_that_run_have_the_arl_that_is_stated(chart):
    simulated = simulate_runs(chart.alarms, 10_000, seed=1)
    assert abs(simulated.arl - chart.arl()) < 3 * simulated.se


def test_a_run_that_is_cut_off_is_counted():
    simulated = simulate_runs(lambda noise: noise > 3, 2000, seed=0, longest=512)
    assert simulated.cut_off / 2000 == approx(special.ndtr(3) ** 512, abs=0.04)


@pytest.mark.usefixtures("untrained_networks")
def test_a_chart_that_is_blind_reports_a_lower_bound():
    lane = race(tabulate(stats.uniform()), 1, 370.4, np.array([-3.0, 0, 3]), seed=0)["3-sigma"]
    assert lane.at_least.tolist() == [False, True, False] and lane.arl[1] == 1e6


TRUTHS = {
    "exponential": stats.expon(),
    "gamma": stats.gamma(1.5),
    "lognormal": stats.lognorm(0.7),
    "t": stats.t(4),
}


def alarm_share(chart, readings):
    return chart.score(pd.DataFrame({"x": readings}))["alarm"].mean()


def speed_against_the_mean(truth, readings):
    """The neural chart, and its geometric mean ARL over that of x̄ with exact limits."""
    baseline = pd.DataFrame({"x": readings[:5]})
    charts = [qk.control_chart(baseline, "x", 5, kind, distribution=truth) for kind in ("neural", "auto")]
    shifts = np.array([-2, -1, 1, 2]) * truth.std() / 5**0.5
    neural, mean = (
        stats.gmean([alarm_share(chart, readings[:100_000] + shift) for shift in shifts]) for chart in charts
    )
    return charts[0], mean / neural


@pytest.mark.parametrize("name", TRUTHS)
def test_the_network_holds_its_rate_and_halves_the_wait(name):
    readings = TRUTHS[name].rvs(2_500_000, np.random.default_rng(3))
    chart, ratio = speed_against_the_mean(TRUTHS[name], readings)
    assert 1 / alarm_share(chart, readings) == approx(370, rel=0.1) and ratio < 0.4


@pytest.mark.parametrize("truth", [stats.norm(), stats.gamma(50)], ids=["normal", "mild"])
def test_the_network_loses_nothing_on_nearly_normal_readings(truth):
    assert 0.8 < speed_against_the_mean(truth, truth.rvs(100_000, np.random.default_rng(3)))[1] < 1.1


def test_the_network_from_a_baseline_and_as_published():
    rng = np.random.default_rng(4)
    baseline, fresh = pd.DataFrame({"x": rng.gamma(1.5, size=20_000)}), rng.gamma(1.5, size=1_000_000)
    for network, layout in (("sorted", "5-16-3"), ("published", "5-5-3")):
        chart = qk.control_chart(baseline, "x", 5, "neural", network=network)
        assert 250 < 1 / alarm_share(chart, fresh) < 550 and layout in " ".join(chart.findings)
        points = chart.score(pd.DataFrame({"x": fresh[:5003] + 0.5}))  # the last subgroup is short
        assert (points["alarm"] == ~points["plotted"].between(points["lower"], points["upper"])).all()
    assert "needs a baseline of 400" in " ".join(
        qk.control_chart(baseline.head(125), "x", 5, "neural").findings
    )


@pytest.fixture(scope="module")
def table():
    return qk.compare_charts(stats.expon())


def test_the_race_is_fair_and_nothing_beats_the_bound(table):
    assert table.loc[[0, -1], "3-sigma"].round().tolist() == [107, 476]
    assert table.loc[0].drop("3-sigma").tolist() == approx([370.4] * 9, rel=0.06)
    memoryless = table[["probability", "symmetric", "box-cox", "neural", "5-5-3"]].drop(0)
    assert memoryless.ge(0.97 * table["bound"].drop(0), axis=0).all(axis=None)
    # The best test for a rise in exponential readings looks at the smallest, and has a closed form.
    assert abs(table.loc[1, "bound"] - 370.4 * np.exp(-(5**0.5))) < 3 * table.se.loc[1, "bound"]
    assert (table.se["neural"] <= 0.0101 * table["neural"]).all() and not table.se["ewma"].any()
    assert table.recommended == "ewma" and table.findings[-1].startswith("Recommendation")


@pytest.mark.parametrize(
    ("name", "kind"), [("neural", "neural"), ("ewma", "ewma"), ("cusum", "cusum"), ("probability", "auto")]
)
def test_the_table_agrees_with_running_the_chart(table, name, kind):
    rng = np.random.default_rng(5)
    chart = qk.control_chart(pd.DataFrame({"x": np.ones(5)}), "x", 5, kind, distribution=stats.expon())

    def alarms(subgroups):
        return chart.score(pd.DataFrame({"x": rng.exponential(size=5 * subgroups) + 1.5 / 5**0.5}))["alarm"]

    remembers = kind in ("ewma", "cusum")  # the others start afresh after each alarm
    runs = (
        [alarms(30).argmax() + 1 for _ in range(100)]
        if remembers
        else np.diff(np.flatnonzero(alarms(20_000)))
    )
    assert abs(np.mean(runs) - table.loc[1.5, name]) < 3 * stats.sem(runs)


def test_a_new_shift_runs_no_race_and_the_code_names_the_distribution(table):
    panel = table.panel().wait()
    panel.controls["Shift, in sigmas of the mean"].choice.value = 3.0
    assert panel.wait().result.lanes is table.lanes and panel.result.recommended == "neural"
    assert panel.result.code == "qk.compare_charts(qk.distribution('expon'), shift=3.0)"
    panel.controls["Distribution"].choice.value = ("family", "uniform")
    result = panel.wait().result
    assert result.code.startswith("qk.compare_charts(qk.distribution('uniform')")
    assert (
        result.loc[1, "neural"] < result.loc[1, "probability"] / 3 and not result.to_frame()["at_least"].any()
    )


@pytest.mark.usefixtures("untrained_networks")
def test_a_series_races_like_its_distribution(table):
    values = pd.Series(np.r_[np.random.default_rng(6).exponential(size=20_000), np.nan, 90])
    own, exact = qk.compare_charts(values), ["probability", "ewma", "cusum"]
    assert_frame_equal(own.loc[[-2, 2], exact], table.loc[[-2, 2], exact], rtol=0.2)
    assert own.rows["note"].iloc[-2:].tolist() == ["no value of 'value'", "an outlier"]
    with pytest.raises(qk.InputError, match="at least 20 readings"):
        qk.compare_charts(values.head(5))
