"""A pytest plugin for free-threaded Python: the GIL stays off, and absent packages are skipped."""

import sys
from importlib.util import find_spec

import pytest

from .optional import Absent

ABSENT = [name for name in ("duckdb", "polars") if find_spec(name) is None]


def pytest_ignore_collect(collection_path):
    """The command does not start without DuckDB."""
    runs_commands = collection_path.name in ("cli", "test_operations.py")
    return True if runs_commands and "duckdb" in ABSENT else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if any(isinstance(parameter, Absent) for parameter in parameters):
        pytest.skip("Polars is not installed")
    try:
        result = yield
    except ModuleNotFoundError as error:
        if error.name not in ABSENT:
            raise
        pytest.skip(f"{error.name} is not installed")
    assert not sys._is_gil_enabled(), "an extension has turned the GIL on"
    return result
