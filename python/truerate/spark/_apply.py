"""A model's rates as one more column of a DataFrame."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, functions

from ..calibrator import Calibrator, model_of
from ..model import Model
from ._columns import Selection, column
from ._tasks import in_task


def apply(
    model: Model | Calibrator,
    df: DataFrame,
    *,
    score: str,
    segments: Mapping[str, str] | None = None,
    output: str = "calibrated",
) -> DataFrame:
    """`df` with the column `output`: what `model`, as it is now, predicts for each row.

    Each of the model's fields is read from the column of its name, unless `segments` maps the field
    to another. The result is float for float scores, and otherwise double. Like any transformation
    it is lazy, so a bad row fails the action that meets it.
    """
    model = model_of(model)
    fields = _columns_of_fields(model, segments)
    columns = Selection(df, [("score", score), *(("segments", name) for name in fields.values())])
    if not isinstance(output, str):
        raise TypeError(f"output must be the name of a column; got {type(output).__name__}")
    # Spark would replace a column whose name differs only in case.
    if output.lower() in (name.lower() for name in df.columns):
        raise ValueError(f"output: df already has a column {output!r}; choose another name")
    names = columns.names

    def predict(model: Model, chunk: Mapping[str, Any]) -> Any:
        return model.predict(chunk[score], {field: chunk[name] for field, name in fields.items()})

    is_single = predict(model, columns.without_rows()).itemsize == 4
    broadcast = df.sparkSession.sparkContext.broadcast(model)

    def calibrate(*arrays: pa.Array) -> pa.Array:
        with in_task():
            return pa.array(predict(broadcast.value, dict(zip(names, arrays, strict=True))))

    udf = functions.arrow_udf(calibrate, "float" if is_single else "double")
    return df.withColumn(output, udf(*map(column, names)))


def _columns_of_fields(model: Model, segments: Mapping[str, str] | None) -> dict[str, str]:
    if segments is None:
        segments = {}
    if not isinstance(segments, Mapping):
        raise TypeError(
            f"segments must map the model's fields to columns; got {segments!r:.80}. "
            "Leave it out where the columns have the fields' names"
        )
    if unknown := [field for field in segments if field not in model.fields]:
        raise ValueError(f"segments: the model has no fields {unknown}; it has {[*model.fields]}")
    return {field: segments.get(field, field) for field in model.fields}
