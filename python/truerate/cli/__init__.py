"""The `truerate` command.

`app` declares the commands, and loads the module that does each one's job only when it is run.
"""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import NoReturn

from .._extras import needs_extra
from .terminal import complain, warn

_EXTRA = ("duckdb", "jinja2", "matplotlib", "pyarrow", "rich", "typer")


class _WithoutPandas:
    """pyarrow imports pandas if it can, which takes a third of a short command's time."""

    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the command does not use pandas", name=name)


def main() -> NoReturn:
    """Run the command in `sys.argv`, as the whole of this process."""
    # Imports make many objects and little garbage, so frequent collections only delay the start.
    gc.set_threshold(50_000)
    sys.meta_path.insert(0, _WithoutPandas)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A key may hold letters that the terminal's encoding lacks.
            stream.reconfigure(errors="backslashreplace")
    # Exiting by an exception removes any unfinished output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    # Every output is closed, so a last collection would only delay the exit.
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status. A failure is one line on standard error."""
    try:
        with needs_extra("cli"):
            # Looking for a package is far quicker than importing it.
            for name in _EXTRA:
                if find_spec(name) is None:
                    import_module(name)
    except ImportError as error:
        return complain(error)

    from typer import TyperException

    from .app import app

    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: warn(message)
        try:
            return int(app(list(arguments) or ["--help"], "truerate", standalone_mode=False) or 0)
        except TyperException as error:
            return complain(error.format_message(), error.exit_code)
        except OSError as error:
            return complain(f"{error.filename}: {error.strerror}" if error.filename else error)
        except (ValueError, TypeError) as error:
            return complain(error)
        except MemoryError:
            return complain("there is not enough memory")
