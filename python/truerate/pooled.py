"""The recommended calibrators: one smooth curve, with shrunken effects for segments.

Both rise strictly, so they tie no ads, and never predict 0 or 1. Both read weights as sampling
weights: scaling them all changes nothing.
"""

from collections.abc import Sequence, Sized
from typing import Any, Literal, Self

from ._types import Column, Floats, Segments
from .calibrator import Mergeable

_MOST_FIELDS = 32


class SmoothIsotonic(Mergeable):
    """One smooth, strictly rising curve from score to rate.

    It starts as a line in log odds, and bends only as far as the data show.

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
        source: str | None = None,
    ) -> Self:
        """Fit these rows, in place of any before. The options are `SegmentCalibrator.fit`'s."""
        options = None, impressions, log_negative_rate, source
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
        source: str | None = None,
    ) -> Self:
        """Add a batch: all of it, or on an error none. The fit is solved when it is next used."""
        options = None, impressions, log_negative_rate, source
        self._fit.learn(self._method(), False, y_score, y_true, sample_weight, *options)
        return self

    def predict(self, y_score: Column) -> Floats:
        """The calibrated rates: float32 for float32 scores, and otherwise float64."""
        return self._solved().predict(y_score, None)


class SegmentCalibrator(Mergeable):
    """`SmoothIsotonic`'s curve, with an offset and a slope in log odds for each segment.

    Each key of each field has its own pair, and so has each combination of keys in a cross of
    fields. They are shrunk towards zero by empirical Bayes, so a small segment stays near its
    fields' keys, and an unseen combination keeps the effects of the keys that are known.

    `crosses="auto"` crosses every pair of fields, and all three if there are three, up to 2²³
    combinations in all. A list such as `[("media", "format")]` names the crosses instead.

    >>> segments = {"media": ["news"] * 400 + ["games"] * 400}
    >>> clicks = [1, 0, 0, 0] * 100 + [1, 1, 1, 0] * 100
    >>> calibrator = SegmentCalibrator().fit([0.5] * 800, clicks, segments=segments)
    >>> calibrator.predict([0.5, 0.5], {"media": ["news", "games"]}).round(2).tolist()
    [0.25, 0.75]
    """

    crosses: Literal["auto"] | Sequence[Sequence[str]]

    def __init__(self, *, crosses: Literal["auto"] | Sequence[Sequence[str]] = "auto") -> None:
        super().__init__(crosses=crosses)

    @classmethod
    def _from_settings(cls, parameters: dict[str, Any]) -> Self:
        crosses = parameters["crosses"]
        return cls(crosses=crosses if crosses == "auto" else [tuple(cross) for cross in crosses])

    def _method(self) -> str | list[tuple[str, ...]]:
        crosses = self.crosses
        if isinstance(crosses, str) and crosses == "auto":
            return crosses
        if not isinstance(crosses, list | tuple) or not all(map(_is_list_of_names, crosses)):
            raise ValueError(
                f'crosses must be "auto" or a list such as [("media", "format")]; got {crosses!r}'
            )
        return sorted({tuple(sorted(cross)) for cross in crosses})

    def fit(
        self,
        y_score: Column,
        y_true: Column,
        sample_weight: Column | None = None,
        *,
        segments: Segments,
        impressions: Column | None = None,
        log_negative_rate: float | None = None,
        source: str | None = None,
    ) -> Self:
        """Fit these rows, in place of any before. Give raw scores, never calibrated ones.

        `segments` is a mapping or frame of key columns, or one column, which is the field
        "segment". With `impressions`, each row stands for that many, and its label counts their
        positives. `log_negative_rate` is the share of its negatives that the log kept. `source`
        tags the base model; rows with different tags cannot be mixed.
        """
        options = _checked(segments, y_score), impressions, log_negative_rate, source
        self._fit.learn(self._method(), True, y_score, y_true, sample_weight, *options)
        return self

    def partial_fit(
        self,
        y_score: Column,
        y_true: Column,
        sample_weight: Column | None = None,
        *,
        segments: Segments,
        impressions: Column | None = None,
        log_negative_rate: float | None = None,
        source: str | None = None,
    ) -> Self:
        """Add a batch: all of it, or on an error none. The fit is solved when it is next used."""
        options = _checked(segments, y_score), impressions, log_negative_rate, source
        self._fit.learn(self._method(), False, y_score, y_true, sample_weight, *options)
        return self

    def predict(self, y_score: Column, segments: Segments = None) -> Floats:
        """The calibrated rates. See `Model.predict`."""
        return self._solved().predict(y_score, segments)


def _is_list_of_names(cross: object) -> bool:
    return isinstance(cross, list | tuple) and all(isinstance(name, str) for name in cross)


def _checked(segments: Segments, y_score: Column) -> Segments:
    """`evaluate` takes the names of columns, so they are easily given here too."""
    is_short_list = isinstance(segments, list | tuple) and 0 < len(segments) <= _MOST_FIELDS
    may_be_names = is_short_list and _is_list_of_names(segments)
    if may_be_names and isinstance(y_score, Sized) and len(segments) != len(y_score):
        raise ValueError(
            f"segments has {len(segments)} rows, but y_score has {len(y_score)}; if these are the "
            f"names of columns, pass the columns themselves, such as log[{list(segments)}]"
        )
    return segments
