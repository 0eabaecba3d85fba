"""The fuzzer of the Arrow import. A valid column must give what a list of its values gives.

No reader can tell when a buffer is shorter than its array implies, so none ever is.
"""

import copy
import ctypes
import mmap
import random
from collections.abc import Callable, Iterator
from typing import Any

import atheris
import numpy as np

import truerate as tr
from support.c_arrays import AsArray, AsStream, Exporter, Node
from support.saved import OTHERS
from truerate import _native
from truerate.bias import label_window

from .layouts import INTEGERS, Choices, any_type

DELAYS = OTHERS["delay-curve"].fitted()
SLOTS, SLOT_BYTES = 256, 32 * mmap.PAGESIZE
BAD_FORMATS = b"|x|\xff|w:|w:-1|d:|d:5|d:9,200|d:9,2,7|ts|tsx:|+|+w:-1|+l|+m|+r|+us:1,1|+ud:"


def _labels(rows: int) -> np.ndarray:
    return np.arange(rows) % 3 == 0


def _scores(rows: int) -> np.ndarray:
    return np.arange(rows) * 7 % 11 / 11


def _groups(column: Any, values: list[Any]) -> Any:
    table = tr.auc_by_group(_labels(len(values)), _scores(len(values)), column)
    return sorted(map(repr, table.to_rows()))


def _segments(column: Any, values: list[Any]) -> Any:
    log = {"click": _labels(len(values)), "score": _scores(len(values)), "key": column}
    table = tr.evaluate(log, label="click", score="score", segments=["key"]).segments
    return sorted(map(repr, zip(table["key"].tolist(), table["rows"], strict=True)))


def _codes(column: Any, values: list[Any]) -> Any:
    scores = np.ones(len(values))
    return _native.Codebook({"key": values}, scores).encode({"key": column}, scores)


def _decay(column: Any, values: list[Any]) -> Any:
    rows, calibrator = len(values), tr.StreamingIsotonic(half_life="300d")
    return calibrator.fit(_scores(rows), _labels(rows), time=column).predict(_scores(11))


def _conversions(column: Any, values: list[Any]) -> Any:
    known = [value for value in values if value is not None] or [0]
    first, last = min(known), max(known)
    return label_window([first] * len(values), column, now=last, window="1d")["label"]


USES: tuple[tuple[str, Callable[[Any, list[Any]], Any]], ...] = (
    ("numbers", lambda column, values: tr.pava(column)),
    ("numbers", lambda column, values: tr.auc(_labels(len(values)), column)),
    ("numbers", lambda column, values: tr.brier(column, _scores(len(values)))),
    ("numbers", lambda column, values: tr.pava(_scores(len(values)), sample_weight=column)),
    ("keys", _groups),
    ("keys", _segments),
    ("keys", _codes),
    ("keys", lambda column, values: tr.gauc(_labels(len(values)), _scores(len(values)), column)),
    ("times", _decay),
    ("times", _conversions),
    ("durations", lambda column, values: DELAYS.exposure(column, {"media": "news"})),
)


def _nodes(node: Node) -> Iterator[Node]:
    yield node
    for inner in filter(None, (*node.children, node.dictionary)):
        yield from _nodes(inner)


def _spoil(choose: Choices, root: Node) -> None:
    """Break one rule that a reader can check."""
    node = choose.of(list(_nodes(root)))
    format, fault = node.format.decode(), choose.of(range(12))
    if fault == 0:
        setattr(node, choose.of(("length", "offset")), choose.of((-1, -(2**63), 2**63 - 1)))
        node.offset = node.offset or 1
    elif fault == 1:
        node.null_count = choose.of((-2, 0, 1, node.length, node.length + 1))
    elif fault == 2 and format[0] != "v":
        node.buffers = choose.of(([], node.buffers[:-1], [*node.buffers, None]))
    elif fault == 2:
        node.buffers = node.buffers[: choose.of((0, 1, 2))]
    elif fault == 3 and node.buffers:
        node.buffers[choose.of(range(len(node.buffers)))] = None
    elif fault == 4:
        node.children = choose.of((node.children[1:], [*node.children, Node(b"n", 0, [])]))
    elif fault == 5:
        node.dictionary = None if node.dictionary else Node(b"n", 0, [])
    elif fault == 6:
        node.length //= 2
    elif node.dictionary and format in INTEGERS:
        _overwrite(choose, node, 1, 0)
    elif format in ("u", "U", "z", "Z"):
        # The last offset gives the size of the data, so it must stay true.
        _overwrite(choose, node, *choose.of(((1, 4 if format.islower() else 8), (2, 0))))
    elif format[0] == "v":
        _overwrite(choose, node, choose.of(range(1, len(node.buffers) - 1)), 0)


