"""Batches of converted rows, which remember where each row came from."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .keys import BOOL, INTEGER, kind_of
from .source import Array, LogFile, decoded

_BAD_VALUE = re.compile(r"(.*?): row (\d+) is (.*)", re.DOTALL)
_OTHER_UNIT = "give any other unit, as in --time-format epoch-ms"
_FIELD = re.compile(r"\w+\['(.*)'\]", re.DOTALL)


@dataclass(frozen=True)
class Batch:
    """Rows of one file, ready for the library."""

    file: LogFile
    columns: dict[str, Array]
    places: range | NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.places)

    def where(self, mask: NDArray[np.bool_]) -> "Batch":
        if mask.all():
            return self
        rows, places = np.flatnonzero(mask), self.places
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        kept = places.start + rows if isinstance(places, range) else places[rows]
        return Batch(self.file, columns, kept)


@contextmanager
def blaming(batches: Sequence[Batch], columns: Mapping[str, str | None]) -> Iterator[None]:
    """Restate the library's complaint about a row of `batches` by its file, column and place.

    `columns` gives the column behind each of the library's arguments.
    """
    try:
        yield
    except ValueError as error:
        if (found := _BAD_VALUE.match(str(error))) is None:
            raise
        argument, row, complaint = found[1], int(found[2]), found[3]
        for batch in batches:
            if row < len(batch):
                cause = f"the column {_column(argument, columns)!r} is {_in_options(complaint)}"
                raise batch.file.error(cause, batch.places[row]) from None
            row -= len(batch)
        raise
    except TypeError as error:
        found = re.match(r"(\w+(?:\['.*?'\])?):? (.*)", str(error), re.DOTALL)
        if found is None or (name := _column(found[1], columns)) not in batches[0].columns:
            raise
        raise batches[0].file.error(f"the column {name!r} {found[2]}") from None


def _column(argument: str, columns: Mapping[str, str | None]) -> str:
    field = _FIELD.fullmatch(argument)
    return field[1] if field else columns.get(argument) or argument


def _in_options(complaint: str) -> str:
    """Advice that is written in Python is of no use at a prompt."""
    complaint = re.sub(r"convert milliseconds.*", _OTHER_UNIT, complaint)
    return re.sub(r"pass `labels > 0`.*", "pass --impressions if rows are aggregated", complaint)


def gathered(batches: Sequence[Batch]) -> dict[str, Any]:
    """Batches end to end, for what needs every row at once."""
    return {
        name: _end_to_end([batch.columns[name] for batch in batches]) for name in batches[0].columns
    }


def _end_to_end(parts: list[Array]) -> Any:
    """Files may store a column in different types."""
    types = {part.type for part in parts} - {pa.null()}
    if len(types) > 1:
        parts = [decoded(part) for part in parts]
        types = {part.type for part in parts} - {pa.null()}
    if len(types) <= 1:
        common = types.pop() if types else pa.null()
    elif all(pa.types.is_integer(each) or pa.types.is_boolean(each) for each in types):
        is_signed = any((pc.min(part).as_py() or 0) < 0 for part in parts if part.type in types)
        common = pa.int64() if is_signed else pa.uint64()
    elif all(kind_of(each) in (BOOL, INTEGER) for each in types):
        common = pa.float64()
    else:
        common = parts[0].type
    return pa.chunked_array([part.cast(common) for part in parts], common)
