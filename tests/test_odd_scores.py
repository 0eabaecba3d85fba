"""Scores that real systems produce: blocks of fallback values, and overconfident models."""

import numpy as np
import pytest

import truerate as tr
from support.logs import expit, logit

ROWS = 100_000
_RNG = np.random.default_rng(0)
KEYS, TRUTH = _RNG.integers(0, 10, ROWS), expit(_RNG.normal(-3, 1, ROWS))
CLICKS = _RNG.random(ROWS) < TRUTH
FLEXIBLE = [tr.SmoothIsotonic, tr.SegmentCalibrator, tr.BayesSIR, tr.SIR]


def fitted_rates(new, scores):
    options = {"segments": KEYS} if new in (tr.SegmentCalibrator, tr.BayesSIR) else {}
    return new().fit(scores, CLICKS, **options).predict(scores, **options)


@pytest.mark.parametrize("new", FLEXIBLE)
@pytest.mark.parametrize("fallback", [0.0, 1.0])
@pytest.mark.parametrize("count", [10, 100, 5000])
def test_a_block_of_fallback_scores_is_fitted_about_as_isotonic_regression_fits_it(
    new, fallback, count
):
    scores = np.where(np.arange(ROWS) < count, fallback, TRUTH)
    rates, best = fitted_rates(new, scores), fitted_rates(tr.Isotonic, scores)
    assert tr.pcoc(CLICKS, rates) == pytest.approx(1, abs=0.1 if new is tr.SIR else 0.03)
    assert tr.log_loss(CLICKS, rates) < 1.015 * tr.log_loss(CLICKS, best)
    if count == 5000:
        assert rates[0] == pytest.approx(best[0], rel=0.35)


@pytest.mark.parametrize("new", FLEXIBLE)
@pytest.mark.parametrize("stretch", [4, 12])
def test_overconfident_scores_are_mended_in_both_tails(new, stretch):
    scores = expit(stretch * (logit(TRUTH) + 3) - 3).astype(np.float32)
    rates = fitted_rates(new, scores)
    for tail in (np.quantile(TRUTH, 0.1) > TRUTH, np.quantile(TRUTH, 0.9) < TRUTH):
        assert tr.pcoc(TRUTH[tail], rates[tail]) == pytest.approx(1, abs=0.25)


def test_priors_that_circle_come_to_rest():
    """Warnings are errors here, and on this log the priors never settle by themselves."""
    log = tr.datasets.simulate_ad_log(20_000, seed=15)
    segments = {name: log[name] for name in ("media", "format")}
    fitted = tr.SegmentCalibrator().fit(log["pctr"], log["click"], segments=segments)
    assert tr.pcoc(log["click"], fitted.predict(log["pctr"], log)) == pytest.approx(1, abs=0.05)
