"""Binned calibration error, placing each row by comparing it with every edge."""

import math
from statistics import NormalDist

from .rows import exact_rows, ratio, split, total

Z_95 = NormalDist().inv_cdf(0.975)


def _quantile_edges(rows, bins):
    reached = {r.score: total([s for s in rows if s.score <= r.score], "weight") for r in rows}
    weight = total(rows, "weight")
    return [
        float(min(score for score in reached if reached[score] * bins >= k * weight))
        for k in range(bins + 1)
    ]


def _logit_edges(rows, bins):
    """Equal steps in logit are a geometric progression of odds."""
    scores = [r.score for r in rows]
    odds = [score / (1 - score) for score in scores if 0 < score < 1]
    steps = [min(odds) ** (1 - k / bins) * max(odds) ** (k / bins) for k in range(1, bins)]
    return [float(min(scores)), *(o / (1 + o) for o in steps), float(max(scores))]


def bin_edges(y_score, *, sample_weight=None, bins=15, strategy="quantile"):
    if not isinstance(bins, int):
        return list(bins)
    if strategy == "uniform":
        return [k / bins for k in range(bins + 1)]
    rows = exact_rows([0] * len(y_score), y_score, sample_weight)
    return {"quantile": _quantile_edges, "logit": _logit_edges}[strategy](rows, bins)


def _occupied_bins(y_true, y_score, sample_weight, binning):
    """The rows for each (lower, upper). Bins close on the right; the first closes on both sides."""
    edges = bin_edges(y_score, sample_weight=sample_weight, **binning)
    rows = exact_rows(y_true, y_score, sample_weight)
    parts = split(rows, lambda row: sum(edge < row.score for edge in edges[1:-1]))
    return {(edges[k], edges[k + 1]): part for k, part in parts.items()}


def _wilson(rate, size):
    """The two roots p of (rate - p)^2 = z^2 p (1 - p) / size."""
    k = Z_95**2 / size
    a, b, c = 1 + k, -(2 * rate + k), rate**2
    root = math.sqrt(b * b - 4 * a * c)
    return (-b - root) / (2 * a), (-b + root) / (2 * a)


def ece(y_true, y_score, *, sample_weight=None, **binning):
    parts = _occupied_bins(y_true, y_score, sample_weight, binning).values()
    gaps = sum(abs(total(part, "predicted") - total(part, "positives")) for part in parts)
    return ratio(gaps, sum(total(part, "weight") for part in parts))


def reliability(y_true, y_score, *, sample_weight=None, **binning):
    """The interval is given for unweighted rows with hard labels only."""
    records = []
    for (lower, upper), part in _occupied_bins(y_true, y_score, sample_weight, binning).items():
        weight, positives, predicted = (
            total(part, q) for q in ("weight", "positives", "predicted")
        )
        record = {
            "lower": lower,
            "upper": upper,
            "weight": float(weight),
            "predicted": ratio(predicted, weight),
            "observed": ratio(positives, weight),
            "pcoc": ratio(predicted, positives),
        }
        if sample_weight is None and set(y_true) <= {0, 1}:
            record["observed_low"], record["observed_high"] = _wilson(record["observed"], len(part))
        records.append(record)
    return {name: [record[name] for record in records] for name in records[0]}
