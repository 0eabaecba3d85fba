"""The published calibrators and `PerSegment`, against scikit-learn's nearest and against NumPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit
from sklearn.calibration import _SigmoidCalibration
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import truerate as tr
from benches import checks
from benches.data import FORMATS, Array, Log, Traits
from benches.job import SKLEARN, Job
from benches.run import Adapter, Run

SPEEDUP = 10
BIN_SIZE = 1000
MIN_POSITIVES = 100
NEGATIVE_RATE = 0.1
#: Predictions for float32 scores are rounded to float32.
ROUNDED = 1e-6

Predict = Callable[[Array], Array]
#: Takes scores and labels.
Fit = Callable[[Array, Array], Predict]


def _logit(score: Array) -> Array:
    """Several times as fast as SciPy's."""
    return np.log(score / (1 - score))


def _beta_features(score: Array) -> Array:
    return np.array([np.log(score), -np.log(1 - score)]).T


def _logistic(features: Callable[[Array], Array], solver: str) -> Fit:
    def fit(score: Array, label: Array) -> Predict:
        model = LogisticRegression(C=np.inf, solver=solver).fit(features(score), label)
        return lambda new: model.predict_proba(features(new))[:, 1]

    return fit


def _sigmoid(score: Array, label: Array) -> Predict:
    """What `CalibratedClassifierCV` fits, with Platt's smoothed labels."""
    model = _SigmoidCalibration().fit(_logit(score), label)
    return lambda new: model.predict(_logit(new))


def _isotonic(score: Array, label: Array) -> Predict:
    model = IsotonicRegression(y_min=1e-6, y_max=1 - 1e-6, out_of_bounds="clip").fit(score, label)
    return model.predict


def _numpy_prior(score: Array, label: Array) -> Predict:
    """Newton's method on the log of the rate."""
    odds, positives = score / (1 - score), int(label.sum())
    rate, step = positives / float(odds.sum()), 1.0
    while abs(step) > 1e-4:
        rates = rate * odds
        rates /= 1 + rates
        total = float(rates.sum())
        step = (positives - total) / (total - float(rates @ rates))
        rate *= float(np.exp(step))
    return partial(_numpy_correct, rate=rate)


def _numpy_correct(score: Array, rate: float = NEGATIVE_RATE) -> Array:
    return score / (score + (1 - score) / rate)


