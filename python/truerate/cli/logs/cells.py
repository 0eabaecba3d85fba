"""The grammar of a delimited line: RFC 4180, with any separator and with spaces round cells."""

import re
from functools import cached_property

_QUOTED = r'"(?:[^"]|"")*"'
_TELLING_CELLS = 4


class Grammar:
    """Patterns for RE2 look at whole blocks; those for `re` take the few lines that fail them."""

    def __init__(self, separator: str, *, quotes: bool) -> None:
        self.separator, self.quotes = separator, quotes
        self._between = between = f"[{separator}]"
        # A quote is special only at the start of a cell: 5" is five inches.
        bare = f' *(?:[^ "{separator}][^{separator}]*)?' if quotes else f"[^{separator}]*"
        self._cell = f"(?:{_QUOTED}|{bare})" if quotes else bare
        self._loose_cell = f'(?> *"(?:[^"]|"")*+" *|{bare})' if quotes else bare
        empty_quotes = '|""' if quotes else ""
        self.blank = rf"^(?:\s|\x{{feff}}|{between}{empty_quotes})*$"
        self.all_quoted = f"^{_QUOTED}(?:{between}{_QUOTED})*$"

    def regular(self, width: int) -> str:
        """A line of `width` cells, which any parser reads the same way."""
        return f"^{self._between.join([self._cell] * width)}$"

    def starting_with(self, values: list[str]) -> str:
        """A line whose first cells may have these values."""
        cells = (rf'[\s"\x{{feff}}]*{re.escape(value)}[\s"]*' for value in values[:_TELLING_CELLS])
        return f"(?i:^{self._between.join(cells)})"

    def quoted_at(self, position: int) -> str:
        """A regular line whose cell at `position` is in quotes."""
        return f'^{(self._cell + self._between) * position}"'

    @cached_property
    def _open(self) -> re.Pattern[str]:
        return re.compile(f'(?:{self._loose_cell}{self._between})*+ *"(?:[^"]|"")*+')

    @cached_property
    def _next_cell(self) -> re.Pattern[str]:
        return re.compile(f"({self._loose_cell}){self._between}")

    def is_open(self, line: str) -> bool:
        """Whether the line ends inside quotes."""
        return self.quotes and self._open.fullmatch(line) is not None

    def split(self, record: str) -> list[str] | None:
        """The cells as they are written, or `None` if a quote is out of place."""
        if not self.quotes or '"' not in record:
            return record.split(self.separator)
        cells, start, text = [], 0, record + self.separator
        while start < len(text):
            if (found := self._next_cell.match(text, start)) is None:
                return None
            cells.append(found[1])
            start = found.end()
        return cells

    def _is_quoted(self, cell: str) -> bool:
        return self.quotes and cell.lstrip(" ").startswith('"')

    def tightened(self, cell: str) -> str:
        """Without spaces outside its quotes."""
        return cell.strip(" ") if self._is_quoted(cell) else cell

    def value(self, cell: str) -> str:
        is_quoted = self._is_quoted(cell)
        return (cell.strip(" ")[1:-1].replace('""', '"') if is_quoted else cell).strip()

    def written(self, value: str) -> str:
        is_plain = re.search(rf'{self._between}|["\r\n]', value) is None
        return value if is_plain else '"' + value.replace('"', '""') + '"'
