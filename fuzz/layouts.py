"""Arrow arrays of every type, laid out in every way that the specification allows."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np

from support.c_arrays import Node, bitmap, packed, view

T = TypeVar("T")
INTEGERS = dict(zip("cCsSiIlL", ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), strict=True))
FLOATS = {"e": "f2", "f": "f4", "g": "f8"}
# The width and the nanoseconds of a tick.
TIMES = {"tdD": ("i4", 86_400 * 10**9), "tdm": ("i8", 10**6)} | {
    f"ts{unit}:{zone}": ("i8", 1000**power)
    for power, unit in enumerate("nums")
    for zone in ("", "UTC", "+05:30")
}
UNREAD = {"tts": 4, "ttn": 8, "tiM": 4, "tiD": 8, "tin": 16, "d:40,0,256": 32}
TEXTS = (
    "",
    "a",
    "b",
    "a\0",
    "新闻",
    "twelve bytes",
    "thirteen byte",
    "thirteen bytes and more" * 3,
)


class Choices:
    """Decisions read off the fuzzer's bytes, round and round."""

    def __init__(self, data: bytes) -> None:
        self._bytes = itertools.cycle(data or b"\0")

    def of(self, options: Sequence[T]) -> T:
        return options[next(self._bytes) % len(options)]

    def one_in(self, count: int) -> bool:
        return next(self._bytes) % count == count - 1


@dataclass
class Type:
    build: Callable[[int], tuple[Node, list[Any]]]
    """An array of so many rows, and its values as Python has them."""
    refused_as: frozenset[str] = frozenset()
    """The roles in which a TypeError is right, whatever a list of those values gives."""


EVERY_ROLE = frozenset(("numbers", "keys", "times", "durations"))
Filler = Callable[[list[bool]], tuple[list[Any], dict[str, Any]]]


def _with_nulls(choose: Choices, format: str, fill: Filler, refused_as: Any = ()) -> Type:
    """`fill` gives the values and the other parts, for all slots including those of the offset."""

    def build(rows: int) -> tuple[Node, list[Any]]:
        offset, gaps = choose.of((0, 0, 1, 3, 8, 13)), choose.of((0, 0, 0, 0, 1, 2, 9))
        valid = [not (gaps and choose.one_in(gaps)) for _ in range(offset + rows)]
        values, parts = fill(valid)
        nulls = valid[offset:].count(False)
        validity = None if all(valid) and choose.one_in(2) else bitmap(valid)
        parts["buffers"] = [validity, *(own or choose.of((own, None)) for own in parts["buffers"])]
        node = Node(
            format.encode(), rows, offset=offset, null_count=choose.of((nulls, -1)), **parts
        )
        return node, [v if own else None for v, own in zip(values, valid, strict=True)][offset:]

    return Type(build, frozenset(refused_as))


def _plain(
    choose: Choices, format: str, pool: Sequence[tuple[bytes, Any]], refused_as: Any = ()
) -> Type:
    """Most columns hold only the first few of `pool`, and nulls hide any of it."""
    usual = pool[: choose.of((2, 4, 4, len(pool)))]

    def fill(valid: list[bool]) -> tuple[list[Any], dict[str, Any]]:
        slots = [choose.of(usual if own else pool) for own in valid]
        return [value for _, value in slots], {"buffers": [b"".join(raw for raw, _ in slots)]}

    return _with_nulls(choose, format, fill, refused_as)


def _integers(choose: Choices) -> Type:
    format = choose.of(list(INTEGERS))
    span = np.iinfo(INTEGERS[format])
    values = (0, 1, 7, min(span.max, 1_700_000_000), span.min, span.max, span.max - 1)
    return _plain(choose, format, [(packed(span.dtype, value), value) for value in values])


