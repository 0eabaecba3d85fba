"""Watching served scores for drift."""

import inspect
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, Self

import numpy as np

from . import _native
from ._containers import EPOCHS
from ._stored import Stored
from ._types import Column, Duration, Segments, Times
from .table import Table, format_value


@dataclass(frozen=True)
class Alert:
    """Scores that have drifted beyond a monitor's tolerance."""

    segment: dict[str, Any]
    """Where, as a key by field: none for the whole log, one for a field's key, or all."""
    direction: Literal["over", "under"]
    """Whether the scores are too high or too low."""
    pcoc: float
    """Predicted over observed positives from `since` on; infinite if none were observed."""
    pcoc_low: float
    """The lower end of its 95% interval. The rows that raise an alert are chosen for looking bad,
    so at first the drift tends to be overstated."""
    pcoc_high: float
    """The upper end."""
    predicted: float
    """The positives that the scores predicted from `since` on."""
    observed: float
    """The positives that came in that time."""
    since: datetime
    """The start of the period in which the drift most likely began."""
    raised: datetime
    """The time of the rows at which the evidence became enough."""

    @classmethod
    def _of(cls, described: Any) -> Self:
        segment, is_over, (predicted, observed, low, high), (*times, zoned) = described
        since, raised = (EPOCHS[zoned] + timedelta(seconds=time) for time in times)
        pcoc = predicted / observed if observed else math.inf
        direction: Any = "over" if is_over else "under"
        return cls(segment, direction, pcoc, low, high, predicted, observed, since, raised)

    def __str__(self) -> str:
        keys = (f"{format_value(name)}={format_value(key)}" for name, key in self.segment.items())
        since = f"{self.since:%Y-%m-%d %H:%M}{' UTC' if self.since.tzinfo else ''}"
        return (
            f"{', '.join(keys) or 'Overall'}: scores are too "
            f"{'high' if self.direction == 'over' else 'low'} since {since}, with a PCOC of "
            f"{self.pcoc:.2f} ({self.pcoc_low:.2f} to {self.pcoc_high:.2f}): "
            f"{self.predicted:,.1f} positives predicted, {self.observed:,.1f} observed."
        )


class Monitor(Stored):
    """Alerts when served scores drift: overall, in a field's key, or in a segment.

    Drift counts when PCOC is further than `tolerance` from 1. While nothing has drifted, all the
    tests together raise at most about `false_alarms_per_day`, however often it is updated. Rows are
    summed by `period`, and the monitor learns how much rates wobble from one to the next.

    An alert is raised once. It is raised again only after a recovery, or if the drift doubles.

    >>> monitor = Monitor()
    >>> for hour, clicks in enumerate([100] * 24 + [50] * 6):
    ...     time = 1_704_067_200 + 3600 * hour
    ...     for alert in monitor.update([clicks], [0.01], impressions=[10_000], time=time):
    ...         print(hour, alert.direction, alert.pcoc, alert.since)
    24 over 2.0 2024-01-02 00:00:00+00:00
    """

    _core_type = _native.Monitor
    _core: _native.Monitor

    def __init__(
        self, *, tolerance: float = 0.1, false_alarms_per_day: float = 0.1, period: Duration = "1h"
    ) -> None:
        self._core = _native.Monitor(tolerance, false_alarms_per_day, period)

    @classmethod
    def _of_core(cls, core: Any) -> Self:
        return cls()

    @property
    def tolerance(self) -> float:
        """The drift that does not count."""
        return self._core.settings()[0]

    @property
    def false_alarms_per_day(self) -> float:
        """The budget of the whole monitor."""
        return self._core.settings()[1]

    @property
    def period(self) -> timedelta:
        """The time by which rows are summed."""
        return timedelta(microseconds=self._core.settings()[2])

    @property
    def rows_seen(self) -> int:
        """How many rows it has been given, whatever their weight."""
        return self._core.rows_seen

    @property
    def alerts_raised(self) -> int:
        """How many alerts it has ever raised."""
        return self._core.alerts_raised

    @property
    def active(self) -> list[Alert]:
        """The alerts that have not recovered, with their figures up to now."""
        return [*map(Alert._of, self._core.active())]

    def update(
        self,
        y_true: Column,
        y_score: Column,
        *,
        time: Times,
        segments: Segments = None,
        sample_weight: Column | None = None,
        exposure: Column | None = None,
        impressions: Column | None = None,
        log_negative_rate: float | None = None,
    ) -> list[Alert]:
        """Add a batch of served scores, all of it or on an error none, and return the new alerts.

        `time` says when each row happened, or when all did. Successive batches should follow each
        other in time. The other arguments are those of `SegmentCalibrator.fit`.
        """
        options = segments, sample_weight, exposure, impressions, log_negative_rate
        return [*map(Alert._of, self._core.update([(y_true, y_score, time, *options)]))]

    def update_all(self, batches: Iterable[Mapping[str, Any]]) -> list[Alert]:
        """One update from batches in any order of time, each a dict of `update`'s arguments.

        Only their sums are kept meanwhile, so they can be the pieces of a log of any size.
        """
        signature = inspect.signature(self.update)

        def in_order(batch: Mapping[str, Any]) -> tuple[Any, ...]:
            bound = signature.bind(**batch)
            bound.apply_defaults()
            return tuple(bound.arguments.values())

        return [*map(Alert._of, self._core.update(map(in_order, batches)))]

    def recent(self) -> Table:
        """The positives `predicted` and `observed` over about the last day, and their `pcoc`.

        There is a row for each `key` of each `field`, after one for the whole log that has neither.
        """
        rows = self._core.recent()
        names = np.empty((len(rows), 2), object)
        names[:] = [next(iter(keys.items()), (None, None)) for keys, _ in rows] or names
        predicted, observed = np.reshape([sums for _, sums in rows], (-1, 2)).T
        pcoc = predicted / np.where(observed > 0, observed, np.nan)
        figures = {"predicted": predicted, "observed": observed, "pcoc": pcoc}
        return Table({"field": names[:, 0], "key": names[:, 1]} | figures)

    def __repr__(self) -> str:
        names = ("tolerance", "false_alarms_per_day", "period")
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"Monitor({settings})" + (
            f" <{self.rows_seen:,} rows seen>" if self.rows_seen else ""
        )
