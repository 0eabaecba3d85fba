"""Ways to hold the numbers of a one-dimensional NumPy array."""

import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa

from .optional import pl


def unaligned(values):
    buffer = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype)
    buffer[:] = values
    return buffer


def packed_field(values):
    records = np.zeros(len(values), [("pad", np.uint8), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


def readonly(values):
    return np.frombuffer(values.tobytes(), values.dtype)


def memory_map(values):
    with tempfile.TemporaryFile() as file:
        values.tofile(file)
        file.flush()
        return np.memmap(file, values.dtype, mode="r")


def arrow_chunks(values, positions=None):
    """By default in uneven chunks, one of them empty."""
    if positions is None:
        positions = [1, len(values) // 3, len(values) // 3]
    kind = pa.array(values[:1]).type
    return pa.chunked_array([pa.array(chunk, kind) for chunk in np.split(values, positions)])


def arrow_slice(values):
    """An offset that is no multiple of eight, with the nulls just outside the slice."""
    return pa.array([None] * 3 + values.tolist() + [None])[3:-1]


def polars_chunks(values):
    return pl.concat([pl.Series(chunk) for chunk in np.array_split(values, 3)], rechunk=False)


class ArrowArrayOnly:
    """A column of some other library, known only by Arrow's PyCapsule interface."""

    def __init__(self, values):
        self._array = pa.array(values)

    def __arrow_c_array__(self, requested_schema=None):
        return self._array.__arrow_c_array__(requested_schema)


class ArrowStreamOnly:
    def __init__(self, values):
        self._chunks = arrow_chunks(values)

    def __arrow_c_stream__(self, requested_schema=None):
        return self._chunks.__arrow_c_stream__(requested_schema)


class Tensor:
    """What a CPU tensor offers: the array protocol and DLPack."""

    def __init__(self, values):
        self._values = values

    def __array__(self, dtype=None, copy=None):
        return np.array(self._values, dtype=dtype, copy=copy)

    def __dlpack__(self, **options):
        return self._values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._values.__dlpack_device__()


CONTAINERS = {
    "list": lambda values: values.tolist(),
    "tuple": lambda values: tuple(values.tolist()),
    "numpy_scalars": list,
    "objects": lambda values: values.astype(object),
    "strided": lambda values: np.repeat(values, 3)[::3],
    "reversed": lambda values: values[::-1].copy()[::-1],
    "unaligned": unaligned,
    "packed_field": packed_field,
    "byteswapped": lambda values: values.astype(values.dtype.newbyteorder()),
    "readonly": readonly,
    "column_vector": lambda values: values.reshape(-1, 1),
    "memory_map": memory_map,
    "nothing_masked": lambda values: np.ma.array(values, mask=False),
    "tensor": Tensor,
    "pandas": lambda values: pd.Series(values, index=np.argsort(values)[::-1]),
    "pandas_index": pd.Index,
    "pandas_nullable": lambda values: pd.Series(pd.array(values)),
    "pandas_arrow": lambda values: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values))),
    "polars": pl.Series,
    "polars_chunks": polars_chunks,
    "arrow": pa.array,
    "arrow_slice": arrow_slice,
    "arrow_chunks": arrow_chunks,
    "arrow_array_capsule": ArrowArrayOnly,
    "arrow_stream_capsule": ArrowStreamOnly,
}

# Each takes a dict of NumPy columns.
FRAMES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "structured": lambda data: np.rec.fromarrays(list(data.values()), names=list(data)).view(
        np.ndarray
    ),
}
