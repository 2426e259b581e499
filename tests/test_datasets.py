"""The simulated mill matches the study's descriptions, and gives its planted truth back."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import qualitykit as qk
from qualitykit.datasets.spinning_mill import EFFECTS, planted_factors

RANGES = {
    "lot_size": (6, 5800),
    "roving_count": (182, 714),
    "twist_level": (450, 1000),
    "traveler_number": (19, 30),
    "yarn_count": (10, 56),
    "spindle_speed": (5100, 12_800),
}


def test_it_is_repeatable_and_says_that_it_is_simulated(mill):
    assert mill.equals(qk.datasets.ring_spinning()) and not mill.equals(qk.datasets.ring_spinning(seed=1))
    assert "simulated" in repr(qk.pca(mill)) and "simulated" in repr(qk.ca(mill, "machine", "color"))


def test_runs_ranges_and_levels(mill):
    assert len(mill) == 10_051 and mill["date"].is_monotonic_increasing
    assert set(mill["date"].dt.year) == {2012, 2013, 2014}
    assert mill.groupby("machine_type")["machine"].nunique().tolist() == [10, 5, 22]
    assert mill["machine_type"].value_counts(normalize=True).round(2).to_dict() == {
        "III": 0.71,
        "I": 0.15,
        "II": 0.14,
    }
    for name, (low, high) in RANGES.items():
        assert (
            low <= mill[name].min() and mill[name].max() <= high and np.ptp(mill[name]) > 0.9 * (high - low)
        )
    for name, levels in {
        "machine": 37,
        "color": 9,
        "composition": 13,
        "twist_direction": 2,
        "spinning": 2,
    }.items():
        assert mill[name].nunique() == levels and mill[name].value_counts(normalize=True).min() > 0.01


def test_the_components_are_those_of_figure_2(mill):
    result = qk.pca(mill.drop(columns="breaks"))
    first, second = result.loadings["PC1"], result.loadings["PC2"]
    assert result.summary["components"] == 2 and result.summary["explained"] == pytest.approx(0.57, abs=0.03)
    assert (first[["traveler_number", "twist_direction", "spinning"]] > 0.3).all()
    assert (first[["spindle_speed", "yarn_count"]] < -0.3).all() and second["roving_count"] * second[
        "twist_level"
    ] < -0.4
    assert result.terms.loc["lot_size", "explained"] < 0.02
    assert result.rows["PC1"].groupby(mill["machine_type"]).mean().is_monotonic_decreasing


def test_the_associations_are_those_of_figure_3(mill):
    lots = qk.ca(mill, "machine", "lot_size", bins={"lot_size": [100, 500, 1000, 2500]})
    assert lots.summary["cramers_v"] == pytest.approx(0.14, abs=0.02)
    assert set(lots.row_coordinates["axis_1"].nlargest(8).index) == {16, *range(31, 38)}
    for variable, kind, level in [
        ("color", "I", "ecru"),
        ("color", "II", "marango"),
        ("composition", "III", "96/4 WO-EL"),
    ]:
        assert pd.crosstab(mill["machine_type"], mill[variable], normalize="index")[level].idxmax() == kind
    assert set(qk.ca(mill, "machine", "composition").row_coordinates["axis_2"].abs().nlargest(4).index) == {
        16,
        20,
        22,
        24,
    }


@pytest.mark.parametrize("kind", EFFECTS)
def test_the_planted_effects_come_back(mill, kind):
    factors, rows = planted_factors(mill), mill["machine_type"] == kind
    x = pd.DataFrame({term: factors[term.split()].prod(axis=1, skipna=False) for term in EFFECTS[kind]})
    fit = sm.Logit(mill["breaks"][rows] > 25, x[rows]).fit(disp=0)
    assert (np.abs(fit.params - pd.Series(EFFECTS[kind])) < 3.3 * fit.bse).all()
