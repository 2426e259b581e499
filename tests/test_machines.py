from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import signal, special, stats

import qualitykit as qk
from qualitykit.datasets.spinning_mill import FAULTY_MACHINES
from qualitykit.methods.failures.groupings import highest_chi2, leading_splits, split_chi2
from qualitykit.methods.failures.level_scores import Scores
from qualitykit.methods.failures.risk_charts import TAIL, count_limits, cusum, cusum_limit


def shop(effects, runs=930, seed=0):
    """Machines with these odds ratios. The higher a machine's number, the more hard work it gets."""
    rng = np.random.default_rng(seed)
    machine = rng.integers(len(effects), size=runs)
    hard = rng.random(runs) < 0.1 + 0.8 * machine / len(effects)
    failed = rng.random(runs) < special.expit(np.log(effects)[machine] + 1.8 * hard - 1.2)
    return pd.DataFrame({"machine": machine, "hard": hard, "failed": failed})


def league(table, *args, **options):
    return qk.machines(table, "failed", "machine", *args, **options)


def named(result, verdict):
    return set(result.terms.index[result.terms["verdict"] == verdict])


def fit_with(table, side):
    x = np.c_[np.ones(len(table)), table["hard"], table["machine"].isin(side)].astype(float)
    return sm.Logit(table["failed"] * 1.0, x).fit(disp=0)


def test_the_planted_machines_are_found(mill):
    result = qk.machines(mill, "breaks", "machine", above=25)
    assert named(result, "worse") == set(FAULTY_MACHINES) and not named(result, "better")
    first = result.splits.loc[1]
    assert first["worse"] == (1, 4, 6, 7, 10) and first["groupings"] == 511
    assert first["lower"] < np.exp(0.864) < first["upper"]
    assert result.terms.loc[36, "lower"] < np.exp(1.06) < result.terms.loc[36, "upper"]


@pytest.mark.parametrize("seed", range(4))
def test_the_best_split_is_that_of_fitting_every_one(seed):
    table = shop([1, 1.5, 1, 1, 1.3, 0.8], 500, seed)
    sides = [[i for i, inside in enumerate(side) if inside] for side in product([0, 1], repeat=5)][1:]
    best = max((fit_with(table, side) for side in sides), key=lambda fit: fit.llf)
    split = league(table).splits.iloc[0]
    assert fit_with(table, split["worse"]).llf == pytest.approx(best.llf, abs=1e-6)
    assert split["odds_ratio"] == pytest.approx(np.exp(abs(best.params.iloc[-1])), rel=0.02)
    chi2 = 2 * (
        best.llf - sm.Logit(table["failed"] * 1.0, sm.add_constant(table["hard"] * 1.0)).fit(disp=0).llf
    )
    assert split["p_bonferroni"] == pytest.approx(min(31 * stats.chi2.sf(chi2, 1), 1), rel=0.1)


def test_two_machines_get_the_ordinary_odds_ratio():
    table = shop([1, 2.5], 2000)
    theirs, ours = fit_with(table, [1]), league(table).terms.loc[1]
    expected = np.exp([theirs.params.iloc[-1], *theirs.conf_int().iloc[-1]])
    assert_allclose(ours[["odds_ratio", "lower", "upper"]].astype(float), expected, rtol=0.01)
    own = table.query("machine == 1").assign(machine=0)
    assert ours["expected"] == pytest.approx(
        theirs.predict(np.c_[np.ones(len(own)), own["hard"], 0 * own["hard"]]).sum(), rel=0.01
    )


def test_hard_work_is_not_blamed_and_real_faults_are():
    equal = [league(shop(np.ones(10), seed=seed)).summary["p"] for seed in range(60)]
    assert stats.kstest(equal, "uniform").pvalue > 0.01
    assert league(shop(np.ones(10), 3000), []).summary["p"] < 0.001
    faulty = [named(league(shop([2.4, 1] * 5, seed=seed)), "worse") for seed in range(20)]
    assert np.mean([len(found & {0, 2, 4, 6, 8}) > 0 for found in faulty]) >= 0.85


def test_a_curved_effect_of_the_work_is_not_charged_to_the_machines():
    rng = np.random.default_rng(1)
    machine = rng.integers(7, size=4000)
    speed = machine - 3 + rng.normal(size=4000)
    table = pd.DataFrame(
        {"machine": machine, "speed": speed, "failed": rng.random(4000) < special.expit(0.2 * speed**2 - 1)}
    )
    assert set(league(table).terms["verdict"]) == {"usual"}


