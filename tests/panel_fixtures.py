"""Fixtures for the tests that drive panels without a browser. A test module imports those that it needs."""

import numpy as np
import pytest
from ipywidgets.widgets.widget import _instances

from qualitykit.methods.control.shift_network import Network


@pytest.fixture(autouse=True)
def forget_widgets():
    """ipywidgets keeps every widget for ever, and each later garbage collection would walk through them all."""
    yield
    _instances.clear()


@pytest.fixture
def untrained_networks(monkeypatch):
    """Networks take seconds and have tests of their own. A chart's gets fixed weights, and a race runs without."""

    def network(law, size, published, rng):
        return Network(
            np.full((size + (not published), 1), 0.1), np.zeros(1), np.array([[-1.0, 1.0]]), published
        )

    monkeypatch.setattr("qualitykit.methods.control.shift_network._train", network)
    monkeypatch.setattr("qualitykit.methods.control.chart_race.neural_chart", lambda *_: None)
    monkeypatch.setattr("qualitykit.methods.control.chart_race.REPLICATIONS", 500)
