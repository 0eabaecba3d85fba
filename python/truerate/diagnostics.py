"""Where scores are wrong, and whether by more than chance. Every metric takes labels first."""

from typing import Literal, NamedTuple

from . import _native
from ._types import Column, Segments
from .metrics import Strategy, warn_undefined, warn_ungrouped


class Ecce(NamedTuple):
    """The result of `ecce`."""

    statistic: float
    """The largest gap between positives and predictions over any range of scores, per row."""
    p_value: float
    """The chance of a statistic at least as large if the scores are true."""
    sigma: float
    """The standard deviation of the overall gap if they are. The statistic averages 1.6 of it."""


class Decomposition(NamedTuple):
    """The result of `decompose`: `loss = miscalibration - discrimination + uncertainty`."""

    loss: float
    """The Brier score or log loss."""
    miscalibration: float
    """What the best rising function of the score would save of that, on these rows."""
    discrimination: float
    """What that function would save of the uncertainty."""
    uncertainty: float
    """The loss of always predicting these rows' own rate."""


def cal_n(
    y_true: Column, y_score: Column, *, bins: int = 5, sample_weight: Column | None = None
) -> float:
    """Cal-N (Deng et al. 2020): the root mean square of max(PCOC, 1 / PCOC) - 1 over quantile bins.

    Tied scores are never split; a tie that fills several bins counts that many times. A bin without
    positives has no PCOC, so the result is then NaN.

    >>> round(cal_n([0.4, 0.6], [0.2, 0.8], bins=2), 4)
    0.7454
    """
    value = _native.cal_n(y_true, y_score, sample_weight, bins)
    if value != value:
        warn_undefined("cal_n")
    return value


def gc_n(
    y_true: Column,
    y_score: Column,
    groups: Column,
    *,
    bins: int = 5,
    sample_weight: Column | None = None,
) -> float:
    """GC-N (Deng et al. 2020): the mean of `cal_n` within each group, such as a campaign, by rows.

    A group with one class, or with a bin without positives, is left out. So, with a warning, is a
    row whose group is missing.

    >>> gc_n([0, 1, 0, 1], [0.5, 0.5, 0.25, 0.25], ["a", "a", "b", "b"], bins=1)
    0.5
    """
    value, ungrouped = _native.gc_n(y_true, y_score, sample_weight, groups, bins)
    if ungrouped:
        warn_ungrouped(ungrouped)
    if value != value:
        warn_undefined("gc_n")
    return value


def field_ece(
    y_true: Column, y_score: Column, segments: Segments, *, sample_weight: Column | None = None
) -> float:
    """Field-ECE (Pan et al. 2020): the mean over rows of `|predicted - observed|` in their segment.

    `segments` is one column of keys, or several, whose combinations are then the segments.

    >>> field_ece([0, 1, 0, 1], [0.25, 0.25, 0.75, 0.75], ["a", "a", "b", "b"])
    0.25
    """
    return _native.field_ece(y_true, y_score, sample_weight, segments)


def field_rce(
    y_true: Column,
    y_score: Column,
    segments: Segments,
    *,
    eps: float = 0.01,
    sample_weight: Column | None = None,
) -> float:
    """Field-RCE (Pan et al. 2020): `field_ece` with each gap over its segment's rate plus `eps`.

    The default is the paper's. It halves the result at a rate of 1%, so at low rates choose a
    smaller one, and compare only figures that share it.

    >>> field_rce([0, 1, 0, 1], [0.25, 0.25, 0.75, 0.75], ["a", "a", "b", "b"], eps=0)
    0.5
    """
    value = _native.field_rce(y_true, y_score, sample_weight, segments, eps)
    if value != value:
        warn_undefined("field_rce")
    return value


def ece_noise_floor(
    y_true: Column,
    y_score: Column,
    *,
    bins: int | Column = 15,
    strategy: Strategy = "quantile",
    sample_weight: Column | None = None,
    impressions: Column | None = None,
    log_negative_rate: float | None = None,
) -> float:
    """The `ece` that these scores would get on average if they were the true rates.

    An ECE near it is chance. Weights are read as sampling weights, and the labels serve only to
    tell the positives' weights from the negatives'. The options are those of `reliability`.

    >>> round(ece_noise_floor([0, 1], [0.5, 0.5]), 4)
    0.25
    """
    return _native.ece_noise_floor(
        y_true, y_score, sample_weight, bins, strategy, impressions, log_negative_rate
    )


def ecce(y_true: Column, y_score: Column, *, sample_weight: Column | None = None) -> Ecce:
    """The empirical cumulative calibration error, or Kuiper statistic: a test that needs no bins.

    It is the range of the running sum of label - score, in order of score and with equal scores
    taken together, over the total weight. The p-value assumes independent rows, and reads weights
    as sampling weights.

    >>> test = ecce([1] * 30 + [0] * 70, [0.2] * 100)
    >>> round(test.statistic, 4), round(test.p_value, 4)
    (0.1, 0.0497)
    """
    return Ecce._make(_native.ecce(y_true, y_score, sample_weight))


def decompose(
    y_true: Column,
    y_score: Column,
    *,
    loss: Literal["brier", "log_loss"] = "brier",
    sample_weight: Column | None = None,
) -> Decomposition:
    """Split a loss into miscalibration, discrimination and uncertainty, by an isotonic fit.

    This is CORP (Dimitriadis, Gneiting and Jordan 2021). The fit is made on the same rows, so even
    true scores show a little miscalibration.

    >>> decompose([0, 1], [0.25, 0.75])
    Decomposition(loss=0.0625, miscalibration=0.0625, discrimination=0.25, uncertainty=0.25)
    """
    return Decomposition._make(_native.decompose(y_true, y_score, sample_weight, loss))


def relative_improvement(auc: float, base_auc: float) -> float:
    """RelaImpr (Zhou et al. 2018): (auc - 0.5) / (base_auc - 0.5) - 1, for AUCs or GAUCs.

    The result is a fraction. It is NaN unless the base is better than chance.

    >>> round(relative_improvement(0.6029, 0.5970), 4)
    0.0608
    """
    value = _native.relative_improvement(auc, base_auc)
    if value != value:
        warn_undefined("relative_improvement")
    return value
