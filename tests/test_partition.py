from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import qualitykit as qk

FILES = {name: f"{name}.csv" for name in ("concrete", "solder", "chem_proc_yield")}
FILES |= dict.fromkeys(("bands_anova", "bands_gini"), "cylinder_bands.csv")


def node_number(path):
    return int("1" + path.replace("L", "0").replace("R", "1"), 2)


def assert_rivals(rivals, expected):
    assert_allclose(rivals["gain"][: len(expected)], [split["ss_reduction"] for split in expected], rtol=1e-6)
    for split in expected:
        assert_split(rivals.loc[split["x"]], split)


def assert_split(found, expected):
    if "threshold" in expected:
        assert found["threshold"] == pytest.approx(expected["threshold"], rel=1e-6)
    else:
        assert list(found["levels"]) == expected["left"]


@pytest.mark.parametrize("name", FILES)
def test_agrees_with_rpart(name, reference, prepared):
    expected = reference("partition")[name]
    table = prepared(FILES[name])[[expected["y"], *expected["x"]]].dropna()
    result = qk.partition(table, expected["y"], expected["x"], expected["max_depth"], 20, 7, prune=False)
    nodes = pd.concat([result.splits, result.leaves])
    assert len(nodes) == len(expected["nodes"]) and result.splits.index[0] == 1
    for node in expected["nodes"]:
        tied = name.startswith("bands") and node["path"].startswith("RL")
        found = nodes.loc[node_number(node["path"])]
        if not tied or node["path"] == "RL":
            mean = node["mean"] if "mean" in node else node["counts"][0] / node["n"]
            assert_allclose(
                [found["n"], found["mean"], found["ss"]],
                [node["n"], mean, node.get("ss", found["ss"])],
                rtol=1e-6,
            )
        if "x" in node and not tied:
            assert found["variable"] == node["x"]
            assert_split(found, node)
    if "r2" in expected:
        assert_allclose([result.summary["r2"], result.splits["share"].sum()], expected["r2"], rtol=1e-6)
        assert_rivals(result.rivals(), expected["root_splits"])


def test_signals_with_gaps_are_ranked_as_rpart_ranks_them(reference, prepared):
    result = qk.partition(prepared("secom.csv.gz").drop(columns="label"), "fail", prune=False)
    assert_rivals(result.rivals(), reference("partition")["secom_root_splits"])
    assert result.rows["used"].all()


@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(1500, 5)).round(1 + seed % 3))
    y = x[0] * x[1] + x[2].abs() + rng.normal(size=1500)
    limits = {"max_depth": 4, "min_samples_split": 50, "min_samples_leaf": 15}
    ours = qk.partition(x.assign(y=y), "y", None, *limits.values(), prune=False)
    assert_allclose(ours.rows["predicted"], DecisionTreeRegressor(**limits).fit(x, y).predict(x))
    ours = qk.partition(x.assign(y=y), "y", None, *limits.values(), prune=False, above=1)
    assert_allclose(
        ours.rows["predicted"], DecisionTreeClassifier(**limits).fit(x, y > 1).predict_proba(x)[:, 1]
    )


def best_by_brute_force(x, y, min_leaf):
    x, y = x.dropna().to_numpy(), y[x.notna()].to_numpy()
    values = sorted(set(x))
    subsets = [values[:i] for i in range(1, len(values))]
    if isinstance(values[0], str):
        subsets = [subset for size in range(1, len(values)) for subset in combinations(values, size)]
    sides = [
        side for subset in subsets if min_leaf <= (side := np.isin(x, subset)).sum() <= len(x) - min_leaf
    ]
    return max(
        (len(y) * y.var() - sum(len(part) * part.var() for part in (y[s], y[~s])) for s in sides), default=0
    )


@pytest.mark.parametrize("seed", range(40))
def test_every_rival_is_the_best_that_brute_force_finds(seed):
    rng = np.random.default_rng(seed)
    n, min_leaf = 70, int(rng.integers(1, 25))
    table = pd.DataFrame(
        {
            "tied": rng.integers(0, 6, n) * 1.0,
            "level": rng.choice(list("ABCDEFG"), n, p=rng.dirichlet([2] * 7)),
        }
    )
    table = table.mask(rng.random(table.shape) < 0.1).assign(y=rng.standard_t(2, n))
    result = qk.partition(table, "y", max_depth=1, min_split=2, min_leaf=min_leaf, prune=False)
    for node, rows in [(1, table), *table.groupby(result.rows["leaf"])]:
        for name in ("tied", "level"):
            expected = best_by_brute_force(rows[name], rows["y"], min_leaf) if rows[name].count() else 0
            assert result.rivals(node)["gain"].get(name, 0) == pytest.approx(expected, abs=1e-8)


