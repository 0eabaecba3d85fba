"""The ROC and precision-recall curves and their areas.

Where one class has no weight, scikit-learn gets the call, for its warnings and stand-in values.
"""

import math
from typing import TypeAlias

import numpy as np
from sklearn import metrics
from sklearn.utils import column_or_1d

from .. import _native
from .._types import Column
from ._handover import Unhandled, falls_back_to, require
from ._inputs import (
    FLAG,
    NUMBER,
    Array,
    Label,
    as_labels,
    as_numbers,
    as_weights,
    flat,
    indicator,
    is_one_of,
)

Curve: TypeAlias = tuple[Array, Array, Array]


def _is_average(average: object) -> bool:
    """With two classes every valid `average` gives the same result."""
    return average is None or is_one_of(average, "macro", "micro", "weighted", "samples")


def _rows(
    y_true: Column, y_score: Column, sample_weight: Column | None, pos_label: Label | None
) -> tuple[Array, Array, Array | None]:
    positives = indicator(*as_labels(y_true), pos_label)
    return positives, flat(as_numbers(y_score)), as_weights(sample_weight)


def _defined(area: float) -> float:
    if math.isnan(area):
        raise Unhandled
    return area


@falls_back_to(metrics.roc_auc_score)
def roc_auc_score(
    y_true: Column,
    y_score: Column,
    *,
    average: str | None = "macro",
    sample_weight: Column | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Column | None = None,
) -> float | Array:
    """`sklearn.metrics.roc_auc_score`. The greater of two labels is the positive one.

    >>> roc_auc_score([0, 1, 0, 1], [0.2, 0.3, 0.4, 0.9])
    0.75
    """
    require(_is_average(average) and is_one_of(multi_class, "raise", "ovr", "ovo"))
    require(labels is None or isinstance(labels, list | tuple | np.ndarray))
    require(max_fpr is None or isinstance(max_fpr, NUMBER))
    scores, weights = flat(as_numbers(y_score)), as_weights(sample_weight)
    given, classes = as_labels(y_true)
    positives = indicator(given, classes, classes[1])
    if max_fpr is None or max_fpr == 1:
        return _defined(_native.auc(positives, scores, weights))
    return _defined(_native.partial_auc(positives, scores, weights, max_fpr))


@falls_back_to(metrics.average_precision_score)
def average_precision_score(
    y_true: Column,
    y_score: Column,
    *,
    average: str | None = "macro",
    pos_label: Label = 1,
    sample_weight: Column | None = None,
) -> float | Array:
    """`sklearn.metrics.average_precision_score`: the mean precision at the positives' scores.

    >>> average_precision_score([1, 0, 0, 1], [0.2, 0.3, 0.4, 0.9])
    0.75
    """
    require(_is_average(average) and pos_label is not None)
    return _defined(_native.average_precision(*_rows(y_true, y_score, sample_weight, pos_label)))


@falls_back_to(metrics.roc_curve)
def roc_curve(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Label | None = None,
    sample_weight: Column | None = None,
    drop_intermediate: bool = True,
) -> Curve:
    """`sklearn.metrics.roc_curve`: false and true positive rates, by falling threshold.

    >>> [values.tolist() for values in roc_curve([0, 1], [0.2, 0.9])]
    [[0.0, 0.0, 1.0], [0.0, 1.0, 1.0], [inf, 0.9, 0.2]]
    """
    require(isinstance(drop_intermediate, FLAG))
    curve = _native.roc_curve(*_rows(y_true, y_score, sample_weight, pos_label), drop_intermediate)
    if curve is None:
        raise Unhandled
    return curve


@falls_back_to(metrics.precision_recall_curve)
def precision_recall_curve(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Label | None = None,
    sample_weight: Column | None = None,
    drop_intermediate: bool = False,
) -> Curve:
    """`sklearn.metrics.precision_recall_curve`: precision and recall, by rising threshold.

    >>> [values.tolist() for values in precision_recall_curve([0, 1], [0.2, 0.9])]
    [[0.5, 1.0, 1.0], [1.0, 1.0, 0.0], [0.2, 0.9]]
    """
    require(isinstance(drop_intermediate, FLAG))
    positives, scores, weights = _rows(y_true, y_score, sample_weight, pos_label)
    curve = _native.precision_recall_curve(positives, scores, weights, drop_intermediate)
    if curve is None:
        raise Unhandled
    recall, precision, thresholds = curve
    # A container with types of its own, such as pandas' nullable ones, may be read as another type.
    has_own_type = not isinstance(getattr(y_score, "dtype", scores.dtype), np.dtype)
    dtype = column_or_1d(y_score).dtype if has_own_type else scores.dtype
    return precision, recall, thresholds.astype(dtype, copy=False)
