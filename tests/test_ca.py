import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.contingency_tables import Table

import qualitykit as qk


def long_form(counts):
    return pd.DataFrame(
        [(f"r{i}", f"c{j}", n) for (i, j), n in np.ndenumerate(counts)], columns=["r", "c", "n"]
    )


@pytest.mark.parametrize("column", ["paper_mill_location", "cylinder_size", "band_type"])
def test_agrees_with_r(column, reference, prepared):
    expected, result = (
        reference("ca")[f"press_by_{column}"],
        qk.ca(prepared("cylinder_bands.csv"), "press", column),
    )
    assert result.counts.T.to_dict("list") == expected["table"]
    assert_allclose(
        result.summary[["chi2", "df", "p"]], [expected[key] for key in ("chi2", "df", "p_value")], rtol=1e-6
    )
    assert_allclose(result.inertias, expected["inertias"], rtol=1e-6)
    for side in ("row", "column"):
        for ours, theirs in {
            "coordinates": "principal",
            "contributions": "contribution",
            "cos2": "cos2",
        }.items():
            found = getattr(result, f"{side}_{ours}").iloc[:, :3]
            assert_allclose(found, [expected[f"{side}s"][theirs][level] for level in found.index], atol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_agrees_with_statsmodels_and_keeps_chi_square_distances(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 60, rng.integers(2, 9, 2))
    result, theirs = qk.ca(long_form(counts), "r", "c", counts="n"), Table(counts).test_nominal_association()
    assert_allclose(result.summary[["chi2", "df"]], [theirs.statistic, theirs.df])
    assert_allclose(result.summary["p"], theirs.pvalue, atol=1e-12)
    assert_allclose(result.summary["cramers_v"], stats.contingency.association(counts))
    profiles = counts / counts.sum(axis=1, keepdims=True)
    distance = ((profiles[0] - profiles[1]) ** 2 / (counts.sum(axis=0) / counts.sum())).sum()
    assert_allclose((result.row_coordinates.diff().iloc[1] ** 2).sum(), distance)


def test_an_empty_row_is_dropped_and_named():
    result = qk.ca(long_form([[10, 5], [0, 0], [3, 8]]), "r", "c", counts="n")
    assert list(result.row_coordinates.index) == ["r0", "r2"] and "'r[r1]'" in repr(result)


def test_machines_by_pass_fail_give_a_one_axis_map(mill):
    result = qk.ca(mill.assign(failed=mill["breaks"] > 25), "machine", "failed")
    assert len(result.inertias) == 1 and result.charts["map"].y.hidden


def test_given_edges_bin_like_pandas(mill):
    result = qk.ca(mill, "machine", "lot_size", bins={"lot_size": [100, 500, 1000]})
    expected = pd.crosstab(mill["machine"], pd.cut(mill["lot_size"], [0, 100, 500, 1000, np.inf]))
    assert (result.counts.to_numpy() == expected.to_numpy()).all()
    with pytest.raises(qk.InputError, match="rising numbers"):
        qk.ca(mill, "machine", "lot_size", bins={"lot_size": [500, 100]})


def test_automatic_bins_are_about_even_and_nominal_keeps_each_value(mill):
    assert_allclose(qk.ca(mill, "color", "lot_size").counts.sum() / len(mill), 0.2, atol=0.005)
    assert qk.ca(mill.astype({"machine": int}), "machine", "color", nominal=["machine"]).counts.shape == (
        37,
        9,
    )


def test_rare_levels_are_lumped_on_request_and_never_into_an_existing_level(mill):
    plain, lumped = (qk.ca(mill, "machine_type", "color", lump=lump).counts.sum() for lump in (0, 0.06))
    assert len(plain) == 9 and lumped["other"] == plain["other"]
    assert lumped["other (rare)"] == plain[plain < 0.06 * len(mill)].sum()


def test_a_thin_table_is_judged_by_simulation():
    result = qk.ca(long_form([[49, 0], [0, 1]]), "r", "c", counts="n")
    assert result.summary["p_simulated"] == pytest.approx(1 / 50, abs=0.01) and "random tables" in repr(
        result
    )


def test_perfect_independence_gives_a_flat_map():
    result = qk.ca(long_form([[10, 20, 30], [20, 40, 60], [5, 10, 15]]), "r", "c", counts="n")
    assert (
        result.summary["p"] == 1
        and "No association" in result.findings[0]
        and "<svg" in result.charts["map"]._repr_svg_()
    )


def test_campaigns_are_not_taken_for_independent_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: np.repeat(rng.choice(list("ABC"), 30), 20) for name in ("press", "paper")})
    summary = qk.ca(table, "press", "paper").summary
    assert summary["p"] < 1e-6 and summary["p_drift"] > 0.05
    assert qk.ca(table.assign(paper=table["press"]), "press", "paper").summary["p_drift"] < 0.001


def test_the_studys_table_has_its_critical_value_and_machines_their_types(mill):
    result = qk.ca(
        mill, "machine", "lot_size", bins={"lot_size": [100, 500, 1000, 2500]}, color="machine_type"
    )
    assert result.summary["df"] == 144 and round(result.summary["chi2_critical"]) == 173
    assert_allclose(result.expected, stats.contingency.expected_freq(result.counts))
    groups = result.charts["map"].layers[0].groups
    assert [groups.names[code] for code in groups.codes] == ["I"] * 10 + ["II"] * 5 + ["III"] * 22


@pytest.mark.parametrize("real", [0, 1, 2])
def test_only_axes_that_beat_chance_are_marked(real):
    rng, found = np.random.default_rng(real), []
    for _ in range(40):
        patterns = (
            rng.choice([-1, 1], (8, real)) @ np.array([[1, -1, 1, -1, 1, -1], [1, 1, -1, -1, 0, 0]])[:real]
        ) * 0.3
        result = qk.ca(long_form(rng.poisson(150 * (1 + patterns))), "r", "c", counts="n")
        found.append(result.summary["real_axes"])
        assert result.terms["high_contribution_2"].any() == (found[-1] >= 2)
    assert np.mean(np.equal(found, real)) >= 0.85


def test_short_runs_on_many_levels_are_allowed_for():
    rng = np.random.default_rng(0)
    runs = {name: rng.integers(0, 20, 4000).repeat(rng.geometric(0.6, 4000))[:4000] for name in "ab"}
    result = qk.ca(pd.DataFrame(runs, dtype="category"), "a", "b")
    assert result.summary["p"] < 0.05 < result.summary["p_drift"]
