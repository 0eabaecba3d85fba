"""Reading named columns from a CSV file, without guessing types.

Keys stay text, so that the ids 007 and 7 differ, and only an empty cell is a missing key.
"""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 100
BOOLEANS = {"true": "1", "false": "0"}


def read_log(
    path: Path, *, rates: Sequence[str], keys: Sequence[str], encoding: str
) -> dict[str, Any]:
    """The columns `rates` as numbers from 0 to 1, and the columns `keys` as text."""
    if both := set(rates) & set(keys):
        raise ValueError(f"{both.pop()!r} cannot be both a label or score and a key")
    columns: dict[str, list[Any]] = {name: [] for name in (*rates, *keys)}
    try:
        with path.open(encoding=encoding, newline="") as file:
            for line, cells in read_rows(file, list(columns)):
                for (name, column), cell in zip(columns.items(), cells, strict=True):
                    column.append(parse_rate(cell, name, line) if name in rates else cell or None)
    except UnicodeError:
        raise ValueError(
            f"it is not {encoding.removesuffix('-sig')} text; if it is a CSV file, name its "
            "encoding with --encoding (such as utf-16, gbk or cp1252)"
        ) from None
    return {
        name: np.array(column, float if name in rates else object)
        for name, column in columns.items()
    }


def read_rows(file: TextIO, names: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number, and its cells in the columns `names`."""
    header_line, separator, header = find_header(file, names)
    positions = [position_of(name, header) for name in names]
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            # Files that were joined end to end repeat their header.
            if any(cells) and cells != header:
                if any(cells[len(header) :]) or any(header[len(cells) :]):
                    raise csv.Error(f"{len(cells)} cells, but the header has {len(header)}")
                yield line, [cells[position] for position in positions]
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}; check its separators and quotes") from None


def find_header(file: TextIO, names: Sequence[str]) -> tuple[int, str, list[str]]:
    """The number, separator and cells of the first line that holds all of `names`."""
    candidates = []
    for line, text in enumerate(islice(file, HEADER_SEARCH_LINES), 1):
        for separator in SEPARATORS:
            with suppress(csv.Error):
                row = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
                cells = [cell.strip() for cell in row]
                absent = [name for name in names if fold(name) not in map(fold, cells)]
                if not absent:
                    return line, separator, cells
                candidates.append((absent, line, cells))
    if not candidates:
        raise ValueError("it is empty")
    absent, line, cells = min(candidates, key=lambda found: (len(found[0]), -len(found[2])))
    raise ValueError(
        f"no header has the columns {absent}; the likeliest, line {line}, has {cells!s:.500}"
    )


def fold(name: str) -> str:
    return name.strip().casefold()


def position_of(name: str, header: list[str]) -> int:
    """A name in its exact letter case wins over the same name in another."""
    exact = [position for position, cell in enumerate(header) if cell == name]
    found = exact or [position for position, cell in enumerate(header) if fold(cell) == fold(name)]
    if len(found) > 1:
        raise ValueError(f"{len(found)} columns are called {name!r}; rename all but one")
    return found[0]


def parse_rate(cell: str, name: str, line: int) -> float:
    with suppress(ValueError):
        # A rate has no thousands, so a comma in one is a decimal comma.
        rate = float(BOOLEANS.get(cell.lower(), cell).replace(",", "."))
        if 0 <= rate <= 1:
            return rate
    raise ValueError(f"line {line}: {name} is {cell!r}, but must be a number from 0 to 1")
