"""Conversions that come late: which clicks have one by now, and what share is still to come."""

from datetime import timedelta
from typing import Any, Literal, Self

from .. import _native
from .._containers import is_duration
from .._stored import Stored
from .._types import Column, Duration, Segments, Times
from ..table import Table


def label_window(
    click_time: Column,
    conversion_time: Column,
    *,
    now: Times,
    window: Duration,
    since: Times = None,
) -> Table:
    """Each click's `label`, `age` and whether it is `mature`, as they stand at the time `now`.

    The label is 1 if the click has converted by `now`, and no later than `window` after the click.
    A missing conversion time means none yet. A click is mature once it is as old as the window;
    one from after `now` has a negative age.

    To feed clicks again as they mature, give the time of the last feed as `since`. The label then
    holds only new conversions, and a column `earlier_age` has each click's age at that time.

    >>> from numpy import array
    >>> clicked = array(["2024-03-01", "2024-03-08", "2024-03-09"], "datetime64[D]")
    >>> converted = array(["2024-03-03", "2024-03-12", "NaT"], "datetime64[D]")
    >>> found = label_window(clicked, converted, now=clicked[-1], window="7d")
    >>> found["label"].tolist(), found["mature"].tolist(), found["age"].tolist()[1]
    ([1, 0, 0], [True, False, False], datetime.timedelta(days=1))
    """
    return Table._adopt(_native.label_window((click_time, conversion_time, now, window), since))


class DelayCurve(Stored):
    """The share of the conversions within `window` that a click has had by each age.

    The "nonparametric" method assumes no shape, and is not misled by a conversion rate that drifts,
    but some clicks must be as old as the window. The "exponential" one (Chapelle 2014) can
    extrapolate from younger clicks, and is only as right as its shape.

    >>> clicked = [1_700_000_000] * 400
    >>> converted = [1_700_000_000 + delay for delay in (60, 600, 6000, 60_000)] * 100
    >>> curve = DelayCurve(window="1d").fit(clicked, converted, now=1_700_100_000)
    >>> round(curve.exposure("30m"), 2), curve.exposure("1d")
    (0.5, 1.0)
    """

    _core_type = _native.DelayCurve

    def __init__(
        self,
        *,
        window: Duration,
        method: Literal["nonparametric", "exponential"] = "nonparametric",
    ) -> None:
        self.window = window
        self.method = method

    @classmethod
    def _of_core(cls, core: Any) -> Self:
        window, method = core.settings()
        return cls(window=timedelta(microseconds=window), method=method)

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the segment fields, in order."""
        return tuple(self._fitted().fields)

    def fit(
        self,
        click_time: Column,
        conversion_time: Column,
        sample_weight: Column | None = None,
        *,
        now: Times,
        segments: Segments = None,
    ) -> Self:
        """Learn from clicks whose conversions are known up to the time `now`.

        A missing conversion time means none yet. With `segments`, each combination of keys gets a
        curve of its own, shrunk towards that of all rows by as much as the data call for.
        """
        clicks = click_time, conversion_time, now, self.window
        self._core = _native.DelayCurve(self.method, clicks, sample_weight, segments)
        return self

    def exposure(self, age: Column | Duration, segments: Segments = None) -> Any:
        """The share for each age in a column of durations, or a float for one duration.

        It is 0 for a negative age, rises strictly, and is 1 from the window's end. `segments` is as
        for `Model.predict`, and an unseen segment has the curve of all rows. One duration with a
        column of keys gives the share for each key.
        """
        if is_duration(age):
            return self._fitted().exposure_at([age], segments)
        return self._fitted().exposure(age, segments)

    def __repr__(self) -> str:
        return f"DelayCurve(window={self.window!r}, method={self.method!r})"
