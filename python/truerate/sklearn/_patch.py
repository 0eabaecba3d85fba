"""Putting the drop-ins inside scikit-learn, and taking them out again."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import sklearn
from sklearn import calibration, isotonic, metrics

from ._calibration import calibration_curve, sigmoid_calibration
from ._handover import SERIES, falls_back_to
from ._isotonic import IsotonicRegression, isotonic_regression
from ._metrics import METRICS

# The release series whose own tests pass with its private names patched.
TESTED_SERIES = ((1, 9), (1, 10))


class UntestedVersionWarning(UserWarning):
    """The patch left scikit-learn's private names alone, since it does not know this version."""


class _Binding(NamedTuple):
    owner: object
    name: str
    value: Any


_lock = threading.RLock()
# What the patch replaced; empty while it is off.
_originals: list[_Binding] = []


def _public_bindings() -> Iterator[_Binding]:
    for name, function in METRICS.items():
        yield _Binding(metrics, name, function)
    yield _Binding(calibration, "calibration_curve", calibration_curve)
    yield _Binding(isotonic, "isotonic_regression", isotonic_regression)
    # The class keeps its identity, so earlier imports are reached and pickles stay the same.
    for name in ("fit", "predict", "transform"):
        yield _Binding(isotonic.IsotonicRegression, name, vars(IsotonicRegression)[name])


def _private_bindings() -> Iterator[_Binding]:
    fit = falls_back_to(calibration._sigmoid_calibration)(sigmoid_calibration)
    yield _Binding(calibration, "_sigmoid_calibration", fit)
    for scorer in sys.modules["sklearn.metrics._scorer"]._SCORERS.values():
        name = scorer._score_func.__name__
        if name in METRICS and scorer._score_func is getattr(metrics, name):
            yield _Binding(scorer, "_score_func", METRICS[name].stand_in())
    for display in (metrics.RocCurveDisplay, metrics.PrecisionRecallDisplay):
        module = sys.modules[display.__module__]
        for name in METRICS.keys() & vars(module).keys():
            yield _Binding(module, name, METRICS[name])


def patch() -> None:
    """Make scikit-learn use the drop-ins, in every thread of this process, until `unpatch`.

    A function that was imported from scikit-learn before this call stays scikit-learn's own.
    """
    with _lock:
        if _originals:
            return
        bindings = list(_public_bindings())
        if SERIES in TESTED_SERIES:
            bindings += _private_bindings()
        else:
            warnings.warn(
                f"truerate has not been tested with scikit-learn {sklearn.__version__}, so it "
                "patches only public names; string scorers, the ROC and precision-recall displays "
                "and sigmoid calibration are left as they are",
                UntestedVersionWarning,
                stacklevel=2,
            )
        for owner, name, value in bindings:
            _originals.append(_Binding(owner, name, vars(owner)[name]))
            setattr(owner, name, value)


def unpatch() -> None:
    """Give scikit-learn back everything that `patch` replaced."""
    with _lock:
        while _originals:
            setattr(*_originals.pop())


@contextmanager
def patched() -> Iterator[None]:
    """`patch` for the length of a block. If the patch was already on, it stays on.

    >>> import sklearn.metrics
    >>> with patched():
    ...     print(sklearn.metrics.roc_auc_score)
    <function truerate.sklearn.roc_auc_score>
    """
    with _lock:
        was_on = bool(_originals)
        patch()
    try:
        yield
    finally:
        if not was_on:
            unpatch()
