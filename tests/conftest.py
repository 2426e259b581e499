import gc
import json
import os
from pathlib import Path

import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import qualitykit as qk

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks through all the imported libraries


def unavailable(reason):
    """Skip for want of something outside the repository. CI must have everything."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def one_thread_each():
    """The tests run a process per core, so threads in the linear algebra would only contend."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        unavailable("the public data and reference values are not in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def reference(shared):
    return lambda name: json.loads((shared / "reference" / f"{name}.json").read_text())


@pytest.fixture(scope="session")
def prepared(shared):
    """A public table, prepared with pandas as the reference values' conventions say."""

    def load(name):
        table = pd.read_csv(shared / "data" / name)
        if name == "cylinder_bands.csv":
            for column in table.select_dtypes("str"):
                table[column] = table[column].str.lower()
            table["press"] = table["press"].astype("str")
            return table.assign(band=(table["band_type"] == "band").astype(int))
        return table.copy().assign(fail=(table["label"] == 1).astype(int)) if "secom" in name else table

    return load


@pytest.fixture(scope="session")
def mill():
    return qk.datasets.ring_spinning()
