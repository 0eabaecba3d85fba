"""Plain loops compiled by Numba for this CPU, with sums free to be reordered."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import njit

from benches.data import Array, Log
from benches.rivals.numpy import BINS
from benches.run import Run

COPIES = 4

# Numba compiles a version for `weight=None`, without the branch.
compiled = njit(fastmath=True, error_model="numpy")


@compiled
def _uniform_ece(label: Array, score: Array, weight: Array | None) -> float:
    """Several copies of the sums, so that rows of one bin do not wait for each other."""
    residuals = np.zeros((COPIES, BINS + 1))
    for row in range(len(score)):
        p = np.float64(score[row])
        w = 1.0 if weight is None else weight[row]
        residuals[row % COPIES, np.uint32(p * BINS)] += w * (p - label[row])
    total = float(len(score))
    if weight is not None:
        total = 0.0
        for row in range(len(weight)):
            total += weight[row]
    return np.abs(residuals.sum(axis=0)).sum() / total


@compiled
def _pcoc(label: Array, score: Array, weight: Array | None) -> float:
    predicted = observed = 0.0
    for row in range(len(score)):
        w = 1.0 if weight is None else np.float64(weight[row])
        predicted += w * score[row]
        observed += w * label[row]
    return predicted / observed


@compiled
def _brier(label: Array, score: Array) -> float:
    total = 0.0
    for row in range(len(score)):
        total += (np.float64(score[row]) - label[row]) ** 2
    return total / len(score)


def _run(loop: Callable[..., float], *columns: Array | None) -> Run:
    loop(*columns)  # compiles
    return Run(partial(loop, *columns))


def uniform_ece(log: Log) -> Run:
    return _run(_uniform_ece, log.label, log.score, log.weight)


def pcoc(log: Log) -> Run:
    return _run(_pcoc, log.label, log.score, log.weight)


def brier(log: Log) -> Run:
    return _run(_brier, log.label, log.score)
