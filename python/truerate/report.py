"""Every metric of a log in one call, overall and by segment."""

from collections.abc import Collection, Sequence
from typing import Any

from . import _native
from ._containers import column_names, named_columns
from ._types import Frame
from .metrics import warn_undefined
from .table import Table, format_value

# The segment table's figures that fit a terminal's width.
_PRINTED_FIGURES = ("rows", "positives", "pcoc", "pcoc_low", "pcoc_high", "ece", "auc", "gauc")
_PRINTED_SEGMENTS = 15


class Report:
    """What `evaluate` measured. Printing it shows the whole log and its largest segments."""

    overall: dict[str, float]
    """`rows` and `positives` (both weighted), the mean rates `predicted` and `observed`, `auc`,
    `pcoc` with its 95% interval `pcoc_low` to `pcoc_high`, `ece`, `log_loss`, `normalized_entropy`
    and `brier`. With a group, also `gauc` and `gauc_coverage`, the share of rows behind it."""
    segments: Table
    """A row for each combination of keys, the largest first: the keys, then the same figures."""

    def __init__(self, overall: dict[str, float], segments: Table) -> None:
        self.overall = overall
        self.segments = segments

    def _whole(self) -> Table:
        values = [format_value(value) for value in self.overall.values()]
        return Table({"figure": list(self.overall), "overall": values})

    def __repr__(self) -> str:
        if not self.segments.num_rows:
            return str(self._whole())
        shown = [n for n in self.segments if n in _PRINTED_FIGURES or n not in self.overall]
        largest = Table({name: self.segments[name][:_PRINTED_SEGMENTS] for name in shown})
        hidden = self.segments.num_rows - largest.num_rows
        return f"{self._whole()}\n\n{largest}" + (
            f"\n({hidden:,} smaller segments)" if hidden else ""
        )

    def _repr_html_(self) -> str:
        segments = self.segments._repr_html_() if self.segments.num_rows else ""
        return self._whole()._repr_html_() + segments


def evaluate(
    data: Frame,
    *,
    label: str,
    score: str,
    weight: str | None = None,
    group: str | None = None,
    segments: Sequence[str] | None = (),
    impressions: str | None = None,
    log_negative_rate: float | None = None,
) -> Report:
    """Measure the log `data`, whose columns the other arguments name.

    `group`, such as a user, adds GAUC. `segments` adds the figures of each combination of those
    columns' keys; there a figure that is undefined is NaN without a warning. With `impressions`,
    each row stands for that many, and its label counts their positives. `log_negative_rate` is the
    share of its negatives that the log kept.

    >>> log = {"click": [0, 1, 0, 1], "pctr": [0.2, 0.6, 0.4, 0.8], "media": ["a", "a", "b", "b"]}
    >>> report = evaluate(log, label="click", score="pctr", segments=["media"])
    >>> report.overall["auc"], report.segments["pcoc"].round(2).tolist()
    (1.0, [0.8, 1.2])
    """
    fields = [segments] if isinstance(segments, str) else list(() if segments is None else segments)
    optional = {"weight": weight, "group": group, "impressions": impressions}
    named = [("label", label), ("score", score), *(("segments", field) for field in fields)]
    columns = _pick(data, named + [(k, name) for k, name in optional.items() if name is not None])
    overall, keys, figures = _native.evaluate(
        columns[label],
        columns[score],
        columns.get(weight),
        columns.get(group),
        {field: columns[field] for field in fields},
        columns.get(impressions),
        log_negative_rate,
    )
    if undefined := [name for name, value in overall.items() if value != value]:
        warn_undefined(*undefined)
    return Report(overall, Table._adopt(_apart_from(figures, keys) | figures))


def _apart_from(figures: Collection[str], keys: dict[str, Any]) -> dict[str, Any]:
    """The key columns, with a suffix on any that shares its name with a figure."""
    renamed = {}
    for field, column in keys.items():
        name = field
        while name in figures or (name != field and name in keys):
            name += "_key"
        renamed[name] = column
    return renamed


def _pick(data: Frame, named: list[tuple[str, str]]) -> dict[str | None, object]:
    """The columns of `data` that are named, each beside the argument that names it."""
    available = column_names(data)
    if available is None:
        raise TypeError(f"data must be a frame or a mapping of columns; got {type(data).__name__}")
    for argument, name in named:
        if not isinstance(name, str):
            raise TypeError(f"{argument} must be the name of a column; got {type(name).__name__}")
        if name not in available:
            raise ValueError(f"{argument}: there is no column {name!r}; data has {available}")
    return named_columns(data, [name for _, name in named]) or {}
