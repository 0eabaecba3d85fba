"""Logs with times, and the calibrators that forget."""

from functools import partial

import numpy as np
import pytest

import truerate as tr

from .subjects import PROBE

HOUR = 3600
START = 1_704_067_200  # 2024-01-01, in UTC

SEGMENTED = [tr.SegmentCalibrator, tr.BayesSIR]
FORGETFUL = [
    *(partial(kind, half_life="1h") for kind in [tr.StreamingIsotonic, *SEGMENTED]),
    *(partial(kind, half_life="1h", fast_half_life="5m") for kind in SEGMENTED),
]
WITH_TIME = [*FORGETFUL, *(partial(kind, fast_half_life="5m") for kind in SEGMENTED)]


def each_of(makers):
    def name(new):
        return "-".join([new.func.__name__, *new.keywords])

    return pytest.mark.parametrize("new", makers, ids=name)


def hours_apart(log, hours, seed=0):
    """Whole epoch seconds in no order, over so many hours."""
    return START + np.random.default_rng(seed).integers(0, int(hours * HOUR), len(log))


def _segments(calibrator, log):
    return {} if isinstance(calibrator, tr.StreamingIsotonic) else {"segments": log.key}


def fit(calibrator, log, time, **options):
    options |= _segments(calibrator, log)
    return calibrator.fit(log.score, log.label, log.weight, time=time, **options)


def update(calibrator, log, time):
    options = _segments(calibrator, log)
    return calibrator.partial_fit(log.score, log.label, log.weight, time=time, **options)


def predict(calibrator, log=PROBE):
    return calibrator.predict(log.score, **_segments(calibrator, log))
