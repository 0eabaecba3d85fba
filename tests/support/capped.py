"""Running checks in a child process that cannot take much more memory than it has."""

import importlib
import inspect
import multiprocessing
import sys
import warnings
from functools import wraps
from pathlib import Path

import pytest

import truerate as tr

from .process import HANG_SECONDS


def cap_memory(megabytes):
    """Let this process's address space grow by only so much."""
    import resource

    # Each thread reserves addresses that it may never use.
    tr.set_num_threads(2)
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    cap = pages * resource.getpagesize() + megabytes * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))


def run_capped(module, name, megabytes, arguments):
    test = inspect.unwrap(getattr(importlib.import_module(module), name))
    warnings.simplefilter("error")
    cap_memory(megabytes)
    test(**arguments)


def capped(megabytes=400):
    """Run the test in a new interpreter, under `cap_memory`.

    A fork would inherit the memory that earlier tests freed, and could use it beyond the cap.
    """

    def decorate(test):
        @pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
        @wraps(test)
        def in_child(**arguments):
            child = multiprocessing.get_context("spawn").Process(
                target=run_capped,
                args=(test.__module__, test.__name__, megabytes, arguments),
                daemon=True,
            )
            child.start()
            child.join(HANG_SECONDS)
            child.kill()
            assert child.exitcode == 0, "the child's traceback is in the captured stderr"

        return in_child

    return decorate
