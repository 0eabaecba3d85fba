"""The recommended calibrators: one smooth curve, with shrunken effects for segments.

Both rise strictly, so they tie no ads, and never predict 0 or 1. Both read weights as sampling
weights: scaling them all changes nothing.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self

from ._segmented import Segmented, is_list_of_names
from ._types import Column, Duration, Floats
from .calibrator import Mergeable
from .table import Table

_STEP_COLUMNS = ("term", "rows", "positives", "shift", "rate")


class SmoothIsotonic(Mergeable):
    """One smooth, strictly rising curve from score to rate.

    It starts as the score itself, and moves and bends only as far as the data show.

    >>> rates = SmoothIsotonic().fit([0.1, 0.2, 0.3, 0.4], [0, 0, 1, 0]).predict([0, 0.25, 1])
    >>> bool(0 < rates[0] < rates[1] < rates[2] < 1)
    True
    """

    def __init__(self) -> None:
        super().__init__()

    def _method(self) -> str:
        return "auto"

    def fit(
        self,
        y_score: Column,
        y_true: Column,
        sample_weight: Column | None = None,
        *,
        impressions: Column | None = None,
        log_negative_rate: float | None = None,
        exposure: Column | None = None,
        source: str | None = None,
    ) -> Self:
        """Fit these rows, in place of any before. The options are `SegmentCalibrator.fit`'s."""
        options = None, impressions, log_negative_rate, exposure, source
        self._fit.learn(self._method(), True, y_score, y_true, sample_weight, *options)
        return self

    def partial_fit(
        self,
        y_score: Column,
        y_true: Column,
        sample_weight: Column | None = None,
        *,
        impressions: Column | None = None,
        log_negative_rate: float | None = None,
        exposure: Column | None = None,
        source: str | None = None,
    ) -> Self:
        """Add a batch: all of it, or on an error none. The fit is solved when it is next used."""
        options = None, impressions, log_negative_rate, exposure, source
        self._fit.learn(self._method(), False, y_score, y_true, sample_weight, *options)
        return self

    def predict(self, y_score: Column) -> Floats:
        """The calibrated rates: float32 for float32 scores, and otherwise float64."""
        return self._solved().predict(y_score, None)


class SegmentCalibrator(Segmented):
    """`SmoothIsotonic`'s curve, shifted, tilted and bent in log odds for each segment.

    Each key of each field has its own effect, and so has each combination of keys in a cross of
    fields. They are shrunk towards zero by as much as the data call for, so a small segment stays
    near its fields' keys, and an unseen combination keeps the effects of the keys that are known.

    `crosses="auto"` tries every pair of fields, and all three if there are three, up to 2²²
    combinations in all. A list such as `[("media", "format")]` names the crosses instead.

    With a `half_life`, such as "24h", a row counts half as much each time that it gets that much
    older than the newest row. A shorter `fast_half_life` adds a quick correction from the latest
    rows, overall and for each key. Either needs `time=`.

    >>> segments = {"media": ["news"] * 400 + ["games"] * 400}
    >>> clicks = [1, 0, 0, 0] * 100 + [1, 1, 1, 0] * 100
    >>> calibrator = SegmentCalibrator().fit([0.5] * 800, clicks, segments=segments)
    >>> calibrator.predict([0.5, 0.5], {"media": ["news", "games"]}).round(2).tolist()
    [0.25, 0.75]
    """

    crosses: Literal["auto"] | Sequence[Sequence[str]]

    def __init__(
        self,
        *,
        crosses: Literal["auto"] | Sequence[Sequence[str]] = "auto",
        half_life: Duration | None = None,
        fast_half_life: Duration | None = None,
    ) -> None:
        super().__init__(crosses=crosses, half_life=half_life, fast_half_life=fast_half_life)

    @classmethod
    def _from_settings(cls, parameters: dict[str, Any]) -> Self:
        crosses = parameters["crosses"]
        crosses = crosses if crosses == "auto" else [tuple(cross) for cross in crosses]
        return super()._from_settings(parameters | {"crosses": crosses})

    def _timeless_method(self) -> str | list[tuple[str, ...]]:
        crosses = self.crosses
        if isinstance(crosses, str) and crosses == "auto":
            return crosses
        if not isinstance(crosses, list | tuple) or not all(map(is_list_of_names, crosses)):
            raise ValueError(
                f'crosses must be "auto" or a list such as [("media", "format")]; got {crosses!r}'
            )
        return sorted({tuple(sorted(cross)) for cross in crosses})

    def explain(self, key: Any, *, score: float | None = None) -> Table:
        """The steps from a raw score to its rate in one segment, and the data behind each.

        `key` is as for `Model.predict_one`. `score` is by default the segment's mean. There is a
        row for each `term`: the `rows` and `positives` that share its keys (weighted and aged),
        the `shift` that it adds to the log odds, and the `rate` once that is added. A score of 0
        or 1 has no finite log odds, so the first shift from it is infinite.
        """
        score, steps = self._fit.explain(self._solved(), key, score)
        start = ("raw score", math.nan, math.nan, 0.0, score)
        columns = zip(start, *steps, strict=True)
        return Table(dict(zip(_STEP_COLUMNS, columns, strict=True)))
