"""What the calibrators that tally their rows by segment share."""

from collections.abc import Sized
from typing import Self

from ._forgetting import Forgetting
from ._native import MAX_FIELDS
from ._types import Column, Floats, Segments, Times


class Segmented(Forgetting):
    """A calibrator that keeps sums for each segment and range of scores."""

    def fit(
        self,
        y_score: Column,
        y_true: Column,
        sample_weight: Column | None = None,
        *,
        segments: Segments,
        time: Times = None,
        impressions: Column | None = None,
        log_negative_rate: float | None = None,
        exposure: Column | None = None,
        source: str | None = None,
    ) -> Self:
        """Fit these rows, in place of any before. Give raw scores, never calibrated ones.

        - `segments`: a frame of key columns, or one column, which is the field "segment".
        - `time`: when each row happened, or when all did. A half-life needs it.
        - `impressions`: how many each row stands for. Its label then counts their positives.
        - `log_negative_rate`: the share of its negatives that the log kept.
        - `exposure`: the chance that each row's outcome could show. See `truerate.bias`.
        - `source`: a tag for the base model. Rows with different tags cannot be mixed.
        """
        options = (
            checked_segments(segments, y_score),
            impressions,
            log_negative_rate,
            exposure,
            source,
            time,
        )
        self._fit.learn(self._method(), True, y_score, y_true, sample_weight, *options)
        return self

    def partial_fit(
        self,
        y_score: Column,
        y_true: Column,
        sample_weight: Column | None = None,
        *,
        segments: Segments,
        time: Times = None,
        impressions: Column | None = None,
        log_negative_rate: float | None = None,
        exposure: Column | None = None,
        source: str | None = None,
    ) -> Self:
        """Add a batch: all of it, or on an error none. The fit is solved when it is next used.

        The arguments are those of `fit`.
        """
        options = (
            checked_segments(segments, y_score),
            impressions,
            log_negative_rate,
            exposure,
            source,
            time,
        )
        self._fit.learn(self._method(), False, y_score, y_true, sample_weight, *options)
        return self

    def predict(self, y_score: Column, segments: Segments = None) -> Floats:
        """The calibrated rates of raw scores. `segments` has their keys; see `Model.predict`."""
        return self._solved().predict(y_score, segments)


def is_list_of_names(names: object) -> bool:
    return isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)


def checked_segments(segments: Segments, y_score: Column) -> Segments:
    """`evaluate` takes the names of columns, so they are easily given here too."""
    is_short_list = isinstance(segments, list | tuple) and 0 < len(segments) <= MAX_FIELDS
    may_be_names = is_short_list and is_list_of_names(segments)
    if may_be_names and isinstance(y_score, Sized) and len(segments) != len(y_score):
        raise ValueError(
            f"segments has {len(segments)} rows, but y_score has {len(y_score)}; if these are the "
            f"names of columns, pass the columns themselves, such as log[{list(segments)}]"
        )
    return segments
