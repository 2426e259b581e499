"""The page of findings: what it finds, what it refuses to claim, and its panel."""

import numpy as np
import pandas as pd
import pytest
from cases import plant
from pandas.testing import assert_frame_equal
from scipy import signal

import qualitykit as qk
from qualitykit.analyses.first_look.explore import divided
from qualitykit.analyses.first_look.opening import likely_machines
from qualitykit.analyses.first_look.process_cards import change_over_time
from qualitykit.core.progress import Cancelled, watching
from qualitykit.data.columns import survey


@pytest.fixture(scope="module")
def page():
    return qk.explore(plant(), "iron", above=26)


def test_the_planted_causes_come_first_and_nothing_else_is_confirmed(page):
    assert [card.standing for card in page.cards] == ["Confirmed"] * 2 + ["Estimate"] * 2 + ["Nothing found"]
    assert {"speed", "temp"} <= set(page.named["drivers"].result.groups.index) <= {"speed", "temp", "machine"}
    assert page.named["machines"].result.terms.query("verdict == 'worse'").index.tolist() == ["M2"]
    assert (
        f"{(plant()['iron'] > 26).sum()} of 400 rows" in page.findings[0]
        and "M2 is worse" in page.findings[0]
    )


def test_each_cards_code_gives_its_answer(tmp_path):
    plant(150).to_csv(path := tmp_path / "runs.csv", index=False)
    cards = qk.explore(path, "iron", above=26).cards
    assert len(cards) == 5
    for card in cards:
        assert card.answer in eval(card.call.code, {"qk": qk}).findings and card.result.code == card.call.code


@pytest.mark.parametrize("alpha", [0.01, 0.033, 0.05, 0.2])
@pytest.mark.parametrize("leagues", range(4))
def test_the_tests_share_one_error_rate(alpha, leagues):
    drivers, league, control = divided(alpha, leagues)
    assert 0.95 * alpha < drivers + leagues * league + control <= alpha + 1e-12


def test_the_test_of_change_keeps_its_level_on_any_shape():
    rng = np.random.default_rng(0)
    for draw in (lambda: rng.standard_t(2, 300), lambda: 1.0 * (rng.random(300) < 0.1)):
        assert np.mean([change_over_time(draw())[0] <= 0.05 for _ in range(1000)]) < 0.06


def test_a_step_is_dated():
    table = plant(300)[["made", "flow"]]
    table.loc["run 200":, "flow"] += 30
    card = qk.explore(table.sample(frac=1, random_state=0), "flow").cards[0]
    assert card.standing == "Confirmed" and "2024-02-28 08:00" in card.details[0]


def test_machines_that_only_take_turns_on_a_drifting_target_are_not_blamed():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(signal.lfilter([1], [1, -0.9], rng.normal(size=(300, 13)), axis=0))
        table["machine"] = rng.choice(list("ABCDEFGH"), 30).repeat(10)
        result = qk.explore(table, 0, above=table[0].quantile(0.7))
        assert {result.named[name].standing for name in ("drivers", "machines")} <= {
            "Unconfirmed",
            "Nothing found",
        }


def test_machine_columns_are_known_by_name_or_else_by_shape():
    def likely(table):
        return [column.name for column in likely_machines(list(survey(table).values()))]

    table = plant().assign(inlet_press=np.arange(400) % 7)
    assert likely(table.assign(Press=np.arange(400) % 5 + 801)) == ["machine", "Press"]
    assert likely(table.rename(columns={"machine": "станок"})) == ["станок", "shift"]


def test_what_does_not_suit_says_what_it_needs():
    result = qk.explore(plant(100)[["made", "machine", "iron"]].assign(machine=["A", "B"] * 50))
    told = " ".join(result.findings)
    assert "last usable column, 'iron'" in told and "Which machines? It needs a limit" in told
    assert result.terms["standing"].value_counts()["Not answered"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "irn"}, "Did you mean 'iron'"),
        ({"target": "iron", "above": 1000}, "No row has"),
        ({"target": "machine"}, "Say which is the failure"),
        ({"target": "iron", "inputs": ["iron", "speed"]}, "is the target"),
        ({"target": "iron", "alpha": 5}, "alpha must be"),
    ],
)
def test_a_mistake_is_refused_and_not_buried_in_the_page(options, message):
    with pytest.raises(qk.InputError, match=message):
        qk.explore(plant(60), **options)


def test_a_large_table_is_searched_on_a_stated_sample(monkeypatch):
    monkeypatch.setattr("qualitykit.analyses.first_look.inquiry._MOST_ROWS", 300)
    table = plant(3000)
    result = qk.explore(table, "iron")
    card = result.named["drivers"]
    assert card.standing == "Confirmed" and "a random 300 of 3,000 rows" in card.trust
    assert card.call.table is result.call.table and card.call.code == "qk.drivers(table, 'iron', alpha=0.04)"
    assert result.rows["expected"].count() == 300 and result.rows["used"].all()
    assert result.named["control_chart"].result.summary["subgroups"] == 3000


def test_it_reports_progress_and_stops_when_asked():
    heard = []

    def watcher(doing, done):
        heard.append(doing)
        if "Which machines" in doing:
            raise Cancelled

    with pytest.raises(Cancelled), watching(watcher):
        qk.explore(plant(100), "iron", above=26)
    assert any("What drives it" in doing for doing in heard)


def test_a_card_leads_to_its_panel_with_its_work_done(page):
    panel, led = page.panel().wait(), []
    panel.on_lead = led.append
    for view in panel.pages["At a glance"].views.values():
        assert view.chart.chart is view.card.chart
        view.button.click()
    assert [call.code for call in led] == [card.call.code for card in page.cards]
    assert all(call.table is page.call.table for call in led)
    assert led[0].run().verdicts is page.cards[0].result.verdicts
    panel.controls["Target"].target.value = "flow"
    assert_frame_equal(panel.wait().result.terms, qk.explore(plant(), "flow").terms)


def test_real_plants(shared):
    bands = qk.explore(shared / "data" / "cylinder_bands.csv", "band_type")
    assert "228 of 540 rows" in bands.findings[0] and bands.named["control_chart"].standing == "Confirmed"
    assert "press" in bands.named["machines"].call["nominal"]


def test_the_cards_pass_on_what_their_analyses_warn_of():
    """The cards pick these sentences out by their wording."""
    table = plant()
    table["iron"] += np.arange(400) // 200 * 4
    table.loc[table["iron"] > 33, "flow"] = np.nan
    cards = qk.explore(table, "iron", above=28).named
    assert "may give the answer away" in cards["drivers"].trust
    assert (
        "describes the past" in cards["capability"].trust and cards["control_chart"].standing == "Confirmed"
    )
    assert cards["partition"].details[0].startswith("Highest:")
