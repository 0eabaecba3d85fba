"""scikit-learn's arguments as the kernels' columns. Anything unusual raises `Unhandled`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.utils import check_array

from .. import _native
from .._types import Column
from ._handover import Unhandled, require

Array: TypeAlias = NDArray[Any]
Label: TypeAlias = int | float | str
# The lesser and the greater label, which are equal if there is only one.
Classes: TypeAlias = tuple[int, int] | tuple[str, str]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
NUMBER = (int, float, np.integer, np.floating)
FLAG = (bool, np.bool_)


def as_array(value: Column) -> Array:
    if type(value) is not np.ndarray:
        is_masked = isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value)
        require(not (is_masked or isinstance(value, np.matrix)))
        # Under dispatch, a result must come in the namespace of its input.
        require(isinstance(value, list) or not get_config()["array_api_dispatch"])
        require(not type(value).__name__.startswith("Sparse"))
        quick = _native.array_of_builtins(value) if type(value) is list else None
        value = np.asarray(value) if quick is None else quick
    if value.ndim == 0 or value.size == 0:
        raise Unhandled
    array: Array = value
    return array


def as_numbers(value: Column) -> Array:
    array = as_array(value)
    if array.dtype.kind not in "fiub" or array.itemsize > 8:
        raise Unhandled
    return array


def as_floats(value: Column) -> Array:
    """Numbers that are narrow floats only where scikit-learn would keep them so."""
    array = as_numbers(value)
    if array.dtype.kind != "f" or array.dtype is FLOAT64:
        return array
    if not isinstance(getattr(value, "dtype", None), np.dtype):
        # Which other containers keep their type is scikit-learn's to say.
        array = check_array(value, ensure_2d=False, dtype=[np.float64, np.float32, np.float16])
    return array if array.dtype.isnative else array.astype(np.float64)


def flat(array: Array) -> Array:
    """One value for each row, from a vector or a single column."""
    if array.ndim == 1:
        return array
    require(array.shape[1:] == (1,))
    return array[:, 0]


def as_weights(sample_weight: Column | None) -> Array | None:
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight)
    require(weights.ndim == 1)
    return weights


def as_labels(y_true: Column) -> tuple[Array, Classes]:
    """The labels, which must name one or two classes, and those."""
    labels = flat(as_array(y_true))
    if labels.dtype.kind in "UO":
        return labels, _text_classes(labels)
    if labels.dtype.kind not in "fiub" or (classes := _native.two_classes(labels)) is None:
        raise Unhandled
    return labels, classes


def _text_classes(labels: Array) -> tuple[str, str]:
    first = labels[0]
    require(isinstance(first, str))
    is_first = labels == first
    second = labels[is_first.argmin()]
    require(isinstance(second, str) and (is_first | (labels == second)).all())
    return min(first, second), max(first, second)


def has_default_positive(classes: Classes) -> bool:
    """Whether 1 is the positive label without being named."""
    return classes in ((0, 1), (-1, 1), (0, 0), (1, 1), (-1, -1))


def indicator(labels: Array, classes: Classes, pos_label: object) -> Array:
    """1 for each positive row and 0 for each other; `labels` itself if it is that already."""
    if pos_label is None:
        require(has_default_positive(classes))
        pos_label = 1
    elif not isinstance(pos_label, str if isinstance(classes[0], str) else (NUMBER, FLAG)):
        raise Unhandled
    if pos_label == 1 and classes in ((0, 1), (0, 0), (1, 1)):
        return labels
    positives: Array = labels == pos_label
    return positives


def is_one_of(value: object, *choices: str) -> bool:
    return isinstance(value, str) and value in choices
