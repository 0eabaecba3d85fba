"""Adapters from other containers to the three that Rust reads: arrays, lists and Arrow columns.

No library is imported here: an object of pandas can only exist once pandas has been.
"""

import datetime as dt
import functools
import numbers
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native

_POLARS_ONLY = ("Object", "Int128", "UInt128")
_POLARS_AS_NUMPY = {"Duration", "Float32", "Float64"}
_POLARS_AS_NUMPY |= {f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)}
_EPOCH = dt.datetime(1970, 1, 1)
EPOCHS = (_EPOCH, _EPOCH.replace(tzinfo=dt.UTC))
USUAL_SCALARS = (np.float32, np.int32, np.int64, np.datetime64)
_MICROSECOND = dt.timedelta(microseconds=1)
_NOT_A_TIME = -(2**63)
_THREADED_COPY_ROWS = 2**17
_NANOSECONDS = {
    unit: int(np.ones((), f"timedelta64[{unit}]") / np.timedelta64(1, "ns"))
    for unit in ("W", "D", "h", "m", "s", "ms", "us", "ns")
}


class Unwrapped(NamedTuple):
    values: Any
    """A flat, contiguous, aligned, native array; a flat list; or an exporter of Arrow data."""
    missing: NDArray[np.bool_] | None = None
    categories: Any = None
    """The column in which the values are positions."""
    clock: tuple[int, bool] | None = None
    """For times: the nanoseconds in one tick, and whether they have a zone."""


@functools.lru_cache(maxsize=64)
def opener(kind: type) -> Callable[[Any], Any] | None:
    """For the usual types of column, a shortcut that saves a request several microseconds.

    It gives the column's NumPy array, or an exporter of its Arrow data, or `None` for a column that
    must go through `unwrap`.
    """
    pandas, polars, arrow = map(sys.modules.get, ("pandas", "polars", "pyarrow"))
    if pandas is not None and kind is pandas.Series:
        return _open_pandas
    if polars is not None and kind is polars.Series:
        return _open_polars
    if arrow is not None and issubclass(kind, (arrow.Array, arrow.ChunkedArray)):
        return lambda column: column
    return None


def _open_pandas(column: Any) -> Any:
    # The public `to_numpy` takes ten times as long, to make a read-only view of this.
    values = getattr(column, "_values", None)
    if type(values) is np.ndarray:
        return values
    is_time = isinstance(column.dtype, np.dtype) and values is not None
    return np.asarray(values) if is_time else None


def _open_polars(column: Any) -> Any:
    dtype = column.dtype
    kind = type(dtype).__name__
    if kind in _POLARS_AS_NUMPY or (kind == "Datetime" and dtype.time_zone is None):
        # A view for NumPy takes a fifth of the time of an export to Arrow.
        try:
            return column.to_numpy(allow_copy=False)
        except RuntimeError:  # It has nulls, or is in chunks.
            return column
    return None if kind in _POLARS_ONLY else column


def unwrap(column: Any, argument: str, as_keys: bool) -> Unwrapped:
    """Take a column out of its container. Errors call it `argument`."""
    unwrapped = _unwrap(column, argument, as_keys)
    # The core knows NaT among times, but not among keys.
    if as_keys and unwrapped.clock and unwrapped.values.min(initial=0) == _NOT_A_TIME:
        is_nat, masked = unwrapped.values == _NOT_A_TIME, unwrapped.missing
        return unwrapped._replace(missing=is_nat if masked is None else is_nat | masked)
    if isinstance(unwrapped.values, np.ndarray) and unwrapped.values.dtype == np.float16:
        # One by one, half floats keep their precision, which says if ids have already merged.
        halves = unwrapped.values
        return unwrapped._replace(values=list(halves) if as_keys else halves.astype(np.float64))
    return unwrapped


def _unwrap(column: Any, argument: str, as_keys: bool) -> Unwrapped:
    if isinstance(column, np.ndarray):
        return _unwrap_array(column, argument)
    pandas = sys.modules.get("pandas")
    if pandas is not None:
        if isinstance(column, pandas.DataFrame) and column.shape[1] == 1:
            column = column.iloc[:, 0]
        if isinstance(column, (pandas.Series, pandas.Index, pandas.api.extensions.ExtensionArray)):
            return _unwrap_pandas(pandas, column, argument, as_keys)
        if isinstance(column, pandas.DataFrame):
            raise _not_one_column(argument, column.shape)
    if _exports_arrow(column):
        return Unwrapped(_readable_arrow(column))
    # Left to itself, NumPy would turn nested lists of mixed types into strings.
    dtype = object if isinstance(column, Sequence) and not isinstance(column, memoryview) else None
    try:
        array = np.asarray(column, dtype)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{argument} cannot be read as a column: {error}") from error
    if array.ndim == 0:
        raise TypeError(
            f"{argument} must be a column, such as a list or an array; got {column!r:.80}"
        )
    return _unwrap_array(array, argument)


def _exports_arrow(column: Any) -> bool:
    return hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__")


