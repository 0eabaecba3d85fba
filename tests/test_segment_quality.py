"""The recommended calibrators recover true rates on rows that they were not fitted on."""

import numpy as np
import pytest
from scipy.special import rel_entr

import truerate as tr
from support.logs import expit, logit
from truerate.datasets import simulate_ad_log

FIELDS = ["media", "format"]


def divergence(truth, rates):
    """The mean Kullback-Leibler divergence: the log loss that better rates could still save."""
    rates = rates.astype(float)
    return np.mean(rel_entr(truth, rates) + rel_entr(1 - truth, 1 - rates))


def take(log, rows):
    return {name: column[rows] for name, column in log.items()}


def fit(log, crosses="auto", **options):
    segments = {name: log[name] for name in FIELDS}
    calibrator = tr.SegmentCalibrator(crosses=crosses)
    return calibrator.fit(log["pctr"], log["click"], segments=segments, **options)


def error(calibrator, log):
    return divergence(log["true_rate"], calibrator.predict(log["pctr"], log))


@pytest.fixture(scope="module", params=[0, 1])
def days(request):
    log = simulate_ad_log(1_000_000, seed=request.param)
    return take(log, log["day"] == 0), take(log, log["day"] == 1)


def test_segments_beat_one_curve_and_the_raw_score(days):
    monday, tuesday = days
    curve = tr.SmoothIsotonic().fit(monday["pctr"], monday["click"])
    raw = divergence(tuesday["true_rate"], tuesday["pctr"])
    one_curve = divergence(tuesday["true_rate"], curve.predict(tuesday["pctr"]))
    segmented = error(fit(monday), tuesday)
    assert one_curve < raw
    assert segmented < 0.8 * one_curve
    assert segmented < 0.6 * raw


def test_a_small_log_still_helps(days):
    monday, tuesday = days
    few = take(monday, slice(None, None, 20))
    assert error(fit(few), tuesday) < divergence(tuesday["true_rate"], tuesday["pctr"])


@pytest.mark.parametrize("negative_rate", [1, 0.05])
def test_the_next_day_is_predicted_to_its_true_total(days, negative_rate):
    monday, tuesday = days
    kept = np.random.default_rng(0).random(len(monday["click"])) < negative_rate
    sample = take(monday, kept | (monday["click"] == 1))
    rates = fit(sample, log_negative_rate=negative_rate).predict(tuesday["pctr"], tuesday)
    assert tr.pcoc(tuesday["true_rate"], rates) == pytest.approx(1, abs=0.06)


def world(true_logit, *, media=4, formats=4, rows=400_000):
    """A log whose truth is the given function of the score's logit, the media and the format."""
    rng = np.random.default_rng(0)
    log = {
        "pctr": expit(rng.normal(-3, 0.8, rows)),
        "media": rng.integers(0, media, rows),
        "format": rng.integers(0, formats, rows),
    }
    truth = expit(true_logit(logit(log["pctr"]), log["media"], log["format"]))
    return log | {"true_rate": truth, "click": rng.random(rows) < truth}


def test_noise_in_small_segments_is_not_taken_for_bias():
    log = world(lambda x, media, form: x, media=250, formats=8)
    ratios = fit(log).predict(log["pctr"], log) / log["true_rate"]
    # A segment has about 12 clicks, so ratios fitted one by one would spread by 0.3.
    assert np.log(ratios).std() < 0.06


def test_each_segment_gets_its_own_slope():
    log = world(lambda x, media, form: -3 + (x + 3) * (0.5 + media / 3))
    calibrator, segments = fit(log), {"media": np.arange(4), "format": 0}
    low, high = (logit(calibrator.predict([expit(x)] * 4, segments)) for x in (-3.5, -2))
    assert (high - low) / 1.5 == pytest.approx(0.5 + np.arange(4) / 3, abs=0.15)


def test_one_curve_follows_a_bend():
    log = world(lambda x, media, form: x + 0.8 * np.maximum(x + 3, 0))
    rates = tr.SmoothIsotonic().fit(log["pctr"], log["click"]).predict(log["pctr"])
    assert np.abs(np.log(rates / log["true_rate"])).mean() < 0.05


def test_only_a_cross_learns_the_bias_of_a_combination():
    log = world(lambda x, media, form: x + np.where((media + form) % 2, 0.5, -0.5))
    fields_alone = error(fit(log, crosses=[]), log)
    for crosses in ("auto", [("media", "format")]):
        assert error(fit(log, crosses=crosses), log) < 0.1 * fields_alone


def test_a_cross_of_an_unknown_field_is_refused():
    with pytest.raises(ValueError, match="country"):
        fit(world(lambda x, media, form: x, rows=100), crosses=[("media", "country")])


def test_an_unseen_combination_keeps_the_effects_of_its_known_fields():
    log = world(lambda x, media, form: x + 0.4 * (media - 1.5) + 0.3 * (form - 1.5))
    unseen = (log["media"] == 3) & (log["format"] == 3)
    calibrator, held_out = fit(take(log, ~unseen)), take(log, unseen)
    rates = calibrator.predict(held_out["pctr"], held_out)
    assert tr.pcoc(held_out["true_rate"], rates) == pytest.approx(1, abs=0.12)
    new_media = logit(calibrator.predict([0.05] * 4, {"media": 99, "format": [0, 1, 2, 3]}))
    assert np.diff(new_media) == pytest.approx([0.3] * 3, abs=0.1)
