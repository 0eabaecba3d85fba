"""A text file as blocks of lines, each with the line end that it had."""

import codecs
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .source import Array, LogFile

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
BLOCK_CHARACTERS = 1 << 22
MAX_ROW_CHARACTERS = 1 << 24
BYTE_ORDER_MARK = "\ufeff"

_LINE_FEED, _RETURN = b"\n\r"


def compression_of(path: str) -> str | None:
    return COMPRESSIONS.get(os.path.splitext(path)[1].lower())


class Lines(NamedTuple):
    first: int
    """The number of the first line, from 1."""
    bodies: Array
    ends: Array


class LineReader:
    def __init__(self, file: LogFile, text: TextIO, raw: BinaryIO) -> None:
        self._file, self._text, self._raw = file, text, raw
        self._size = os.path.getsize(file.path)
        self.count = 0
        """How many lines have been read."""

    @property
    def progress(self) -> float:
        return self._raw.tell() / max(self._size, 1)

    def line(self) -> str:
        """The next line with its end; at the end of the file, nothing."""
        line = self._rest_of_line()
        self.count += bool(line)
        return line

    def _rest_of_line(self) -> str:
        rest = self._text.readline(MAX_ROW_CHARACTERS)
        if len(rest) == MAX_ROW_CHARACTERS:
            raise self._file.error(f"a line has more than {MAX_ROW_CHARACTERS:,} characters")
        return rest

    def blocks(self) -> Iterator[tuple[Lines, bytes]]:
        """Whole lines, and the same as UTF-8."""
        while text := self._text.read(BLOCK_CHARACTERS):
            content = (text + self._rest_of_line()).encode()
            bodies, ends = _split(content)
            first, self.count = self.count + 1, self.count + len(bodies)
            yield Lines(first, bodies, ends), content


def _split(content: bytes) -> tuple[Array, Array]:
    """The bodies and the ends of lines that end in LF, CRLF or CR."""
    codes = np.frombuffer(content, np.uint8)
    is_last = codes == _LINE_FEED
    if _RETURN in content:
        is_last[:-1] |= (codes[:-1] == _RETURN) & ~is_last[1:]
    is_last[-1] = True
    offsets = np.append(0, np.flatnonzero(is_last) + 1).astype(np.int32)
    lines = pa.StringArray.from_buffers(len(offsets) - 1, *map(pa.py_buffer, (offsets, content)))
    bodies = pc.ascii_rtrim(lines, "\r\n")
    end_sizes = np.diff(offsets) - np.asarray(pc.binary_length(bodies))
    is_return = codes[offsets[1:] - 1] == _RETURN
    return bodies, pa.array(["", "\n", "\r\n", "\r"]).take(end_sizes + 2 * is_return)


def first_bytes(texts: Array) -> Array:
    """The first byte of each of `texts`, and 0 for an empty one."""
    _, offsets, content = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32)[texts.offset :][: len(texts) + 1]
    if bounds[-1] == bounds[0]:
        return np.zeros(len(texts), np.uint8)
    firsts = np.frombuffer(content, np.uint8).take(bounds[:-1], mode="clip")
    return firsts * (bounds[1:] > bounds[:-1])


def joined(*parts: Array | str) -> Array:
    """Texts put end to end, row by row."""
    return pc.binary_join_element_wise(*parts, "")


def content_of(texts: Array) -> pa.Buffer:
    """All of a column's texts, end to end."""
    whole = pa.ListArray.from_arrays([0, len(texts)], texts)
    return pc.binary_join(whole, "")[0].as_buffer()


@contextmanager
def read_lines(file: LogFile) -> Iterator[LineReader]:
    encoding, compression = file.reading.encoding, compression_of(file.path)
    with open(file.path, "rb") as raw:
        stream = pa.CompressedInputStream(raw, compression) if compression else raw
        if file.size is not None:
            stream = pa.PythonFile(raw, "r").get_stream(0, file.size)
        try:
            with io.TextIOWrapper(stream, encoding, newline="") as text:
                yield LineReader(file, text, raw)
        except UnicodeError:
            raise file.error(
                f"it is not {encoding} text; if it is a text file, name its encoding with "
                "--encoding, such as utf-16, gbk or cp1252"
            ) from None
        except OSError as error:
            raise file.error(f"it cannot be read as {compression or 'text'}: {error}") from None


def whole_lines_size(path: str, encoding: str, size: int) -> int:
    """How many of the first `size` bytes of plain text lie before an unfinished last line."""
    encode = codecs.getincrementalencoder(encoding)().encode
    # The first call gives any byte-order mark.
    _, *ends = map(encode, "\n\n\r")
    start = max(size - MAX_ROW_CHARACTERS, 0)
    with open(path, "rb") as raw:
        raw.seek(start)
        tail = raw.read(size - start)
    found = [start + tail.rindex(end) + len(end) for end in ends if end in tail]
    return max(found, default=size if start else 0)


def text_writer(file: LogFile, sink: BinaryIO) -> codecs.StreamWriter:
    """Text into `sink` in the encoding of `file`, with its line ends left alone."""
    return codecs.getwriter(file.reading.encoding)(sink)
