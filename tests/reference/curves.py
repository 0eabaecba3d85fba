"""The published calibrators, by bisection and exact fractions, with no Newton steps."""

import math
from fractions import Fraction
from itertools import accumulate, pairwise

from .isotonic import pava
from .rows import exact_rows, split, total


def logit(p):
    return math.log(p) - math.log1p(-p)


def expit(z):
    return 1 / (1 + math.exp(-z)) if z > -700 else 0.0


def _root(rising, bound):
    low, high = -bound, bound
    for _ in range(52):
        middle = (low + high) / 2
        low, high = (low, middle) if rising(middle) > 0 else (middle, high)
    return low


def _points(rows, feature, target):
    """The feature, the weight and the weighted target of each distinct score."""
    return [
        (
            feature(score),
            float(total(tied, "weight")),
            float(sum(r.weight * target(r) for r in tied)),
        )
        for score, tied in split(rows, lambda row: row.score).items()
    ]


def _best_level(points, slope):
    return _root(lambda c: sum(w * expit(slope * x + c) - t for x, w, t in points), 4096)


def platt(y_score, y_true, new_score, *, sample_weight=None, input="probability"):
    """The scores must differ, and as probabilities be neither 0 nor 1."""
    rows = exact_rows(y_true, y_score, sample_weight)
    low, high = 1 / (total(rows, "negatives") + 2), 1 - 1 / (total(rows, "positives") + 2)
    raw = logit if input == "probability" else float
    least, greatest = raw(min(row.score for row in rows)), raw(max(row.score for row in rows))

    def feature(score):
        return (raw(score) - least) / (greatest - least)

    points = _points(rows, feature, lambda row: low + (high - low) * row.label)

    def by_slope(slope):
        level = _best_level(points, slope)
        return sum(x * (w * expit(slope * x + level) - t) for x, w, t in points)

    slope = _root(by_slope, 2048)
    return [expit(slope * feature(score) + _best_level(points, slope)) for score in new_score]


def negative_rate(y_score, y_true, *, sample_weight=None):
    """The factor on the odds that makes the predicted total the observed one."""
    rows = [row for row in exact_rows(y_true, y_score, sample_weight) if 0 < row.score < 1]
    return math.exp(_best_level(_points(rows, logit, lambda row: row.label), 1))


def _sir_bins(rows, size):
    bins, edge, before = [[]], 0, 0
    for tied in split(rows, lambda row: row.score).values():
        bins[-1] += tied
        before += total(tied, "weight")
        if before // size > edge and total(bins[-1], "weight") >= Fraction(size) / 2:
            bins.append([])
        edge = before // size
    return [*bins[:-2], [row for rows in bins[-2:] for row in rows]]


def sir(y_score, y_true, new_score, *, sample_weight=None, bin_size=1000):
    """The scores must be neither 0 nor 1."""
    rows = exact_rows(y_true, y_score, sample_weight)
    bins = _sir_bins(rows, bin_size)
    weights = [total(rows, "weight") for rows in bins]
    means = [total(rows, "positives") / weight for rows, weight in zip(bins, weights, strict=True)]
    pools = {}
    for rate, members in zip(pava(means, sample_weight=weights), bins, strict=True):
        pools.setdefault(rate, []).extend(members)
    ys, weights = list(pools), [total(pool, "weight") for pool in pools.values()]
    xs = [(pool[0].score + pool[-1].score) / 2 for pool in pools.values()]
    if len(pools) == 1:
        xs = [total(rows, "predicted") / total(rows, "weight")]
    all_positive = ys[-1] == 1
    if ys[0] == 0:
        chance = ys[1] / 2 if ys[1:] else xs[0]
        ys[0] = chance / (1 + weights[0] * chance)
    if all_positive:
        miss = (1 - ys[-2]) / 2 if ys[1:] else 1 - xs[0]
        ys[-1] = 1 - miss / (1 + weights[-1] * miss)

    def predict(score):
        for (left, low), (right, high) in pairwise(zip(xs, ys, strict=True)):
            if left <= score <= right:
                return float(low + (score - left) / (right - left) * (high - low))
        end = 0 if score < xs[0] else -1
        return expit(logit(score) + logit(ys[end]) - logit(xs[end]))

    return list(map(predict, new_score))


def ilps_knots(y_score, y_true):
    """The scores at the knots, for rows of equal weight whose scores lie well apart."""
    rows = exact_rows(y_true, y_score)
    information = total(rows, "positives") * total(rows, "negatives") / len(rows)
    pieces = min(int(1 + 2 * math.sqrt(information) + 1 / math.pi), 99)
    points = split(rows, lambda row: row.score)
    reached = list(zip(points, accumulate(map(len, points.values())), strict=True))
    quantiles = {
        next(score for score, count in reached if count * pieces >= k * len(rows))
        for k in range(pieces + 1)
    }
    return sorted(map(float, quantiles))


def ilps_loss(y_score, y_true, knots, heights):
    """What ILPS minimises over the log odds at its knots, for up to 100,000 positives."""
    xs = list(map(logit, knots))
    slopes = [(heights[k + 1] - heights[k]) / (xs[k + 1] - xs[k]) for k in range(len(xs) - 1)]
    loss = 0
    for score, label in zip(y_score, y_true, strict=True):
        k = max(k for k in range(len(slopes)) if knots[k] <= score)
        z = heights[k] + slopes[k] * (logit(score) - xs[k])
        loss += math.log1p(math.exp(z)) - label * z
    for slope in slopes:
        excess = (slope - 0.01) / 0.99
        loss += (excess - math.log(excess)) / len(slopes) if excess > 0 else math.inf
    for k, (before, after) in enumerate(pairwise(slopes)):
        loss += (after - before) ** 2 / (0.1 * (xs[k + 2] - xs[k]))
    return loss
