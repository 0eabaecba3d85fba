"""CSV and TSV. Every cell is read as text, and every line is accounted for.

On its own a parser merges or drops the odd lines, and cannot say which line a row came from. So
lines are checked against the grammar first, unless their block is too plain to need that.
"""

import re
import string
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from .cells import Grammar
from .lines import (
    BYTE_ORDER_MARK,
    MAX_ROW_CHARACTERS,
    LineReader,
    Lines,
    content_of,
    first_bytes,
    joined,
    read_lines,
    text_writer,
)
from .source import Array, Block, LogFile, NewColumn, fold, lacking, read_ahead

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 100

_NO_QUOTES = "if quotes are ordinary text in this file, pass --no-quotes"
_FRACTION = re.compile(r"[01]|0?[.,]\d+|[\d.,]+[eE]-\d+")
_ROW, _HEADER, _OTHER = range(3)
_ALPHANUMERIC = string.ascii_letters + string.digits
# What one of Arrow's threads parses at a time.
_PARSED_BYTES = 1 << 20


@dataclass
class DelimitedBlock(Block):
    grammar: Grammar
    records: Array
    """Each row as one regular line."""
    lines: Lines
    kinds: Array
    """For each line, whether it ends a row, repeats the header, or does neither."""

    def keys(self, name: str) -> Array:
        """Outside quotes, spaces round a key are padding and an empty cell is a missing key."""
        written = self.columns[name]
        trimmed = pc.utf8_trim_whitespace(written)
        is_empty = pc.equal(trimmed, "")
        if not is_empty.true_count and trimmed.equals(written):
            return written
        keys = pc.if_else(is_empty, None, trimmed)
        if not self.grammar.quotes:
            return keys
        is_quoted = self._matches(self.grammar.quoted_at(self.file.positions[name]))
        # A writer that quotes even numbers has no other way to write a missing key.
        is_missing = pc.and_(pc.equal(written, ""), self._matches(self.grammar.all_quoted))
        return pc.if_else(pc.and_not(is_quoted, is_missing), written, keys)

    def _matches(self, pattern: str) -> Array:
        return pc.match_substring_regex(self.records, pattern)


