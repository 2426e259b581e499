"""Simulated lines, and a real OPC UA server on loopback, for the tests and benchmarks of the plant floor."""

import socket
import threading
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from qualitykit.floor.challenge import look_at, p_no_better


def wandering(rng, memory, shape):
    start = rng.normal(size=(1, *np.shape(np.empty(shape))[1:]))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=shape), 0, memory * start)[0]


def line(n, seed=0, step="min", memory=0.0):
    """Three signals, and iron that follows two of them with errors of sd 0.5, which keep `memory` of themselves."""
    rng = np.random.default_rng(seed)
    a, b, c = wandering(rng, 0.7, (n, 3)).T
    table = pd.DataFrame({"temp": 70 + a, "speed": 900 + 10 * a + 3 * b, "flow": 5 + 0.5 * c})
    table["iron"] = 20 + 2 * a + c + 0.5 * wandering(rng, memory, n)
    return table.round(2).assign(time=pd.date_range("2024-03-04 06:00", periods=n, freq=step))


def wins(old, new, learnt, alpha):
    """Whether a challenger with the errors `new`, the first of which it `learnt` from, wins at any look."""
    old, new = old[:, None], new[:, None]
    looks = {look_at(count, 20) for count in range(40, len(old) - learnt + 1, 40)}
    trials = ((slice(learnt, learnt + count), share) for count, share in looks)
    return any(p_no_better(abs(old[t]), abs(new[t]), new[: t.stop]) < alpha * share for t, share in trials)


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return found


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"opc.tcp://127.0.0.1:{probe.getsockname()[1]}"


class Plant:
    """A server whose tags are written ten times a second, from the rows of a table, unless they are `frozen` or `bad`."""

    def __init__(self, table, constants, prepare=lambda server: None):
        from asyncua import ua
        from asyncua.sync import Server

        self.url, self.frozen, self.bad, self._table = free_address(), set(), set(), table
        self.server = Server()
        self.server.set_endpoint(self.url)
        self.server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        prepare(self.server)
        space = self.server.register_namespace("urn:plant")
        self.folder = self.server.nodes.objects.add_folder(space, "Hall").add_object(space, "Line")
        self.nodes = {n: self.folder.add_variable(f"ns={space};s={n}", f"{space}:{n}", 0.0) for n in table}
        for name, value in constants.items():
            self.folder.add_variable(space, name, value, ua.VariantType.Float).write_value(
                value, ua.VariantType.Float
            )

    def _write(self, over):
        from asyncua import ua

        for row in self._table.to_dict("records"):
            for name in set(row) - self.frozen:
                status = ua.StatusCode(ua.StatusCodes.UncertainLastUsableValue * (name in self.bad))
                now = pd.Timestamp.now("UTC").to_pydatetime()
                self.nodes[name].write_value(
                    ua.DataValue(ua.Variant(row[name]), status, now, ServerTimestamp=now)
                )
            self._written.set()
            if over.wait(0.1):
                return

    @contextmanager
    def running(self):
        over, self._written = threading.Event(), threading.Event()
        writer = threading.Thread(target=self._write, args=[over])
        writer.start()
        self._written.wait(60)
        self.server.tloop.post(self.server.aio_obj.start())
        try:
            yield self
        finally:
            over.set()
            writer.join()
            self.server.tloop.post(self.server.aio_obj.stop())

    def close(self):
        self.server.tloop.stop()