def test_printed_rules_select_the_rows_of_their_leaves():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": 1e6 + rng.normal(0, 0.01, 600), "b": rng.normal(0, 1e-7, 600)})
    table["y"] = np.sin(200 * (table["a"] - 1e6)) + 1e7 * table["b"]
    result = qk.partition(table, "y", max_depth=4, prune=False)
    for leaf, rule in result.leaves["rule"].items():
        assert table.eval(rule.replace("≥", ">=").replace(",", "")).equals(
            result.rows["leaf"].eq(leaf).astype(bool)
        )


def test_pruning_keeps_real_splits_and_drops_noise():
    kept = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(200, 30))).assign(y=rng.normal(size=200))
        kept.append(len(qk.partition(table, "y").splits))
        assert (
            qk.partition(table.assign(y=table["y"] + 2 * (table[4] > 0)), "y").splits["variable"].iloc[0] == 4
        )
    assert np.count_nonzero(kept) <= 1


def test_moving_the_depth_gives_the_tree_of_a_fresh_call(mill):
    call = qk.partition(mill, "breaks", max_depth=2).call
    for depth in (5, 1, 3):
        moved, fresh = call.but(max_depth=depth).run(), qk.partition(mill, "breaks", max_depth=depth)
        assert moved.splits.equals(fresh.splits) and moved.summary.equals(fresh.summary)


def test_a_target_is_never_filled():
    table = pd.DataFrame({"x": np.arange(40.0), "y": [*np.arange(30.0), *[np.nan] * 10]})
    assert qk.partition(table, "y", missing="fill").rows["used"].tolist() == [True] * 30 + [False] * 10


def test_a_strong_cause_that_was_present_for_a_while_survives_pruning(shared):
    rng = np.random.default_rng(0)
    new = (np.arange(2000) >= 900) & (np.arange(2000) < 1200)
    table = pd.DataFrame(
        {"new": new, "x": rng.normal(size=2000), "failed": rng.random(2000) < np.where(new, 0.9, 0.02)}
    )
    assert qk.partition(table, "failed").splits["variable"].tolist() == ["new"]
    assert len(qk.partition(shared / "data" / "solder.csv", "skips").splits) > 1


def test_a_sweep_and_a_shared_id_are_inputs():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"temp": np.arange(180, 580), "Machine ID": rng.integers(1, 38, 400), "row": np.arange(400)}
    )
    result = qk.partition(table.assign(y=rng.normal(size=400) + 3 * (table["Machine ID"] % 2)), "y")
    assert result.set_aside["name"].tolist() == ["row"] and set(result.splits["levels"][1]) == set(
        map(str, range(1, 38, 2))
    )


def awkward_lots(seed, n=90):
    rng = np.random.default_rng(seed)
    columns = {"tied": rng.integers(-2, 4, n) * 1.0, "near": 1e9 + rng.integers(0, 9, n) * 1e-3}
    table = pd.DataFrame(columns | {"level": rng.choice(list("ABCDE"), n)})
    return table.mask(rng.random(table.shape) < 0.1).assign(y=rng.standard_t(3, n))


@pytest.mark.parametrize("seed", range(10))
def test_every_split_of_a_deep_tree_is_the_best_that_brute_force_finds(seed):
    table = awkward_lots(seed)
    result = qk.partition(table, "y", max_depth=3, min_split=8, min_leaf=3, prune=False)
    leaves = result.rows["leaf"].astype(int)
    assert len(result.splits) > 2 and result.rows["used"].all()
    for node, name in result.splits["variable"].items():
        rows = table[[leaf >> max(leaf.bit_length() - node.bit_length(), 0) == node for leaf in leaves]]
        best = {x: best_by_brute_force(rows[x], rows["y"], 3) for x in ("tied", "near", "level")}
        assert best[name] == pytest.approx(max(best.values()))
        for x in ("tied", "near"):
            assert result.cuts(x, node).to_numpy().max(initial=0) == pytest.approx(
                best[x] / (rows["y"].var(ddof=0) * len(rows))
            )


