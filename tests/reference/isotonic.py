"""Isotonic regression by the min-max formula, with no pooling of violators."""

import math
from fractions import Fraction
from itertools import accumulate

from .rows import exact_rows, split, total


def _knots(rows, increasing):
    """The fit at distinct score i is the max over j <= i of the min over k >= i of mean(j..k)."""
    points = split(rows, lambda row: row.score)
    sums = [0, *accumulate(total(point, "positives") for point in points.values())]
    weights = [0, *accumulate(total(point, "weight") for point in points.values())]
    n = len(points)
    mean = {
        (j, k): (sums[k + 1] - sums[j]) / (weights[k + 1] - weights[j])
        for j in range(n)
        for k in range(j, n)
    }
    outer, inner = (max, min) if increasing else (min, max)
    return {
        score: outer(inner(mean[j, k] for k in range(i, n)) for j in range(i + 1))
        for i, score in enumerate(points)
    }


def pava(y, *, sample_weight=None, increasing=True):
    """A row of zero weight takes the value before it, or at the start the first value."""
    knots = _knots(exact_rows(y, range(len(y)), sample_weight), increasing)
    return [
        float(knots[max((row for row in knots if row <= i), default=min(knots))])
        for i in range(len(y))
    ]


def isotonic(
    y_score,
    y_true,
    new_score,
    *,
    sample_weight=None,
    increasing=True,
    y_min=None,
    y_max=None,
    out_of_bounds="clip",
):
    """Fit, then predict `new_score` on straight lines between the distinct scores."""
    knots = _knots(exact_rows(y_true, y_score, sample_weight), increasing)
    for bound, clip in [(y_min, max), (y_max, min)]:
        if bound is not None:
            knots = {score: clip(value, Fraction(bound)) for score, value in knots.items()}

    def predict(score):
        inside = min(max(score, min(knots)), max(knots))
        if inside != score and out_of_bounds == "nan":
            return math.nan
        left = max(knot for knot in knots if knot <= inside)
        right = min(knot for knot in knots if knot >= inside)
        share = (inside - left) / (right - left) if left < right else 0
        return float(knots[left] + share * (knots[right] - knots[left]))

    return [predict(Fraction(score)) for score in new_score]
