"""How many threads a call may use."""

import operator
import os

from . import _native


def set_num_threads(n: int | None) -> None:
    """Let each call use up to `n` threads. Results have the same bits for any `n`.

    `None` restores the default: `TRUERATE_NUM_THREADS`, or else the CPUs that the process may use.
    """
    if n is not None and operator.index(n) < 1:
        raise ValueError(f"n must be at least 1, or None for the default; got {n}")
    _native.set_num_threads(_from_environment() if n is None else n)


def get_num_threads() -> int:
    """The most threads that a call may use."""
    return _native.get_num_threads()


def _from_environment() -> int:
    """Zero leaves the choice to the core."""
    text = os.environ.get("TRUERATE_NUM_THREADS", "").strip()
    if text and not (text.isdecimal() and int(text) > 0):
        raise ValueError(f"TRUERATE_NUM_THREADS must be a positive integer; got {text!r}")
    return int(text or 0)


set_num_threads(None)
