"""Metrics that are ratios of sums."""

import math
from fractions import Fraction

from .rows import exact_rows, ratio, total


def _surprise(probability):
    """-ln of a fraction, accurate near 1 as well as near 0."""
    if probability == 0:
        return math.inf
    return -math.log1p(probability - 1) if probability > 0.5 else -math.log(probability)


def _cross_entropy(rate, probability, eps=0):
    eps = Fraction(eps)
    classes = [(rate, probability), (1 - rate, 1 - probability)]
    return sum(share * _surprise(min(max(p, eps), 1 - eps)) for share, p in classes if share)


def pcoc(y_true, y_score, *, sample_weight=None):
    rows = exact_rows(y_true, y_score, sample_weight)
    return ratio(total(rows, "predicted"), total(rows, "positives"))


def brier(y_true, y_score, *, sample_weight=None):
    """A soft label is part positive and part negative, so it keeps the variance y(1 - y)."""
    rows = exact_rows(y_true, y_score, sample_weight)
    errors = sum(r.positives * (1 - r.score) ** 2 + r.negatives * r.score**2 for r in rows)
    return ratio(errors, total(rows, "weight"))


def log_loss(y_true, y_score, *, sample_weight=None, eps=1e-15):
    rows = exact_rows(y_true, y_score, sample_weight)
    weight = total(rows, "weight")
    return math.fsum(r.weight / weight * _cross_entropy(r.label, r.score, eps) for r in rows)


def normalized_entropy(y_true, y_score, *, sample_weight=None, eps=1e-15):
    rows = exact_rows(y_true, y_score, sample_weight)
    rate = total(rows, "positives") / total(rows, "weight")
    loss = log_loss(y_true, y_score, sample_weight=sample_weight, eps=eps)
    return ratio(loss, _cross_entropy(rate, rate))
