"""Figures of rows whose labels have the mean rate times exposure.

A row is `label` of a positive and `exposure - label` of a negative, which may be less than none.
"""

import math
from fractions import Fraction

from .rows import ratio


def exposed_figures(y_true, y_score, sample_weight, exposure):
    weights = [1] * len(y_true) if sample_weight is None else sample_weight
    rows = [
        (Fraction(score), Fraction(w) * Fraction(y), Fraction(w) * (Fraction(e) - Fraction(y)))
        for y, score, w, e in zip(y_true, y_score, weights, exposure, strict=True)
    ]
    positives, negatives = (sum(row[side] for row in rows) for side in (1, 2))
    weight = positives + negatives
    pairs = sum(
        up * down * (1 if high > low else Fraction(high == low, 2))
        for high, up, _ in rows
        for low, _, down in rows
    )
    has_pairs = positives > 0 and negatives > 0
    loss = sum(-up * math.log(p) - down * math.log1p(-p) for p, up, down in rows)
    return {
        "rows": float(weight),
        "positives": float(positives),
        "pcoc": ratio(sum(p * (up + down) for p, up, down in rows), positives),
        "auc": min(1, max(0, ratio(pairs, positives * negatives))) if has_pairs else math.nan,
        "log_loss": loss / weight,
        "brier": ratio(sum(up * (1 - p) ** 2 + down * p**2 for p, up, down in rows), weight),
    }