def _readable_arrow(column: Any) -> Any:
    """Polars exports 128-bit integers in a form of its own, and objects as their addresses."""
    polars = sys.modules.get("polars")
    if polars is None:
        return column
    if isinstance(column, polars.DataFrame) and column.width == 1:
        column = column.to_series()
    is_private = isinstance(column, polars.Series) and str(column.dtype) in _POLARS_ONLY
    return column.to_list() if is_private else column


def _not_one_column(argument: str, shape: tuple[int, ...]) -> ValueError:
    hint = (
        "; of predict_proba's two, pass [:, 1]" if "score" in argument and shape[1:] == (2,) else ""
    )
    return ValueError(f"{argument} must be one column; got the shape {shape}{hint}")


def _unwrap_array(array: NDArray[Any], argument: str) -> Unwrapped:
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise _not_one_column(argument, array.shape)
    missing = None
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(array, masked.MaskedArray):
        missing = masked.getmaskarray(array).ravel()
    array = np.asarray(array).reshape(-1)
    dtype = array.dtype.newbyteorder("=") if not array.dtype.isnative else array.dtype
    if dtype.kind == "M":
        return _unwrap_times(array, argument, missing)
    if dtype.kind == "T" or dtype.itemsize == 0:
        return Unwrapped(array.tolist(), missing)
    if dtype.kind not in "biufOSU":
        raise TypeError(f"{argument} cannot hold values of type {dtype}")
    if dtype.kind == "f" and dtype.itemsize > 8:
        dtype = np.dtype(np.float64)
    return Unwrapped(_plain(array, dtype), missing)


