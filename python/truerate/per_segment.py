"""Any single-curve calibrator, fitted to each segment apart."""

from typing import Any, Self

from . import _native
from ._segmented import checked_segments
from ._types import Column, Floats, Segments
from .calibrator import Calibrator


class PerSegment(Calibrator):
    """An independent fit of `calibrator` for each combination of keys.

    A fit of all rows serves unseen segments, and those with fewer than `min_positives` positives.
    Weighted positives count as (Σw)² / Σw², so scaling the weights does not change which those are.
    `calibrator` only gives the kind and the parameters, and is never fitted itself.

    Segments share nothing, so small ones are noisy; `SegmentCalibrator` is usually more accurate.

    >>> from truerate import Isotonic
    >>> calibrator = PerSegment(Isotonic(), min_positives=2)
    >>> calibrator = calibrator.fit([0.1, 0.2, 0.1, 0.2], [0, 1, 1, 1], segments=list("aabb"))
    >>> calibrator.predict([0.1, 0.1, 0.1], ["a", "b", "new"]).tolist()
    [0.5, 1.0, 0.5]
    """

    calibrator: Calibrator
    min_positives: float

    def __init__(self, calibrator: Calibrator, *, min_positives: float = 100) -> None:
        super().__init__(calibrator=calibrator, min_positives=min_positives)

    @classmethod
    def _from_settings(cls, parameters: dict[str, Any]) -> Self:
        calibrator = cls._of_settings(parameters["calibrator"])
        return cls(calibrator, min_positives=parameters["min_positives"])

    def fit(
        self,
        y_score: Column,
        y_true: Column,
        sample_weight: Column | None = None,
        *,
        segments: Segments,
    ) -> Self:
        """Fit these rows, in place of any before.

        `segments` is a mapping or frame of key columns, or one column, which is the field
        "segment".
        """
        # Segments are fitted in the core, which could not honour a subclass's own methods.
        if type(self.calibrator) not in self._kinds.values():
            raise TypeError(
                "calibrator must be an instance of one of truerate's own, such as Platt(); "
                f"got {self.calibrator!r:.80}"
            )
        rows = y_score, y_true, sample_weight, checked_segments(segments, y_score)
        _native.fit_per_segment(self._fit, *self.calibrator._recipe(), self.min_positives, *rows)
        return self

    def predict(self, y_score: Column, segments: Segments = None) -> Floats:
        """The calibrated values. See `Model.predict`."""
        return self._solved().predict(y_score, segments)
