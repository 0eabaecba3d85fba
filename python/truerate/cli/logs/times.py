"""Times from text. Nothing is guessed: a file must show whether its days or months come first."""

import datetime as dt
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from .source import Array, BadCell, cast, is_text, refuse_any, try_cast
from .sql import select

NAIVE, ZONED = pa.timestamp("us"), pa.timestamp("us", "UTC")
EPOCH_UNITS = {"epoch-s": 1e6, "epoch-ms": 1e3, "epoch-us": 1.0, "epoch-ns": 1e-3}
"""The formats of times that are counts since 1970, and the microseconds in each one's unit."""

_UNREADABLE = "it is not a time that can be read; give its format with --time-format"
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>.+?)"
    r"(?:(?:T|,?\pZ+(?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)"
    r"(?:[.,](?P<fraction>\d{1,6})\d*)?)?\pZ?(?P<half>[ap]m)?"
    r" ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$"
)
_MONTHS = ("%b", "%B")
_ORDERS = ("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d")
_PLAIN_DATES = (
    "%Y %m %d",
    *(form % month for month in _MONTHS for form in ("%%d %s %%Y", "%s %%d %%Y", "%%Y %s %%d")),
    "%d %b %y",
)
# Whole numbers that spell a date, and as seconds since 1970 would fall in no log's lifetime.
_COMPACT = {"%Y%m%d": (19700101, 21001231), "%Y%m%d%H%M%S": (19700101e6, 21001232e6)}
_COMPACT_HOURS = 2000010100, 2099123123


def parse_times(values: Array, time_format: str | None, order: Callable[[], str | None]) -> Array:
    """Times in microseconds, with or without a zone; or doubles, if they are plain numbers.

    `order` gives the file's format for dates such as 03/01/2026, if it shows one.
    """
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return values.cast(ZONED if getattr(values.type, "tz", None) else NAIVE, safe=False)
    if is_text(values):
        values = pc.utf8_trim_whitespace(values)
        values = pc.if_else(pc.equal(values, ""), None, values)
    if values.null_count == len(values):
        return pa.nulls(len(values))
    if time_format in EPOCH_UNITS:
        counts = cast(values, pa.float64(), "it must be a number") if is_text(values) else values
        ticks = pc.round(
            pc.multiply(counts.cast(pa.float64(), safe=False), EPOCH_UNITS[time_format])
        )
        return cast(ticks, pa.int64(), "it is not a time").cast(ZONED)
    if time_format is not None:
        return _by_format(values.cast(pa.string()), time_format)
    if not is_text(values):
        return _of_numbers(values.cast(pa.float64(), safe=False))
    if (numbers := try_cast(values, pa.float64())) is not None:
        return _of_numbers(numbers)
    for kind in (NAIVE, ZONED):
        if (times := try_cast(values, kind)) is not None:
            return times
    return _by_parts(values, order)


def _by_format(texts: Array, time_format: str) -> Array:
    times = select("try_strptime(text, $1)", texts, time_format)
    # DuckDB reads this word as 1970 under any format.
    is_bad = pc.or_(times.is_null(), pc.equal(pc.ascii_lower(texts), "epoch"))
    refuse_any(is_bad, f"it does not have the format {time_format!r}")
    return times.cast(ZONED if times.type.tz else NAIVE, safe=False)


def _of_numbers(numbers: Array) -> Array:
    least, most = pc.min_max(numbers).as_py().values()
    for time_format, (low, high) in _COMPACT.items():
        if low <= least and most <= high:
            return _by_format(cast(numbers, pa.int64(), _UNREADABLE).cast(pa.string()), time_format)
    if _COMPACT_HOURS[0] <= least and most <= _COMPACT_HOURS[1]:
        rule = "it may be an hour or seconds since 1970; pass --time-format %Y%m%d%H or epoch-s"
        refuse_any(numbers.is_valid(), rule)
    return numbers


def _by_parts(texts: Array, order: Callable[[], str | None]) -> Array:
    """Rewrite each time in ISO 8601. Python reads only the distinct dates."""
    found = pc.extract_regex(texts, _PARTS)
    refuse_any(pc.and_not(texts.is_valid(), found.is_valid()), _UNREADABLE)
    date, hour, minute, second, fraction, half, zone = found.flatten()
    dates, days = date.dictionary_encode(), []
    for text in dates.dictionary.to_pylist():
        try:
            days.append(_day(text, order))
        except ValueError as error:
            raise BadCell(pc.index(date, text).as_py(), str(error)) from None

    hour = pc.ascii_lpad(hour, 2, "0").cast(pa.int8())
    half = pc.ascii_lower(half)
    has_half = pc.not_equal(half, "")
    refuse_any(pc.and_(has_half, pc.greater(hour, 12)), _UNREADABLE)
    hour = pc.if_else(pc.and_(has_half, pc.equal(hour, 12)), 0, hour)
    hour = pc.add(hour, pc.if_else(pc.equal(half, "pm"), 12, 0)).cast(pa.string())
    clock = pc.binary_join_element_wise(
        *(pc.ascii_lpad(part, 2, "0") for part in (hour, minute, second)), ":"
    )

    has_zone = pc.not_equal(zone, "")
    is_zoned = has_zone.drop_null()[0].as_py()
    refuse_any(pc.not_equal(has_zone, is_zoned), "times with and without a zone cannot be mixed")
    zone = pc.if_else(pc.ascii_is_alpha(zone), "Z", zone)
    parts = pa.array(days).take(dates.indices), "T", clock, ".", pc.ascii_rpad(fraction, 6, "0")
    iso = pc.binary_join_element_wise(*parts, zone, "")
    return cast(iso, ZONED if is_zoned else NAIVE, _UNREADABLE)


def _day(text: str, order: Callable[[], str | None]) -> str:
    if plain := _readings(text, _PLAIN_DATES):
        return next(iter(plain.values()))
    readings = _readings(text, _ORDERS)
    if not readings:
        raise ValueError(_UNREADABLE)
    if (shown := order()) is not None:
        if shown not in readings:
            raise ValueError("its day and month are not in the order of the file's other dates")
        return readings[shown]
    if len(days := sorted(set(readings.values()))) > 1:
        raise ValueError(
            f"it is ambiguous, and may be {' or '.join(days)}; "
            "give its format with --time-format, such as '%d/%m/%Y %H:%M'"
        )
    return days[0]


@lru_cache(maxsize=4096)
def _readings(text: str, formats: tuple[str, ...]) -> dict[str, str]:
    """The day in ISO 8601 under each format that fits."""
    words = re.sub(r"(?i)(?<=\d)(st|nd|rd|th)\b|[-/.,年月日]", " ", text).split()
    spaced, readings = " ".join(words), {}
    for form in formats:
        with suppress(ValueError):
            readings[form] = dt.datetime.strptime(spaced, form).date().isoformat()
    return readings


def date_order(columns: Iterator[Array]) -> str | None:
    """The one order of day, month and year that fits the dates, read only as far as need be."""
    possible = set(_ORDERS)
    for texts in columns:
        dates = pc.extract_regex(pc.utf8_trim_whitespace(texts).unique(), _PARTS).flatten()[0]
        for text in dates.unique().drop_null().to_pylist():
            # A date that fits no order is reported when its row is read.
            possible = possible.intersection(_readings(text, _ORDERS)) or possible
            if len(possible) == 1:
                return possible.pop()
    return None
