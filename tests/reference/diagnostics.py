"""Cal-N, field errors, ECCE, the decomposition and the noise floor, from their definitions."""

import math
from itertools import combinations_with_replacement

from .bins import _occupied_bins, bin_edges
from .isotonic import isotonic
from .means import brier, log_loss
from .rows import exact_rows, ratio, split, total


def _cal_n(rows, bins):
    scores, weights = [row.score for row in rows], [row.weight for row in rows]
    edges = [-1, *bin_edges(scores, sample_weight=weights, bins=bins)[1:]]
    squares = 0
    for upper in edges[1:]:
        lower = max(edge for edge in edges if edge < upper)
        part = [row for row in rows if lower < row.score <= upper]
        low, high = sorted([total(part, "positives"), total(part, "predicted")])
        if not total(part, "positives"):
            return math.nan
        squares += (high / low - 1) ** 2 if low else math.inf
    return math.sqrt(squares / bins)


def cal_n(y_true, y_score, *, bins=5, sample_weight=None):
    return _cal_n(exact_rows(y_true, y_score, sample_weight), bins)


def _by_key(y_true, y_score, sample_weight, keys):
    return split(exact_rows(y_true, y_score, sample_weight, keys), lambda row: row.key).values()


def gc_n(y_true, y_score, groups, *, bins=5, sample_weight=None):
    parts = [p for p in _by_key(y_true, y_score, sample_weight, groups) if total(p, "negatives")]
    errors = [(total(part, "weight"), _cal_n(part, bins)) for part in parts]
    errors = [(weight, error) for weight, error in errors if not math.isnan(error)]
    return ratio(sum(weight * error for weight, error in errors), sum(w for w, _ in errors))


def _gap(rows):
    return abs(total(rows, "positives") - total(rows, "predicted"))


def field_ece(y_true, y_score, segments, *, sample_weight=None):
    parts = _by_key(y_true, y_score, sample_weight, segments)
    return ratio(sum(map(_gap, parts)), sum(total(part, "weight") for part in parts))


def field_rce(y_true, y_score, segments, *, eps=0.01, sample_weight=None):
    parts = _by_key(y_true, y_score, sample_weight, segments)
    sizes = [total(part, "weight") for part in parts]
    terms = [
        ratio(size * _gap(part), total(part, "positives") + eps * size)
        for part, size in zip(parts, sizes, strict=True)
    ]
    return sum(terms) / sum(sizes)


def ecce(y_true, y_score, *, sample_weight=None):
    """The statistic alone: the largest gap in any range of scores."""
    rows = exact_rows(y_true, y_score, sample_weight)
    ranges = combinations_with_replacement(sorted({row.score for row in rows}), 2)
    gap = max(_gap([row for row in rows if low <= row.score <= high]) for low, high in ranges)
    return ratio(gap, total(rows, "weight"))


def brownian_range_exceeds(x):
    """By Simpson's rule on Feller's density, 8 Σ (-1)^(k-1) k² φ(kx)."""
    steps, step = 2000, min(12, 60 / x) / 2000

    def density(r):
        terms = (-((-1) ** k) * k * k * math.exp(-((k * r) ** 2) / 2) for k in range(1, 40))
        return 8 * math.fsum(terms) / math.sqrt(2 * math.pi)

    factors = [1, *[4, 2] * (steps // 2 - 1), 4, 1]
    return step / 3 * math.fsum(f * density(x + i * step) for i, f in enumerate(factors))


def decompose(y_true, y_score, *, loss="brier", sample_weight=None):
    def mean_loss(scores):
        metric = {"brier": brier, "log_loss": log_loss}[loss]
        return metric(y_true, scores, sample_weight=sample_weight)

    rows = exact_rows(y_true, y_score, sample_weight)
    given = mean_loss(y_score)
    fitted = mean_loss(isotonic(y_score, y_true, y_score, sample_weight=sample_weight))
    constant = mean_loss([ratio(total(rows, "positives"), total(rows, "weight"))] * len(y_true))
    return {
        "loss": given,
        "miscalibration": given - fitted,
        "discrimination": constant - fitted,
        "uncertainty": constant,
    }


def ece_noise_floor(y_score, **binning):
    """For unweighted rows, from the exact distribution of each bin's count of positives."""
    gaps = 0
    for part in _occupied_bins([0] * len(y_score), y_score, None, binning).values():
        scores, chances = [float(row.score) for row in part], [1.0]
        for p in scores:
            pairs = zip([*chances, 0], [0, *chances], strict=True)
            chances = [same * (1 - p) + fewer * p for same, fewer in pairs]
        mean = math.fsum(scores)
        gaps += math.fsum(chance * abs(count - mean) for count, chance in enumerate(chances))
    return gaps / len(y_score)
