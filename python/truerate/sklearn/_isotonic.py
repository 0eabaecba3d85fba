"""Isotonic regression, as a function and as an estimator."""

import math
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.interpolate import interp1d
from sklearn import isotonic

from .. import _native
from .._types import Column
from ._handover import falls_back_to, require
from ._inputs import (
    FLAG,
    FLOAT32,
    FLOAT64,
    NUMBER,
    Array,
    as_array,
    as_floats,
    as_numbers,
    as_weights,
    flat,
    is_one_of,
)

Base = isotonic.IsotonicRegression

# The model of each `f_`, beside what it was made from. Kept outside the estimators, these leave
# their attributes and pickles exactly scikit-learn's.
_MODELS: WeakKeyDictionary[Any, tuple[object, _native.Model]] = WeakKeyDictionary()


def _bound(value: float | None, default: float) -> float:
    if value is None:
        return default
    require(isinstance(value, NUMBER) and not math.isnan(value))
    return value


def _float_type(values: Array) -> np.dtype[Any]:
    return FLOAT32 if values.dtype == FLOAT32 else FLOAT64


def _vector_of(dtype: np.dtype[Any], values: Column) -> Array:
    """Numbers as `dtype` holds them. Integers, labels above all, are spared the copy."""
    vector = as_array(values)
    require(vector.ndim == 1 and vector.dtype.kind in "fiubO")
    return vector.astype(dtype, copy=False) if vector.dtype.kind in "fO" else vector


@falls_back_to(isotonic.isotonic_regression)
def isotonic_regression(
    y: Column,
    *,
    sample_weight: Column | None = None,
    y_min: float | None = None,
    y_max: float | None = None,
    increasing: bool = True,
) -> Array:
    """`sklearn.isotonic.isotonic_regression`: the monotone sequence that is nearest to `y`.

    >>> isotonic_regression([1, 3, 2, 4], y_max=3).tolist()
    [1.0, 2.5, 2.5, 3.0]
    """
    values, weights = as_floats(y), as_weights(sample_weight)
    require(isinstance(increasing, FLAG))
    require(weights is None or weights.min() > 0)
    fitted = _native.pava(_vector_of(_float_type(values), values), weights, increasing)
    if y_min is not None or y_max is not None:
        fitted.clip(_bound(y_min, -math.inf), _bound(y_max, math.inf), out=fitted)
    return fitted


def _require_known_class(estimator: object) -> None:
    """Under a patch, other subclasses of scikit-learn's get here too. They may override private
    steps that the kernels would skip."""
    require(type(estimator) is Base or isinstance(estimator, IsotonicRegression))


def _model(estimator: Any) -> _native.Model:
    """The model that equals the estimator's `f_`, which its user may have replaced."""
    curve = getattr(estimator, "f_", None)
    require(type(curve) is interp1d)
    assert curve is not None
    policy = "raise" if curve.bounds_error else "nan"
    policy = "clip" if estimator.out_of_bounds == "clip" else policy
    ends = [getattr(estimator, name, None) for name in ("X_min_", "X_max_")]
    require(ends == [curve.x[0], curve.x[-1]] and hasattr(estimator, "X_thresholds_"))
    fill = curve.fill_value
    require(getattr(curve, "_kind", None) == "linear" and np.ndim(fill) == 0 and fill != fill)
    # The knots can be edited in place, so the cached model is known by their contents.
    contents = policy, curve.x.tobytes(), curve.y.tobytes()
    cached = _MODELS.get(curve)
    if cached is None or cached[0] != contents:
        cached = _MODELS[curve] = contents, _native.model_of_knots(curve.x, curve.y, policy)
    return cached[1]


def _interpolate(estimator: Any, scores: Column) -> Array:
    _require_known_class(estimator)
    model, values = _model(estimator), flat(as_numbers(scores))
    return model.predict(values.astype(estimator.X_thresholds_.dtype, copy=False), None)


class IsotonicRegression(Base):  # type: ignore[misc, valid-type]
    """`sklearn.isotonic.IsotonicRegression`, except that only equal scores are tied and sums are
    float64.

    >>> IsotonicRegression().fit([1, 2, 3, 4], [0, 1, 0, 1]).predict([1, 2.5, 9]).tolist()
    [0.0, 0.5, nan]
    """

    # A patch puts these methods on the base class, so they use neither `super` nor each other.

    @falls_back_to(Base.fit)
    def fit(self, X: Column, y: Column, sample_weight: Column | None = None) -> Self:
        """Fit `y` as a monotone function of `X`, which is a vector or a single column."""
        _require_known_class(self)
        require(is_one_of(self.out_of_bounds, "nan", "clip", "raise"))
        bounds = _bound(self.y_min, -math.inf), _bound(self.y_max, math.inf)
        scores = flat(as_floats(X))
        dtype = _float_type(scores)
        scores, targets = scores.astype(dtype, copy=False), _vector_of(dtype, y)
        weights = None if sample_weight is None else _vector_of(dtype, sample_weight)
        increasing = self.increasing
        if not isinstance(increasing, FLAG):
            require(is_one_of(increasing, "auto"))
            increasing = isotonic.check_increasing(scores, targets)

        knots, levels = _native.isotonic_knots(scores, targets, weights, increasing, *bounds)
        self.increasing_ = increasing
        self.X_min_, self.X_max_ = knots[0], knots[-1]
        self.X_thresholds_, self.y_thresholds_ = knots, levels
        if len(knots) == 1:
            self.f_ = lambda scores: np.full(np.shape(scores), levels[0])
        else:
            raises = self.out_of_bounds == "raise"
            self.f_ = interp1d(knots, levels, bounds_error=raises, assume_sorted=True)
        return self

    @falls_back_to(Base.predict)
    def predict(self, T: Column) -> Array:
        """The fitted curve at `T`, in the type of the fitted scores."""
        return _interpolate(self, T)

    @falls_back_to(Base.transform)
    def transform(self, T: Column) -> Array:
        """`predict`, in the container that `set_output` chose."""
        return _interpolate(self, T)
