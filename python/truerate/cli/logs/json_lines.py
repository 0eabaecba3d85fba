"""JSON Lines: an object on each line. Values are read as text, so that long ids stay whole."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .lines import BYTE_ORDER_MARK, Lines, content_of, joined, read_lines, text_writer
from .source import Array, Block, LogFile, NewColumn, read_ahead
from .sql import select

_SPACE = " \t"


@dataclass
class JsonBlock(Block):
    objects: Array
    lines: Lines


class JsonLinesFile(LogFile):
    format = "JSON Lines"

    def _read_header(self) -> list[str]:
        """Every name in the first block of lines. A line that lacks one has no value for it."""
        with read_lines(self) as reader:
            for lines, _ in reader.blocks():
                objects, places = _objects(lines)
                if len(objects):
                    names = self._checked(select("try(json_keys(text))", objects), objects, places)
                    return list(names.flatten().unique().to_pylist())
        raise self.error("it is empty")

    def _checked(self, parsed: Array, objects: Array, places: Array) -> Array:
        is_bad = pc.or_(parsed.is_null(), pc.invert(pc.starts_with(objects, "{")))
        if is_bad.true_count:
            row = np.argmax(is_bad)
            cause = f"{objects[row].as_py()!r:.60} is not a JSON object, as each line must be"
            raise self.error(cause, places[row])
        return parsed

    def blocks(self) -> Iterator[JsonBlock]:
        pointers = [_pointer(self.header[position]) for position in self.positions.values()]
        with read_lines(self) as reader:
            for lines, _ in reader.blocks():
                objects, places = _objects(lines)
                values = select("try(json_extract_string(text, $1))", objects, pointers)
                self._checked(values, objects, places)
                columns = {name: pc.list_element(values, i) for i, name in enumerate(self.names)}
                for name, column in columns.items():
                    if column.null_count:
                        lacks = np.flatnonzero(column.is_null())
                        self._refuse_other_spelling(name, objects.take(lacks), places[lacks])
                yield JsonBlock(self, columns, places, reader.progress, objects, lines)

    def _refuse_other_spelling(self, name: str, objects: Array, places: Array) -> None:
        """In another letter case, a key would pass for a missing one."""
        spelling = self.header[self.positions[name]]
        is_respelled = select(
            "NOT list_contains(json_keys(text), $1) AND list_contains("
            "list_transform(json_keys(text), lambda key: lower(trim(key))), lower(trim($1)))",
            objects,
            spelling,
        )
        if is_respelled.true_count:
            cause = f"the name {spelling!r} is spelled another way here"
            raise self.error(cause, places[np.argmax(is_respelled)])

    def copy(self, sink: BinaryIO, name: str, values: NewColumn) -> None:
        member = f",{json.dumps(name)}:"
        with text_writer(self, sink) as text, read_ahead(self.blocks()) as blocks:
            for block in blocks:
                first, bodies, ends = block.lines
                if len(block.places):
                    has_name = select("json_exists(text, $1)", block.objects, _pointer(name))
                    if has_name.true_count:
                        raise self.name_is_taken(name, block.places[np.argmax(has_name)])
                    is_row = np.zeros(len(bodies), bool)
                    is_row[np.asarray(block.places) - first] = True
                    unclosed = pc.utf8_slice_codeunits(
                        pc.ascii_rtrim(bodies.filter(is_row), _SPACE), 0, -1
                    )
                    rows = joined(unclosed, member, values(block).cast(pa.string()), "}")
                    bodies = pc.replace_with_mask(bodies, pa.array(is_row), rows)
                text.write(str(content_of(joined(bodies, ends)), "utf-8"))


def _objects(lines: Lines) -> tuple[Array, Array]:
    """The lines that are not blank, and their numbers."""
    trimmed = pc.utf8_trim(lines.bodies, _SPACE + BYTE_ORDER_MARK)
    rows = np.flatnonzero(pc.binary_length(trimmed))
    return trimmed.take(rows), lines.first + rows


def _pointer(name: str) -> str:
    """RFC 6901's path to a member, in which no character of the name has a meaning."""
    return "/" + name.replace("~", "~0").replace("/", "~1")
