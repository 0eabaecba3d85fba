"""Parquet, a batch of rows at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from .source import Block, LogFile, NewColumn

BLOCK_ROWS = 1 << 20
# A copy holds every column, and writes each batch as a row group.
COPIED_ROWS = 1 << 17
COPIED_BYTES = 1 << 26

_BUFFER_BYTES = 1 << 20
# Their readers trust these copies of the schema, and would not see a column that they lack.
_SCHEMA_COPIES = (
    b"org.apache.spark.sql.parquet.row.metadata",
    b"parquet.avro.schema",
    b"avro.schema",
)
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}


class ParquetFile(LogFile):
    format = "Parquet"
    unit = "row"

    _schema: Any

    @contextmanager
    def _opened(self, **options: Any) -> Iterator[Any]:
        """Without `pre_buffer`, memory does not grow with the file or its row groups."""
        with self._blamed(), pa.OSFile(os.fsencode(self.path)) as file:
            yield pq.ParquetFile(
                file,
                pre_buffer=False,
                buffer_size=_BUFFER_BYTES,
                page_checksum_verification=True,
                **options,
            )

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise self.error(f"it cannot be read as Parquet: {error}") from None

    def _read_header(self) -> list[str]:
        with self._opened() as file:
            self._schema = file.schema_arrow
        return list(self._schema.names)

    def stored_type(self, name: str) -> Any:
        return self._schema.types[self.positions[name]]

    def blocks(self) -> Iterator[Block]:
        wanted = list({self.header[position] for position in self.positions.values()})
        with self._opened() as file:
            repetitive = [name for name in wanted if _is_repetitive_text(file.metadata, name)]
        for _, block in self._batches(wanted, read_dictionary=repetitive):
            yield block

    def _batches(
        self, columns: Sequence[str] | None, **options: Any
    ) -> Iterator[tuple[Any, Block]]:
        with self._opened(**options) as file:
            total, done = file.metadata.num_rows, 0
            rows = BLOCK_ROWS if columns else _rows_that_fit(file.metadata)
            # One thread keeps up with the library on a few columns, and wastes the least.
            for batch in file.iter_batches(rows, columns=columns, use_threads=not columns):
                # A name in the header may repeat, but not one that is wanted.
                wanted = {name: batch[self.header[i]] for name, i in self.positions.items()}
                places, done = range(done + 1, done + 1 + len(batch)), done + len(batch)
                yield batch, Block(self, wanted, places, done / total)

    def copy(self, sink: BinaryIO, name: str, values: NewColumn) -> None:
        with self._opened() as file:
            # Spark's INT96 times are microseconds, and may lie outside the range of nanoseconds.
            is_spark = _SCHEMA_COPIES[0] in (file.metadata.metadata or {})
        reading = {"coerce_int96_timestamp_unit": "us" if is_spark else "ns"}
        with self._opened(**reading) as file:
            schema, stored, writing = file.schema_arrow, list(file.schema), _settings(file)
        metadata = {k: v for k, v in (schema.metadata or {}).items() if k not in _SCHEMA_COPIES}
        is_single = self.stored_type(self.names[0]) == pa.float32()
        added = pa.field(name, pa.float32() if is_single else pa.float64())
        schema = schema.append(added).with_metadata(metadata)
        self._refuse_changed_types(stored, schema, writing)
        with pq.ParquetWriter(sink, schema, **writing) as writer:
            for batch, block in self._batches(None, **reading):
                columns = [*batch.columns, values(block).cast(added.type)]
                writer.write_batch(pa.record_batch(columns, schema=schema))

    def _refuse_changed_types(
        self, stored: list[Any], schema: Any, writing: dict[str, Any]
    ) -> None:
        """A few Parquet types have no Arrow type, and so would be written back as another."""
        trial = pa.BufferOutputStream()
        pq.write_table(schema.empty_table(), trial, **writing)
        for old, new in zip(stored, pq.ParquetFile(trial.getvalue()).schema, strict=False):
            if _meaning(old) != _meaning(new):
                cause = f"the column {old.path!r} cannot be copied with its type, {_meaning(old)}"
                raise self.error(cause)


def _meaning(column: Any) -> str:
    """The type that a reader sees. A plain integer may or may not be annotated as one."""
    logical = column.logical_type.to_json()
    is_plain = column.logical_type.type == "NONE" or column.converted_type in ("INT_32", "INT_64")
    if is_plain:
        return str(column.physical_type)
    # The rest says whether an older annotation stands beside the newer.
    return str(logical.partition(', "is_from_converted_type"')[0].rstrip("}") + "}")


def _settings(file: Any) -> dict[str, Any]:
    """How to write a file as this one was written."""
    columns = list(file.schema)
    decimals = {c.physical_type for c in columns if c.logical_type.type == "DECIMAL"}
    times = [c.logical_type.to_json() for c in columns if c.logical_type.type == "TIME"]
    has_rows = file.metadata.num_row_groups > 0
    codec = file.metadata.row_group(0).column(0).compression if has_rows else "SNAPPY"
    return {
        "compression": _CODECS.get(codec, codec),
        "use_deprecated_int96_timestamps": any(c.physical_type == "INT96" for c in columns),
        "store_decimal_as_integer": bool(decimals & {"INT32", "INT64"}),
        "write_time_adjusted_to_utc": any('"isAdjustedToUTC": true' in time for time in times),
    }


def _rows_that_fit(metadata: Any) -> int:
    size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    # A value that a dictionary packs into a few bits takes several bytes once it is read.
    row_bytes = size // max(metadata.num_rows, 1) + 16 * metadata.num_columns
    return int(max(1, min(COPIED_ROWS, COPIED_BYTES // row_bytes)))


def _is_repetitive_text(metadata: Any, name: str) -> bool:
    """Text that packs into under four bytes a row is far faster to read as a dictionary."""
    if not metadata.num_row_groups:
        return False
    group = metadata.row_group(0)
    return any(
        column.path_in_schema == name
        and column.physical_type == "BYTE_ARRAY"
        and column.total_uncompressed_size < 4 * column.num_values
        for column in map(group.column, range(group.num_columns))
    )