class DelimitedFile(LogFile):
    format = "CSV"

    _grammar: Grammar
    _head: list[str]
    """The lines down to the header, as they are written."""

    def _read_header(self) -> list[str]:
        """The header is the first line with all the wanted columns, and shows the separator."""
        grammars = [Grammar(separator, quotes=self.reading.quotes) for separator in SEPARATORS]
        self._head, nearest = [], []
        with read_lines(self) as reader:
            for line in islice(iter(reader.line, ""), HEADER_SEARCH_LINES):
                self._head.append(line)
                readings = [(_values(grammar, line), grammar) for grammar in grammars]
                cells, self._grammar = min(readings, key=lambda found: self._misfit(found[0]))
                if not lacking(self.names, cells):
                    self._refuse_rows_above(cells)
                    return cells
                if any(cells):
                    nearest.append((cells, reader.count))
        if not nearest:
            raise self.error("it is empty")
        cells, place = min(nearest, key=lambda found: self._misfit(found[0]))
        raise self.no_columns(lacking(self.names, cells), cells, place)

    def _misfit(self, cells: list[str]) -> tuple[int, int]:
        return len(lacking(self.names, cells)), -len(cells)

    def _refuse_rows_above(self, header: list[str]) -> None:
        wanted = set(map(fold, self.names))
        positions = [i for i, name in enumerate(header) if fold(name) in wanted]
        for place, line in enumerate(self._head[:-1], 1):
            cells = _values(self._grammar, line)
            if len(cells) == len(header) and any(_FRACTION.fullmatch(cells[i]) for i in positions):
                cause = f"this looks like a row, but the header is in line {len(self._head)}"
                raise self.error(cause, place)

    def blocks(self) -> Iterator[DelimitedBlock]:
        with read_lines(self) as reader:
            for _ in self._head:
                reader.line()
            for lines, content in reader.blocks():
                yield self._block(lines, content, reader)

    def _block(self, lines: Lines, content: bytes, reader: LineReader) -> DelimitedBlock:
        records, grammar = lines.bodies, self._grammar
        kinds, rows = np.full(len(records), _ROW, np.int8), np.arange(len(records))
        is_odd, columns = self._may_be_no_row(records), None
        if not is_odd.true_count and not (grammar.quotes and b'"' in content):
            # Arrow refuses a line with another number of cells, or one longer than its blocks. It
            # drops only empty lines, and there are none.
            with suppress(pa.ArrowInvalid):
                columns = self._parse(content, _PARSED_BYTES)
        if columns is None:
            is_regular = pc.match_substring_regex(records, grammar.regular(len(self.header)))
            is_odd = pc.or_(is_odd, pc.invert(is_regular))
        if is_odd.true_count:
            is_blank = pc.match_substring_regex(records, grammar.blank)
            kinds[np.asarray(is_blank)] = _OTHER
            if len(odd := np.flatnonzero(pc.and_not(is_odd, is_blank))):
                lines, records = self._mend(lines, odd.tolist(), kinds, reader)
            rows = np.flatnonzero(kinds == _ROW)
            records = records.take(rows)
            content = content_of(joined(records, "\n"))
        if columns is None and len(rows):
            columns = self._parse(content, len(content))
        columns = columns or dict.fromkeys(self.names, records)
        places, progress = lines.first + rows, reader.progress
        return DelimitedBlock(self, columns, places, progress, grammar, records, lines, kinds)

    def _may_be_no_row(self, records: Array) -> Array:
        """Marks blank lines, and what may be the header of a file that was joined to this one."""
        grammar, initial = self._grammar, self.header[0].casefold()[:1]
        # Most lines start with a letter or a digit that neither of those can.
        is_plain = np.zeros(256, bool)
        is_plain[[ord(own) for own in _ALPHANUMERIC if own.lower() != initial]] = True
        is_suspect = ~is_plain[first_bytes(records)]
        no_row = f"{grammar.blank}|{grammar.starting_with(self.header)}"
        suspects = records if is_suspect.all() else records.filter(is_suspect)
        is_suspect[is_suspect] = np.asarray(pc.match_substring_regex(suspects, no_row))
        return pa.array(is_suspect)

    def _mend(
        self, lines: Lines, odd: list[int], kinds: Array, reader: LineReader
    ) -> tuple[Lines, Array]:
        """Read the `odd` lines one by one, and correct their `kinds`.

        Returns the lines with each row whole in its first, and the same in regular form.
        """
        grammar = self._grammar
        bodies, ends = lines.bodies.to_pylist(), lines.ends.to_pylist()
        records, header = bodies.copy(), [*map(fold, self.header)]

        def following(start: int) -> Iterator[str]:
            for index in range(start + 1, len(bodies)):
                line = bodies[index] + ends[index]
                bodies[index], ends[index], kinds[index] = "", "", _OTHER
                yield line
            yield from iter(reader.line, "")

        for index in odd:
            if kinds[index] != _ROW:
                continue
            place = lines.first + index
            if grammar.is_open(bodies[index]):
                whole = self._close_quote(bodies[index] + ends[index], following(index), place)
                bodies[index] = whole.rstrip("\r\n")
                ends[index] = whole[len(bodies[index]) :]
            if [*map(fold, _values(grammar, bodies[index]))] == header:
                kinds[index] = _HEADER
                continue
            cells = self._cells(bodies[index], place)
            bodies[index] = grammar.separator.join(cells)
            records[index] = grammar.separator.join(map(grammar.tightened, cells))
        return Lines(lines.first, pa.array(bodies), pa.array(ends)), pa.array(records)

    def _close_quote(self, first: str, following: Iterator[str], place: int) -> str:
        """The row whose `first` line ends inside quotes."""
        parts, size = [first], len(first)
        for line in following:
            parts.append(line)
            if (size := size + len(line)) > MAX_ROW_CHARACTERS:
                break
            if self._grammar.is_open('"' + line):
                continue
            separators = len(self.header) - 1
            if min(part.count(self._grammar.separator) for part in (first, line)) >= separators:
                last = place + len(parts) - 1
                cause = f"a quote runs to line {last}, and would swallow what look like rows"
                raise self.error(f"{cause}; {_NO_QUOTES}", place)
            return "".join(parts)
        raise self.error(f"a quote is never closed; {_NO_QUOTES}", place)

    def _cells(self, record: str, place: int) -> list[str]:
        """As many cells as the header has. Only empty ones outside its named columns may differ."""
        cells, width = self._grammar.split(record), len(self.header)
        if cells is None:
            raise self.error(f"text follows a closing quote; {_NO_QUOTES}", place)
        if any(map(self._grammar.value, cells[width:])) or any(self.header[len(cells) :]):
            count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
            raise self.error(f"{record!r:.60} has {count}, but the header has {width}", place)
        return cells[:width] + [""] * (width - len(cells))

    def _parse(self, content: bytes, block_size: int) -> dict[str, Array]:
        wanted = {str(position): pa.string() for position in self.positions.values()}
        if bytes(content[:3]) == BYTE_ORDER_MARK.encode():
            # Arrow would drop the mark here, though not in any later line.
            content, block_size = b"\n" + bytes(content), block_size + 1
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(
                column_names=list(map(str, range(len(self.header)))), block_size=block_size
            ),
            csv.ParseOptions(
                delimiter=self._grammar.separator,
                quote_char=self.reading.quotes and '"',
                newlines_in_values=True,
            ),
            csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), check_utf8=False),
        )
        return {name: table[str(i)].combine_chunks() for name, i in self.positions.items()}

    def copy(self, sink: BinaryIO, name: str, values: NewColumn) -> None:
        separator = self._grammar.separator
        heading = separator + self._grammar.written(name)
        header = self._head[-1].rstrip("\r\n")
        with text_writer(self, sink) as text, read_ahead(self.blocks()) as blocks:
            text.writelines([*self._head[:-1], header, heading, self._head[-1][len(header) :]])
            for block in blocks:
                _, bodies, ends = block.lines
                # A row of bare separators grows by one, to stay as wide as the others.
                added = pc.if_else(pc.match_substring(bodies, separator), separator, "")
                added = pc.if_else(block.kinds == _HEADER, heading, added)
                if len(block.places):
                    cells = joined(separator, self._written(values(block), block))
                    added = pc.replace_with_mask(added, pa.array(block.kinds == _ROW), cells)
                text.write(str(content_of(joined(bodies, added, ends)), "utf-8"))

    def _written(self, numbers: Array, block: Block) -> Array:
        """With the decimal mark of the score, which is the first column wanted."""
        cells = numbers.cast(pa.string())
        if self.reading.decimal != "," and not self._has_commas(block):
            return cells
        cells = pc.replace_substring(cells, ".", ",")
        return joined('"', cells, '"') if self._grammar.separator == "," else cells

    def _has_commas(self, block: Block) -> bool:
        return bool(pc.match_substring(block.columns[self.names[0]], ",").true_count)


def _values(grammar: Grammar, line: str) -> list[str]:
    cells = grammar.split(line.rstrip("\r\n").removeprefix(BYTE_ORDER_MARK))
    return [grammar.value(cell) for cell in cells or ()]
