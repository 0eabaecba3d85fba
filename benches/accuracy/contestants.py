"""Every calibrator in the contest, as a function from a task to its test rows' rates."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from scipy.special import expit, logit
from sklearn.calibration import _SigmoidCalibration
from sklearn.isotonic import IsotonicRegression

import truerate as tr
from benches.accuracy.boosting import default_mcgrad, searched_lightgbm
from benches.accuracy.task import Task
from benches.data import Array

#: Given to every calibrator that takes them, where a task has times.
HALF_LIVES = {"half_life": "24h", "fast_half_life": "3h"}


@dataclass(frozen=True)
class Contestant:
    name: str
    predict: Callable[[Task], Array]
    is_single_curve: bool = False
    #: Slow, and not changed by any change of ours, so that its rates are worth keeping.
    is_cached: bool = False


def _curve(name: str, new: Callable[[], Any]) -> Contestant:
    def predict(task: Task) -> Array:
        return new().fit(task.fit.score, task.fit.label).predict(task.test.score)

    return Contestant(name, predict, is_single_curve=True)


def _segmented(name: str, new: Callable[[], Any]) -> Contestant:
    def predict(task: Task) -> Array:
        calibrator, rows, options = new(), task.fit, {}
        if rows.time is not None and "half_life" in calibrator.get_params():
            calibrator.set_params(**HALF_LIVES)
            options = {"time": rows.time}
        calibrator.fit(rows.score, rows.label, segments=rows.fields, **options)
        return calibrator.predict(task.test.score, task.test.fields)

    return Contestant(name, predict)


def _network(name: str) -> Contestant:
    """AdaCalib's curves are by the first field, as by default."""
    return _segmented(name, lambda: getattr(tr.torch, name)())


def _streaming(task: Task) -> Array:
    rows = task.fit
    half_life = None if rows.time is None else HALF_LIVES["fast_half_life"]
    stream = tr.StreamingIsotonic(half_life=half_life).fit(rows.score, rows.label, time=rows.time)
    return stream.predict(task.test.score)


def _sklearn_sigmoid(task: Task) -> Array:
    """On the logit, where it does far better than on the probability."""
    fitted = _SigmoidCalibration().fit(logit(task.fit.score.astype(float)), task.fit.label)
    return expit(-fitted.a_ * logit(task.test.score.astype(float)) - fitted.b_)


def _sklearn_isotonic(task: Task) -> Array:
    fitted = IsotonicRegression(out_of_bounds="clip").fit(task.fit.score, task.fit.label)
    return fitted.predict(task.test.score)


OURS = _segmented("SegmentCalibrator", lambda: tr.SegmentCalibrator())
RIVALS = [
    Contestant("no calibration", lambda task: task.test.score, is_single_curve=True),
    _curve("PriorCorrection", lambda: tr.PriorCorrection()),
    _curve("Platt", lambda: tr.Platt()),
    _curve("Beta", lambda: tr.Beta()),
    _curve("ILPS", lambda: tr.ILPS()),
    _curve("SIR", lambda: tr.SIR()),
    _curve("Isotonic", lambda: tr.Isotonic()),
    Contestant("StreamingIsotonic", _streaming, is_single_curve=True),
    _curve("SmoothIsotonic", lambda: tr.SmoothIsotonic()),
    Contestant("scikit-learn sigmoid", _sklearn_sigmoid, is_single_curve=True, is_cached=True),
    Contestant("scikit-learn isotonic", _sklearn_isotonic, is_single_curve=True, is_cached=True),
    _segmented("PerSegment(Platt)", lambda: tr.PerSegment(tr.Platt())),
    _segmented("PerSegment(Isotonic)", lambda: tr.PerSegment(tr.Isotonic())),
    _segmented("BayesSIR", lambda: tr.BayesSIR()),
    *map(_network, ["NeuralCalibration", "AdaCalib"] if find_spec("torch") else []),
    Contestant("LightGBM", searched_lightgbm, is_cached=True),
    *([Contestant("MCGrad", default_mcgrad, is_cached=True)] if find_spec("mcgrad") else []),
]
