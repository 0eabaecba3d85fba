"""Polars, which has no build for free-threaded Python. There, what would use it is skipped."""

import os
import sysconfig
from importlib.util import find_spec

import pytest


class Absent:
    """Can be listed among parameters, and skips the test that calls it."""

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __call__(self, *arguments, **options):
        if "PYTEST_CURRENT_TEST" in os.environ:
            pytest.skip("Polars is not installed")
        return self


if sysconfig.get_config_var("Py_GIL_DISABLED") and find_spec("polars") is None:
    pl = Absent()
else:
    import polars as pl

__all__ = ["Absent", "pl"]
