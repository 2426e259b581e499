import contextlib
import hashlib
import io
import json
import os
import pickle
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from saved_models import KINDS, SAVED, TAGS, fitted, later_rows, plant
from scipy import stats

import qualitykit as qk
from qualitykit.analyses.model_format import KINDS as TAGGED
from qualitykit.core import packing
from qualitykit.output.saving import as_model, from_bytes, to_bytes

FRESH = """
import sys, pandas as pd, qualitykit as qk
from pathlib import Path
new = pd.read_parquet("new.parquet")
pd.to_pickle({path.stem: qk.load(path).score(new) for path in Path().glob("*.qk")}, "scores.pickle")
"""


def test_every_kind_scores_identically_in_a_fresh_process(tmp_path):
    new = later_rows()
    new[new.columns[::-1]].to_parquet(tmp_path / "new.parquet")
    for kind in KINDS:
        with warnings.catch_warnings(record=True, action="always") as said:
            fitted(kind).save(tmp_path / f"{kind}.qk")
        assert any("plant data" in str(w.message) for w in said) == kind.startswith("quality")
    subprocess.run([sys.executable, "-c", FRESH], cwd=tmp_path, check=True)
    scores = pd.read_pickle(tmp_path / "scores.pickle")
    for kind in KINDS:
        assert_frame_equal(scores[kind], fitted(kind).score(new), check_exact=True, obj=kind)


@pytest.mark.parametrize("kind", KINDS)
def test_format_1_keeps_opening(kind):
    scores = qk.load(SAVED / f"{kind}.qk").score(pd.read_parquet(SAVED / "new_rows.parquet"))
    slack = 1e-4 if kind == "chart_neural" else 1e-8  # a network works in float32
    assert_frame_equal(
        pd.read_csv(io.StringIO(scores.to_csv())),
        pd.read_csv(SAVED / f"{kind}.csv.gz"),
        rtol=1e-6,
        atol=slack,
    )


def parts(kind):
    with zipfile.ZipFile(SAVED / f"{kind}.qk") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_fixtures_cover_the_list_and_name_no_module():
    content = b"".join(parts(kind)["content.json"] for kind in KINDS).decode()
    unseen = {tag for tag in TAGGED if f'{{"{tag}":' not in content}
    assert unseen == {
        "monitor memory",
        "sensor memory",
        "chart memory",
        "trail",
        "pace",
        "recent",
        "known",
        "past points",
    }
    assert "qualitykit." not in content and "sklearn" not in content


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.startswith("quality")])
def test_plain_arrays_predict_as_the_estimators_do(kind):
    result, targets = fitted(kind), ["width", "gloss"]
    assert_frame_equal(result.score(plant(400, 0)[:120])[targets], result.rows[targets], rtol=1e-12)


def test_a_loaded_model_says_what_it_is_and_can_be_refitted(tmp_path):
    result = fitted("soft_sensor_lags")
    as_model(result).save(tmp_path / "model.qk")
    model = qk.load(tmp_path / "model.qk")
    assert (model.columns, model.time, model.findings) == (TAGS, "at", result.findings)
    assert model.summary.equals(result.summary) and model.roles["late"] == "number"
    assert getattr(qk, model.analysis)(plant(400, 0), **model.options).code == result.code
    assert "96 rows of plant data" in repr(qk.load(SAVED / "quality_tree.qk")) and "plant data" not in repr(
        model
    )
    assert qk.load(SAVED / "chart_known.qk").options["distribution"].std() == pytest.approx(1.1)
    with pytest.raises(qk.InputError, match="Only a monitor"):
        model.contributions(later_rows())


def test_a_loaded_monitor_has_its_contributions():
    result, new = fitted("monitor_dynamic"), later_rows()
    assert_frame_equal(from_bytes(to_bytes(as_model(result))).contributions(new), result.contributions(new))


@pytest.mark.parametrize(
    "kind", ["pca", "logistic_by", "machines", "surface_lags", "monitor_static", "soft_sensor", "chart_u"]
)
def test_the_training_table_is_not_in_the_file(kind):
    sizes = [
        len(packing.pack(result.scorer, "model", TAGGED))
        for result in (fitted(kind), KINDS[kind](plant(4000, 0)))
    ]
    assert sizes[1] < sizes[0] + 2000


def test_odd_names_and_levels_survive():
    table = plant(200, 0)
    table = pd.DataFrame(
        {0: table["a"], "温度 =°C": table["b"], 2.5: pd.cut(table["c"], 2), "y": table["failed"]}
    )
    table["day"] = pd.Categorical(pd.to_datetime(["2024-01-01", "2024-01-02"] * 100))
    result = qk.logistic(table, "y", [0, "温度 =°C", 2.5, "day"], nominal=["day"])
    assert_frame_equal(from_bytes(to_bytes(as_model(result))).score(table), result.score(table))


