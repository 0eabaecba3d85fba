"""Inputs large enough for the bucketed, vector and threaded paths, in awkward shapes.

The oracle is too slow here, so the answers come from scikit-learn, SciPy and NumPy in float64.
"""

from functools import cached_property
from itertools import cycle, product

import numpy as np
import pytest
from scipy.optimize import isotonic_regression
from scipy.special import xlog1py, xlogy
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_auc_score

import truerate as tr
from support.compare import assert_close
from support.containers import arrow_chunks
from support.logs import click_log, logit
from support.subjects import ISOTONIC, PRESORTED

SIZES = [3_001, 100_003, 1_500_007]
DTYPES = ["float32", "float64"]
# NumPy's running sums are the less accurate side.
TOLERANCE = {"rtol": 1e-9, "atol": 1e-11}


def rescored(change):
    return lambda log, rng: log.replace(score=change(log.score))


def relabelled(change):
    return lambda log, rng: log.replace(label=change(log.score, rng.random(len(log))))


def weighted(log, rng):
    return log.replace(weight=rng.exponential(size=len(log)) * (rng.random(len(log)) < 0.9))


PROBABILITY_SHAPES = {
    "clicks": lambda log, rng: log,
    "sorted": lambda log, rng: log[np.argsort(log.score)],
    "reversed": lambda log, rng: log[np.argsort(-log.score)],
    "all_equal": rescored(lambda score: np.full_like(score, 0.03)),
    "100_scores": rescored(lambda score: np.minimum(np.ceil(score * 500), 100) / 500),
    "narrow_band": rescored(lambda score: 0.02 + 1e-6 * score / score.max()),
    "many_zeros": rescored(lambda score: np.where(score < 0.04, 0, score)),
    "half_positive": relabelled(lambda score, noise: noise < 0.45 + score),
    "mostly_positive": relabelled(lambda score, noise: noise < 0.965 + score / 10),
    "soft_labels": relabelled(lambda score, noise: noise * np.sqrt(score)),
    "weights": weighted,
    "chunked": weighted,
}
RANKING_SHAPES = PROBABILITY_SHAPES | {
    "far_outlier": rescored(lambda score: np.append(score[1:], 1e30)),
    "signed_logits": rescored(lambda score: logit(score) + 3.5),
}
SHAPES = RANKING_SHAPES | {
    "real_targets": relabelled(lambda score, noise: 100 * (logit(score) + 3 * noise)),
}
# At the largest size the two types take turns, to keep the suite quick.
RUNS = [*product(SHAPES, SIZES[:-1], DTYPES), *zip(SHAPES, cycle(SIZES[-1:]), cycle(DTYPES))]


class Sample:
    """A log as the library gets it (`held`), and in float64 with explicit weights."""

    def __init__(self, shape, rows, dtype):
        log = SHAPES[shape](click_log(rows), np.random.default_rng(1))
        self.log = log.replace(score=log.score.astype(dtype), key=None)
        self.held = self.log.map(arrow_chunks) if shape == "chunked" else self.log
        self.label, self.score = self.log.label.astype(float), self.log.score.astype(float)
        self.weight = np.ones(rows) if log.weight is None else log.weight

    def measure(self, metric, **options):
        return metric(self.held.label, self.held.score, sample_weight=self.held.weight, **options)

    def mean(self, values):
        return np.average(values, weights=self.weight)

    @cached_property
    def pooled(self):
        """Each distinct score that has weight, in order, with its weight and its positives."""
        scores, index = np.unique(self.score, return_inverse=True)
        weight = np.bincount(index, self.weight)
        positives = np.bincount(index, self.weight * self.label)
        return scores[weight > 0], weight[weight > 0], positives[weight > 0]


def check_auc(sample):
    _, weight, positives = sample.pooled
    negatives = weight - positives
    won = np.sum(positives * (np.cumsum(negatives) - negatives / 2))
    assert_close(sample.measure(tr.auc), won / positives.sum() / negatives.sum(), **TOLERANCE)


def check_means(sample):
    y, p = sample.label, sample.score
    rate, clipped = sample.mean(y), np.clip(p, 1e-15, 1 - 1e-15)
    loss = -sample.mean(xlogy(y, clipped) + xlog1py(1 - y, -clipped))
    expected = {
        "pcoc": sample.mean(p) / rate,
        "brier": sample.mean(y * (1 - p) ** 2 + (1 - y) * p**2),
        "log_loss": loss,
        "normalized_entropy": -loss / (xlogy(rate, rate) + xlog1py(1 - rate, -rate)),
    }
    assert_close({name: sample.measure(getattr(tr, name)) for name in expected}, expected)


def check_ece(sample):
    scores, weight, positives = sample.pooled
    reached = np.cumsum(weight)
    for bins in (15, 1000):
        inner = np.arange(1, bins)
        quantiles = scores[np.searchsorted(reached * bins, inner * reached[-1])]
        for strategy, edges in [("quantile", quantiles), ("uniform", inner / bins)]:
            gaps = np.bincount(np.searchsorted(edges, scores), weight * scores - positives)
            actual = sample.measure(tr.ece, bins=bins, strategy=strategy)
            assert_close(actual, np.abs(gaps).sum() / reached[-1], **TOLERANCE)


def check_isotonic(sample):
    scores, weight, positives = sample.pooled
    expected = isotonic_regression(positives / weight, weights=weight).x
    assert_close(tr.pava(positives / weight, sample_weight=weight), expected, **TOLERANCE)
    fitted = ISOTONIC.fit(sample.held)
    assert_close(fitted.predict(scores), expected, **TOLERANCE)
    some = sample.log.score[:50_000]
    assert_close(fitted.predict(some), np.interp(some, scores, expected), **TOLERANCE)


def check_presorted(sample):
    ordered = sample.log[np.argsort(sample.score)]
    streamed = PRESORTED.update(*ordered.cut([7, len(ordered) // 3]))
    expected = ISOTONIC.fit(sample.held).predict(sample.score)
    assert_close(streamed.predict(sample.score), expected, **TOLERANCE)


@pytest.mark.parametrize(("shape", "rows", "dtype"), RUNS)
def test_against_numpy(shape, rows, dtype):
    sample = Sample(shape, rows, dtype)
    check_isotonic(sample)
    if rows < SIZES[-1]:
        check_presorted(sample)
    if shape in RANKING_SHAPES:
        check_auc(sample)
    if shape in PROBABILITY_SHAPES:
        check_means(sample)
        check_ece(sample)


@pytest.mark.parametrize(("rows", "dtype"), [(SIZES[1], "float32"), (SIZES[2], "float64")])
@pytest.mark.parametrize("shape", ["clicks", "100_scores", "weights", "signed_logits"])
def test_against_scikit_learn(shape, rows, dtype):
    sample = Sample(shape, rows, dtype)
    area = roc_auc_score(sample.label, sample.score, sample_weight=sample.weight)
    assert_close(sample.measure(tr.auc), area, **TOLERANCE)
    theirs = IsotonicRegression(out_of_bounds="clip").fit(sample.score, sample.label, sample.weight)
    probe = np.linspace(sample.score.min() - 0.1, sample.score.max() + 0.1, 10_001)
    assert_close(ISOTONIC.fit(sample.held).predict(probe), theirs.predict(probe), **TOLERANCE)
