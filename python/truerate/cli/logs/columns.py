"""The roles that a column can have, each of which turns what a file holds into what is needed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from ..options import Outcome
from .keys import BOOL, INTEGER, TEXT, convert_keys, kind_of, spellings
from .numbers import parse_amounts, parse_rates
from .source import Array, BadCell, Block, LogFile, decoded, is_text, refuse_any
from .times import date_order, parse_times


@dataclass(frozen=True)
class Rate:
    """A number that is never in the thousands: a score, or the label of one impression."""

    def read(self, block: Block, name: str) -> Array:
        values = decoded(block.columns[name])
        return parse_rates(values) if is_text(values) else _numbers(values)


@dataclass(frozen=True)
class Number:
    """A number of any size, written with the same decimal mark as the column `like`."""

    like: str

    def read(self, block: Block, name: str) -> Array:
        values, like = decoded(block.columns[name]), decoded(block.columns[self.like])
        if not is_text(values):
            return _numbers(values)
        if stated := block.file.reading.decimal:
            return parse_amounts(values, stated, is_stated=True)
        has_commas = is_text(like) and pc.match_substring(like, ",").true_count
        return parse_amounts(values, "," if has_commas else ".", is_stated=False)


@dataclass(frozen=True)
class Time:
    """A time, or a plain number that rises with time."""

    def read(self, block: Block, name: str) -> Array:
        times = _times(block.file, name, decoded(block.columns[name]))
        refuse_any(times.is_null(nan_is_null=True), "every row needs a time")
        return times


@dataclass(frozen=True)
class Key:
    """A group or a segment's key, of the type `kind`; by default, of the type that the log has."""

    kind: str | None = None

    def read(self, block: Block, name: str) -> Array:
        return convert_keys(_keys(block, name), self.kind, partial(_times, block.file, name))


Role: TypeAlias = Rate | Number | Time | Key


def roles(named: Iterable[tuple[str | None, Role]]) -> dict[str, Role]:
    """The role of each column, leaving out options that were not given."""
    found: dict[str, Role] = {}
    for name, role in named:
        if name is not None and type(found.setdefault(name, role)) is not type(role):
            kinds = (type(each).__name__.lower() for each in (found[name], role))
            raise ValueError(f"the column {name!r} cannot be both a {' and a '.join(kinds)}")
    return found


def outcome_roles(outcome: Outcome, score: str) -> list[tuple[str | None, Role]]:
    """The roles of a score, and of the columns that it is judged by."""
    if outcome.label == score:
        raise ValueError(f"the column {score!r} cannot be both the label and the score")
    number = Number(like=score)
    label = Rate() if outcome.impressions is None else number
    weighting = [(outcome.weight, number), (outcome.impressions, number)]
    return [(outcome.label, label), (score, Rate()), (outcome.exposure, Rate()), *weighting]


def timed_roles(
    outcome: Outcome,
    score: str,
    time: str | None,
    segments: Sequence[str],
    integers: Sequence[str],
    kinds: Mapping[str, str | None],
) -> dict[str, Role]:
    """The roles of a log to learn from. `kinds` has the types that keys had in earlier logs."""
    for name in set(integers) - set(segments):
        raise ValueError(f"--integer {name}: it must also be given as a --segment")
    keys = [(name, Key(INTEGER if name in integers else kinds.get(name))) for name in segments]
    return roles([*outcome_roles(outcome, score), (time, Time()), *keys])


def text_readings(block: Block, name: str, keys: Array) -> list[Array]:
    """What a column that was read as these text `keys` may have been, the likeliest first.

    Some writers do not quote, so that " a" looks like a padded "a", and "" like a missing key.
    """
    written = block.columns[name]
    if kind_of(written.type) != TEXT:
        return spellings(decoded(written))
    if block.file.stored_type(name) is not None or keys.equals(written):
        return [decoded(keys)]
    return [pc.if_else(keys.is_valid(), written, None), keys, written]


def _numbers(values: Array) -> Array:
    if kind_of(values.type) not in (None, BOOL, INTEGER):
        raise BadCell(0, f"it must be a number, and not of type {values.type}")
    return values


def _keys(block: Block, name: str) -> Array:
    keys, missing = block.keys(name), block.file.reading.missing
    if missing is None or not is_text(texts := decoded(keys)):
        return keys
    return pc.if_else(pc.equal(texts, missing), pa.scalar(None, pa.string()), texts)


def _times(file: LogFile, name: str, values: Array) -> Array:
    def order() -> str | None:
        if name not in file.date_orders:
            blocks = file.narrowed([name]).blocks()
            file.date_orders[name] = date_order(decoded(block.columns[name]) for block in blocks)
        return file.date_orders[name]

    return parse_times(values, file.reading.time_format, order)
