import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import qualitykit as qk


def test_agrees_with_r(reference, prepared):
    expected = reference("ca")["mca"]
    table = prepared("cylinder_bands.csv")[expected["variables"]].dropna()
    result = qk.mca(table, expected["variables"], nominal=["plating_tank"])
    assert_allclose(result.inertias, expected["inertias"], rtol=1e-6)
    assert_allclose(
        result.adjusted.T, [expected["adjusted_inertias"], expected["greenacre_share"]], rtol=1e-6
    )
    assert_allclose(
        result.summary[["n", "adjusted_inertia"]], [expected["n"], expected["greenacre_total"]], rtol=1e-6
    )
    for ours, theirs in {"coordinates": "principal", "contributions": "contribution", "cos2": "cos2"}.items():
        found = getattr(result, ours).iloc[:, :3]
        assert_allclose(
            found, [expected[theirs][name.replace("[", "=")[:-1]] for name in found.index], atol=1e-6
        )
    assert_allclose(
        result.rows[["axis_1", "axis_2"]][:5], np.array(expected["row_principal_first5"])[:, :2], atol=1e-6
    )


@pytest.mark.parametrize("seed", range(5))
def test_it_is_the_analysis_of_the_indicator_table_and_counts_stand_for_rows(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.choice(list("vwxyz")[: rng.integers(2, 6)], 200) for name in "abcd"})
    z = pd.get_dummies(table).to_numpy(float) / 800
    expected = np.outer(z.sum(axis=1), z.sum(axis=0))
    singular = np.linalg.svd((z - expected) / np.sqrt(expected), compute_uv=False)
    result = qk.mca(table)
    assert_allclose(result.inertias, singular[: len(result.inertias)] ** 2)
    assert_allclose(qk.mca(table.value_counts().reset_index(), counts="count").inertias, result.inertias)


def test_unrelated_variables_are_seldom_called_associated():
    tables = (pd.DataFrame(np.random.default_rng(seed).choice(list("xyz"), (300, 5))) for seed in range(60))
    assert sum(qk.mca(table).summary["p"] < 0.05 for table in tables) <= 7


def test_by_default_it_takes_the_nominals_and_names_the_rest(mill):
    result = qk.mca(mill)
    assert set(result.terms["variable"]) == {
        "machine_type",
        "machine",
        "color",
        "composition",
        "twist_direction",
        "spinning",
    }
    assert {"run", "date", "lot_size"} <= set(result.set_aside["name"]) and "'lot_size'" in repr(result)
    with pytest.raises(qk.InputError, match="needs 2 to 60 variables"):
        qk.mca(mill, ["color"])
