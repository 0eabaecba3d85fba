"""How well scores rank, and how true they are. Every metric takes labels first.

A label is a bool or a number in [0, 1]; a fraction counts as that share of a positive. A figure
that the rows do not define is NaN, with an `UndefinedMetricWarning`.
"""

import warnings
from typing import Literal

from . import _native
from ._types import Column
from .errors import MissingGroupWarning, UndefinedMetricWarning
from .table import Table

Strategy = Literal["quantile", "uniform", "logit"]

_BOTH_CLASSES = "it needs both positives and negatives"
_USABLE_GROUP = "it needs a group with both positives and negatives"
_NEEDS = {
    "auc": _BOTH_CLASSES,
    "gauc": _USABLE_GROUP,
    "auc_by_group": _USABLE_GROUP,
    "pcoc": "it needs positives",
    "normalized_entropy": _BOTH_CLASSES,
    "cal_n": "it needs positives in every bin; try fewer bins",
    "gc_n": "it needs a group with negatives, and with positives in every bin; try fewer bins",
    "field_rce": "with eps=0 it needs positives in every segment",
    "relative_improvement": "it needs two AUCs, and the base's above 0.5",
}


def warn_undefined(*names: str) -> None:
    """Tell the caller of a public function which of its figures are NaN, and why."""
    reasons = [f"{name} is undefined, so NaN: {_NEEDS[name]}" for name in names if name in _NEEDS]
    warnings.warn("; ".join(reasons), UndefinedMetricWarning, stacklevel=3)


def warn_ungrouped(rows: int) -> None:
    """Tell the caller of a public function how many rows had no group."""
    message = f"groups is missing in {rows:,} of the rows, which are left out"
    warnings.warn(message, MissingGroupWarning, stacklevel=3)


def auc(y_true: Column, y_score: Column, *, sample_weight: Column | None = None) -> float:
    """The exact area under the ROC curve: the chance that a positive outscores a negative.

    A tie counts half. Scores may be any finite numbers.

    >>> auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    value = _native.auc(y_true, y_score, sample_weight)
    if value != value:
        warn_undefined("auc")
    return value


def gauc(
    y_true: Column,
    y_score: Column,
    groups: Column,
    *,
    weighting: Literal["rows", "positives", "equal", "pairs"] = "rows",
    sample_weight: Column | None = None,
) -> float:
    """The weighted mean of the AUC within each group, such as a user (Zhou et al. 2018).

    `weighting` says what a group counts for: its rows, its positives, the same as any other, or its
    pairs of a positive and a negative. A group with one class is left out, and so, with a warning,
    is a row whose group is missing. The rows of a group need not be adjacent.

    >>> gauc([0, 1, 0, 1, 1], [0.1, 0.2, 0.9, 0.8, 0.5], ["ann", "ann", "bo", "bo", "cy"])
    0.5
    """
    value, ungrouped = _native.gauc(y_true, y_score, sample_weight, groups, weighting)
    if ungrouped:
        warn_ungrouped(ungrouped)
    if value != value:
        warn_undefined("gauc")
    return value


def auc_by_group(
    y_true: Column, y_score: Column, groups: Column, *, sample_weight: Column | None = None
) -> Table:
    """Each group's `rows`, `positives` (both weighted) and `auc`, in order of `group`.

    A group with one class has an AUC of NaN.

    >>> auc_by_group([0, 1, 1], [0.1, 0.2, 0.5], [7, 7, 9])["auc"].tolist()
    [1.0, nan]
    """
    columns, is_defined, ungrouped = _native.auc_by_group(y_true, y_score, sample_weight, groups)
    if ungrouped:
        warn_ungrouped(ungrouped)
    if not is_defined:
        warn_undefined("auc_by_group")
    return Table._adopt(columns)


def pcoc(
    y_true: Column,
    y_score: Column,
    *,
    sample_weight: Column | None = None,
    exposure: Column | None = None,
) -> float:
    """Predicted over observed positives, Σwp / Σwy. Above 1, the model predicts too much.

    `exposure` is the chance that each row was seen, or that its conversion would have come by now
    (see `truerate.bias`). The figure is then Σwpe / Σwy.

    >>> pcoc([0, 0, 0, 1], [0.5, 0.25, 0.25, 0.5])
    1.5
    """
    value = _native.pcoc(y_true, y_score, sample_weight, exposure)
    if value != value:
        warn_undefined("pcoc")
    return value


def ece(
    y_true: Column,
    y_score: Column,
    *,
    bins: int | Column = 15,
    strategy: Strategy = "quantile",
    sample_weight: Column | None = None,
) -> float:
    """Expected calibration error: the mean of `|predicted - observed|` over bins, by their weight.

    `bins` is a count, or rising edges that cover the scores. Bins close on the right. A count is
    placed by `strategy`: "quantile" gives bins of equal weight and never splits equal scores,
    "uniform" equal widths, and "logit" equal widths in log odds. At low rates uniform bins put
    every row in the first, which hides any error but the overall one.

    >>> ece([0, 0, 1, 1], [0.25, 0.25, 0.5, 0.5], bins=2)
    0.375
    """
    return _native.ece(y_true, y_score, sample_weight, bins, strategy)


def reliability(
    y_true: Column,
    y_score: Column,
    *,
    bins: int | Column = 15,
    strategy: Strategy = "quantile",
    sample_weight: Column | None = None,
    impressions: Column | None = None,
    log_negative_rate: float | None = None,
    exposure: Column | None = None,
) -> Table:
    """Predicted against observed in each bin that holds rows. See `ece` for the bins.

    The columns are the edges `lower` and `upper`, `weight`, `predicted`, `observed`, Wilson's 95%
    interval `observed_low` to `observed_high`, and `pcoc`. With `impressions`, each row stands for
    that many, and its label counts their positives. `log_negative_rate` is the share of its
    negatives that the log kept. With `exposure`, as for `pcoc`, a row weighs that much, and all its
    positives count.

    >>> reliability([0, 1, 1, 1], [0.25, 0.25, 0.5, 0.5], bins=2)["observed"].tolist()
    [0.5, 1.0]
    """
    return Table._adopt(
        _native.reliability(
            y_true, y_score, sample_weight, bins, strategy, impressions, log_negative_rate, exposure
        )
    )


def log_loss(
    y_true: Column, y_score: Column, *, eps: float = 1e-15, sample_weight: Column | None = None
) -> float:
    """The mean of -y ln p - (1 - y) ln(1 - p), with p clipped to [eps, 1 - eps].

    With `eps=0` nothing is clipped, and a certain miss costs infinity.

    >>> round(log_loss([0, 1], [0.5, 0.5]), 4)
    0.6931
    """
    return _native.log_loss(y_true, y_score, sample_weight, eps)


def normalized_entropy(
    y_true: Column, y_score: Column, *, eps: float = 1e-15, sample_weight: Column | None = None
) -> float:
    """`log_loss` over that of always predicting these rows' own rate (He et al. 2014).

    Above 1, a constant would do better than the model.

    >>> round(normalized_entropy([0, 1], [0.25, 0.75]), 4)
    0.415
    """
    value = _native.normalized_entropy(y_true, y_score, sample_weight, eps)
    if value != value:
        warn_undefined("normalized_entropy")
    return value


def brier(y_true: Column, y_score: Column, *, sample_weight: Column | None = None) -> float:
    """The Brier score: the mean of y (1 - p)² + (1 - y) p².

    >>> brier([0, 1], [0.5, 0.75])
    0.15625
    """
    return _native.brier(y_true, y_score, sample_weight)
