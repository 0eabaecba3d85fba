"""SciPy's PAVA, fed by NumPy's sorts."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit

from benches.data import Array, Log
from benches.run import Run


def pava(log: Log, column: str = "label") -> Run:
    values = getattr(log, column).astype(np.float64)
    return Run(partial(isotonic_regression, values), lambda result: result.x)


def _knots(score: Array, label: Array, weight: Array | None = None) -> tuple[Array, Array]:
    """The first and last score of each block of ordered rows, and their levels."""
    result = isotonic_regression(label, weights=weight)
    ends = np.empty(2 * len(result.weights), np.intp)
    ends[::2], ends[1::2] = result.blocks[:-1], result.blocks[1:] - 1
    return score[ends], result.x[ends]


def _curve_run(log: Log, fit: Callable[[], tuple[Array, Array]]) -> Run:
    return Run(fit, lambda curve: np.interp(log.probes, *curve))


def argsort_fit(log: Log) -> Run:
    """Saves a pass by not pooling equal scores, which moves the curve very little."""

    def fit() -> tuple[Array, Array]:
        order = log.score.argsort()
        weight = None if log.weight is None else log.weight.take(order)
        ends, levels = _knots(order, log.label.take(order), weight)
        return log.score[ends], levels

    return _curve_run(log, fit)


def packed_fit(log: Log) -> Run:
    """For unweighted clicks: the label rides in the place of the sign bit, so one sort does it.

    Positives come first among equal scores, so PAVA pools them and the fit is exact.
    """
    bits = log.score.view(f"u{log.score.itemsize}")
    unclicked = log.label == 0

    def fit() -> tuple[Array, Array]:
        keys = bits << 1
        keys |= unclicked
        keys.sort()
        ends, levels = _knots(keys, (keys & 1) == 0)
        return (ends >> 1).view(log.score.dtype), levels

    return _curve_run(log, fit)


def presorted_fit(log: Log) -> Run:
    """All rows at once, which a stream cannot do."""
    return _curve_run(log, partial(_knots, log.score, log.label.astype(np.float64)))


def smooth_fit(log: Log) -> Run:
    """Bins of equal expected positives, PAVA, and knots at the centres of the blocks."""
    clicked = log.label == 1

    def fit() -> tuple[Array, Array]:
        ordered, positives = np.sort(log.score), np.sort(log.score[clicked])
        bins = max(round(len(positives) ** (1 / 3)), 1)
        sample = ordered[:: max(len(ordered) // 4096, 1)]
        expected = sample.cumsum()
        edges = sample[expected.searchsorted(np.arange(bins) * (expected[-1] / bins))]
        starts = ordered.searchsorted(edges)
        rows = np.diff(starts, append=len(ordered))
        hits = np.diff(positives.searchsorted(edges), append=len(positives))
        result = isotonic_regression((hits + 0.5) / (rows + 1), weights=rows)
        firsts = result.blocks[:-1]
        centres = np.add.reduceat(ordered, starts[firsts]) / result.weights
        return logit(centres), logit(result.x[firsts])

    return Run(fit, lambda curve: expit(np.interp(logit(log.holdout.score), *curve)))
