import json
import logging
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import numpy as np
import pandas as pd
import pytest
from cases import CASES, plant
from floor_plant import Plant, free_address, line, until
from saved_models import LOG, SAVED, watch_rows

import qualitykit as qk
from qualitykit.cli.main import main
from qualitykit.floor.growing_file import GrowingFile
from qualitykit.floor.log import logged_rows
from qualitykit.reading.options import Options

TABLE = line(1000)
HISTORY, NEW = TABLE[:600], TABLE[600:].reset_index(drop=True)
ROLES = {"time": "time", "temp": "number", "speed": "number"}


@pytest.fixture(scope="module")
def monitor():
    return qk.monitor(HISTORY.drop(columns="iron"), method="dynamic")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("QUALITYKIT_OPCUA")]:
        monkeypatch.delenv(name)
    return tmp_path


def append(path, data):
    with open(path, "ab") as file:
        file.write(data if isinstance(data, bytes) else data.encode())


def csv(rows, **options):
    return rows.to_csv(index=False, lineterminator="\n", **options)


def news(position=None, roles=ROLES, **options):
    """What a feed that starts afresh from `position` finds: its rows, their problems, and its next position."""
    feed = GrowingFile("line.csv", roles, ["temp"], "time", Options(**options))
    feed.start(json.loads(json.dumps(position)))
    batches = list(iter(lambda: feed.read(50), None))
    problems = [batch.problems.get(i) for batch in batches for i in range(len(batch.table))]
    return [batch.table for batch in batches if len(batch.table)], problems, feed.position


def assert_scores_equal(rows, expected):
    assert len(rows) == len(expected)
    for name in expected.select_dtypes(["number", "bool", "boolean"]):
        wanted = expected[name].to_numpy(float, na_value=np.nan)
        np.testing.assert_allclose(
            rows[name].to_numpy(float), np.nan_to_num(wanted) if name == "alarm" else wanted, 1e-9
        )


GERMAN = (
    "Linie 4, Schicht Früh\r\n\r\ntime;Bemerkung;temp;speed\r\n;;°C;rpm\r\n03.04.2024 06:00;;70;900\r\n"
    '03.04.2024 06:01;"neue; Form\r\n""B""";70,5;1.250\r\n;;;\r\n03.04.2024 06:02;ok;Störung;"901,5"\r\n'
    "03.04.2024 06:03;ok;<0,5;I/O Timeout\r\n03.04.2024 06:04;ok;1,250;900\r\n"
)
AMERICAN = (
    'time,temp,speed\n3/25/2024 11:59 PM,70.1,"1,250"\n4/3/2024 6:00 AM,#N/A,900\n4/3/2024 6:01 AM,70.2,900\n'
)
STYLES = {
    **{name: GERMAN.encode(name) for name in ("cp1252", "utf-16", "utf-8-sig", "utf-16-be")},
    "late umlaut": GERMAN.replace("ü", "u").replace("°", "deg").encode("cp1252"),
    "american": AMERICAN.encode(),
    "returns": AMERICAN.replace("\n", "\r").encode(),
    "tabs": b"time\ttemp\tspeed\t\n2024-04-03T06:00+02:00\t70.1\t9e2\t\n2024-04-03T06:01+02:00\t-1\t\t\n",
}


@pytest.mark.parametrize("style", STYLES)
def test_a_file_written_a_few_bytes_at_a_time_reads_as_it_does_whole(style):
    data, position, tables, rng = STYLES[style], None, [], np.random.default_rng(0)
    for piece in np.split(np.frombuffer(data, np.uint8), np.sort(rng.integers(len(data), size=40))):
        append("line.csv", piece.tobytes())
        found, problems, position = news(position)
        tables += found
        assert not any(problems)
    whole = qk.read("line.csv", roles=ROLES)[list(ROLES)]
    pd.testing.assert_frame_equal(pd.concat(tables, ignore_index=True), whole, check_dtype=False)


