"""The published calibrators that fit one curve, each to all of its rows at once."""

from typing import Literal, Self

from . import _native
from ._types import Column, Floats
from .calibrator import Calibrator


class _OneCurve(Calibrator):
    def fit(self, y_score: Column, y_true: Column, sample_weight: Column | None = None) -> Self:
        """Fit these rows, in place of any before."""
        _native.fit_single(self._fit, *self._recipe(), y_score, y_true, sample_weight)
        return self

    def predict(self, y_score: Column) -> Floats:
        """The calibrated rates: float32 for float32 scores, and otherwise float64."""
        return self._solved().predict(y_score, None)


class Platt(_OneCurve):
    """Platt scaling: the rate's log odds are a straight line in the score's.

    With `input="score"` the line is in the score itself, which may be any finite number. With P
    positives and N negatives, the labels 1 and 0 count as (P + 1) / (P + 2) and 1 / (N + 2).
    Weights are counts of rows, there too.

    >>> Platt(input="score").fit([-1, -1, 1, 1], [0, 0, 1, 1]).predict([-1, 1]).round(6).tolist()
    [0.25, 0.75]
    """

    input: Literal["probability", "score"]

    def __init__(self, *, input: Literal["probability", "score"] = "probability") -> None:
        super().__init__(input=input)


class Beta(_OneCurve):
    """Beta calibration (Kull et al. 2017): the log odds are a·ln(p) - b·ln(1 - p) + c.

    The fit has the least log loss among those with a, b ≥ 0, so it never falls.

    >>> Beta().fit([0.1, 0.5, 0.9], [0.2, 0.4, 0.9]).predict([0.1, 0.5, 0.9]).round(6).tolist()
    [0.2, 0.4, 0.9]
    """

    def __init__(self) -> None:
        super().__init__()


class PriorCorrection(_OneCurve):
    """Undoes the sampling of negatives in a model's training: p / (p + (1 - p) / negative_rate).

    `negative_rate` is the share of negatives that training kept, over that of positives if those
    were sampled too. Given one, no fit is needed, and `fit` keeps it. Otherwise `fit` finds the
    rate of least log loss, from rows that were not sampled.

    >>> PriorCorrection(0.1).predict([0.05]).round(6).tolist()
    [0.005236]
    """

    negative_rate: float | None

    def __init__(self, negative_rate: float | None = None) -> None:
        super().__init__(negative_rate=negative_rate)

    def _model(self) -> _native.Model | None:
        if self.negative_rate is None:
            return super()._model()
        return _native.prior_correction(self.negative_rate, False)

    @property
    def negative_rate_(self) -> float:
        """The rate in use, given or estimated."""
        rate = self._solved().odds_factor
        assert rate is not None
        return rate

    def inverse(self, y_score: Column) -> Floats:
        """The scores that `predict` turns into these rates."""
        return _native.prior_correction(self.negative_rate_, True).predict(y_score, None)


class SIR(_OneCurve):
    """Smoothed isotonic regression (Deng et al. 2020).

    Rows are cut in order of score into bins of `bin_size`, bins are pooled until their rates rise,
    and the middles of their ranges are joined by straight lines. Weights are counts of rows.

    >>> fitted = SIR(bin_size=2).fit([0.1, 0.3, 0.5, 0.7], [0.0, 0.2, 0.4, 0.6])
    >>> fitted.predict([0.2, 0.4, 0.6]).round(6).tolist()
    [0.1, 0.3, 0.5]
    """

    bin_size: float

    def __init__(self, *, bin_size: float = 1000) -> None:
        super().__init__(bin_size=bin_size)


class ILPS(_OneCurve):
    """Isotonic line-plot scaling (Pan et al. 2020): piecewise linear from log odds to log odds.

    It has up to 100 knots at quantiles of the scores, and rises strictly. A fixed prior keeps it
    smooth where positives are few. Weights are sampling weights: scaling them all changes nothing.

    >>> fitted = ILPS().fit([0.1] * 500 + [0.4] * 500, [0.05] * 500 + [0.3] * 500)
    >>> fitted.predict([0.1, 0.4]).round(2).tolist()
    [0.05, 0.3]
    """

    def __init__(self) -> None:
        super().__init__()
