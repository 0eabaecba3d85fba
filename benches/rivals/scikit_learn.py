"""scikit-learn, called as its documentation shows."""

from functools import partial

import numpy as np
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression, isotonic_regression

from benches.data import Array, Log
from benches.rivals.numpy import BINS, entropy
from benches.run import Adapter, Run


def _metric(name: str) -> Adapter:
    function = getattr(metrics, name)
    return lambda log: Run(partial(function, log.label, log.score, sample_weight=log.weight))


auc = _metric("roc_auc_score")
log_loss = _metric("log_loss")
brier = _metric("brier_score_loss")


def normalized_entropy(log: Log) -> Run:
    loss = log_loss(log).call
    return Run(lambda: loss() / entropy(log.label.mean()))


def ece(log: Log, strategy: str) -> Run:
    """`calibration_curve` takes no weights and returns no counts: those are found untimed."""

    def answer(curve: tuple[Array, Array]) -> float:
        edges = np.linspace(0, 1, BINS + 1)
        if strategy == "quantile":
            edges = np.quantile(log.score, edges)
        rows = np.bincount(edges[1:-1].searchsorted(log.score))
        return np.average(np.abs(curve[0] - curve[1]), weights=rows[rows > 0])

    call = partial(calibration_curve, log.label, log.score, n_bins=BINS, strategy=strategy)
    return Run(call, answer)


def reliability(log: Log) -> Run:
    return Run(ece(log, "quantile").call, lambda bins: {"observed": bins[0], "predicted": bins[1]})


def pava(log: Log, column: str = "label") -> Run:
    return Run(partial(isotonic_regression, getattr(log, column)))


def isotonic_fit(log: Log) -> Run:
    call = partial(IsotonicRegression(out_of_bounds="clip").fit, log.score, log.label, log.weight)
    return Run(call, lambda model: model.predict(log.probes))


def isotonic_predict(log: Log) -> Run:
    return Run(partial(isotonic_fit(log.training).call().predict, log.score))
