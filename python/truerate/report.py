"""Every metric of a log in one call, overall and by segment."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from . import _native, _summary
from ._names import Names, OneOrMore, apart_from, several
from ._result import Result
from ._types import Frame, Path
from .metrics import warn_undefined
from .table import Table

# The rest are NaN either along with one of these, or only for want of rows.
_WARNED = ("auc", "gauc", "pcoc", "normalized_entropy")


class Report(Result):
    """What `evaluate` or an `Evaluator` measured. Printing it shows a verdict, the overall figures
    and the worst segments."""

    overall: dict[str, float]
    """`rows` and `positives` (both weighted), the mean rates `predicted` and `observed`, `pcoc`,
    `auc`, `ece`, `ece_noise_floor`, `cal_n`, `log_loss`, `normalized_entropy` and `brier`. A group
    adds `gauc` and its coverage, and a base score `base_auc` and `auc_gain`. A figure's 95%
    interval has its name with `_low` and `_high`."""
    segments: Table
    """A row for each combination of keys, the worst first: the keys, then its figures. `excess` is
    predicted less observed positives, and `p_value` allows for the number of segments."""
    fields: Table
    """A row for each field of the segments, with `field_ece`, `field_rce` and `gc_n`."""
    reliability: Table
    """Predicted against observed in 15 quantile bins, with the columns of `reliability`."""
    approximate: Mapping[str, str]
    """For each figure that is not exact, a sentence on how."""

    def __init__(
        self,
        overall: dict[str, float],
        segments: Table,
        fields: Table,
        reliability: Table,
        approximate: Mapping[str, str] | None = None,
    ) -> None:
        self.overall = overall
        self.segments = segments
        self.fields = fields
        self.reliability = reliability
        self.approximate = dict(approximate or {})

    @classmethod
    def _of(cls, parts: list[dict[str, Any]]) -> Self:
        overall, keys, figures, fields, bins = parts
        names = np.array(list(keys), object)
        counts = fields["values"].astype(np.int64)
        return cls(
            overall,
            Table._adopt(apart_from(figures, keys) | figures),
            Table({"field": names} | fields | {"values": counts}),
            Table._adopt(bins),
        )

    @property
    def verdict(self) -> str:
        """Whether the scores can be bid on, in a sentence or two."""
        return _summary.verdict(self)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain Python values. A table is a list with a dict for each row."""
        return {
            "overall": dict(self.overall),
            "segments": self.segments.to_rows(),
            "fields": self.fields.to_rows(),
            "reliability": self.reliability.to_rows(),
            "approximate": dict(self.approximate),
            "verdict": self.verdict,
        }

    def to_html(self, path: Path | None = None) -> str:
        """The report as one self-contained page, which is also written to `path` if given."""
        from ._export import write_text
        from .page import render

        return write_text(path, render(self))

    def _sections(self) -> list[str | Table]:
        return _summary.sections(self)


def undefined_figures(overall: Mapping[str, float]) -> list[str]:
    """Those that deserve a warning."""
    return [name for name in _WARNED if overall.get(name) != overall.get(name)]


def evaluate(
    data: Frame,
    *,
    label: str,
    score: str,
    weight: str | None = None,
    group: OneOrMore = None,
    segments: Sequence[str] | None = (),
    impressions: str | None = None,
    log_negative_rate: float | None = None,
    exposure: str | None = None,
    train_negative_rate: float | None = None,
    base_score: str | None = None,
) -> Report:
    """Measure the log `data`, whose columns the other arguments name.

    - `group`: the user, or a list of columns that make a session. It adds GAUC, and makes every
      interval allow for the likeness of a group's rows.
    - `segments`: the fields whose combinations get figures of their own. There a figure that is
      undefined is NaN without a warning.
    - `weight`: each row's sampling weight.
    - `impressions`: how many each row stands for. Its label then counts their positives.
    - `log_negative_rate`: the share of its negatives that this log kept.
    - `exposure`: the chance that each row's outcome could show. See `truerate.bias`.
    - `train_negative_rate`: the share of negatives that the model was trained on. The scores are
      corrected for it before they are measured.
    - `base_score`: the scores of a model without the ad's features. Its AUC is the part that does
      nothing to choose between ads.

    >>> log = {"click": [0, 1, 0, 1], "pctr": [0.2, 0.6, 0.4, 0.8], "media": ["a", "a", "b", "b"]}
    >>> report = evaluate(log, label="click", score="pctr", segments=["media"])
    >>> report.overall["auc"], report.segments["pcoc"].round(2).tolist()
    (1.0, [0.8, 1.2])
    >>> report.verdict
    'Too little evidence to tell whether these scores can be bid on.'
    """
    names = Names(
        label,
        score,
        weight,
        several("group", group),
        several("segments", segments),
        impressions,
        base_score,
        log_negative_rate,
        train_negative_rate,
        exposure,
    )
    report = Report._of(_native.evaluate(names.pick(data)))
    if undefined := undefined_figures(report.overall):
        warn_undefined(*undefined)
    return report
