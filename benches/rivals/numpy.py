"""Metrics in hand-written NumPy."""

from functools import partial

import numpy as np

from benches import checks
from benches.data import Array, Log
from benches.run import Run

BINS = 15
EPS = 1e-15
Z_95 = 1.959963984540054


def sorted_auc(clicked: Array, score: Array) -> float:
    """Sort each class, then count the negatives below and not above each positive."""
    positives, negatives = score[clicked], score[~clicked]
    positives.sort()
    negatives.sort()
    below = negatives.searchsorted(positives, "left").sum()
    not_above = negatives.searchsorted(positives, "right").sum()
    return (below + not_above) / (2 * len(positives) * len(negatives))


def auc(log: Log) -> Run:
    return Run(partial(sorted_auc, log.label == 1, log.score))


def weighted_auc(log: Log) -> Run:
    clicked = log.label == 1

    def by_score(rows: Array) -> tuple[Array, Array]:
        score = log.score[rows]
        order = score.argsort()
        return score.take(order), log.weight[rows].take(order)

    def call() -> float:
        positives, positive_weight = by_score(clicked)
        negatives, negative_weight = by_score(~clicked)
        below = np.zeros(len(negatives) + 1)
        np.cumsum(negative_weight, dtype=np.float64, out=below[1:])
        wins = below[negatives.searchsorted(positives, "left")]
        wins += below[negatives.searchsorted(positives, "right")]
        return wins @ positive_weight / (2 * below[-1] * positive_weight.sum(dtype=np.float64))

    return Run(call)


def _by_group(log: Log) -> dict[str, Array]:
    """One sort by group and score, then the rank-sum formula with mid-ranks for ties."""
    order = np.lexsort((log.score, log.group))
    group, score, label = log.group[order], log.score[order], log.label[order]
    opens_group = np.concatenate(([True], group[1:] != group[:-1], [True]))
    opens_tie = opens_group.copy()
    opens_tie[1:-1] |= score[1:] != score[:-1]
    bounds, ties = opens_group.nonzero()[0], opens_tie.nonzero()[0]
    ranks = np.repeat((ties[:-1] + ties[1:] + 1) / 2, ties[1:] - ties[:-1])
    starts, rows = bounds[:-1], bounds[1:] - bounds[:-1]
    positives = np.add.reduceat(label, starts, dtype=np.float64)
    wins = np.add.reduceat(ranks * label, starts) - positives * (starts + (positives + 1) / 2)
    pairs = positives * (rows - positives)
    aucs = wins / np.where(pairs > 0, pairs, np.nan)
    return {"group": group[starts], "rows": rows, "positives": positives, "auc": aucs}


def auc_by_group(log: Log) -> Run:
    return Run(partial(_by_group, log))


def gauc(log: Log) -> Run:
    def call() -> float:
        groups = _by_group(log)
        usable = ~np.isnan(groups["auc"])
        rows = groups["rows"][usable]
        return groups["auc"][usable] @ rows / rows.sum()

    return Run(call)


def pcoc(log: Log) -> Run:
    score, weight = log.score, log.weight
    if weight is None:
        clicked = log.label == 1
        return Run(lambda: np.einsum("i->", score) / np.count_nonzero(clicked))
    label = log.label.astype(score.dtype)
    return Run(lambda: np.dot(weight, score) / np.dot(weight, label))


def uniform_ece(log: Log) -> Run:
    """One `np.bincount` of the residuals."""
    label, score, weight = log.label.astype(log.score.dtype), log.score, log.weight

    def call() -> float:
        residual = score - label
        if weight is not None:
            residual *= weight
        sums = np.bincount((score * BINS).astype(np.intp), residual)
        return np.abs(sums).sum() / (len(score) if weight is None else weight.sum())

    return Run(call)


def quantile_bins(clicked: Array, score: Array, bins: int = BINS) -> tuple[Array, Array, Array]:
    """Rows, summed scores and positives per bin. A vectorised sort beats a search per row."""
    ordered, positives = np.sort(score), np.sort(score[clicked])
    edges = np.empty(bins + 1, score.dtype)
    edges[0] = -1
    edges[1:] = ordered[(np.arange(1, bins + 1) * len(score) - 1) // bins]
    bounds, hits = ordered.searchsorted(edges, "right"), positives.searchsorted(edges, "right")
    return bounds[1:] - bounds[:-1], np.add.reduceat(ordered, bounds[:-1]), hits[1:] - hits[:-1]


def sorted_ece(clicked: Array, score: Array) -> float:
    _, predicted, positives = quantile_bins(clicked, score)
    return np.abs(predicted - positives).sum() / len(score)


def quantile_ece(log: Log) -> Run:
    return Run(partial(sorted_ece, log.label == 1, log.score))


def wilson(positives: Array, rows: Array) -> tuple[Array, Array]:
    centre = positives + Z_95**2 / 2
    reach = Z_95 * np.sqrt(positives * (1 - positives / rows) + Z_95**2 / 4)
    return (centre - reach) / (rows + Z_95**2), (centre + reach) / (rows + Z_95**2)


def reliability(log: Log) -> Run:
    clicked = log.label == 1

    def call() -> dict[str, Array]:
        rows, predicted, positives = quantile_bins(clicked, log.score)
        low, high = wilson(positives, rows)
        return {
            "weight": rows,
            "predicted": predicted / rows,
            "observed": positives / rows,
            "observed_low": low,
            "observed_high": high,
            "pcoc": predicted / np.where(positives > 0, positives, np.nan),
        }

    return Run(call, partial(checks.pick, columns=checks.RELIABILITY_COLUMNS))


def _mean_loss(unclicked: Array, score: Array) -> float:
    """One logarithm per row, in the scores' own precision and one temporary."""
    chance = unclicked - score
    np.abs(chance, out=chance)
    np.maximum(chance, EPS, out=chance)
    return -np.log(chance, out=chance).sum() / len(score)


def log_loss(log: Log) -> Run:
    return Run(partial(_mean_loss, (1 - log.label).astype(log.score.dtype), log.score))


def entropy(rate: Array) -> Array:
    return -rate * np.log(rate) - (1 - rate) * np.log1p(-rate)


def normalized_entropy(log: Log) -> Run:
    loss, clicked = log_loss(log).call, log.label == 1
    return Run(lambda: loss() / entropy(np.count_nonzero(clicked) / log.rows))


def brier(log: Log) -> Run:
    label, score = log.label.astype(log.score.dtype), log.score

    def call() -> float:
        residual = score - label
        return np.dot(residual, residual) / len(score)

    return Run(call)
