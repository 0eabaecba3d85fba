"""Checks of settings that never reach the core."""

import math
from numbers import Integral, Real


def require_rate(name: str, value: object) -> None:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number; got {value!r}")
    if not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1; got {value!r}")


def require_integer(name: str, value: object, *, least: int) -> None:
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer; got {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}; got {value!r}")


def require_number(name: str, value: object, *, positive: bool = False) -> None:
    """An option that is finite and not negative, nor zero if it must be `positive`."""
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number; got {value!r}")
    if not 0 <= float(value) < math.inf or (positive and value == 0):
        least = "above 0" if positive else "at least 0"
        raise ValueError(f"{name} must be finite and {least}; got {value!r}")
