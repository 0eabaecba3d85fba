"""The arms of an experiment."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._names import Names, OneOrMore, apart_from, pick, several
from ._result import LEVEL, Result, span, table_of
from ._types import Frame
from .errors import ExperimentWarning, UndefinedMetricWarning
from .table import Table, format_value

_PERCENT = "+.2%"


class Experiment(Result):
    """What `ab_test` found."""

    arms: Table
    """A row for each `arm`, the control first: `rows`, `positives`, the `rate` with its 95%
    interval, and its `share` of the units beside its `planned_share`."""
    lifts: Table
    """A row for each other `arm`: its `lift` over the control (0.05 is 5%) and the `difference` of
    the rates, each with its 95% interval, and a `p_value` that allows for the number of arms. With
    segments, also the `adjusted_lift` at an equal mix of them, and whether that is a `paradox`."""
    segments: Table
    """A row for each arm in each segment, the largest segment first."""
    sample_ratio_p_value: float
    """The chance of shares so far from the planned ones."""
    sample_ratio_mismatch: bool
    """Whether that is under 0.001."""

    def __init__(
        self,
        arms: Table,
        lifts: Table,
        segments: Table,
        sample_ratio_p_value: float,
        sample_ratio_mismatch: bool,
    ) -> None:
        self.arms = arms
        self.lifts = lifts
        self.segments = segments
        self.sample_ratio_p_value = sample_ratio_p_value
        self.sample_ratio_mismatch = sample_ratio_mismatch

    @property
    def warnings(self) -> list[str]:
        """Each reason to distrust the lifts."""
        found = []
        if self.sample_ratio_mismatch:
            shares, planned = (
                " : ".join(f"{share:.2%}" for share in self.arms[name])
                for name in ("share", "planned_share")
            )
            found.append(
                f"The split is {shares}, against a planned {planned} "
                f"(p = {self.sample_ratio_p_value:.1g}). Unless other shares were planned, the "
                "assignment or the log is faulty, and no lift can be trusted."
            )
        found.extend(
            f"The total and the segments disagree (Simpson's paradox): {format_value(row['arm'])} "
            f"has a lift of {_lift(row, 'lift')} in total, but {_lift(row, 'adjusted_lift')} at "
            "an equal mix of segments."
            for row in self.lifts.to_rows()
            if row.get("paradox")
        )
        return found

    @property
    def verdict(self) -> str:
        """The warnings, and then how each arm stands against the control."""
        control, sentences = format_value(self.arms["arm"][0]), self.warnings
        for row in self.lifts.to_rows():
            side = "higher" if row["difference"] > 0 else "lower"
            finding = f"has a {side} rate" if row["p_value"] < LEVEL else "shows no clear change"
            if row["p_value"] != row["p_value"]:
                finding = "has too few groups to be tested"
            lift = f": {_lift(row, 'lift')}" if row["lift"] == row["lift"] else ""
            sentences.append(f"Against {control}, {format_value(row['arm'])} {finding}{lift}.")
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain Python values. A table is a list with a dict for each row."""
        return {
            "arms": self.arms.to_rows(),
            "lifts": self.lifts.to_rows(),
            "segments": self.segments.to_rows(),
            "sample_ratio_p_value": self.sample_ratio_p_value,
            "sample_ratio_mismatch": self.sample_ratio_mismatch,
            "warnings": self.warnings,
            "verdict": self.verdict,
        }

    def _sections(self) -> list[str | Table]:
        kinds = [kind for kind in ("lift", "adjusted_lift") if kind in self.lifts]
        lifts = [
            (row["arm"], row["p_value"], *(_lift(row, kind) for kind in kinds))
            for row in self.lifts.to_rows()
        ]
        return [self.verdict, self.arms, table_of(("arm", "p_value", *kinds), lifts)]


def _lift(row: dict[str, Any], name: str) -> str:
    interval = span(row[f"{name}_low"], row[f"{name}_high"], _PERCENT)
    value = format(row[name], _PERCENT) if row[name] == row[name] else "nan"
    return f"{value} ({interval})" if interval else value


def ab_test(
    data: Frame,
    *,
    label: str,
    arm: str,
    control: object = None,
    shares: Mapping[Any, float] | None = None,
    weight: str | None = None,
    group: OneOrMore = None,
    segments: Sequence[str] | None = (),
    impressions: str | None = None,
    log_negative_rate: float | None = None,
) -> Experiment:
    """Compare the rate of `label` in each arm with that in the control.

    The column `arm` holds each row's arm. `control` is one of its keys: by default "control", or
    else the first in order. `group` names what was assigned to an arm, such as a device, or a
    request of several rows; without it, each impression was. Leaving it out of a split by device
    makes the intervals too narrow.

    Two checks give an `ExperimentWarning`. The arms must have the `shares` of the units that were
    planned, which are by default equal. And the lift must not change its meaning when both arms are
    given the same mix of `segments`. The other arguments are those of `evaluate`.

    >>> totals = {"arm": ["A", "B"], "clicks": [1000, 1150], "shown": [50_000, 50_000]}
    >>> ab_test(totals, label="clicks", arm="arm", impressions="shown").verdict
    'Against A, B has a higher rate: +15.00% (+5.75% to +25.06%).'
    """
    fields = several("segments", segments)
    pick(data, [("arm", arm)])
    if arm in fields:
        raise ValueError(f"segments must not include the arm's own column, {arm!r}")
    if not (shares is None or isinstance(shares, Mapping)):
        raise TypeError(f"shares must map each arm to its share; got {type(shares).__name__}")
    names = Names(
        label,
        label,
        weight,
        several("group", group),
        (arm, *fields),
        impressions,
        log_negative_rate=log_negative_rate,
    )
    arm_keys, arms, lifts, paradoxes, keys, cells, p_value, mismatch = _native.ab_test(
        names.pick(data), control, None if shares is None else list(shares.items())
    )
    checked: dict[str, Any] = {**lifts, "paradox": paradoxes}
    plain = {name: column for name, column in lifts.items() if "adjusted" not in name}
    cells = {"arm": keys.pop(arm)} | cells
    experiment = Experiment(
        Table({"arm": arm_keys} | arms),
        Table({"arm": arm_keys[1:], **(checked if fields else plain)}),
        Table._adopt(apart_from(cells, keys) | cells),
        p_value,
        mismatch,
    )
    for message in experiment.warnings:
        warnings.warn(message, ExperimentWarning, stacklevel=2)
    if not arms["positives"][0]:
        message = "lift is undefined, so NaN: it needs positives in the control"
        warnings.warn(message, UndefinedMetricWarning, stacklevel=2)
    return experiment
