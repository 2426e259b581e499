import numpy as np
import pandas as pd
import pytest
from floor_plant import line, wandering, wins

import qualitykit as qk
from qualitykit.floor.challenge import look_at

FLOOR = 0.5 * np.sqrt(2 / np.pi)  # the mean absolute error of a perfect model of line()'s iron


def drifted(n=2400, start=900, **options):
    table = line(n, **options)
    table["iron"] += (table.index >= start) * (2 - 1.5 * (table["temp"] - 70)).round(2)
    return table


def error(model, table, column="iron"):
    return (model.score(table)[column] - table["iron"]).abs().mean()


@pytest.mark.parametrize(
    ("name", "options", "column"),
    [
        ("soft_sensor", {}, "iron"),
        ("surface", {}, "predicted"),
        ("predict_quality", {"trees": 3, "folds": 2, "degree": 1}, "iron"),
    ],
)
def test_after_a_drift_relearning_restores_the_error(name, options, column):
    table = drifted(1000, 450)
    model = getattr(qk, name)(table[:300], "iron", **options)
    outcome = qk.relearn(model, table[300:800].sample(frac=1, random_state=0))
    assert outcome.replaced and error(outcome.old, table[800:], column) > 4 * FLOOR
    assert error(outcome.model, table[800:], column) < 1.2 * FLOOR
    assert outcome.model.analysis == name and options.items() <= outcome.model.options.items()


def test_a_risk_model_keeps_its_failure_when_that_becomes_the_commoner_level():
    table = drifted(2000, 700)
    table["grade"] = np.where(table.pop("iron") > 21, "scrap", "good")
    outcome = qk.relearn(qk.logistic(table[:600], "grade"), table[600:])
    assert (table["grade"][700:] == "scrap").mean() > 0.5 and outcome.replaced
    assert outcome.model.options["event"] == "scrap"


@pytest.mark.parametrize("levels", [("good", "scrap"), (False, True), (0, 1)])
def test_a_result_that_is_pending_is_no_pass(levels):
    table = line(2400)
    table["grade"] = np.where(table.pop("iron") > 20.5, levels[1], levels[0])
    model, later = qk.logistic(table[:600], "grade"), table[600:].astype({"grade": "str"})
    later["grade"] = later["grade"].str.upper().mask(later.index % 2 == 0, "awaited")
    outcome = qk.relearn(model, later)
    risks = [fit.score(later)["probability"].mean() for fit in (model, outcome.challenger)]
    assert not outcome.replaced and risks[1] == pytest.approx(risks[0], abs=0.04)
    assert "630" in outcome.findings[2] and outcome.challenger.outcome.levels == levels
    assert levels == (0, 1) or "900 results" in outcome.findings[1]


def test_a_spell_of_bad_lab_results_does_not_replace_a_good_model():
    table = line(900)
    table.loc[550:719, "iron"] += 3
    outcome = qk.relearn(qk.soft_sensor(table[:300], "iron"), table[300:])
    assert not outcome.replaced and outcome.model is outcome.old


def test_too_few_results_or_none_are_refused():
    table = line(400)
    model = qk.soft_sensor(table[:300], "iron")
    for history, words in ((table[370:], "30 results"), (table.drop(columns="iron"), "lacks 'iron'")):
        with pytest.raises(qk.InputError, match=words):
            qk.relearn(model, history)


@pytest.mark.parametrize("memory", [0, 0.9])
def test_a_challenger_that_is_no_better_seldom_wins_however_often_it_is_looked_at(memory):
    assert sum(share for _, share in {look_at(count, 20) for count in range(100_000)}) <= 1
    disturbances = wandering(np.random.default_rng(0), memory, (380, 100)).T
    assert np.mean([wins(errors + 0.5, errors - 0.5, 60, alpha=0.05) for errors in disturbances]) <= 0.05
    assert np.mean([wins(errors + 4, errors, 60, alpha=0.05) for errors in disturbances[:20]]) >= 0.9


@pytest.mark.parametrize("lab_file", [False, True])
def test_a_watch_relearns_across_restarts_and_keeps_the_old_model(tmp_path, lab_file):
    table = drifted()
    table["iron"] = table["iron"][::3]
    model, log, source = tmp_path / "iron.qk", tmp_path / "line.sqlite", tmp_path / "line.csv"
    qk.soft_sensor(table[:600], "iron", lags={"temp": (0, 1)}).save(model)
    saved, options = model.read_bytes(), {"lab": tmp_path / "lab.csv"} if lab_file else {"relearn": True}
    for end in (1000, 1300, 1900, 2400):
        table[600:end].drop(columns=["iron"] * lab_file).to_csv(source, index=False)
        lab = table[600 : end - 30].dropna()
        sampled = lab["time"] + pd.Timedelta("20s")
        lab = {
            "Datum": sampled.dt.strftime("%d.%m.%Y"),
            "Zeit": sampled.dt.strftime("%H:%M:%S"),
            "iron": lab["iron"],
        }
        pd.DataFrame(lab).to_csv(tmp_path / "lab.csv", index=False, sep=";", decimal=",")
        watch = qk.watch(model, source, log, once=True, **options)
    rows = watch.rows()
    errors = (rows["iron"] - table["iron"][600:].to_numpy()).abs()
    assert errors[300:400].mean() > 4 * FLOOR and errors[-500:].mean() < 1.25 * FLOOR
    assert (
        (rows["model"][:300] == 1).all() and rows["iron"].notna().all() and rows["trusted"][1:].mean() > 0.9
    )
    latest = qk.load(tmp_path / f"line-model-{rows['model'].max()}.qk")
    assert (
        latest.score(table).equals(watch.model.score(table)) and "relearnt" in watch.events()["kind"].tolist()
    )
    assert model.read_bytes() == saved == (tmp_path / "line-model-1.qk").read_bytes()


@pytest.mark.parametrize("fit", [qk.monitor, lambda table: qk.control_chart(table, "flow")])
def test_a_slow_fault_never_becomes_normal(tmp_path, fit):
    table = line(3000).drop(columns="iron")
    table["flow"] += np.maximum(table.index - 600, 0) * 0.002
    model = fit(table[:600])
    for end in range(700, 3000, 600):
        model = qk.relearn(model, table[end - 100 : end]).model
    table[600:].to_csv(tmp_path / "line.csv", index=False)
    watch = qk.watch(model, tmp_path / "line.csv", tmp_path / "log.sqlite", relearn=True, once=True)
    assert watch.rows(last=100)["alarm"].all() and "slow fault" in " ".join(watch.events()["detail"])