def unfair(kind, seed):
    """Equal machines whose loads differ, in a plant that a straight line through complete rows would misjudge."""
    rng = np.random.default_rng(seed)
    machine, product = rng.integers(6, size=3000), rng.integers(6, size=3000)
    sign = np.where(product % 2, 1, -1) if kind == "slopes" else 1
    load = rng.normal(size=3000) + sign * (machine - 2.5) / 2.5
    table = pd.DataFrame({"machine": machine, "load": load, "product": [f"P{i}" for i in product]})
    if kind == "codes":
        load = load.round().clip(-2, 2)
        table["load"] = np.array([104, 101, 105, 102, 103])[load.astype(int) + 2]
    if kind == "skew":
        table["load"] = np.exp(1.2 * load)
    if kind == "gaps":
        table["load"] = table["load"].mask(rng.random(3000) < 0.4)
    return table.assign(failed=rng.random(3000) < special.expit(1.2 * sign * load - 1))


@pytest.mark.parametrize("kind", ["skew", "codes", "slopes", "gaps"])
def test_awkward_work_is_not_charged_to_the_machines(kind):
    assert np.median([league(unfair(kind, seed)).summary["p"] for seed in range(5)]) > 0.1


@pytest.mark.parametrize("keys", [["failed"], ["machine", "failed"], ["hard", "machine", "failed"]])
def test_rows_sorted_by_outcome_are_not_taken_for_drift(keys):
    result = league(shop([3, 1] * 3).sort_values(keys))
    assert named(result, "worse") == {0, 2, 4} and "sorted by outcome" in repr(result)


def test_one_bad_machine_among_55_is_named_alone():
    result = league(shop(np.r_[np.ones(20), 4, np.ones(34)], 5500))
    assert named(result, "worse") == {20} and result.summary["groupings"] == 2.0**54 - 1


