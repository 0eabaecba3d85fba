"""Bayes-SIR: a smoothed isotonic curve for each segment, shrunk towards the others."""

from ._segmented import Segmented
from ._types import Duration


class BayesSIR(Segmented):
    """`SIR` for each segment, on rates that start from what the other segments show.

    In each range of scores, a Beta(a, b) prior is fitted to the rates of all segments, and a
    segment's rate is (positives + a) / (rows + a + b). A segment is one combination of keys; an
    unseen one gets the priors' curve. Unlike `SegmentCalibrator`, it learns nothing from a key that
    two segments share. Weights are sampling weights: scaling them all changes nothing.

    With a `half_life`, such as "24h", a row counts half as much each time that it gets that much
    older than the newest row. A shorter `fast_half_life` adds a quick correction from the latest
    rows: our own version of RTW-BSIR, whose algorithm is not published. Either needs `time=`.

    >>> segments = ["news"] * 400 + ["games"] * 400
    >>> clicks = [1, 0, 0, 0] * 100 + [1, 1, 1, 0] * 100
    >>> calibrator = BayesSIR().fit([0.5] * 800, clicks, segments=segments)
    >>> calibrator.predict([0.5] * 3, ["news", "games", "maps"]).round(2).tolist()
    [0.25, 0.75, 0.5]
    """

    def __init__(
        self, *, half_life: Duration | None = None, fast_half_life: Duration | None = None
    ) -> None:
        super().__init__(half_life=half_life, fast_half_life=fast_half_life)

    def _timeless_method(self) -> str:
        return "bayes_sir"
