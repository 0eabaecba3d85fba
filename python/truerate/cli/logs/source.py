"""What the formats share: a file of a log, a block of its rows, and how both name a fault."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import Any, BinaryIO, ClassVar, Self, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..options import Reading

Array: TypeAlias = Any
"""A `pyarrow.Array`."""

_LISTED_COLUMNS = 60
_TRIED_VALUES = 32


class BadCell(Exception):
    """The value in `row` of a column breaks `rule`. Whoever knows the row's place reports it."""

    def __init__(self, row: int, rule: str) -> None:
        self.row, self.rule = row, rule


def refuse_any(bad: Array, rule: str) -> None:
    """Raise for the first true value of a mask."""
    if bad.true_count:
        raise BadCell(pc.index(bad, True).as_py(), rule)


def cast(values: Array, to: Any, rule: str) -> Array:
    """A checked cast. Arrow does not say which row failed, so that is found by halving."""
    try:
        return values.cast(to)
    except pa.ArrowInvalid:
        low, high = 0, len(values)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            values[low:middle].cast(to)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    raise BadCell(low, rule)


def try_cast(values: Array, to: Any) -> Array | None:
    """A cast that may well fail. Failing costs Arrow far more for each value than succeeding, so a
    few are tried first."""
    try:
        values[:: len(values) // _TRIED_VALUES + 1].cast(to)
        return values.cast(to)
    except pa.ArrowInvalid:
        return None


def is_text(values: Array) -> bool:
    return values.type in (pa.string(), pa.large_string(), pa.string_view())


def decoded(values: Array) -> Array:
    """Without a dictionary or an extension type, and with any text as plain strings."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if isinstance(values.type, pa.BaseExtensionType):
        values = values.storage
    return values.cast(pa.string()) if is_text(values) else values


def fold(name: str) -> str:
    return name.strip().casefold()


def lacking(names: Sequence[str], header: Sequence[str]) -> list[str]:
    present = set(map(fold, header))
    return [name for name in names if fold(name) not in present]


@dataclass
class Block:
    """Consecutive rows of one file."""

    file: "LogFile"
    columns: dict[str, Array]
    """The wanted columns as the file holds them, under the names that the user gave."""
    places: range | NDArray[np.int64]
    """Each row's line in a text file, or its number in a Parquet file, from 1."""
    progress: float
    """The share of the file that has been read."""

    def keys(self, name: str) -> Array:
        """A column, without whatever in it is the format's and not the key's."""
        return self.columns[name]


NewColumn: TypeAlias = Callable[[Block], Array]
Item = TypeVar("Item")


@contextmanager
def read_ahead(items: Iterator[Item]) -> Iterator[Iterator[Item]]:
    """The same items, each read by another thread while the one before is in use."""

    def ahead() -> Iterator[Item]:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item

    with ThreadPoolExecutor(1) as thread:
        yield ahead()


@dataclass
class LogFile(ABC):
    """A file whose header has been read, and holds every one of `names`. It is not kept open."""

    path: str
    names: Sequence[str]
    reading: Reading
    size: int | None = None
    """For plain text that may still grow, how many of its bytes to read."""
    header: list[str] = field(init=False)
    positions: dict[str, int] = field(init=False)
    date_orders: dict[str, str | None] = field(init=False, default_factory=dict)
    """For each column of dates such as 03/01/2026, the format that the file has shown."""

    format: ClassVar[str]
    unit: ClassVar[str] = "line"

    def __post_init__(self) -> None:
        self.header = self._read_header()
        if absent := lacking(self.names, self.header):
            raise self.no_columns(absent, self.header)
        self.positions = {name: self._position(name) for name in self.names}

    @abstractmethod
    def _read_header(self) -> list[str]: ...

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Every row, in order."""

    @abstractmethod
    def copy(self, sink: BinaryIO, name: str, values: NewColumn) -> None:
        """Write the file to `sink` as it is, but for a last column, `name`."""

    def stored_type(self, name: str) -> Any:
        """The Arrow type of a column, or `None` if the format has no types."""
        return None

    def narrowed(self, names: Sequence[str]) -> Self:
        """The same file, with fewer columns wanted."""
        file = copy(self)
        file.names, file.positions = names, {name: self.positions[name] for name in names}
        return file

    def _position(self, name: str) -> int:
        """A name as it was given wins over the same name in another letter case."""
        exact = [i for i, cell in enumerate(self.header) if cell == name]
        found = exact or [i for i, cell in enumerate(self.header) if fold(cell) == fold(name)]
        if len(found) > 1:
            raise self.error(f"{len(found)} columns are called {name!r}; rename all but one")
        return found[0]

    def error(self, cause: str, place: int | None = None) -> ValueError:
        where = "" if place is None else f", {self.unit} {place}"
        return ValueError(f"{self.path}{where}: {cause}")

    def name_is_taken(self, name: str, place: int | None = None) -> ValueError:
        return self.error(f"it has a column {name!r}; name the new one with --column", place)

    def no_columns(
        self, absent: Sequence[str], header: Sequence[str], place: int | None = None
    ) -> ValueError:
        listed = ", ".join(f"{name!r:.60}" for name in header[:_LISTED_COLUMNS])
        if len(header) > _LISTED_COLUMNS:
            listed += f" and {len(header) - _LISTED_COLUMNS:,} more"
        wanted = " or ".join(map(repr, absent))
        return self.error(f"there is no column {wanted}; the columns are {listed}", place)
