"""Sizes, times and tables as text."""

from collections.abc import Sequence

ROW_UNITS = {"M": 1_000_000, "k": 1_000}


def parse_rows(text: str) -> int:
    """Reads "300", "100k", "10M" or "1e7"."""
    unit = ROW_UNITS.get(text[-1:])
    return round(float(text[:-1]) * unit if unit else float(text))


def format_rows(rows: int) -> str:
    exact = (f"{rows // size}{unit}" for unit, size in ROW_UNITS.items() if rows % size == 0)
    return next(exact, str(rows))


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def format_time(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{_figure(seconds / size)} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def format_ratio(ratio: float) -> str:
    return f"{_figure(ratio)}x"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]] = ()) -> str:
    """A Markdown table. With no rows, the head of one whose rows are printed as they come."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(markdown_row(list(map(str.ljust, line, widths))) for line in lines)
