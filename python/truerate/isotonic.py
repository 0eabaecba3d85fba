"""Isotonic regression: the monotone fit nearest to the data by weighted least squares."""

from typing import Literal, Self

from . import _native
from ._forgetting import Forgetting
from ._types import Column, Duration, Floats, Times
from .calibrator import Calibrator


def pava(y: Column, *, sample_weight: Column | None = None, increasing: bool = True) -> Floats:
    """The isotonic fit of values that are already in order, by pooling adjacent violators.

    The result is float32 for float32 values, and otherwise float64. A row without weight takes the
    value of the weighted row before it, or else after it.

    >>> pava([1, 3, 2, 4]).tolist()
    [1.0, 2.5, 2.5, 4.0]
    """
    return _native.pava(y, sample_weight, increasing)


class Isotonic(Calibrator):
    """Exact isotonic regression of any real target on any finite score.

    Only equal scores are tied. The fit is flat across each pool of scores, straight between pools,
    and held within `y_min` and `y_max`. Outside the fitted scores, `out_of_bounds` predicts the
    nearest end's value ("clip") or NaN ("nan"), or fails ("raise").

    Its flat steps tie ads and may predict 0, so prefer `SmoothIsotonic` for bidding.

    >>> Isotonic().fit([1, 2, 3, 4], [0, 1, 0, 1]).predict([1, 2.5, 9]).tolist()
    [0.0, 0.5, 1.0]
    """

    increasing: bool
    y_min: float | None
    y_max: float | None
    out_of_bounds: Literal["clip", "nan", "raise"]

    def __init__(
        self,
        *,
        increasing: bool = True,
        y_min: float | None = None,
        y_max: float | None = None,
        out_of_bounds: Literal["clip", "nan", "raise"] = "clip",
    ) -> None:
        super().__init__(
            increasing=increasing, y_min=y_min, y_max=y_max, out_of_bounds=out_of_bounds
        )

    def fit(self, y_score: Column, y_true: Column, sample_weight: Column | None = None) -> Self:
        """Fit these rows, in place of any before."""
        settings = self.increasing, self.y_min, self.y_max, self.out_of_bounds
        self._fit.fit_isotonic(y_score, y_true, sample_weight, *settings)
        return self

    def predict(self, y_score: Column) -> Floats:
        """The fitted values: float32 for float32 scores, and otherwise float64."""
        return self._solved().predict(y_score, None)


class StreamingIsotonic(Forgetting):
    """Isotonic regression that learns in batches, in memory that does not grow with the rows.

    By default rows come in any order, and are summed in cells of score whose relative width is at
    most 2⁻¹³. The fit is the exact one for scores moved to the mean of their cell.

    With `presorted=True` scores must never fall, within a batch or from one to the next. The fit is
    then exactly `Isotonic`'s, and only its pools are kept.

    With a `half_life`, such as "24h", a row's weight halves each time that it gets that much older
    than the newest row. It needs `time=`, and cannot go with `presorted`.

    >>> stream = StreamingIsotonic().partial_fit([0.1, 0.3], [0, 0]).partial_fit([0.2, 0.4], [1, 1])
    >>> stream.predict([0.1, 0.25, 0.4]).tolist()
    [0.0, 0.5, 1.0]
    """

    presorted: bool

    def __init__(self, *, presorted: bool = False, half_life: Duration | None = None) -> None:
        super().__init__(presorted=presorted, half_life=half_life)

    def _timeless_method(self) -> str:
        return "presorted" if self.presorted else "streaming"

    def fit(
        self,
        y_score: Column,
        y_true: Column,
        sample_weight: Column | None = None,
        *,
        time: Times = None,
    ) -> Self:
        """Fit these rows, in place of any before. `time` says when each happened, or all did."""
        method = self._method()
        self._fit.learn(method, True, y_score, y_true, sample_weight, time=time)
        return self

    def partial_fit(
        self,
        y_score: Column,
        y_true: Column,
        sample_weight: Column | None = None,
        *,
        time: Times = None,
    ) -> Self:
        """Add a batch: all of it, or on an error none. The fit is solved when it is next used."""
        method = self._method()
        self._fit.learn(method, False, y_score, y_true, sample_weight, time=time)
        return self

    def predict(self, y_score: Column) -> Floats:
        """The fitted values: float32 for float32 scores, and otherwise float64."""
        return self._solved().predict(y_score, None)