def test_each_malformed_line_keeps_its_place_and_has_a_reason():
    bad = [
        '2024-04-03 06:01,"70,900',
        "2024-04-03 06:02,70,900,71,901",
        "2024-04-03 06:03,71",
        "yesterday,72,900",
        "\x00\x00\x7f",
    ]
    append(
        "line.csv",
        "\n".join(
            [
                "time,temp,speed",
                "2024-04-03 06:00,70,900",
                *bad,
                "time,speed,temp",
                "2024-04-03 06:06,900,73\n",
            ]
        ),
    )
    tables, problems, _ = news()
    np.testing.assert_array_equal(pd.concat(tables)["temp"], [70, np.nan, np.nan, 71, 72, np.nan, 73])
    reasons = [
        "",
        "never closed",
        "5 cells for 3",
        "2 cells for 3",
        "'yesterday' cannot be read",
        "1 cells",
        "",
    ]
    assert all(
        reason in (problem or "") and bool(reason) == bool(problem)
        for reason, problem in zip(reasons, problems, strict=True)
    )


def test_rows_that_can_be_read_two_ways_wait_until_the_file_settles_it(monitor):
    append("line.csv", "time,temp,speed,flow\n03/04/2024 06:00,70,900,5\n")
    with pytest.raises(qk.InputError, match="dayfirst"):
        qk.watch(monitor, "line.csv", once=True)
    with qk.watch(monitor, "line.csv") as watch:
        assert "dayfirst" in watch.status and watch.trouble and not watch.count
        append("line.csv", "13/04/2024 06:00,70,900,5\n")
        until(lambda: watch.count == 2)
    assert watch.rows()["time"].tolist() == ["2024-04-03 06:00:00", "2024-04-13 06:00:00"]


def renamed(rows):
    os.rename("line.csv", "line-2024-03-04.csv")
    append("line.csv", csv(rows))


def copied_and_emptied(rows):
    shutil.copy("line.csv", "line.csv.1")
    os.truncate("line.csv", 0)
    append("line.csv", csv(rows, header=False))


def renamed_twice(rows):
    os.rename("line.csv", "line.csv.2")
    append("line.csv.1", csv(rows[:50]))
    append("line2.csv.1", csv(rows[:50]))
    os.utime("line.csv.2", (1000, 1000))
    append("line.csv", csv(rows[50:][rows.columns[::-1]]))


def written_afresh(rows):
    os.truncate("line.csv", 0)
    append("line.csv", csv(pd.concat([NEW[60:150], rows])))


def exported_with_late_results(rows):
    os.truncate("line.csv", 0)
    append("line.csv", csv(pd.concat([NEW[:150], rows]).assign(iron=12.345)))


@pytest.mark.parametrize(
    "rotate", [renamed, copied_and_emptied, renamed_twice, written_afresh, exported_with_late_results]
)
def test_rotation_while_the_watch_is_down_loses_and_repeats_nothing(monitor, rotate):
    text = csv(NEW[:150])
    cut = len(csv(NEW[:100])) + 9
    append("line.csv", text[:cut])
    assert qk.watch(monitor, "line.csv", once=True).count == 100
    append("line.csv", text[cut:-1])
    rotate(NEW[150:])
    assert_scores_equal(qk.watch(monitor, "line.csv", once=True).rows(), monitor.score(NEW))


def test_a_running_watch_waits_for_the_file_and_follows_it_through_rotation(monitor):
    with qk.watch(monitor, "line.csv") as watch:
        assert "does not exist yet" in watch.status
        append("line.csv", csv(NEW[:100]))
        until(lambda: watch.count == 100)
        renamed(NEW[:0])
        append("line-2024-03-04.csv", csv(NEW[100:110], header=False))
        append("line.csv", csv(NEW[110:200], header=False))
        until(lambda: watch.count == 200)
        os.truncate("line.csv", 0)
        append("line.csv", csv(NEW[200:]))
        until(lambda: watch.count == len(NEW))
    assert_scores_equal(watch.rows(), monitor.score(NEW))
    assert watch.events()["kind"].tolist().count("lost") == 1


