"""What reports, comparisons and experiments share: they print, and convert to JSON."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from .table import Table, format_value

LEVEL = 0.05
"""A finding is beyond chance if its p-value is under this."""


class Result(ABC):
    """Findings that show as text in a terminal, and as HTML in a notebook."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain Python values. A table is a list with a dict for each row."""

    @abstractmethod
    def _sections(self) -> list[str | Table]:
        """The paragraphs and tables to show. Users' text in a paragraph has been made printable."""

    def to_json(self, *, indent: int | None = None) -> str:
        """`to_dict` as strict JSON: a figure that is NaN or infinite is null."""
        from ._export import as_json

        return as_json(self.to_dict(), indent)

    def __repr__(self) -> str:
        from textwrap import fill

        return "\n\n".join(
            fill(part, 96, break_on_hyphens=False) if isinstance(part, str) else part._text(None)
            for part in self._sections()
        )

    def _repr_html_(self) -> str:
        from html import escape

        parts = (
            f"<p>{escape(part)}</p>" if isinstance(part, str) else part._html(None)
            for part in self._sections()
        )
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def span(low: float, high: float, spec: str | None = None) -> str:
    """An interval, or nothing if it is undefined."""
    if low != low or high != high:
        return ""
    return " to ".join(format(end, spec) if spec else format_value(end) for end in (low, high))


def counted(count: float, noun: str) -> str:
    number = f"{count:,.0f}" if 100 <= count < 1e15 else format_value(float(count))
    return f"{number} {noun}{'' if count == 1 else 's'}"


def table_of(header: tuple[str, ...], rows: list[tuple[Any, ...]]) -> Table:
    return Table({name: [row[i] for row in rows] for i, name in enumerate(header)})
