"""Cal-N, field errors, ECCE, the decomposition and the noise floor in hand-written NumPy.

None sorts with `argsort`: a plain sort is vectorised, and several times faster.
"""

from functools import partial

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import betaln, erfc, xlogy

from benches.data import Array, Log
from benches.rivals import numpy
from benches.run import Run

CAL_BINS = 5
FIELD_EPS = 0.01


def _cal_n(predicted: Array, positives: Array) -> Array:
    pcoc = predicted / np.where(positives > 0, positives, np.nan)
    return np.sqrt(np.square(np.maximum(pcoc, 1 / pcoc) - 1).mean(axis=-1))


def cal_n(log: Log) -> Run:
    clicked = log.label == 1
    return Run(lambda: _cal_n(*numpy.quantile_bins(clicked, log.score, CAL_BINS)[1:]))


def gc_n(log: Log) -> Run:
    """One sort of group and score packed in a word; a double loses its last bits to the group."""
    clicked, single = log.label == 1, log.score.dtype == np.float32
    dropped, width = (0, 32) if single else (10, 52)

    def call() -> float:
        words = log.media.view(np.uint64) << np.uint64(width)
        words |= log.score.view(np.uint32) if single else log.score.view(np.uint64) >> dropped
        positives = np.sort(words[clicked])
        words.sort()
        bounds = np.unique(words.searchsorted(np.arange(log.traits.media + 1, dtype="u8") << width))
        rows = np.diff(bounds)
        ranks = (np.arange(1, CAL_BINS + 1) * rows[:, None] - 1) // CAL_BINS
        edges = words[bounds[:-1, None] + ranks].ravel()
        starts = np.append(0, words.searchsorted(edges[:-1], "right")).clip(max=len(words) - 1)
        hits = np.diff(positives.searchsorted(edges, "right"), prepend=0).reshape(-1, CAL_BINS)
        if single:
            scores = words.view(np.float32)[::2]
        else:
            scores = ((words & np.uint64(2**width - 1)) << dropped).view(np.float64)
        errors = _cal_n(np.add.reduceat(scores, starts).reshape(hits.shape), hits)
        usable = ~np.isnan(errors) & (hits.sum(axis=1) < rows)
        return errors[usable] @ rows[usable] / rows[usable].sum() if usable.any() else np.nan

    return Run(call)


def field_ece(log: Log) -> Run:
    label = log.label.astype(log.score.dtype)
    return Run(lambda: np.abs(np.bincount(log.media, label - log.score)).sum() / log.rows)


def field_rce(log: Log) -> Run:
    clicked = log.label == 1

    def call() -> float:
        rows, predicted = np.bincount(log.media), np.bincount(log.media, log.score)
        positives = np.bincount(log.media[clicked], minlength=len(rows))
        scale = np.maximum(positives + FIELD_EPS * rows, FIELD_EPS)
        return (rows * np.abs(positives - predicted) / scale).sum() / log.rows

    return Run(call)


def _positives_among_all(clicked: Array, score: Array) -> tuple[Array, Array, Array, Array]:
    """The sorted scores; and for each score of a positive its count, and the rows that tie it."""
    ordered = np.sort(score)
    positives, counts = np.unique(score[clicked], return_counts=True)
    return (
        ordered,
        counts,
        ordered.searchsorted(positives),
        ordered.searchsorted(positives, "right"),
    )


def ecce(log: Log) -> Run:
    """The running sum can turn only at a positive."""
    clicked = log.label == 1

    def call() -> tuple[float, float, float]:
        ordered, counts, starts, ends = _positives_among_all(clicked, log.score)
        predicted, hits = np.zeros(log.rows + 1), counts.cumsum()
        np.cumsum(ordered, dtype=np.float64, out=predicted[1:])
        last = hits[-1] - predicted[-1]
        highest = max(0, last, (hits - predicted[ends]).max())
        gap = highest - min(0, last, (hits - counts - predicted[starts]).min())
        sigma, k = np.sqrt(predicted[-1] - np.dot(ordered, ordered)), np.arange(1, 30)
        p_value = -4 * ((-1) ** k * k * erfc(k * gap / sigma / np.sqrt(2))).sum()
        return gap / log.rows, p_value, sigma / log.rows

    return Run(call)


def decompose(log: Log, loss: str) -> Run:
    """The negatives between two positives are one point of the isotonic fit."""
    clicked, given = log.label == 1, getattr(numpy, loss)(log).call

    def of_own_rate(rate: Array) -> Array:
        if loss == "brier":
            return rate * (1 - rate)
        return -xlogy(rate, rate) - xlogy(1 - rate, 1 - rate)

    def call() -> tuple[float, float, float, float]:
        _, counts, starts, _ = _positives_among_all(clicked, log.score)
        rows = np.diff(starts, append=log.rows)
        fit = isotonic_regression(counts / rows, weights=rows)
        fitted = of_own_rate(fit.x[fit.blocks[:-1]]) @ fit.weights / log.rows
        mean, uncertainty = given(), of_own_rate(counts.sum() / log.rows)
        return mean, mean - fitted, uncertainty - fitted, uncertainty

    return Run(call)


def _noise_floor(score: Array) -> float:
    ordered = np.sort(score)
    edges = ordered[(np.arange(1, numpy.BINS) * len(score) - 1) // numpy.BINS]
    starts = np.append(0, ordered.searchsorted(edges, "right"))
    mean = np.add.reduceat(ordered, starts).astype(np.float64)
    rate = np.add.reduceat(np.square(ordered, out=ordered), starts) / mean
    hits, misses = np.floor(mean) + 1, mean / rate - np.floor(mean)
    logs = hits * np.log(rate) + misses * np.log1p(-rate) - betaln(hits, misses)
    return 2 * np.exp(logs).sum() / len(score)


def ece_noise_floor(log: Log) -> Run:
    return Run(partial(_noise_floor, log.score))
