"""What the recommended calibrators promise on any data at all."""

import numpy as np
import pytest
from hypothesis import given

import truerate as tr
from support.logs import Log, click_log, expit, small_log
from support.strategies import PROBABILITIES, REAL_WEIGHTS, logs
from support.subjects import BAYES_SIR, RECOMMENDED, each
from truerate.datasets import simulate_ad_log

ORDINARY = expit(np.linspace(-9, 9, 73))
SCORES = np.array([0, 5e-324, 1e-45, 1e-20, *ORDINARY, 1 - 1e-7, 1 - 1e-16, 1])
KEYS = [0, 1, 2, 3, 9999, None]

CLICKS = click_log(50_000)
HOSTILE = {
    "no_positives": CLICKS.replace(label=np.zeros(len(CLICKS))),
    "no_negatives": CLICKS.replace(label=np.ones(len(CLICKS))),
    "separable": CLICKS.replace(label=CLICKS.score > 0.05),
    "backwards": CLICKS.replace(label=CLICKS.score < 0.02),
    "one_segment_backwards": CLICKS.replace(label=(CLICKS.score > 0.03) ^ (CLICKS.key == 1)),
    "segment_decides": CLICKS.replace(label=CLICKS.key == 2),
    "one_score": CLICKS.replace(score=np.full(len(CLICKS), 0.01)),
    "scores_are_the_labels": CLICKS.replace(score=CLICKS.label.astype(float)),
    "tiny_scores": CLICKS.replace(score=CLICKS.score * 1e-200),
    "one_heavy_row": CLICKS.replace(weight=np.append(1e12, np.ones(len(CLICKS) - 1))),
}


def assert_inside_and_rising(subject, log):
    fitted = subject.fit(log)
    for key in KEYS:
        for dtype in (np.float32, np.float64):
            scores = np.sort(SCORES.astype(dtype))
            rates = subject.predict(fitted, Log(None, scores, key=[key] * len(scores)))
            assert rates.dtype == dtype
            assert ((rates > 0) & (rates < 1)).all()
            assert (np.diff(rates) >= 0).all()
        # Ties are left only to rounding, where a rate is pressed against 0 or 1.
        rates = subject.predict(fitted, Log(None, ORDINARY, key=[key] * len(ORDINARY)))
        assert (np.diff(rates[(rates > 1e-6) & (rates < 1 - 1e-6)]) > 0).all()


@each([*RECOMMENDED, BAYES_SIR])
@given(log=logs(scores=PROBABILITIES, weights=REAL_WEIGHTS))
def test_inside_and_rising_on_small_logs(subject, log):
    assert_inside_and_rising(subject, log)


@each([*RECOMMENDED, BAYES_SIR])
@pytest.mark.parametrize("name", HOSTILE)
def test_inside_and_rising_on_hostile_logs(subject, name):
    assert_inside_and_rising(subject, HOSTILE[name])


@each([*RECOMMENDED, BAYES_SIR])
@pytest.mark.parametrize("log", [CLICKS, small_log(20_000)], ids=["rare", "common"])
def test_the_fitted_rows_are_predicted_to_their_own_total(subject, log):
    rates = subject.predict(subject.fit(log), log)
    observed = np.average(log.label, weights=log.weight)
    assert np.average(rates, weights=log.weight) == pytest.approx(observed, rel=0.02)


@pytest.mark.parametrize("fields", [("media", "format"), ("media", "format", "day")], ids=len)
def test_the_order_and_the_names_of_fields_do_not_matter(fields):
    log = simulate_ad_log(50_000)

    def rates(names, columns):
        segments = {name: log[column] for name, column in zip(names, columns, strict=True)}
        fitted = tr.SegmentCalibrator().fit(log["pctr"], log["click"], segments=segments)
        return fitted.predict(log["pctr"], segments)

    expected = rates(fields, fields)
    np.testing.assert_allclose(rates(fields[::-1], fields[::-1]), expected, rtol=1e-9)
    # Names set the order in which the solver works, and so where it stops.
    np.testing.assert_allclose(rates(fields[::-1], fields), expected, rtol=5e-3)


def test_a_fit_of_many_sparse_segments_does_not_depend_on_row_order():
    log = simulate_ad_log(60_000).to_pandas()
    fields = ["media", "format", "user"]
    assert len(log.drop_duplicates(fields)) > 2**15
    forward, backward = (
        tr.SegmentCalibrator().fit(rows["pctr"], rows["click"], segments=rows[fields])
        for rows in (log, log[::-1])
    )
    rates = [fitted.predict(log["pctr"], log) for fitted in (forward, backward)]
    np.testing.assert_allclose(*rates, rtol=1e-6)