def test_a_distribution_of_ones_own_is_kept_as_its_quantiles():
    own = stats.rv_histogram(np.histogram(plant(400, 0)["wait"]), density=False).freeze()
    result = qk.control_chart(plant(50, 0), "wait", 2, distribution=own)
    assert_frame_equal(from_bytes(to_bytes(as_model(result))).score(later_rows()), result.score(later_rows()))


def test_a_result_without_a_model_says_so(tmp_path):
    with pytest.raises(qk.InputError, match="no model"):
        qk.capability(plant(100, 0), "a", 15, 25).save(tmp_path / "model.qk")
    assert not list(tmp_path.iterdir())


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model.qk").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(qk.InputError, match="No space"):
        fitted("pca").save(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def zipped(members, sealed=True):
    "An archive of `members`, with a digest that fits them if `sealed`."
    if sealed:
        digest = hashlib.sha256(members["content.json"] + members["arrays.bin"]).hexdigest()
        members = members | {
            "header.json": json.dumps(json.loads(members["header.json"]) | {"sha256": digest})
        }
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def edited(kind, old, new, member="content.json", sealed=True):
    members = parts(kind)
    assert old.encode() in members[member]
    return zipped(members | {member: members[member].replace(old.encode(), new.encode(), 1)}, sealed)


BAD = {
    "empty": (lambda: b"", "not a saved"),
    "pickle": (lambda: pickle.dumps({"a": 1}), "not a saved"),
    "another zip": (lambda: zipped({"sheet.xml": "<a/>"}, False), "not a saved"),
    "a stream's state": (lambda: qk.load(SAVED / "pca.qk").stream().state(), "not a saved"),
    "newer": (lambda: edited("pca", '"format": 1', '"format": 2', "header.json"), "newer release"),
    "edited": (lambda: edited("pca", '"k":2', '"k":1', sealed=False), "changed after"),
    "a class not on the list": (lambda: edited("pca", '{"components"', '{"os:system"'), "damaged"),
    "a wrong type": (lambda: edited("pca", '"k":2', '"k":"2"'), "wrong type"),
    "too many components": (lambda: edited("pca", '"k":2', '"k":2000000000'), "damaged"),
    "an array of objects": (lambda: edited("pca", '"<f8"', '"|O"'), "damaged"),
    "an array beyond the file": (
        lambda: edited("pca", '"<f8",[4]', '"<f8",[200000000,200000000]'),
        "damaged",
    ),
    "arrays that do not fit": (lambda: edited("monitor_static", "[4,4]", "[2,8]"), "damaged"),
    "a short array": (
        lambda: edited("monitor_static", '"flat":{"array":["<f8",[4]', '"flat":{"array":["<f8",[1]'),
        "damaged",
    ),
    "endless lags": (lambda: edited("monitor_dynamic", '"lags":1}', '"lags":900000000}'), "damaged"),
    "an endless lag": (
        lambda: edited("surface_lags", '"lags":{"dict":[["a",3]]}}}', '"lags":{"dict":[["a",-3]]}}}'),
        "damaged",
    ),
    "a node that is its own child": (
        lambda: edited("partition", '"splitting":[1,', '"splitting":['),
        "damaged",
    ),
    "endless nesting": (lambda: zipped(parts("pca") | {"content.json": b"[" * 200_000}), "damaged"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_files_are_refused(case, tmp_path):
    (tmp_path / "model.qk").write_bytes(BAD[case][0]())
    with pytest.raises(qk.InputError, match=BAD[case][1]):
        qk.load(tmp_path / "model.qk")


def test_files_that_are_too_large_are_refused(tmp_path, monkeypatch):
    with (tmp_path / "huge.qk").open("wb") as file:
        file.truncate(2 * packing.MAX_BYTES)
    with pytest.raises(qk.InputError, match="too large"):
        qk.load(tmp_path / "huge.qk")
    monkeypatch.setitem(packing._MOST, "arrays.bin", 10**5)
    with pytest.raises(qk.InputError, match="unpacks"):
        from_bytes(zipped(parts("pca") | {"arrays.bin": bytes(10**6)}))


def test_a_cut_or_a_flipped_bit_never_gives_other_scores():
    data, new = (SAVED / "logistic.qk").read_bytes(), later_rows()[:5]
    right = from_bytes(data).score(new)
    for at in range(0, len(data), 7):
        with pytest.raises(qk.InputError):
            from_bytes(data[:at])
        with contextlib.suppress(qk.InputError):
            assert (
                from_bytes(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
                .score(new)
                .equals(right)
            )


@pytest.mark.parametrize("link", [(0, 1, 0), (0, 2, 10**6), (0, 1, -5), (0, 0, 99)])
def test_a_damaged_tree_is_refused(link):
    model = qk.load(SAVED / "quality_forest.qk")
    model.scorer.models[0].links[link[:2]] = link[2]
    with pytest.raises(qk.InputError, match="tree is broken"):
        from_bytes(packing.pack(model, "model", TAGGED))
