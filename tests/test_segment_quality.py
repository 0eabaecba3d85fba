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


@pytest.mark.parametrize("rate", [0.03, 0.5])
def test_a_field_of_many_unbiased_sparse_keys_changes_next_to_nothing(rate):
    rng = np.random.default_rng(0)
    scores, users = expit(rng.normal(logit(rate), 1, 100_000)), rng.integers(0, 15_000, 100_000)
    clicks = rng.random(len(scores)) < scores
    rates = tr.SegmentCalibrator().fit(scores, clicks, segments=users).predict(scores, users)
    assert (
        np.std(logit(rates) - logit(tr.SmoothIsotonic().fit(scores, clicks).predict(scores))) < 0.01
    )


def test_one_small_segment_that_is_far_off_is_not_flattened_with_the_rest():
    log = world(lambda x, media, form: x + 2 * ((media == 7) & (form == 3)), media=250, formats=8)
    rates = fit(log).predict(log["pctr"], log)
    is_odd = (log["media"] == 7) & (log["format"] == 3)
    assert tr.pcoc(log["click"][is_odd], log["pctr"][is_odd]) < 0.3
    assert tr.pcoc(log["click"][is_odd], rates[is_odd]) > 0.9
    assert np.std(logit(rates[~is_odd]) - logit(log["pctr"][~is_odd])) < 0.03


@pytest.mark.parametrize(
    "shape",
    [lambda x: 0.3 * np.abs(x + 2.6), lambda x: 0.4 * np.tanh(2 * (x + 2.6))],
    ids=["bend", "wave"],
)
def test_each_segment_gets_its_own_shape(shape):
    log = world(lambda x, media, form: x + np.where(media % 2, 1, -1) * shape(x), rows=1_000_000)
    errors = logit(fit(log).predict(log["pctr"], log)) - logit(log["true_rate"])
    x, weights = logit(log["pctr"]), log["true_rate"]
    best_line = np.polyval(np.polyfit(x, shape(x), 1, w=weights**0.5), x)
    left_by_a_line = np.average((shape(x) - best_line) ** 2, weights=weights)
    assert np.average(errors**2, weights=weights) < 0.3 * left_by_a_line


@pytest.mark.parametrize("count", [3, 10])
def test_many_fields_find_the_one_cross_that_matters(count):
    rng = np.random.default_rng(0)
    fields = {f"f{i}": rng.integers(0, 2 + (i < 1), 200_000) for i in range(count)}
    scores = expit(rng.normal(-3, 0.8, 200_000))
    truth = expit(logit(scores) + 0.4 * (fields["f1"] ^ fields["f2"]) + 0.3 * fields["f0"])
    fitted = tr.SegmentCalibrator().fit(scores, rng.random(len(truth)) < truth, segments=fields)
    assert np.std(logit(fitted.predict(scores, fields)) - logit(truth)) < 0.04
    crosses = [term for term in fitted.explain((0,) * count)["term"] if "×" in term]  # noqa: RUF001
    assert "f1 × f2" in crosses  # noqa: RUF001
    assert len(crosses) < count


@pytest.mark.parametrize("new", [tr.SmoothIsotonic, tr.SegmentCalibrator])
def test_a_few_rows_barely_move_the_score(new):
    scores = np.geomspace(0.001, 0.004, 200)
    options = {} if new is tr.SmoothIsotonic else {"segments": np.arange(200) % 7}
    rates = new().fit(scores, np.zeros(200), **options).predict(scores, **options)
    # Half a click was expected, so seeing none says little.
    assert rates / scores == pytest.approx(np.full(200, 0.85), abs=0.15)


def test_the_quick_correction_follows_a_shock_and_rests_without_one():
    log = world(lambda x, media, form: x, rows=1_000_000)
    hour, rng = np.linspace(0, 24, len(log["pctr"])), np.random.default_rng(1)
    options = {"segments": {name: log[name] for name in FIELDS}, "time": 1.7e9 + 3600 * hour}

    def shifts(clicks):
        calibrator = tr.SegmentCalibrator(half_life="24h", fast_half_life="3h")
        calibrator.fit(log["pctr"], clicks, **options)
        rates = calibrator.predict([0.05] * 4, {"media": np.arange(4), "format": 0})
        return logit(rates) - logit(0.05)

    assert shifts(log["click"]) == pytest.approx([0] * 4, abs=0.03)
    shocked = expit(logit(log["pctr"]) + 0.5 * ((log["media"] == 2) & (hour > 22)))
    assert shifts(rng.random(len(hour)) < shocked) == pytest.approx([0, 0, 0.5, 0], abs=0.12)
