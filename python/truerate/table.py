"""Table: the named columns in which results come back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from numpy.typing import ArrayLike, NDArray

    from ._types import Path

__all__ = ["Table", "format_value"]

# A longer table prints half this many rows from each end.
_PRINTED_ROWS = 20
_CELL_CHARACTERS = 40
_GAP = "..."


class Table(Mapping[str, "NDArray[Any]"]):
    """A read-only mapping of column names to NumPy arrays of equal length.

    The table views the arrays that it is given, and does not copy them. As for any mapping,
    `len` counts the columns; `num_rows` counts the rows. Indexing with a list of names gives a
    table of those columns, and with a slice, a mask or an array of indices one of those rows.

    >>> table = Table({"media": ["news", "games"], "pcoc": [1.25, 0.875]})
    >>> table
    media    pcoc
    news    1.250
    games  0.8750
    >>> table["pcoc"].tolist(), table.num_rows
    ([1.25, 0.875], 2)
    >>> table[table["pcoc"] > 1]
    media   pcoc
    news   1.250
    """

    __slots__ = ("_columns",)

    _columns: dict[str, NDArray[Any]]

    def __init__(self, columns: Mapping[str, ArrayLike]) -> None:
        if not hasattr(columns, "items"):
            raise TypeError(f"columns must map names to arrays, not be {type(columns).__name__}")
        self._columns = {name: _read_only_view(name, values) for name, values in columns.items()}
        lengths = {name: len(column) for name, column in self._columns.items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"columns must have the same length, but their lengths are {lengths}")

    @classmethod
    def _adopt(cls, columns: dict[str, NDArray[Any]]) -> Self:
        """Take over fresh, read-only arrays of equal length, with no checks."""
        table = object.__new__(cls)
        table._columns = columns
        return table

    @property
    def num_rows(self) -> int:
        """The length of each column."""
        return len(next(iter(self._columns.values()), ()))

    def to_pandas(self) -> pd.DataFrame:
        """A copy as a pandas frame. A missing key is null."""
        import pandas as pd

        return pd.DataFrame(self._columns, copy=True)

    def to_polars(self) -> pl.DataFrame:
        """The table as a Polars frame. A missing key is null."""
        import polars as pl

        return pl.DataFrame({name: _for_polars(column) for name, column in self.items()})

    def to_rows(self) -> list[dict[str, Any]]:
        """A dict of plain Python values for each row. A missing key is `None`."""
        columns = [column.tolist() for column in self.values()]
        return [dict(zip(self, row, strict=True)) for row in zip(*columns, strict=True)]

    def to_csv(self, path: Path | None = None) -> str:
        """The table as CSV for a spreadsheet, which is also written to `path` if that is given.

        Text that a spreadsheet would take for a formula, a number or a date gets an apostrophe in
        front, and so does an integer with more digits than it keeps. NaN and a missing key are
        empty. For another program, use `to_pandas` or `to_polars`, which change nothing.

        >>> Table({"media": ["news", "=1+1", "007"], "pcoc": [1.25, 0.5, 2]}).to_csv().split()
        ['"media","pcoc"', '"news",1.25', '"\\'=1+1",0.5', '"\\'007",2.0']
        """
        from ._export import as_csv, write_text

        # Without the byte-order mark, Excel reads the file in a local encoding.
        return write_text(path, as_csv(self), "utf-8-sig")

    @overload
    def __getitem__(self, which: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, which: list[str] | slice | NDArray[Any]) -> Table: ...
    def __getitem__(self, which: Any) -> NDArray[Any] | Table:
        if isinstance(which, slice | np.ndarray):
            return Table({name: column[which] for name, column in self.items()})
        if isinstance(which, list):
            return Table({name: self[name] for name in which})
        try:
            return self._columns[which]
        except KeyError:
            raise KeyError(f"no column {which!r}; the columns are {list(self)}") from None

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __eq__(self, other: object) -> bool:
        # Mapping's own comparison would ask for the truth of an array.
        if not isinstance(other, Table):
            return NotImplemented
        return self.keys() == other.keys() and all(
            np.array_equal(column, other[name], equal_nan=_hold_nan(column, other[name]))
            for name, column in self.items()
        )

    def __reduce__(self) -> tuple[type[Self], tuple[dict[str, NDArray[Any]]]]:
        # A copied array is writable, so a copied table goes through the constructor.
        return type(self), (self._columns,)

    def __repr__(self) -> str:
        return self._text(_PRINTED_ROWS)

    def _repr_html_(self) -> str:
        return self._html(_PRINTED_ROWS)

    def _text(self, most_rows: int | None) -> str:
        columns = [
            _aligned([_cell(name), *_cells(column, most_rows)], right=column.dtype.kind in "iuf")
            for name, column in self.items()
        ]
        lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
        if not 0 < self.num_rows <= (most_rows or self.num_rows):
            lines.append(f"({self.num_rows:,} rows)")
        return "\n".join(lines)

    def _html(self, most_rows: int | None) -> str:
        from html import escape

        header = "".join(f"<th>{escape(_cell(name))}</th>" for name in self)
        body = "".join(
            "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>"
            for row in zip(*(_cells(column, most_rows) for column in self.values()), strict=True)
        )
        caption = f"<caption>Rows: {self.num_rows:,}</caption>" if most_rows else ""
        # The two classes stop MathJax from reading a key such as "$1 to $5" as a formula.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore">{caption}'
            f"<thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
        )


def format_value(value: object) -> str:
    r"""A figure or a key as one line of text that is safe to print.

    A fraction keeps four significant digits, and a whole number keeps all of its own.

    >>> print(*map(format_value, [0.0123456, 21150.0, None, "two\nlines"]))
    0.01235 21150 (missing) two\nlines
    """
    if value is None:
        return "(missing)"
    if isinstance(value, float | np.floating):
        return _format_float(float(value))
    if isinstance(value, np.timedelta64):
        value = value.astype("timedelta64[us]").item()
        return format_value(value)
    text = repr(bytes(value)) if isinstance(value, bytes) else str(value)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _format_float(number: float) -> str:
    if abs(number) < 1e15 and (number.is_integer() or abs(number) >= 999.5):
        return str(round(number))
    return f"{number:#.4g}"


def _read_only_view(name: str, values: ArrayLike) -> NDArray[Any]:
    if not isinstance(name, str):
        raise TypeError(f"a column's name must be a string, not {name!r}")
    if isinstance(values, np.ndarray) and np.any(getattr(values, "mask", False)):
        raise ValueError(f"column {name!r} has masked values; fill them with NaN or None")
    column = np.asarray(values).view()
    # NumPy would turn the 7 and the NaN of ["a", 7, nan] into text.
    is_text = column.dtype.kind in "SU"
    if is_text and isinstance(values, list | tuple) and len(set(map(type, values))) > 1:
        column = np.array(values, object)
    if column.ndim != 1:
        raise ValueError(f"column {name!r} must have one dimension, but has shape {column.shape}")
    column.flags.writeable = False
    return column


def _hold_nan(*columns: NDArray[Any]) -> bool:
    return all(column.dtype.kind in "fmM" for column in columns)


def _for_polars(column: NDArray[Any]) -> NDArray[Any] | list[Any]:
    if column.dtype.kind == "O":
        # From an array Polars would make opaque objects; from a list it infers a type and nulls.
        return list(column)
    if column.dtype.kind == "M" and np.datetime_data(column.dtype)[0] in ("h", "m", "s"):
        # Polars has no unit between the day and the millisecond.
        return column.astype("datetime64[ms]")
    return column


def _cells(column: NDArray[Any], most_rows: int | None) -> list[str]:
    if most_rows is None or len(column) <= most_rows:
        return [*map(_cell, column)]
    half = most_rows // 2
    return [*map(_cell, column[:half]), _GAP, *map(_cell, column[-half:])]


def _cell(value: object) -> str:
    text = format_value(value)
    return text if len(text) <= _CELL_CHARACTERS else text[: _CELL_CHARACTERS - len(_GAP)] + _GAP


def _aligned(cells: list[str], *, right: bool) -> list[str]:
    widths = [_terminal_width(cell) for cell in cells]
    paddings = [" " * (max(widths) - width) for width in widths]
    return [pad + cell if right else cell + pad for cell, pad in zip(cells, paddings, strict=True)]


def _terminal_width(text: str) -> int:
    """East Asian characters take two places, and combining marks none."""
    from unicodedata import combining, east_asian_width

    return sum(1 + (east_asian_width(char) in ("W", "F")) for char in text if not combining(char))
