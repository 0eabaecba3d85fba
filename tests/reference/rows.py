"""Rows as exact fractions, and their sums."""

import math
from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple


class Row(NamedTuple):
    label: Fraction
    score: Fraction
    weight: Fraction
    key: object

    @property
    def positives(self):
        return self.weight * self.label

    @property
    def negatives(self):
        return self.weight * (1 - self.label)

    @property
    def predicted(self):
        return self.weight * self.score


def exact_rows(y_true, y_score, sample_weight=None, keys=None):
    """The rows that count: one of zero weight is absent."""
    weights = [1] * len(y_true) if sample_weight is None else sample_weight
    keys = [None] * len(y_true) if keys is None else keys
    return [
        Row(Fraction(label), Fraction(score), Fraction(weight), key)
        for label, score, weight, key in zip(y_true, y_score, weights, keys, strict=True)
        if weight
    ]


def total(rows, quantity):
    return sum(getattr(row, quantity) for row in rows)


def split(rows, by):
    """The rows for each value of `by(row)`, in order of that value."""
    parts = defaultdict(list)
    for row in rows:
        parts[by(row)].append(row)
    return dict(sorted(parts.items()))


def ratio(numerator, denominator):
    return float(numerator / denominator) if denominator else math.nan
