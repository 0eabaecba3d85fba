"""The calibration curve, and the sigmoid fit inside `CalibratedClassifierCV`."""

import math
import warnings
from functools import lru_cache

import numpy as np
from sklearn import calibration
from sklearn.exceptions import ConvergenceWarning

from .. import _native
from .._types import Column
from ._handover import SERIES, falls_back_to, require
from ._inputs import (
    Array,
    Label,
    as_labels,
    as_numbers,
    as_weights,
    flat,
    indicator,
    is_one_of,
)


@lru_cache(maxsize=16)
def _cuts(n_bins: int, by_rank: bool) -> Array:
    """The inner edges, or their shares of the rows. A score on an edge makes the last bit matter,
    so these round as scikit-learn's do, which for quantiles go through percentages."""
    cuts = np.linspace(0, 1, n_bins + 1)[1:-1]
    return cuts * 100 / 100 if by_rank else cuts


@falls_back_to(calibration.calibration_curve)
def calibration_curve(
    y_true: Column,
    y_prob: Column,
    *,
    pos_label: Label | None = None,
    n_bins: int | str = 5,
    strategy: str = "uniform",
) -> tuple[Array, Array]:
    """`sklearn.calibration.calibration_curve`: observed and predicted rates in the occupied bins.

    >>> calibration_curve([0, 1, 1], [0.25, 0.5, 1], n_bins=2, strategy="uniform")
    (array([0.5, 1. ]), array([0.375, 1.   ]))
    """
    require(is_one_of(strategy, "uniform", "quantile"))
    scores, by_rank = flat(as_numbers(y_prob)), strategy == "quantile"
    require(scores.dtype.kind == "f" and scores.itemsize >= 4)
    if SERIES >= (1, 10) and is_one_of(n_bins, "cube_root"):
        n_bins = math.ceil(len(scores) ** (1 / 3))
    require(isinstance(n_bins, int | np.integer) and n_bins is not True and n_bins >= 1)
    positives = indicator(*as_labels(y_true), pos_label)
    return _native.calibration_curve(positives, scores, _cuts(int(n_bins), by_rank), by_rank)


def sigmoid_calibration(
    predictions: Column,
    y: Column,
    sample_weight: Column | None = None,
    max_abs_prediction_threshold: float = 30,
) -> tuple[np.float64, np.float64]:
    """The a and b of Platt's curve 1 / (1 + exp(a x + b)). Scores of any size are rescaled, so the
    threshold is not used."""
    scores, positives = flat(as_numbers(predictions)), flat(as_numbers(y)) > 0
    slope, intercept, converged = _native.fit_sigmoid(scores, positives, as_weights(sample_weight))
    if not converged:
        warnings.warn(
            "the sigmoid fit stopped before it converged", ConvergenceWarning, stacklevel=2
        )
    return np.float64(-slope), np.float64(-intercept)