@pytest.mark.parametrize("seed", range(5))
def test_the_search_for_many_levels_matches_trying_them_all(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    root = np.diag(rng.uniform(2, 6, 11)) + 0.3 * rng.normal(size=(11, 11))
    root -= root.mean(axis=0)
    scores = Scores(root @ rng.normal(size=11), root @ root.T)
    exact = highest_chi2(scores, scores.excess[None])[0]
    monkeypatch.setattr("qualitykit.methods.failures.groupings._MOST_TO_LIST", 2)
    assert split_chi2(scores, leading_splits(scores, 1) * 1.0)[0] == pytest.approx(exact)
    assert 0.85 * exact < highest_chi2(scores, scores.excess[None])[0] <= exact * (1 + 1e-9)


@pytest.mark.parametrize("apart", ["product", "speed"])
def test_a_machine_with_work_of_its_own_is_not_comparable(apart):
    table = shop([1, 1, 1, 1, 6])
    alone, rng = table["machine"] == 4, np.random.default_rng(0)
    table[apart] = (
        np.where(alone, "Z", rng.choice(["A", "B"], 930))
        if apart == "product"
        else rng.random(930) + 1.2 * alone
    )
    result = league(table)
    assert result.terms["verdict"].to_dict() == dict.fromkeys(range(4), "usual") | {4: "not comparable"}
    assert np.isnan(result.terms.loc[4, "odds_ratio"]) and f"do not overlap in '{apart}'" in repr(result)


def test_machines_with_no_work_in_common_get_no_verdict():
    table = shop([1, 5, 1]).assign(product=lambda table: "P" + table["machine"].astype(str))
    result = league(table)
    assert set(result.terms["verdict"]) == {"not comparable"} and np.isnan(result.summary["p"])
    assert "no work in common" in result.findings[0] and result._repr_html_()


def test_a_machine_that_always_fails_is_named_with_a_finite_ratio():
    table = pd.DataFrame(
        {"machine": ["A", "B", "C", "D"] * 40 + ["E"] * 20, "failed": [0] * 4 * 20 + [1] * 100}
    )
    result = league(table.sample(frac=1, random_state=0))
    assert named(result, "worse") == {"E"} and 5 < result.terms.loc["E", "odds_ratio"] < 1000


def test_machines_are_neither_lumped_nor_filled():
    table = shop(np.ones(30)).astype({"machine": float})
    table.loc[:99, "machine"] = np.nan
    result = league(table, lump=0.05, missing="fill")
    assert len(result.terms) == 30 and result.rows["note"][:100].eq("no value of 'machine'").all()


def test_spells_of_bad_luck_are_not_taken_for_bad_machines():
    rng, machine, claims = np.random.default_rng(0), np.tile(np.arange(5), 400), []
    for _ in range(30):
        risk = rng.choice([0.2, 0.6], (20, 5)).repeat(20, axis=0).ravel()
        claims.append(
            league(pd.DataFrame({"machine": machine, "failed": rng.random(2000) < risk})).summary["p"] < 0.05
        )
    assert sum(claims) <= 4


def campaigns(seed, driver, ratio):
    """Eight machines in campaigns of ten runs, and 13 drifting signals, of which number 0 is not recorded."""
    rng = np.random.default_rng(seed)
    signals = signal.lfilter([0.44], [1, -0.9], rng.normal(size=(300, 13)), axis=0)
    machine = rng.permutation(np.arange(30) % 8).repeat(10)
    risk = special.expit(1.5 * signals[:, driver] + np.log(ratio) * (machine < 4) - 1)
    return pd.DataFrame(signals[:, 1:]).assign(machine=machine, failed=rng.random(300) < risk)


def test_idle_drifting_inputs_do_not_hide_the_drift():
    assert sum(league(campaigns(seed, 0, 1)).summary["p"] <= 0.05 for seed in range(25)) <= 3


def test_a_real_drifting_input_explains_the_drift():
    assert sum(league(campaigns(seed, 1, 8)).summary["p"] <= 0.05 for seed in range(10)) >= 8


def test_a_ranking_is_the_score_of_the_order_on_each_machine(mill):
    result = qk.machines(mill, "breaks", "machine", ["machine_type", "yarn_count", "color"], above=25)
    ranked = result.rank({"yarn_count": 11, "color": "black"})
    orders = (
        mill.drop_duplicates("machine").set_index("machine", drop=False).assign(yarn_count=11, color="black")
    )
    assert_allclose(ranked.iloc[:, :3], result.score(orders).loc[ranked.index].iloc[:, :3])
    coarse = mill.groupby("machine")["yarn_count"].min() > 11
    assert (
        ranked["probability"].is_monotonic_increasing
        and ranked["outside"][coarse].str.contains("yarn_count").all()
    )
    with pytest.raises(qk.InputError, match="No machine has run color = pink"):
        result.rank({"color": "pink"})


def test_p_chart_limits_are_the_exact_quantiles():
    risks = np.random.default_rng(0).beta(2, 3, (5, 40))
    expected = [[stats.poisson_binom(row).ppf(tail) for row in risks] for tail in (TAIL, 1 - TAIL)]
    assert np.array_equal(count_limits(risks), expected)


@pytest.mark.parametrize(("shape", "arl0"), [((1, 60), 2000), ((2, 2), 300), ((9, 1), 500)])
def test_the_cusum_keeps_its_false_alarm_rate(shape, arl0):
    rng = np.random.default_rng(0)
    risks = rng.beta(*shape, 400 * arl0)
    limit = cusum_limit(risks, arl0)
    assert (cusum(risks, rng.random(len(risks)) < risks, limit) > limit).sum() == pytest.approx(400, rel=0.15)


def test_a_week_of_hard_work_raises_no_alarm():
    rng = np.random.default_rng(2)
    machine, hard = np.tile([0, 1], 1000), np.arange(2000) // 200 == 6
    table = pd.DataFrame(
        {"machine": machine, "hard": hard, "failed": rng.random(2000) < np.where(hard, 0.8, 0.15)}
    )
    fair, raw = league(table), league(table, [])
    assert not fair.rows["alarm"].any() and not fair.subgroups["alarm"].any()
    assert raw.rows["alarm"][hard].any() and raw.subgroups["alarm"].any()


def test_the_real_presses(shared):
    bands = qk.read(shared / "data" / "cylinder_bands.csv")
    everything, raw = (qk.machines(bands, "band_type", "press", inputs) for inputs in (None, []))
    assert set(raw.splits["worse"][1]) == {815, 816, 821} and raw.summary["p"] < 0.05
    assert named(raw, "worse") <= {815, 816, 821} and named(everything, "not comparable") == {802, 813}
    assert "gaps may give the answer away" in repr(everything) and "'press_type'" in repr(everything)
    assert qk.workbench(bands).show("machines").wait().result.call["machine"] == "press"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": ["machine"]}, "cannot be an input too"),
        ({"machine": "failed"}, "is the target"),
        ({"machine": "plant"}, "all have the same 'plant'"),
        ({"machine": "serial"}, "limit is 500 machines"),
        ({"machine": None}, "no column None"),
        ({"machine": ["machine", "hard"]}, "no column"),
        ({"watch": 77}, "no runs of 77"),
        ({"arl0": 0}, "arl0 must be"),
    ],
)
def test_bad_options_are_explained(options, message):
    table = shop([1, 1]).assign(plant="north", serial=np.arange(930) * 3 % 701)
    with pytest.raises(qk.InputError, match=message):
        qk.machines(table, "failed", **{"machine": "machine", "inputs": ["hard"]} | options)
