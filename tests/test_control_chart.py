"""control_chart and capability against R's values, hand calculations, and processes whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from cases import descendants
from ipywidgets import HTML
from pandas.testing import assert_frame_equal, assert_series_equal
from pytest import approx
from scipy import signal, stats

import qualitykit as qk
from qualitykit.methods.control.subgroups import range_constants, spread_constants


def frame(values, **others):
    return pd.DataFrame({"x": np.ravel(values).astype(float), **others})


def told(result):
    return " ".join(result.findings)


def limits(result):
    return result.summary[["lower", "center", "upper"]].tolist()


def remembering(rng, phi, n):
    return signal.lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=n + 200))[200:]


@pytest.fixture
def rng():
    return np.random.default_rng(8)


@pytest.fixture(scope="module")
def rings(prepared):
    return prepared("piston_rings.csv")


@pytest.mark.parametrize(("kind", "by"), [("auto", "r"), ("xbar_r", "r"), ("xbar_s", "s")])
def test_piston_ring_limits(rings, reference, kind, by):
    known = reference("piston_rings")
    chart = qk.control_chart(rings[rings["trial"]], "diameter", "sample", kind)
    scored = chart.score(rings)
    for prefix, name in (("", f"xbar_from_{by}"), ("spread_", by)):
        found = chart.summary[[prefix + end for end in ("lower", "center", "upper")]].tolist()
        assert found == approx([known[name][end] for end in ("lcl", "center", "ucl")], rel=1e-9)
        assert scored.index[scored[prefix + "alarm"]].tolist() == known[name]["samples_beyond"]
    assert limits(qk.control_chart(rings, "diameter", "sample", kind, stretch=(1, 25))) == limits(chart)


def test_piston_ring_constants_and_indices(rings, reference):
    known = reference("piston_rings")
    for row in known["constants"]:
        assert range_constants(row["n"]) == approx((row["d2"], row["d3"]), rel=1e-7)
        assert spread_constants("sd", np.array([row["n"]]))[0, 0] == approx(row["c4"], rel=1e-9)
    for within, name in (("auto", "capability_from_r"), ("sd", "capability_from_s")):
        study = qk.capability(rings[rings["trial"]], "diameter", 73.95, 74.05, "sample", within=within)
        found = {**study.terms["estimate"], **study.summary}
        expected = {
            key: value for key, value in (known[name] | known["performance"]).items() if key != "sigma"
        }
        assert {key: found[key] for key in expected} == approx(expected, rel=1e-8)
    assert study.terms.loc["pp", ["lower", "upper"]].tolist() == approx(
        found["pp"] * np.sqrt(stats.chi2.ppf([0.025, 0.975], 124) / 124)
    )


def test_ragged_subgroups_have_their_own_limits_and_a_single_adds_no_sigma():
    table = frame([1, 2, 3, 2, 1, 3], g=[1, 1, 1, 2, 3, 3])
    chart = qk.control_chart(table, "x", "g")
    sigma = qk.control_chart(table[table["g"] != 2], "x", "g").summary["sigma"]
    assert chart.summary["sigma"] == sigma and 2 / 1.693 < sigma < 2 / 1.128
    assert chart.points["upper"].tolist() == approx(2 + 3 * sigma / np.sqrt([3, 1, 2]))
    assert np.isnan(chart.points.loc[2, "spread"])


@pytest.mark.parametrize("kind", ["auto", "xbar_r", "xbar_s"])
def test_the_centre_is_the_mean_of_the_readings(kind):
    assert (
        qk.control_chart(frame([0] * 2 + [10] * 8, g=[1] * 2 + [2] * 8), "x", "g", kind).summary["center"]
        == 8
    )


def test_new_data_do_not_move_the_limits(rng):
    chart = qk.control_chart(frame(rng.normal(size=100)), "x", 5)
    before, scored = limits(chart), chart.score(frame(rng.normal(50, 9, 100)))
    assert limits(chart) == before and scored["alarm"].all() and (scored["upper"] == before[2]).all()


@pytest.mark.parametrize("kind", ["auto", "individuals"])
def test_a_step_alarms_because_sigma_comes_from_the_moving_range(rng, kind):
    table = frame(rng.normal(size=200) + 3 * (np.arange(200) >= 100))
    chart = qk.control_chart(table, "x", kind=kind)
    assert chart.summary["sigma"] == approx(1, abs=0.2) and chart.score(table)["alarm"].sum() >= 5
    assert "not in control: it steps" in chart.findings[0] and "related" not in told(chart)


def test_zones_use_the_sigma_of_the_mean_and_spare_the_range_chart():
    pattern = np.array([-1.5, -0.5, 0.5, 1.5])
    chart = qk.control_chart(frame(pattern), "x", 4, distribution=stats.norm(), rules="western_electric")
    scored = chart.score(frame([pattern + 1.1, pattern, pattern + 1.1]))
    assert scored["signal"].tolist() == ["", "", "2 of 3 beyond 2 sigmas"]
    wide = chart.score(
        frame([1.35 * pattern + 0.01 * (-1) ** i for i in range(12)])
    )  # every range is in the outer zone
    assert not wide["spread_alarm"].any() and not wide["alarm"].any()
    assert "every 92 subgroups" in told(chart)


def test_ewma_and_cusum_are_the_textbook_recursions(rng):
    values, known = rng.normal(10.5, 2, 60), stats.norm(10, 2)
    ewma = qk.control_chart(frame(values), "x", kind="ewma", distribution=known).points
    assert ewma["plotted"].tolist() == approx(
        pd.Series([10, *values]).ewm(alpha=0.2, adjust=False).mean()[1:].tolist()
    )
    assert (ewma["upper"].iloc[0] - 10) / (ewma["upper"].iloc[-1] - 10) == approx(0.6)
    up = [0.0]
    for value in values:
        up.append(max(0, up[-1] + (value - 10) / 2 - 0.5))
    assert qk.control_chart(frame(values), "x", kind="cusum", distribution=known).points[
        "cusum_up"
    ].tolist() == approx(up[1:])


@pytest.mark.parametrize("kind", ["p", "np", "c", "u"])
def test_count_charts_are_the_textbook_formulas(rng, kind):
    n = np.ones(30) if kind == "c" else rng.integers(150, 250, 30)
    table = frame(rng.poisson(12, 30), n=n)
    chart, rate = (
        qk.control_chart(table, "x", kind=kind, inspected=None if kind == "c" else "n"),
        table["x"].sum() / n.sum(),
    )
    upper = rate + 3 * np.sqrt(rate * (1 - rate * (kind in ("p", "np"))) / n)
    assert chart.points["upper"].tolist() == approx(upper * (n if kind == "np" else 1))


def test_default_count_limits_are_exact_and_state_their_rate(rng):
    passes = pd.DataFrame({"result": np.where(rng.random(5000) < 0.02, "fail", "pass")})
    chart = qk.control_chart(passes, "result", 50)
    rate = stats.binom(50, chart.summary["center"]).sf(50 * chart.summary["upper"])
    assert (
        chart.arl == approx(1 / rate)
        and chart.arl > 370
        and qk.control_chart(passes, "result", 50, "p").arl < 370
    )
    scored = chart.score(pd.DataFrame({"result": ["FAIL"] * 9 + ["pass"] * 40 + ["scrap"]}))
    assert scored["alarm"].item() and scored["size"].item() == 49 and "missing" in scored["note"].item()


PROCESSES = {
    "exponential": lambda rng, n: rng.exponential(size=n),
    "lognormal": lambda rng, n: rng.lognormal(0, 0.7, n),
    "t": lambda rng, n: rng.standard_t(4, n),
    "skewed to the left, near 1e9": lambda rng, n: 1e9 - rng.gamma(1.5, size=n),
    "rounded": lambda rng, n: rng.gamma(2, size=n).round(1),
    "batches": lambda rng, n: rng.normal(size=(n // 5, 5)) + rng.normal(size=(n // 5, 1)),
    "autocorrelated": lambda rng, n: remembering(rng, 0.8, n),
}


@pytest.mark.parametrize("name", PROCESSES)
def test_the_default_holds_its_rate_where_the_textbook_does_not(rng, name):
    baseline, fresh = (frame(PROCESSES[name](rng, n)) for n in (20_000, 1_000_000))
    assert 250 < 1 / qk.control_chart(baseline, "x", 5).score(fresh)["alarm"].mean() < 550
    textbook = qk.control_chart(baseline, "x", 5, "xbar_r")
    assert 1 / textbook.score(fresh)["alarm"].mean() == approx(textbook.arl, rel=0.25) and textbook.arl < 150


@pytest.mark.parametrize("kind", ["ewma", "cusum"])
def test_memory_charts_hold_their_rate_on_skewed_related_readings(rng, kind):
    chart = qk.control_chart(frame(np.exp(remembering(rng, 0.6, 20_000) / 2)), "x", kind=kind)
    runs = [
        chart.score(frame(np.exp(remembering(rng, 0.6, 3000) / 2)))["alarm"].argmax() + 1 for _ in range(120)
    ]
    assert 270 < np.mean(runs) < 480


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.3),
        lambda rng, n: rng.exponential(size=n).round(1),
        lambda rng, n: rng.gamma(2, 2, size=n).round(),
    ],
)
def test_bounded_and_rounded_readings_keep_the_rate_that_is_stated(rng, draw, size):
    chart = qk.control_chart(frame(draw(rng, 40_000)), "x", size)
    real = 1 / chart.score(frame(draw(rng, 200_000 * size)))["alarm"].mean()
    assert 250 < real < 550 and real == approx(chart.arl, rel=0.25)
    assert chart.arl_range[0] < chart.arl < chart.arl_range[1]


@pytest.mark.parametrize("kind", ["auto", "ewma"])
def test_held_readings_count_once(rng, kind):
    readings = rng.normal(size=150) + 4 * (np.arange(150) >= 120)
    once, held = (qk.control_chart(frame(readings.repeat(rows)), "x", kind=kind) for rows in (1, 6))
    assert limits(held) == approx(limits(once)) and "held for about 6" in told(held)
    assert held.model.faults.changes.cuts == tuple(6 * cut for cut in once.model.faults.changes.cuts) != ()
    assert held.score(frame(readings.repeat(6)))["alarm"].tolist() == (
        once.score(frame(readings))["alarm"].repeat(6).tolist()
    )


def test_the_range_of_a_short_baseline_allows_for_long_tails(rng):
    fresh, inside = rng.standard_t(4, (100_000, 5)).mean(axis=1), 0
    for _ in range(15):
        chart = qk.control_chart(frame(rng.standard_t(4, 125)), "x", 5)
        lower, _, upper = limits(chart)
        inside += chart.arl_range[0] < 1 / np.mean((fresh < lower) | (fresh > upper)) < chart.arl_range[1]
    assert inside >= 12


def test_labels_that_recur_are_pointed_out(rng):
    table = frame(rng.normal(size=90), shift=np.tile(np.repeat(list("ABC"), 5), 6), day=np.arange(90) // 15)
    assert "not consecutive" in told(qk.control_chart(table, "x", "shift"))
    assert "not consecutive" not in told(qk.control_chart(table, "x", ["day", "shift"]))


def test_no_network_is_recommended_that_the_readings_could_not_train(rng):
    race = qk.compare_charts(pd.Series(rng.exponential(size=300)), size=1, arl0=50, shift=2)
    assert race.recommended not in ("neural", "5-5-3") and "none is recommended" in told(race)


FAULTS = {
    "outliers": lambda x: np.where(np.arange(500) % 120 == 7, 7, x),
    "step": lambda x: x + 1.5 * (np.arange(500) >= 300),
    "excursion": lambda x: x + 2 * (np.arange(500) // 40 == 4),
    "drift": lambda x: x + np.linspace(-2, 2, 500),
    "spread": lambda x: x * np.where(np.arange(500) >= 350, 3, 1),
    "stuck": lambda x: np.where(np.arange(500) >= 200, 9, x),
}


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_shown_and_not_absorbed(rng, fault, size):
    chart = qk.control_chart(frame(FAULTS[fault](rng.normal(size=500))), "x", size)
    assert limits(chart) == approx(np.array([-3, 0, 3]) / size**0.5, abs=0.55 / size**0.5)
    assert (
        "not in control" in chart.findings[0] and chart.points["alarm"].any() and "classical" in told(chart)
    )


def test_stable_normal_baselines_stay_classical(rng):
    tables = [frame(rng.normal(size=125)) for _ in range(60)]
    assert (
        sum(
            limits(qk.control_chart(t, "x", 5)) == limits(qk.control_chart(t, "x", 5, "xbar_r"))
            for t in tables
        )
        >= 54
    )


def test_box_cox_on_lognormal_readings_is_a_chart_of_logarithms(rng):
    logs = rng.normal(size=5000)
    chart = qk.control_chart(frame(np.exp(logs)), "x", 5, limits="boxcox")
    assert limits(chart) == approx(np.exp(limits(qk.control_chart(frame(logs), "x", 5))), rel=0.05)
    assert chart.score(frame([1, 1, 1, 1, -1]))["alarm"].item()


def test_excluding_and_merging(rng):
    table = frame(rng.normal(size=120), day=pd.date_range("2024-01-01", periods=30).repeat(4))
    struck = qk.control_chart(table, "x", "day", "xbar_s", exclude=[pd.Timestamp("2024-01-02")])
    assert limits(struck) == limits(qk.control_chart(table.drop(index=range(4, 8)), "x", "day", "xbar_s"))
    assert len(struck.points) == 30 and struck.set_aside["name"].tolist() == ["2024-01-02"]
    assert_series_equal(eval(struck.code, {"qk": qk, "table": table}).summary, struck.summary)
    assert_series_equal(
        qk.control_chart(table, "x", "day", merge=3).summary, qk.control_chart(table, "x", 12).summary
    )


def test_scores_alone_in_company_and_with_gaps(rng):
    chart = qk.control_chart(frame(rng.exponential(size=500), g=np.arange(500) // 5), "x", "g")
    new = frame(rng.exponential(size=50), g=np.tile(list("ABCDEFGHIJ"), 5))
    together = chart.score(new)
    assert_frame_equal(chart.score(new[new["g"] == "D"]), together.loc[["D"]])
    assert len(chart.score(new.head(0))) == 0
    new.loc[(new["g"] == "A") | (new.index == 1), "x"] = np.nan
    dead, short = chart.score(new).iloc[0], chart.score(new).iloc[1]
    assert pd.isna(dead["alarm"]) and not dead["used"] and "no value of 'x'" in dead["note"]
    assert short["size"] == 4 and short["upper"] > together["upper"].iloc[1] and "missing" in short["note"]
    with pytest.raises(qk.InputError, match="lack 'g'"):
        chart.score(new[["x"]])


def test_units_and_origin_change_no_verdict_and_gaps_are_counted(rng):
    values = np.r_[np.nan, np.inf, rng.gamma(2, size=998)]
    chart, study = qk.control_chart(frame(values), "x", 5), qk.capability(frame(values), "x", upper=8)
    assert all(
        "Left out 2 of 1,000 rows" in told(result) and not result.rows["used"][:2].any()
        for result in (chart, study)
    )
    for scale, origin in ((1000, 0), (1e-12, 0), (1, 1e9)):
        moved = frame(values * scale + origin)
        assert limits(qk.control_chart(moved, "x", 5)) == approx(
            np.array(limits(chart)) * scale + origin, abs=1e-4 * scale, rel=0
        )
        assert qk.capability(moved, "x", upper=8 * scale + origin).summary["ppk_percentile"] == approx(
            study.summary["ppk_percentile"], rel=1e-3
        )


def test_the_percentile_form_gives_the_true_share_outside(rng):
    truth = stats.lognorm(0.5)
    study = qk.capability(frame(truth.rvs(20_000, rng)), "x", upper=truth.isf(0.00135))
    assert study.summary["ppk_percentile"] == approx(1, abs=0.07) and study.summary["ppk"] > 1.7
    assert study.summary["ppm_expected"] == approx(1350, rel=0.3) and "falls short" in study.findings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"value": "y"}, "no column 'y'"),
        ({"value": "name"}, "not numbers"),
        ({"value": "flat"}, "never varies"),
        ({"kind": "xbar"}, "kind must be one of"),
        ({"kind": "xbar_r"}, "two or more readings"),
        ({"kind": "c"}, "must hold counts"),
        ({"kind": "ewma", "rules": "nelson"}, "Run rules are for"),
        ({"arl0": 1}, "arl0 must be a number"),
        ({"limits": "boxcox"}, "needs positive readings"),
        ({"exclude": [99]}, "No subgroup is called '99'"),
        ({"subgroup": 40}, "at least 2 subgroups"),
        ({"distribution": stats.gamma}, "frozen SciPy"),
        ({"distribution": stats.cauchy()}, "finite standard deviation"),
        ({"distribution": stats.poisson(3)}, "must be continuous"),
    ],
)
def test_bad_input_names_its_cause(rng, options, message):
    with pytest.raises(qk.InputError, match=message):
        qk.control_chart(
            frame(rng.normal(size=30), name=list("abc") * 10, flat=27.2), **{"value": "x"} | options
        )


def test_text_stays_text(rng):
    table = pd.DataFrame(
        {"<img src=x>": np.r_[rng.normal(size=99), 30], "g": [f"<script>{i // 5}" for i in range(100)]}
    )
    for result in (
        qk.control_chart(table, "<img src=x>", "g"),
        qk.capability(table, "<img src=x>", 0, 9, "g"),
    ):
        panel, pages = result.panel(), [result._repr_html_()]
        for name in panel.pages:
            panel.screen.pages.value = name
            pages += [view.value for view in descendants(panel.wait()) if isinstance(view, HTML)]
        assert (
            "<img src=x" not in "".join(pages)
            and "<script" not in "".join(pages)
            and "&lt;img" in "".join(pages)
        )


def test_the_panel_sets_the_baseline_and_the_rules():
    panel = qk.control_chart(qk.datasets.coating_line(), "thickness", "hour").panel().wait()
    panel.controls["Limits from points"].box.value = "1-100"
    panel.controls["Exclude subgroups"].box.value = "3, 4"
    panel.controls["Run rules"].buttons["we4"].value = True
    assert panel.wait().result.points["baseline"].sum() == 98 and round(panel.result.arl) == 153
    panel.controls["Chart"].choice.value = "cusum"
    assert panel.wait().result.call["rules"] is None
