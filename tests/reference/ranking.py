"""AUC by looking at every pair."""

from .rows import exact_rows, ratio, split, total


def _pairs(rows):
    return total(rows, "positives") * total(rows, "negatives")


def _pairs_won(rows):
    # A soft label also meets itself, as a tie.
    return sum(
        a.positives * b.negatives / (2 if a.score == b.score else 1)
        for a in rows
        for b in rows
        if a.score >= b.score
    )


def _groups(y_true, y_score, groups, sample_weight):
    rows = exact_rows(y_true, y_score, sample_weight, groups)
    return split([row for row in rows if row.key is not None], lambda row: row.key)


GROUP_WEIGHTS = {
    "rows": lambda rows: total(rows, "weight"),
    "positives": lambda rows: total(rows, "positives"),
    "equal": lambda rows: 1,
    "pairs": _pairs,
}


def auc(y_true, y_score, *, sample_weight=None):
    rows = exact_rows(y_true, y_score, sample_weight)
    return ratio(_pairs_won(rows), _pairs(rows))


def gauc(y_true, y_score, groups, *, sample_weight=None, weighting="rows"):
    weigh = GROUP_WEIGHTS[weighting]
    usable = [g for g in _groups(y_true, y_score, groups, sample_weight).values() if _pairs(g)]
    return ratio(sum(weigh(g) * _pairs_won(g) / _pairs(g) for g in usable), sum(map(weigh, usable)))


def auc_by_group(y_true, y_score, groups, *, sample_weight=None):
    parts = _groups(y_true, y_score, groups, sample_weight)
    return {
        "group": list(parts),
        "rows": [float(total(g, "weight")) for g in parts.values()],
        "positives": [float(total(g, "positives")) for g in parts.values()],
        "auc": [ratio(_pairs_won(g), _pairs(g)) for g in parts.values()],
    }
