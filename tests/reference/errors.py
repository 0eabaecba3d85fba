"""Standard errors from every pair of rows, and from the effect of weighing a row a little more."""

import math
from fractions import Fraction
from statistics import variance

from .rows import exact_rows, split, total

_NUDGE = Fraction(1, 10**30)


def _in_order(positive, negative):
    return Fraction(1 + (positive > negative) - (positive < negative), 2)


def delong_variance(y_true, y_score, other_score=None):
    """Of the AUC of unweighted rows, or of its difference from that of `other_score`."""
    positives, negatives = ([i for i, y in enumerate(y_true) if y == side] for side in (1, 0))
    if min(len(positives), len(negatives)) < 2:
        return math.nan

    def won(i, j):
        other = 0 if other_score is None else _in_order(other_score[i], other_score[j])
        return _in_order(y_score[i], y_score[j]) - other

    by_positive = [sum(won(i, j) for j in negatives) / len(negatives) for i in positives]
    by_negative = [sum(won(i, j) for i in positives) / len(positives) for j in negatives]
    return float(variance(by_positive) / len(positives) + variance(by_negative) / len(negatives))


def sandwich_variance(figure, y_true, y_score, sample_weight=None, groups=None):
    """Of any `figure` of exact rows whose key is their position: the sum, over the groups, of the
    squared slope of the figure in that group's weight, over the share that the others have. A row
    without a group is independent."""
    rows = exact_rows(y_true, y_score, sample_weight, range(len(y_true)))

    def unit(row):
        is_alone = groups is None or groups[row.key] is None
        return (is_alone, row.key if is_alone else groups[row.key])

    def slope(nudged):
        heavier = [r._replace(weight=r.weight * (1 + _NUDGE * (r in nudged))) for r in rows]
        return (figure(heavier) - figure(rows)) / _NUDGE

    units, weight = split(rows, unit), total(rows, "weight")
    squares = sum(
        (slope(members) / (1 if is_alone else 1 - total(members, "weight") / weight)) ** 2
        for (is_alone, _), members in units.items()
    )
    if any(is_alone for is_alone, _ in units):
        return float(squares)
    return float(squares * (len(units) - 1) / len(units))


def exact_auc(rows):
    won = sum(a.positives * b.negatives * _in_order(a.score, b.score) for a in rows for b in rows)
    return won / total(rows, "positives") / total(rows, "negatives")
