"""Settings and fixtures for the whole suite.

HYPOTHESIS_PROFILE=thorough tries many more examples, and different ones on each run.
TRUERATE_DATA names the folder of real logs; the tests that need it are skipped without it.
"""

import os
import sysconfig
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# These need PyTorch or a cluster, and run only when named, as by `make torch` or `make spark`.
collect_ignore = ["pytorch", "spark"]

pytest.register_assert_rewrite("support")
pytest_plugins = ["support.without_gil"] if sysconfig.get_config_var("Py_GIL_DISABLED") else []

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=2000, derandomize=False, print_blob=True
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("TRUERATE_DATA")
    if not folder:
        pytest.skip("TRUERATE_DATA is not set")
    return Path(folder)