def _floats(choose: Choices) -> Type:
    format = choose.of(list(FLOATS))
    with np.errstate(over="ignore"):
        values = np.array([0, 1, 0.25, 3, -0.0, 1.7e9, 2.0**24, math.nan, math.inf], FLOATS[format])
    return _plain(
        choose, format, [(own.tobytes(), own) for own in values], {"keys"} if format == "e" else ()
    )


def _decimals(choose: Choices) -> Type:
    (bits, digits), scale = choose.of(((32, 9), (64, 18), (128, 38))), choose.of((0, 0, 2, -2, 9))
    values = (0, 1, 25, 10**8, -3, 10 ** min(digits, 12) - 1)
    pool = [
        (v.to_bytes(bits // 8, "little", signed=True), Decimal(v).scaleb(-scale)) for v in values
    ]
    return _plain(choose, f"d:{digits},{scale},{bits}", pool, {"keys"} if scale else ())


def _times(choose: Choices) -> Type:
    format = choose.of(list(TIMES))
    dtype, tick = TIMES[format]
    epoch = datetime(1970, 1, 1, tzinfo=UTC if format[4:] else None)
    pool = [
        (packed(dtype, days * 86_400 * 10**9 // tick), epoch + timedelta(days))
        for days in (19_700, 19_701, 19_702, 19_703, 0, -1, 100_000)
    ]
    return _plain(choose, format, pool)


def _durations(choose: Choices) -> Type:
    power = choose.of(range(4))
    pool = [
        (packed("i8", seconds * 1000**power), timedelta(seconds=seconds))
        for seconds in (0, 60, 3600, 9000, -1, 10**9)
    ]
    return _plain(choose, f"tD{'smun'[power]}", pool)


def _bools(choose: Choices) -> Type:
    def fill(valid: list[bool]) -> tuple[list[Any], dict[str, Any]]:
        values = [choose.one_in(2) for _ in valid]
        return values, {"buffers": [bitmap(values)]}

    return _with_nulls(choose, "b", fill)


def _nulls(choose: Choices) -> Type:
    def build(rows: int) -> tuple[Node, list[Any]]:
        # Polars gives this type a buffer.
        buffers, count = choose.of(([], [None])), choose.of((rows, -1))
        return Node(b"n", rows, buffers, choose.of((0, 2)), count), [None] * rows

    return Type(build)


def _fixed_bytes(choose: Choices) -> Type:
    width = choose.of((0, 1, 3, 16, 40))
    return _plain(choose, f"w:{width}", [(bytes([i]) * width,) * 2 for i in (1, 0, 255)])


def _texts(choose: Choices) -> Type:
    format = choose.of(("u", "U", "z", "Z", "vu", "vz"))

    def fill(valid: list[bool]) -> tuple[list[Any], dict[str, Any]]:
        raw = [choose.of(TEXTS).encode() if own else choose.of((b"", b"\xff")) for own in valid]
        values = [own.decode(errors="replace") for own in raw] if "u" in format.lower() else raw
        if format[0] == "v":
            return values, {"buffers": _views(choose, raw, valid)}
        unused = b"\xfe" * choose.of((0, 0, 5))
        ends = list(itertools.accumulate(map(len, raw), initial=len(unused)))
        offsets = packed("i4" if format.islower() else "i8", ends)
        return values, {"buffers": [offsets, unused + b"".join(raw)]}

    return _with_nulls(choose, format, fill)


def _views(choose: Choices, texts: list[bytes], valid: list[bool]) -> list[bytes]:
    data = [b""] * choose.of((1, 3) if any(len(text) > 12 for text in texts) else (0, 1))
    views = b""
    for text, is_valid in zip(texts, valid, strict=True):
        if not is_valid and choose.one_in(2):
            views += b"\x7f" * 16
        elif len(text) <= 12:
            views += view(text, 0, 0)
        else:
            at = choose.of(range(len(data)))
            data[at] += b"" if text in data[at] else text
            views += view(text, at, data[at].index(text))
    return [views, *data, packed("i8", [*map(len, data)])]


def _unread(choose: Choices) -> Type:
    format = choose.of(list(UNREAD))
    return _plain(choose, format, [(bytes(UNREAD[format]), object())], EVERY_ROLE)


def _dictionary(choose: Choices, inner: Type) -> Type:
    format = choose.of(list(INTEGERS))
    last: list[tuple[Node, list[Any]]] = []

    def fill(valid: list[bool]) -> tuple[list[Any], dict[str, Any]]:
        if not last or (any(valid) and not last[0][1]) or choose.one_in(2):
            last[:] = [inner.build(choose.of((0, 1, 3, 20)) or int(any(valid)))]
        node, values = last[0]
        codes = [choose.of(range(len(values)) if own else (0, 127, -1)) for own in valid]
        buffer = np.array(codes, "i8").astype(INTEGERS[format]).tobytes()
        chosen = [values[code] if own else None for code, own in zip(codes, valid, strict=True)]
        return chosen, {"buffers": [buffer], "dictionary": node}

    return _with_nulls(choose, format, fill, inner.refused_as)


def _struct(choose: Choices, inner: Type) -> Type:
    width = choose.of((1, 1, 0, 2))

    def fill(valid: list[bool]) -> tuple[list[Any], dict[str, Any]]:
        children = [inner.build(len(valid) + choose.of((0, 2))) for _ in range(width)]
        values = children[0][1][: len(valid)] if width == 1 else [object()] * len(valid)
        return values, {"buffers": [], "children": [node for node, _ in children]}

    return _with_nulls(choose, "+s", fill, EVERY_ROLE)


def _list(choose: Choices, inner: Type) -> Type:
    format = choose.of(("+l", "+L", "+vl", "+vL", "+w:1", "+m"))

    def fill(valid: list[bool]) -> tuple[list[Any], dict[str, Any]]:
        count, dtype = len(valid), "i8" if "L" in format else "i4"
        child = inner.build(count)[0]
        buffers = [] if "w" in format else [packed(dtype, range(count + 1))]
        buffers += [packed(dtype, [1] * count)] if "v" in format else []
        if format == "+m":
            keys = Node(b"c", count, [None, bytes(count)])
            child = Node(b"+s", count, [None], children=[keys, child])
        return [object()] * count, {"buffers": buffers, "children": [child]}

    return _with_nulls(choose, format, fill, EVERY_ROLE)


def _union(choose: Choices, inner: Type) -> Type:
    format = choose.of((b"+ud:5", b"+us:5"))

    def build(rows: int) -> tuple[Node, list[Any]]:
        child, values = inner.build(rows)
        buffers = [b"\5" * rows] + ([packed("i4", range(rows))] if b"d" in format else [])
        return Node(format, rows, buffers, children=[child]), values

    return Type(build, EVERY_ROLE)


def _runs(choose: Choices, inner: Type) -> Type:
    format = choose.of("sil")

    def build(rows: int) -> tuple[Node, list[Any]]:
        offset, run = choose.of((0, 3)), choose.of((1, 4))
        ends = range(run, offset + rows + run, run)
        child, values = inner.build(len(ends))
        run_ends = Node(format.encode(), len(ends), [None, packed(INTEGERS[format], ends)])
        node = Node(b"+r", rows, [], offset, children=[run_ends, child])
        return node, [values[(offset + row) // run] for row in range(rows)]

    return Type(build, EVERY_ROLE)


FLAT = (
    _integers,
    _floats,
    _texts,
    _texts,
    _times,
    _durations,
    _decimals,
    _bools,
    _nulls,
    _fixed_bytes,
    _unread,
)
NESTED = (*[_dictionary] * 6, _struct, _struct, _list, _union, _runs)


def any_type(choose: Choices) -> Type:
    chosen = choose.of(FLAT)(choose)
    for _ in range(choose.of((0, 0, 0, 1, 1, 1, 2, 3))):
        chosen = choose.of(NESTED)(choose, chosen)
    return chosen
