"""Results as JSON and CSV."""

import datetime as dt
import json
import math
import re
from collections.abc import Mapping
from typing import Any

from ._files import write_atomically
from ._types import Path
from .table import Table

# Text that starts with a letter, which a spreadsheet would still convert.
_CONVERTED = re.compile(
    r"(true|false)\s*\Z|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/.,\s]*\d",
    re.IGNORECASE,
)
# A spreadsheet keeps 15 digits.
_LEAST_ROUNDED = 10**15


def write_text(path: Path | None, text: str, encoding: str = "utf-8") -> str:
    """Return `text`, after writing it to `path` if there is one."""
    if path is not None:
        write_atomically(path, text.encode(encoding))
    return text


def as_json(value: object, indent: int | None) -> str:
    """Strict JSON in ASCII, which is safe to print. A figure that is not finite is null."""
    return json.dumps(_for_json(value), allow_nan=False, indent=indent)


def _for_json(value: object) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {name: _for_json(item) for name, item in value.items()}
    if isinstance(value, list):
        return [*map(_for_json, value)]
    return _as_text(value) if isinstance(value, bytes | dt.date) else value


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if isinstance(value, dt.date) else str(value)


def as_csv(table: Table) -> str:
    rows = [table, *(row.values() for row in table.to_rows())]
    return "".join(",".join(map(_csv_cell, row)) + "\r\n" for row in rows)


def _csv_cell(value: object) -> str:
    if value is None or value != value:
        return ""
    is_long = isinstance(value, int) and abs(value) >= _LEAST_ROUNDED
    if isinstance(value, int | float | dt.date) and not is_long:
        return str(value)
    text = _as_text(value)
    if not text[:1].isalpha() or _CONVERTED.match(text):
        text = "'" + text
    # Always in quotes, since a spreadsheet may also split at semicolons and tabs.
    return '"' + text.replace('"', '""') + '"'
