"""Log loss and the Brier score of two classes."""

import math

import numpy as np
from sklearn import metrics

from .. import _native
from .._types import Column
from ._handover import falls_back_to, require
from ._inputs import (
    FLAG,
    FLOAT32,
    FLOAT64,
    Array,
    Label,
    as_floats,
    as_labels,
    as_weights,
    flat,
    has_default_positive,
    indicator,
    is_one_of,
)

_EPSILON = {dtype: float(np.finfo(dtype).eps) for dtype in (FLOAT32, FLOAT64)}


def _probabilities(y_proba: Column) -> tuple[Array, float]:
    """The probabilities, and the machine epsilon of the type that scikit-learn would use."""
    probabilities = as_floats(y_proba)
    dtype = probabilities.dtype if probabilities.dtype.kind == "f" else FLOAT64
    require(dtype in _EPSILON)
    return probabilities, _EPSILON[dtype]


def _in_greater_class(y_true: Column, labels: Column | None) -> Array:
    """Which rows are of the greater of two classes, which `labels` may list in order."""
    given, present = as_labels(y_true)
    classes = present
    if labels is not None:
        classes = as_labels(labels)[1]
        require(np.asarray(labels).tolist() == list(classes) and set(present) <= set(classes))
    require(classes[0] != classes[1])
    return indicator(given, present, classes[1])


def _own_and_other(positives: Array, pairs: Array, epsilon: float) -> tuple[Array, Array]:
    """Each row's probability of its own class and of the other, from a column for each class."""
    require(pairs.shape == (len(positives), 2))
    # Half of what scikit-learn allows, so that it alone judges the rows near its limit.
    return _native.split_by_label(positives, pairs.ravel(), math.sqrt(epsilon) / 2)


@falls_back_to(metrics.log_loss)
def log_loss(
    y_true: Column,
    y_proba: Column = None,
    *,
    normalize: bool = True,
    sample_weight: Column | None = None,
    labels: Column | None = None,
    y_pred: Column = "deprecated",
) -> float:
    """`sklearn.metrics.log_loss`. Probabilities are clipped at their type's machine epsilon.

    >>> round(log_loss(["skip", "click"], [[0.5, 0.5], [0.5, 0.5]]), 4)
    0.6931
    """
    require(isinstance(normalize, FLAG) and is_one_of(y_pred, "deprecated"))
    (probabilities, epsilon), weights = _probabilities(y_proba), as_weights(sample_weight)
    positives = _in_greater_class(y_true, labels)
    if probabilities.shape[1:] == (2,):
        probabilities, _ = _own_and_other(positives, probabilities, epsilon)
        positives = np.ones(len(positives), dtype=bool)
    mean = _native.log_loss(positives, flat(probabilities), weights, epsilon)
    if normalize:
        return mean
    return mean * (len(positives) if weights is None else float(weights.sum(dtype=np.float64)))


@falls_back_to(metrics.brier_score_loss)
def brier_score_loss(
    y_true: Column,
    y_proba: Column,
    *,
    sample_weight: Column | None = None,
    pos_label: Label | None = None,
    labels: Column | None = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """`sklearn.metrics.brier_score_loss`: for two classes, the mean squared error.

    >>> brier_score_loss([0, 1], [0.5, 1.0])
    0.125
    """
    require(isinstance(scale_by_half, FLAG) or is_one_of(scale_by_half, "auto"))
    (probabilities, epsilon), weights = _probabilities(y_proba), as_weights(sample_weight)
    if probabilities.shape[1:] == (2,):
        require(pos_label is None or isinstance(pos_label, Label))
        own, other = _own_and_other(_in_greater_class(y_true, labels), probabilities, epsilon)
        ones = np.ones(len(own), dtype=bool)
        error = (_native.brier(ones, own, weights) + _native.brier(~ones, other, weights)) / 2
    else:
        require(labels is None or isinstance(labels, list | tuple | np.ndarray))
        given, classes = as_labels(y_true)
        if pos_label is None and not (has_default_positive(classes) or isinstance(classes[1], str)):
            pos_label = classes[1]
        error = _native.brier(indicator(given, classes, pos_label), flat(probabilities), weights)
    return error if scale_by_half else 2 * error