def _numpy_sir(score: Array, label: Array) -> Predict:
    """Sorts the scores and those of the positives, which is far faster than an argsort."""
    ordered = np.sort(score)
    starts = np.arange(max(len(score) // BIN_SIZE, 1)) * BIN_SIZE
    ends = np.append(starts[1:], len(score))
    positives = np.diff(
        np.sort(score[label == 1]).searchsorted(ordered[ends - 1], "right"), prepend=0
    )
    pools = isotonic_regression(positives / (ends - starts), weights=ends - starts)
    first, last = pools.blocks[:-1], pools.blocks[1:] - 1
    middles = (ordered[starts[first]] + ordered[ends[last] - 1]) / 2
    return partial(np.interp, xp=np.r_[0, middles, 1], fp=np.r_[0, pools.x[first].clip(1e-6), 1])


def _rival(fit: Fit) -> Adapter:
    return lambda log: Run(partial(fit, log.score, log.label), lambda f: f(log.holdout.score))


def _fit_job(kind: Any, rivals: dict[str, Fit]) -> Job:
    def ours(log: Log) -> Run:
        call = partial(kind().fit, log.score, log.label)
        return Run(call, lambda fitted: fitted.predict(log.holdout.score))

    return Job(
        f"{kind.__name__}.fit",
        ours,
        {name: _rival(fit) for name, fit in rivals.items()},
        {name: SPEEDUP for name in rivals if name.startswith(SKLEARN)},
        check=checks.as_good,
        tolerance=5e-3,
    )


def _codes(log: Log) -> Array:
    return (log.media * FORMATS + log.format).astype(np.uint16)


def _by_segment(log: Log) -> dict[int, Array]:
    """The rows of each segment. NumPy sorts 16-bit codes by radix."""
    codes = _codes(log)
    order = np.argsort(codes, kind="stable")
    return dict(enumerate(np.split(order, np.bincount(codes).cumsum()[:-1])))


def _fit_each(fit: Fit, log: Log) -> Callable[[Log], Array]:
    overall, own = fit(log.score, log.label), {}
    for code, rows in _by_segment(log).items():
        if (label := log.label[rows]).sum() >= MIN_POSITIVES:
            own[code] = fit(log.score[rows], label)

    def predict(new: Log) -> Array:
        rates = np.empty(new.rows)
        for code, rows in _by_segment(new).items():
            if len(rows):
                rates[rows] = own.get(code, overall)(new.score[rows])
        return rates

    return predict


def _per_segment_job(calibrator: Any, fit: Fit) -> Job:
    def ours(log: Log) -> Run:
        call = partial(tr.PerSegment(calibrator).fit, log.score, log.label, segments=log.segments)
        return Run(call, lambda fitted: fitted.predict(log.holdout.score, log.holdout.segments))

    return Job(
        f"PerSegment_{type(calibrator).__name__}.fit",
        ours,
        {SKLEARN: lambda log: Run(partial(_fit_each, fit, log), lambda f: f(log.holdout))},
        {SKLEARN: SPEEDUP},
        Traits(media=250),
        reads=("label", "score", "media", "format"),
        check=checks.as_good,
        tolerance=5e-3,
    )


def _fitted(kind: Any, log: Log) -> Any:
    return kind().fit(log.training.score, log.training.label)


def _numpy_line(fitted: Any, features: Callable[[Array], list[Array]], count: int) -> Predict:
    """The same formula, with coefficients solved from a few predictions."""
    probes = np.linspace(0.1, 0.9, count + 1)
    design = np.column_stack([*features(probes), np.ones(count + 1)])
    *slopes, level = (-np.linalg.solve(design, _logit(fitted.predict(probes)))).tolist()

    def predict(score: Array) -> Array:
        terms = (slope * x for slope, x in zip(slopes, features(score), strict=True))
        return 1 / (1 + np.exp(sum(terms, level)))

    return predict


def _numpy_curve(fitted: Any, in_logits: bool) -> Predict:
    """A hundred knots, which is ILPS's number and fewer than SIR's on a long log."""
    scores = expit(np.linspace(-9, 3, 100))
    if not in_logits:
        return partial(np.interp, xp=scores, fp=fitted.predict(scores))
    knots, heights = _logit(scores), -_logit(fitted.predict(scores))
    return lambda score: 1 / (1 + np.exp(np.interp(_logit(score), knots, heights)))


def _predict_job(kind: Any, imitate: Callable[[Any], Predict], tolerance: float) -> Job:
    return Job(
        f"{type(kind()).__name__}.predict",
        lambda log: Run(partial(_fitted(kind, log).predict, log.score)),
        {"numpy": lambda log: Run(partial(imitate(_fitted(kind, log)), log.score))},
        reads=("score",),
        tolerance=tolerance,
    )


def _per_segment_predict(log: Log) -> Run:
    past, calibrator = log.training, tr.PerSegment(tr.Isotonic(y_min=1e-6, y_max=1 - 1e-6))
    calibrator.fit(past.score, past.label, segments=past.segments)
    return Run(partial(calibrator.predict, log.score, log.segments))


def _interpolated(score: Array, label: Array) -> Predict:
    model = IsotonicRegression(y_min=1e-6, y_max=1 - 1e-6).fit(score.astype(np.float64), label)
    return partial(np.interp, xp=model.X_thresholds_, fp=model.y_thresholds_)


def _logit_column(score: Array) -> Array:
    return _logit(score)[:, None]


LINE = _logistic(_logit_column, "lbfgs")
LINES = {SKLEARN: LINE, "sklearn_newton": _logistic(_logit_column, "newton-cholesky")}
JOBS = [
    _fit_job(tr.Platt, {**LINES, "sklearn_sigmoid": _sigmoid}),
    _fit_job(
        tr.Beta,
        {
            SKLEARN: _logistic(_beta_features, "lbfgs"),
            "sklearn_newton": _logistic(_beta_features, "newton-cholesky"),
        },
    ),
    _fit_job(tr.PriorCorrection, {"numpy": _numpy_prior, **LINES}),
    _fit_job(tr.SIR, {SKLEARN: _isotonic, "numpy": _numpy_sir}),
    _fit_job(tr.ILPS, {SKLEARN: _isotonic}),
    _per_segment_job(tr.Platt(), LINE),
    _per_segment_job(tr.Isotonic(y_min=1e-6, y_max=1 - 1e-6), _isotonic),
    _predict_job(tr.Platt, lambda f: _numpy_line(f, lambda p: [_logit(p)], 1), ROUNDED),
    _predict_job(
        tr.Beta, lambda f: _numpy_line(f, lambda p: [np.log(p), np.log(1 - p)], 2), ROUNDED
    ),
    _predict_job(partial(tr.PriorCorrection, NEGATIVE_RATE), lambda _: _numpy_correct, ROUNDED),
    _predict_job(tr.SIR, partial(_numpy_curve, in_logits=False), 2e-2),
    _predict_job(tr.ILPS, partial(_numpy_curve, in_logits=True), 2e-2),
    Job(
        "PerSegment_Isotonic.predict",
        _per_segment_predict,
        {"numpy": lambda log: Run(partial(_fit_each(_interpolated, log.training), log))},
        traits=Traits(media=250),
        reads=("score", "media", "format"),
        tolerance=ROUNDED,
    ),
]
