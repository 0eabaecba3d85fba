"""Bayes-SIR's posterior means where all scores are equal, from pairs of rows."""

from fractions import Fraction
from itertools import combinations


def shrunken_rates(segments):
    """Each segment is a list of labels, and all are equally long.

    Two rows of one segment have the correlation 1 / (a + b + 1), which gives the prior's strength.
    """
    mean = Fraction(sum(map(sum, segments)), sum(map(len, segments)))
    pairs = [(a - mean) * (b - mean) for labels in segments for a, b in combinations(labels, 2)]
    correlation = sum(pairs) / len(pairs) / (mean * (1 - mean))
    if correlation <= 0:
        return [float(mean)] * len(segments)
    strength = 1 / correlation - 1
    return [float((sum(rows) + strength * mean) / (len(rows) + strength)) for rows in segments]