def _overwrite(choose: Choices, node: Node, position: int, spared: int) -> None:
    buffer = bytearray(node.buffers[position] or b"")
    if len(buffer) > spared:
        at = len(buffer) - spared - 1 - choose.of(range(len(buffer) - spared))
        buffer[at] = choose.of((0xFF, 0x80, 0x7F, 13, 1))
        node.buffers[position] = bytes(buffer)


def _outcome(use: Callable[[Any, list[Any]], Any], column: Any, values: list[Any]) -> Any:
    try:
        return use(column, values)
    except (ValueError, TypeError) as error:
        return error


class Columns:
    def __init__(self) -> None:
        self.seeds = [random.Random(seed).randbytes(200) for seed in range(200)]
        # Each buffer ends at a page that cannot be read, so that reading past it crashes.
        self.memory = mmap.mmap(-1, SLOTS * SLOT_BYTES)
        start = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        self.guards = [start + slot * SLOT_BYTES - mmap.PAGESIZE for slot in range(1, SLOTS + 1)]
        for guard in self.guards:
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard), mmap.PAGESIZE, 0) == 0

    def mutate(self, data: bytes, seed: int) -> bytes:
        return bytes(atheris.Mutate(data, 400))

    def _place_in(self, exporter: Exporter, choose: Choices) -> None:
        guards, misalignment = iter(self.guards), choose.of((0, 0, 0, 1, 4))

        def place(buffer: bytes) -> int:
            address = next(guards) - len(buffer) - misalignment
            ctypes.memmove(address, buffer, len(buffer))
            return address

        exporter.place = place

    def run(self, data: bytes) -> None:
        choose = Choices(data)
        role, use = choose.of(USES)
        is_spoilt, is_stream = choose.one_in(4), choose.one_in(2)
        column = any_type(choose)
        lengths = (0, 1, 2, 3, 5, 8, 17, 33, 70) + ((1100,) if choose.one_in(32) else ())
        count = choose.of((0, 1, 2, 2, 4)) if is_stream else 1
        built = [column.build(choose.of(lengths)) for _ in range(count)]
        chunks, values = [node for node, _ in built], [v for _, own in built for v in own]
        typed, fails_at = column.build(0)[0], None
        if is_spoilt and is_stream and choose.one_in(4):
            fails_at = choose.of(range(count + 2))
        elif is_spoilt and chunks and not choose.one_in(8):
            chunks[-1] = copy.deepcopy(chunks[-1])
            _spoil(choose, chunks[-1])
        elif is_spoilt:
            choose.of(list(_nodes(typed))).format = choose.of(BAD_FORMATS.split(b"|"))
        exporter = AsStream(typed, chunks, fails_at) if is_stream else AsArray(chunks[0], typed)
        self._place_in(exporter, choose)

        found = _outcome(use, exporter, values)
        case = (use.__name__, role, typed.format, found, values[:20], chunks)
        assert not exporter.faults, case
        assert not exporter.lent, case
        is_refused = isinstance(found, Exception)
        assert is_refused or fails_at is None, case
        if is_spoilt or (isinstance(found, TypeError) and role in column.refused_as):
            return
        expected = _outcome(use, values, values)
        # A list without values has no type to be wrong.
        if isinstance(found, TypeError) and all(value is None for value in values):
            return
        assert is_refused == isinstance(expected, Exception), (expected, case)
        if isinstance(found, list):
            assert found == expected, (expected, case)
        elif not is_refused:
            assert np.allclose(found, expected, rtol=1e-6, atol=0, equal_nan=True), (expected, case)
