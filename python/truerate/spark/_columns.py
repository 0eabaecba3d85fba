"""The columns of a DataFrame that a call names."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.pandas.types import to_arrow_schema

from .._names import pick

Chunk: TypeAlias = dict[str, Any]
"""Some rows of a partition, as Arrow columns by name."""
Named: TypeAlias = list[tuple[str, str]]
"""Names of columns, each after the argument that gave it."""


def require_columns(df: DataFrame, named: Named) -> None:
    if not isinstance(df, DataFrame):
        raise TypeError(f"df must be a Spark DataFrame; got {type(df).__name__}")
    pick(dict.fromkeys(df.columns), named)


def column(name: str) -> Column:
    """The column of just this name, in which Spark would otherwise read a dot as a path."""
    return functions.col(f"`{name.replace('`', '``')}`")


class Selection:
    """Only the named columns, so that Spark reads and converts no others."""

    def __init__(self, df: DataFrame, named: Named) -> None:
        require_columns(df, named)
        self.names = list(dict.fromkeys(name for _, name in named))
        # mapInArrow looks columns up without quoting them.
        self.frame = df.select(*(column(name).alias(self.alias(name)) for name in self.names))

    def alias(self, name: str) -> str:
        """What `frame` calls a column."""
        return f"c{self.names.index(name)}"

    def without_rows(self) -> Chunk:
        """A chunk on which a kernel can check the types and the settings before any job starts."""
        schema = to_arrow_schema(self.frame.schema, timezone="UTC")
        return _by_name(self.names, schema.empty_table())


def chunks(names: list[str], batches: Iterable[pa.RecordBatch], rows: float) -> Iterator[Chunk]:
    """Spark's small batches, taken together without a copy until they hold this many `rows`."""
    held, count = [], 0
    for batch in batches:
        held.append(batch)
        count += batch.num_rows
        if count >= rows:
            yield _by_name(names, pa.Table.from_batches(held))
            held, count = [], 0
    if count:
        yield _by_name(names, pa.Table.from_batches(held))


def _by_name(names: list[str], table: pa.Table) -> Chunk:
    return dict(zip(names, table.columns, strict=True))
