"""Running a check that needs a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent.parent
# Turns a deadlock into a failure. It is no measure of speed.
HANG_SECONDS = 300


def run_program(name, *arguments, **environment):
    """Run a module of tests/programs, demand that it succeeds, and return its output as lines."""
    return run_module(f"programs.{name}", *arguments, **environment)


def run_module(module, *arguments, **environment):
    """The same, for any module of the tests, the benchmarks or the examples."""
    folders = [str(TESTS), str(TESTS.parent), os.environ.get("PYTHONPATH")]
    path = os.pathsep.join(filter(None, folders))
    finished = subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": path, **environment},
        capture_output=True,
        text=True,
        timeout=HANG_SECONDS,
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.splitlines()


def error_without(package, module):
    """The last line of the error from importing `module` where `package` is not installed."""
    code = f"import sys; sys.modules[{package!r}] = None; import {module}"
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    return finished.stderr.splitlines()[-1]
