"""The kinds of column: valid examples of each, the types that hold those, and invalid values."""

import math
from collections.abc import Callable
from dataclasses import dataclass, make_dataclass
from typing import Any

import numpy as np

from .logs import Log

INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
FLOATS = ["f2", "f4", "f8", "longdouble"]
NOT_FINITE = [math.nan, math.inf, -math.inf]
START, HOUR = 1_700_000_000, 3600
MOST_IMPRESSIONS = 4


@dataclass(frozen=True)
class Role:
    dtypes: list[str]
    bad_values: list[float]  # none if it does not hold numbers
    draw: Callable | None = None  # takes a generator and a length; none for the columns of any Log
    may_be_missing: bool = False


def _whole(low, high, step=1.0, start=0):
    return lambda rng, rows: start + step * rng.integers(low, high + 1, rows)


def _time(low, high, *, may_be_missing=False):
    bad_values = [math.inf, -math.inf, -1, 1000 * START, *[math.nan] * (not may_be_missing)]
    dtypes = ["i4", "i8", "u4", "u8", "f8", "longdouble"]
    return Role(dtypes, bad_values, _whole(low, high, start=START), may_be_missing)


_CHANCE = Role(FLOATS, [*NOT_FINITE, -1, 1.5, 2], _whole(1, 63, 1 / 64))
_AMOUNT = Role([*INTEGERS, *FLOATS], [*NOT_FINITE, -0.5], _whole(1, 100))
_SIZE = Role([*INTEGERS, *FLOATS], [*NOT_FINITE, 0, 2.5], _whole(1, 9))
ROLES = {
    "label": Role(["bool", *INTEGERS, *FLOATS], _CHANCE.bad_values),
    "score": Role(FLOATS, _CHANCE.bad_values),
    "weight": Role([*INTEGERS, *FLOATS], _AMOUNT.bad_values),
    "key": Role([*INTEGERS, "f4", "f8"], []),
    "impressions": Role(_AMOUNT.dtypes, _AMOUNT.bad_values, _whole(1, MOST_IMPRESSIONS)),
    "exposure": Role(FLOATS, [*NOT_FINITE, -0.5, 11], _whole(2, 4, 1 / 4)),
    "chance": _CHANCE,
    "rank": Role(FLOATS, NOT_FINITE, _CHANCE.draw),
    "bid": _AMOUNT,
    "price": _AMOUNT,
    "floor": _AMOUNT,
    "candidates": _SIZE,
    "slots": _SIZE,
    "position": Role([*INTEGERS, *FLOATS], [*NOT_FINITE, -1, 1.5, 1001], _whole(1, 3)),
    "time": _time(0, HOUR),
    "conversion": _time(HOUR, 4 * HOUR, may_be_missing=True),
    "since": _time(2 * HOUR, 3 * HOUR),
    "now": _time(3 * HOUR, 4 * HOUR),
    "age": Role(
        ["m8[s]", "m8[ms]", "m8[ns]"],
        [],
        lambda rng, rows: (1_000_000 * rng.integers(0, 3 * HOUR, rows)).astype("m8[us]"),
    ),
    "arm": Role([*INTEGERS, "f4", "f8"], [], lambda rng, rows: np.arange(rows) % 2),
    "pricing": Role(["S", "O"], [], lambda rng, rows: rng.choice(["cpa", "CPA"], rows)),
}
_DRAWN = [name for name, role in ROLES.items() if role.draw]
_WideLog = make_dataclass(
    "WideLog", [(name, Any, None) for name in _DRAWN], bases=(Log,), frozen=True
)


def with_roles(log, roles):
    """`log` with seeded columns for those of `roles` that it lacks."""
    drawn = {
        name: ROLES[name].draw(np.random.default_rng(seed), len(log))
        for seed, name in enumerate(_DRAWN)
        if name in roles
    }
    return _WideLog(**drawn | log.columns()) if drawn else log
