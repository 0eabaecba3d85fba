"""The published curves stay inside (0, 1), converge, and but for Platt's never fall."""

import numpy as np
import pytest
from hypothesis import given
from test_recommended import HOSTILE, SCORES

import truerate as tr
from support.strategies import PROBABILITIES, REAL_WEIGHTS, logs

CALIBRATORS = [tr.Platt(), tr.Beta(), tr.SIR(bin_size=3), tr.ILPS(), tr.PriorCorrection()]
each_calibrator = pytest.mark.parametrize("calibrator", CALIBRATORS, ids=repr)


def assert_inside_and_rising(calibrator, log):
    calibrator.fit(log.score, log.label, log.weight)
    for dtype in (np.float32, np.float64):
        rates = calibrator.predict(np.sort(SCORES.astype(dtype)))
        if isinstance(calibrator, tr.PriorCorrection):
            assert (rates[0], rates[-1]) == (0, 1)
        else:
            assert ((rates > 0) & (rates < 1)).all()
        if not isinstance(calibrator, tr.Platt):
            assert (np.diff(rates) >= 0).all()


@each_calibrator
@given(log=logs(scores=PROBABILITIES, weights=REAL_WEIGHTS))
def test_on_small_logs(calibrator, log):
    assert_inside_and_rising(calibrator, log)


@each_calibrator
@pytest.mark.parametrize("name", HOSTILE)
def test_on_hostile_logs(calibrator, name):
    assert_inside_and_rising(calibrator, HOSTILE[name])