def _plain(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """`array` as a contiguous and aligned one of `dtype`, which is a copy only if need be."""
    if dtype != array.dtype or not array.flags.aligned:
        return array.astype(dtype)
    if array.flags.c_contiguous:
        return array
    if dtype.kind in "iufM" and dtype.itemsize in (4, 8) and len(array) >= _THREADED_COPY_ROWS:
        return _native.contiguous(array.view(f"u{dtype.itemsize}")).view(dtype)
    return array.copy()


def _unwrap_times(
    times: NDArray[Any],
    argument: str,
    missing: NDArray[np.bool_] | None = None,
    zoned: bool = False,
) -> Unwrapped:
    unit, count = np.datetime_data(times.dtype)
    if unit in ("Y", "M", "generic"):
        times, unit, count = times.astype("datetime64[D]"), "D", 1
    if unit not in _NANOSECONDS:
        raise TypeError(f"{argument} cannot hold times finer than a nanosecond")
    times = _plain(times, times.dtype.newbyteorder("="))
    return Unwrapped(times.view(np.int64), missing, clock=(count * _NANOSECONDS[unit], zoned))


def is_duration(value: object) -> bool:
    """Whether `value` is one duration, and not a column of them."""
    arrow = getattr(sys.modules.get("pyarrow"), "DurationScalar", ())
    return isinstance(value, (str, dt.timedelta, np.timedelta64, arrow))


def duration_ticks(column: Any, argument: str) -> tuple[Any, int | None]:
    """A column of durations as whole ticks, and the nanoseconds in one; or None, with the column
    as a list or as Arrow data."""
    if _exports_arrow(column) and not hasattr(column, "__array__"):
        return column, None
    array = np.asanyarray(column, object if isinstance(column, Sequence) else None)
    if array.dtype.kind == "m" and array.ndim and np.datetime_data(array.dtype)[0] in _NANOSECONDS:
        ticks, _, _, clock = _unwrap_times(np.asarray(array), argument)
        assert clock is not None
        missing = getattr(array, "mask", None)
        return (ticks if missing is None else np.ma.array(ticks, mask=missing)), clock[0]
    if array.dtype.kind not in "OU" or array.ndim == 0:
        raise TypeError(
            f'{argument} must hold timedeltas, or text such as "24h"; got {array.dtype}'
        )
    return array.ravel().tolist(), None


def _ticks(duration: object, argument: str, row: int) -> int:
    if duration is None or _is_missing_marker(duration) or duration != duration:
        return _NOT_A_TIME
    if isinstance(duration, str):
        ticks: int | None = _native.text_in_microseconds(f"{argument}: row {row}", duration)
    else:
        ticks = microseconds(duration, argument)
    if ticks is None:
        raise TypeError(
            f"{argument}: row {row} is {duration!r:.80}; it must be a timedelta or text"
        )
    if abs(ticks) >= -_NOT_A_TIME:
        raise ValueError(f"{argument}: row {row} is {duration!r}; the most is 290,000 years")
    return ticks


def _unwrap_pandas(pandas: Any, column: Any, argument: str, as_keys: bool) -> Unwrapped:
    """Only a column that Arrow already holds goes through Arrow, since pyarrow is optional."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _unwrap_array(column.to_numpy(), argument)
    kind = dtype.categories.dtype if isinstance(dtype, pandas.CategoricalDtype) else dtype
    if as_keys and isinstance(kind, pandas.IntervalDtype | pandas.PeriodDtype):
        raise TypeError(f"{argument} holds values of type {kind}; make them keys with .astype(str)")
    array = getattr(column, "array", column)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return Unwrapped(array.__arrow_array__())
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return _unwrap_times(array.tz_convert(None).to_numpy(), argument, zoned=True)
    if isinstance(dtype, pandas.CategoricalDtype):
        codes, categories = np.ascontiguousarray(array.codes), array.categories
        # A request cut from a large frame keeps all of that frame's categories.
        if as_keys and len(categories) <= len(codes):
            return Unwrapped(codes, codes < 0, categories)
        if len(categories) > 0:
            taken = _unwrap_pandas(pandas, categories.take(codes), argument, as_keys)
            return taken._replace(missing=codes < 0)
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biuf":
        values = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _unwrap_array(values, argument)._replace(missing=np.array(array.isna()))
    return _unwrap_array(np.asarray(array), argument)


def describe(value: object) -> tuple[str, object]:
    """What kind of scalar `value` is, and its value as a builtin. Times are in nanoseconds."""
    if isinstance(value, np.datetime64):
        return _describe_datetime64(value)
    if isinstance(value, np.floating):
        return ("builtin" if value.itemsize >= 8 else value.dtype.name), float(value)
    if isinstance(value, np.bool_):
        return "builtin", bool(value)
    if isinstance(value, (int, np.integer)) and not isinstance(value, np.timedelta64):
        return "builtin", int(value)
    if _is_missing_marker(value):
        return "builtin", None
    if isinstance(value, getattr(sys.modules.get("pyarrow"), "Scalar", ())):
        return "builtin", value.as_py()  # type: ignore[attr-defined]
    if isinstance(value, dt.date):
        return _describe_date(value)
    decimal: Any = sys.modules.get("decimal")
    if isinstance(value, numbers.Rational) or (decimal and isinstance(value, decimal.Decimal)):
        exact: Any = value
        is_whole = float(exact).is_integer() and exact == int(exact)
        return "builtin", int(exact) if is_whole else float(exact)
    return "other", None


def _is_missing_marker(value: object) -> bool:
    pandas, masked = sys.modules.get("pandas"), sys.modules.get("numpy.ma")
    if pandas is not None and (value is pandas.NA or value is pandas.NaT):
        return True
    return masked is not None and value is masked.masked


def _describe_datetime64(time: np.datetime64) -> tuple[str, int | None]:
    ticks, _, _, clock = _unwrap_times(np.array([time]), "a key")
    assert clock is not None
    return ("builtin", None) if ticks[0] == _NOT_A_TIME else ("date", int(ticks[0]) * clock[0])


def _describe_date(date: dt.date) -> tuple[str, int]:
    if not isinstance(date, dt.datetime):
        date = dt.datetime(date.year, date.month, date.day)
    offset = date.utcoffset()
    elapsed = dt.datetime.combine(date.date(), date.time()) - _EPOCH - (offset or dt.timedelta())
    nanoseconds = elapsed // _MICROSECOND * 1000 + getattr(date, "nanosecond", 0)
    return ("date" if offset is None else "instant"), nanoseconds


def microseconds(duration: object, argument: str) -> int | None:
    """The length of a timedelta of any library, or `None` if it is not one."""
    if isinstance(duration, np.timedelta64):
        if np.isnat(duration) or np.datetime_data(duration.dtype)[0] in ("Y", "M", "generic"):
            raise ValueError(f"{argument} must have a fixed length; got {duration!r}")
        return round(float(duration / np.timedelta64(1, "us")))
    if isinstance(duration, getattr(sys.modules.get("pyarrow"), "DurationScalar", ())):
        duration = duration.as_py()  # type: ignore[attr-defined]
    return duration // _MICROSECOND if isinstance(duration, dt.timedelta) else None


def column_names(frame: Any) -> list[Any] | None:
    """The names of a frame's columns, or `None` if it is not a frame."""
    if isinstance(frame, np.ndarray):
        return list(frame.dtype.names) if frame.dtype.names else None
    kind: type = type(frame)
    names = _lister(kind)
    return None if names is None else list(names(frame))


@functools.lru_cache(maxsize=64)
def _lister(kind: type) -> Callable[[Any], Any] | None:
    """What lists the columns of a frame of this type."""
    if issubclass(kind, Mapping):
        return iter
    if hasattr(kind, "collect"):
        raise TypeError(f"a lazy frame ({kind.__name__}) must be collected first")
    # The type is asked, since a pandas Series looks unknown attributes up among its rows.
    found = (name for name in ("column_names", "columns") if hasattr(kind, name))
    return next(map(operator.attrgetter, found), None)


def named_columns(frame: Any, wanted: Sequence[str] | None) -> dict[Any, Any] | None:
    """A frame's columns, or those that are `wanted`; `None` if it is not a frame."""
    names = column_names(frame)
    return None if names is None else columns_among(frame, names, wanted)


def columns_among(frame: Any, names: list[Any], wanted: Sequence[str] | None) -> dict[Any, Any]:
    """`named_columns` of a frame whose `names` are known."""
    names = [name for name in names if wanted is None or name in wanted]
    if len(set(names)) < len(names):
        raise ValueError(f"the frame has two columns of the same name among {names}")
    return {name: frame[name] for name in names}
