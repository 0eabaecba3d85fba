"""DuckDB, as a function of one column in memory. It has no way to a file, a URL or an extension."""

from functools import cache
from typing import Any

import pyarrow as pa

from .source import Array


@cache
def _database() -> Any:
    import duckdb

    database = duckdb.connect(
        config={
            "enable_external_access": False,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
    )
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    return database


def select(expression: str, texts: Array, *parameters: object) -> Array:
    """`expression` for each `text`. Whatever comes from a user must be among the `parameters`."""
    import duckdb

    with _database().cursor() as cursor:
        cursor.execute("SET enable_progress_bar = false")
        cursor.register("texts", pa.table({"text": texts}))
        try:
            result = cursor.sql(
                f"SELECT {expression} FROM texts", params=parameters
            ).to_arrow_table()
        except duckdb.Error as error:
            raise ValueError(str(error).partition("\n")[0]) from None
    return result.column(0).combine_chunks()