KILLER = """
import os, random, signal, time, qualitykit as qk
model, text = qk.load("model.qk"), open("all.csv", "rb").read()
qk.watch(model, "all.csv", "warm.sqlite", once=True)
from qualitykit.floor.growing_file import GrowingFile
read = GrowingFile.read
GrowingFile.read = lambda self, most: read(self, 2)  # small batches, so that a kill finds it at work
random.seed(0)
cuts = [0, *sorted(random.sample(range(len(text)), 19)), len(text)]
for kill in range(20):
    with open("line.csv", "ab") as file:
        file.write(text[cuts[kill] : cuts[kill + 1]])
    started, (heard, say) = time.monotonic(), os.pipe()
    if not (child := os.fork()):
        try:
            watch = qk.watch(model, "line.csv")
        finally:
            os.write(say, b".")
        watch.wait()
    if kill % 4 != 3:  # the others fall while it starts
        os.read(heard, 1)
        took = time.monotonic() - started
    time.sleep(random.uniform(0, took))
    os.kill(child, signal.SIGKILL)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_twenty_kills_at_random_moments_lose_and_repeat_nothing():
    sensor = qk.soft_sensor(HISTORY, "iron", lags={"temp": (0, 3)}, bias_update=0.3, lab_delay=4)
    sensor.save("model.qk")
    append("all.csv", csv(NEW, sep=";", decimal=","))
    subprocess.run([sys.executable, "-c", KILLER], check=True)
    watch = qk.watch("model.qk", "line.csv", once=True)
    assert watch.rows()["line"].tolist() == list(range(2, len(NEW) + 2))
    assert_scores_equal(watch.rows(), sensor.score("all.csv"))
    assert watch.events().query("kind == 'started'")["after_row"].nunique() > 2


SCORING = {
    "pca",
    "machines",
    "logistic",
    "monitor",
    "soft_sensor",
    "partition",
    "surface",
    "predict_quality",
    "control_chart",
}


@pytest.mark.parametrize("case", [case for case in CASES if case.name in SCORING], ids=lambda case: case.name)
def test_every_kind_of_model_logs_what_it_scores_and_has_a_panel(case):
    result, new = case.run(plant(200)), plant(60, seed=1)
    new.iloc[-1, new.columns.get_loc("speed")] = 20_000
    for rows in (new[:1], new[1:]):
        append("line.csv", csv(rows, header=len(rows) == 1))
        watch = qk.watch(result, "line.csv", once=True)
    assert_scores_equal(watch.rows(), result.score("line.csv"))
    if case.name in ("pca", "logistic", "monitor", "control_chart"):
        assert "speed" in watch.alarms().loc[60, "contributors"]
    assert any(np.isfinite(layer.y).sum() > 50 for layer in watch.panel().chart.chart.layers)


def test_a_subgroup_is_judged_when_it_is_whole_even_after_a_restart():
    chart, new = (
        qk.control_chart(HISTORY, "flow", subgroup=5),
        NEW[:20].assign(flow=[5.0, 5.2] * 5 + [9.0, 9.2] * 5),
    )
    append("line.csv", csv(new[:12]))
    assert not len(qk.watch(chart, "line.csv", once=True).alarms())
    append("line.csv", csv(new[12:], header=False))
    assert qk.watch(chart, "line.csv", once=True).alarms().index.tolist()[:5] == [11, 12, 13, 14, 15]


def test_names_stay_data():
    name = '<b>x"); DROP TABLE rows; --'
    sensor = qk.soft_sensor(HISTORY.rename(columns={"iron": name}), name)
    append("line.csv", csv(NEW))
    watch = qk.watch(sensor, "line.csv", once=True)
    assert watch.rows()[name].notna().all() and "<b>" not in watch.panel().latest.value


def test_a_log_is_kept_from_a_second_watch_another_model_another_source_and_a_newer_format(monitor, folder):
    append("line.csv", csv(NEW))
    other = qk.pca(HISTORY)
    with qk.watch(monitor, "line.csv") as first:
        with pytest.raises(qk.InputError, match="Another watch"):
            qk.watch(other, "line.csv")
        assert (
            first.running and qk.watch(monitor, "line.csv", once=True).count == len(NEW) and not first.running
        )
    monitor.save("model.qk")
    assert qk.watch("model.qk", "line.csv", once=True).count == len(NEW)
    for model, source, words in (
        (other, "line.csv", "another model"),
        (monitor, "b.csv", "log of .*line.csv"),
    ):
        with pytest.raises(qk.InputError, match=words):
            qk.watch(model, source)
    for log, statement in (("watch.sqlite", "PRAGMA user_version = 2"), ("mine.db", "CREATE TABLE t (a)")):
        with closing(sqlite3.connect(log)) as db:
            db.execute(statement)
    for log, words in (
        ("watch.sqlite", "newer"),
        ("mine.db", "other database"),
        ("line.csv", "cannot be used"),
    ):
        with pytest.raises(qk.InputError, match=words):
            qk.watch(monitor, "line.csv", log)
    assert len(logged_rows(folder / "watch.sqlite")) == len(NEW) and (folder / "line.csv").read_text() == csv(
        NEW
    )


def test_a_log_of_format_1_is_continued(folder):
    source = json.dumps(str(folder / "line.csv"))[1:-1].replace("'", "''")
    with closing(sqlite3.connect("line.sqlite")) as db:
        db.executescript(LOG.read_text("utf-8").replace("SOURCE", source))
    before = logged_rows(folder / "line.sqlite")
    rows = watch_rows(folder, 90).rows()
    assert len(before) == 50 and rows["line"].tolist() == list(range(2, 92))
    pd.testing.assert_frame_equal(rows[:50], before, check_dtype=False)
    assert np.allclose(rows["late"], pd.read_csv(SAVED / "soft_sensor_lags.csv.gz")["late"], equal_nan=True)


def test_a_source_that_is_still_empty_never_becomes_the_log(monitor, folder):
    (folder / "line.csv").touch()
    with pytest.raises(qk.InputError, match="reads it"):
        qk.watch(monitor, "line.csv", folder / "line.csv")
    with pytest.raises(qk.InputError, match="path of a file"):
        qk.watch(monitor, "line.csv", lab=NEW)
    assert not (folder / "line.csv").read_bytes()


def test_a_file_without_a_column_is_refused_by_name(monitor, capsys):
    monitor.save("model.qk")
    append("line.csv", csv(NEW.drop(columns="flow")))
    assert main(["watch", "model.qk", "line.csv"]) == 2 and "lacks 'flow'" in capsys.readouterr().err


def test_the_panel_follows_and_stops_the_watch(monitor):
    with qk.watch(monitor, "line.csv") as watch:
        panel = watch.panel()
        assert "does not exist yet" in panel.status.value
        append("line.csv", csv(NEW[:20].assign(flow=NEW["flow"] + 9)))
        until(lambda: "flow" in panel.alarms.value)
        panel.stop.click()
        assert not watch.running and "Stopped" in panel.status.value


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_the_demo_says_that_it_is_simulated_and_ends_cleanly_on_ctrl_c(folder):
    command = [
        sys.executable,
        "-c",
        "from qualitykit.cli.main import main; raise SystemExit(main(['watch', '--demo']))",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as demo:
        assert "simulated" in demo.stdout.readline()
        assert next(text for text in demo.stdout if "severity" in text)
        demo.send_signal(signal.SIGINT)
        rest = demo.stdout.read()
    assert (
        demo.returncode == 0
        and "Stopped after" in rest
        and "Traceback" not in rest
        and not list(folder.iterdir())
    )


def test_a_server_through_bad_quality_stale_values_and_a_restart():
    model = qk.monitor(line(600, step="100ms").drop(columns="iron").assign(set_point=72.3), method="static")
    tags = line(3000, seed=1)[["temp", "speed", "flow"]].rename(columns={"flow": "FT101"})

    def latest(test):
        return until(
            lambda: len(rows := watch.rows(last=1)) and test(rows.iloc[0].fillna("")) and [rows.iloc[0]]
        )[0]

    with closing(Plant(tags, {"set_point": 72.3})) as server, ExitStack() as stack:
        with server.running():
            with pytest.raises(qk.InputError, match="no variable called 'flow'"):
                qk.watch(model, server.url)
            watch = stack.enter_context(qk.watch(model, server.url, nodes={"flow": "nsu=urn:plant;s=FT101"}))
            latest(lambda row: row["used"] and not row["note"] and not row["alarm"])
            server.bad, server.frozen = {"temp"}, {"speed"}
            assert not latest(lambda row: row["problem"] == "bad quality: 'temp'; stale: 'speed'")["used"]
            server.bad, server.frozen = set(), set()
        latest(lambda row: row["problem"] == "no reading from the server" and watch.trouble)
        with server.running():
            latest(lambda row: row["used"] and not row["problem"])
            watch.stop()
    rows = watch.rows()
    assert watch.events()["kind"].tolist()[-3:] == ["connected", "outage", "connected"]
    assert not rows["problem"].fillna("").str.contains("set_point").any()
    span = pd.Timestamp(rows["time"].iloc[-1]) - pd.Timestamp(rows["time"].iloc[0])
    assert abs(span.total_seconds() / 0.1 + 1 - len(rows)) < 1.1


def certified(name):
    import asyncio
    from pathlib import Path

    from asyncua.crypto.cert_gen import setup_self_signed_certificate
    from cryptography.x509.oid import ExtendedKeyUsageOID as Use

    files = Path(f"{name}.pem"), Path(f"{name}.der")
    asyncio.run(
        setup_self_signed_certificate(
            *files, f"urn:{name}", "127.0.0.1", [Use.CLIENT_AUTH, Use.SERVER_AUTH], {}
        )
    )
    return files


def test_a_password_goes_only_over_an_encrypted_channel_and_is_never_shown(
    monitor, monkeypatch, caplog, folder
):
    from asyncua import ua
    from asyncua.crypto.permission_rules import User, UserRole

    class Users:
        def get_user(self, _, username=None, password=None, certificate=None):
            return User(UserRole.User) if (username, password) == ("anna", "tr0mb0ne") else None

    def prepare(server):
        key, certificate = certified("server")
        server.load_certificate(str(certificate))
        server.load_private_key(str(key))
        server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
        server.aio_obj.iserver.set_user_manager(Users())

    def refused(words, url=None, **settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"QUALITYKIT_OPCUA_{name}", value)
        with pytest.raises(qk.InputError, match=words) as error:
            qk.watch(monitor, url or server.url)
        assert "tr0mb0ne" not in str(error.value)

    certified("client")
    security = "Basic256Sha256,SignAndEncrypt,client.der,client.pem"
    with closing(Plant(NEW[["temp", "speed", "flow"]], {}, prepare)) as server, server.running():
        refused("out of the address", server.url.replace("//", "//anna:tr0mb0ne@"))
        refused("could be read", USER="anna", PASSWORD="tr0mb0ne")
        refused("could be read", SECURITY=security)
        refused("cannot be used", SECURITY=f"{security}::tr0mb0ne,server.der")
        refused("refused the connection", SECURITY=f"{security},server.der", PASSWORD="wrong")
        monkeypatch.setenv("QUALITYKIT_OPCUA_PASSWORD", "tr0mb0ne")
        with caplog.at_level(logging.DEBUG), qk.watch(monitor, server.url) as watch:
            until(lambda: watch.count)
    assert watch.rows()["used"].any() and "tr0mb0ne" not in caplog.text
    assert not any(b"tr0mb0ne" in file.read_bytes() for file in folder.glob("watch.sqlite*"))


def test_without_the_extra_the_message_says_what_to_install(monitor, monkeypatch):
    for name in ("qualitykit.floor.opcua", "qualitykit.floor.opcua_session"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, "asyncua", None)
    with pytest.raises(qk.InputError, match=r"qualitykit\[opcua\]"):
        qk.watch(monitor, free_address())