def test_sorting_is_exact_for_values_that_differ_in_their_last_bits():
    from qualitykit.methods.causes.splits import sorted_rows

    values = np.random.default_rng(0).permutation(
        [*(1 + np.arange(3000) * 2.0**-52), 0.0, -0.0, -5e-324, np.nan]
    )
    order, gaps = sorted_rows(values)
    assert np.array_equal(values[np.r_[order, gaps]], np.sort(values), equal_nan=True)


def test_the_sums_of_squares_are_an_analysis_of_variance():
    table = awkward_lots(0)
    result = qk.partition(table, "y", max_depth=2, prune=False)
    sums, fitted = result.sums_of_squares, table.groupby(result.rows["leaf"])["y"].transform("mean")
    assert sums["total"][1] == pytest.approx(table["y"].var(ddof=0) * len(table))
    assert sums["r2"].iloc[-1] == pytest.approx(fitted.var() / table["y"].var())
    between = sums.eval("n_left * n_right / (n_left + n_right) * (mean_left - mean_right) ** 2")
    assert_allclose(sums["between"], between)


def test_unrelated_random_walks_are_not_split_and_a_driver_among_them_is():
    kept = 0
    for seed in range(15):
        walks = pd.DataFrame(np.random.default_rng(seed).normal(size=(300, 11)).cumsum(axis=0))
        kept += len(qk.partition(walks, 10).splits) > 0
    assert kept <= 1
    driven = qk.partition(walks.assign(y=3 * walks[4] + walks.pop(10)), "y")
    assert set(driven.splits["variable"]) == {4}


def test_edits_force_open_and_stop_nodes():
    table = awkward_lots(1, 200)
    plain, edited = (
        qk.partition(table, "y"),
        qk.partition(table, "y", max_depth=1, force={1: "level", 3: None}),
    )
    assert plain.splits.empty and edited.splits.index.tolist() == [1, 3]
    assert edited.splits["rule"][1] == plain.rivals().loc["level", "rule"]
    assert edited.summary["r2_held_out"] < 0 < edited.summary["r2"]
    assert 2 in qk.partition(table, "y", prune=False, stop=[2]).leaves.index
    assert "Could not split #500" in " ".join(qk.partition(table, "y", force={500: "tied"}).findings)
    with pytest.raises(qk.InputError, match="forced on 'gone'"):
        qk.partition(table, "y", force={1: "gone"})


def test_a_node_is_split_pruned_and_given_to_a_rival_from_the_panel():
    panel = qk.partition(awkward_lots(1, 200), "y").panel().wait()
    edit = panel.controls["Selected node"]
    edit.split.click()
    assert panel.wait().result.splits.index.tolist() == [1]
    panel.change(node=3)
    panel.wait()
    edit.rival.value = ("near",)
    assert panel.wait().result.splits["variable"][3] == "near" and "3: 'near'" in panel.result.code
    edit.prune.click()
    assert panel.wait().result.splits.index.tolist() == [1]
    edit.undo.click()
    assert panel.wait().result.splits.empty


def test_the_window_keeps_its_stated_pass_rate_on_new_lots():
    def lots(n, seed):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.random((n, 4)), columns=list("abcd"))
        return table.assign(failed=rng.random(n) < np.where(table.eval("a > 0.4 and b < 0.6"), 0.06, 0.7))

    window, new = qk.partition(lots(800, 0), "failed").window, lots(20_000, 1)
    inside = new.eval(window["rule"].replace("≥", ">="))
    assert window["lower"] < 1 - new["failed"][inside].mean() < window["upper"] < window["lower"] + 0.15
    good = qk.partition(lots(800, 0).eval("failed = a + 0.1 * b"), "failed", goal="high").window
    assert "a ≥" in good["rule"] and good["held_out"] > 0.8


@pytest.mark.parametrize("goal", ["low", "high"])
def test_a_numeric_window_says_what_it_aims_at(goal):
    x = np.random.default_rng(0).random(60)
    table = pd.DataFrame({"x": x, "yield": 9 * x})
    assert f"if 'yield' should be {goal}" in qk.partition(table, "yield", goal=goal).findings[1]
