"""BayesSIR against the oracle, and in worlds whose priors are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import truerate as tr
from support.compare import assert_close
from support.logs import click_log, expit

# A model in log odds squeezes its rates under this.
GREATEST_RATE = 1 - 2**-24


@given(st.lists(st.integers(4, 20), min_size=2, max_size=12))
def test_rates_are_posterior_means(clicks):
    segments = [[1] * count + [0] * (30 - count) for count in clicks]
    keys, scores = np.arange(len(clicks)), np.full(len(clicks), 0.25)
    fitted = tr.BayesSIR().fit(scores.repeat(30), np.ravel(segments), segments=keys.repeat(30))
    assert_close(fitted.predict(scores, keys), reference.shrunken_rates(segments), rtol=1e-5)
    assert_close(fitted.predict([0.25], [-1]), [np.mean(segments) * GREATEST_RATE])


def test_the_true_prior_is_found_among_segments_of_any_size():
    rng, (alpha, beta) = np.random.default_rng(0), (4, 396)
    keys = np.arange(4000)
    rows, rates = np.ceil(1e7 / (1 + keys) ** 1.3).astype(int), rng.beta(alpha, beta, len(keys))
    rates[0] = 0.03  # A giant, which must not decide the prior.
    clicks, scores = rng.binomial(rows, rates), np.full(len(keys), 0.02)
    fitted = tr.BayesSIR().fit(scores, clicks, segments=keys, impressions=rows)
    assert_close(fitted.predict(scores, keys), (clicks + alpha) / (rows + alpha + beta), rtol=0.08)
    assert_close(fitted.predict([0.02], [-1]), [alpha / (alpha + beta)], rtol=0.03)


def excess_loss(bias, rows):
    """For 300 segments, as a share of the loss that the scores themselves have."""
    rng = np.random.default_rng(1)
    keys, x = np.arange(300).repeat(40), np.tile(np.linspace(-1.5, 1.5, 40), 300)
    scores, truth = expit(x - 4), expit(x - 4 + bias(rng.normal(0, 0.4, 300)[keys], x))
    counts = np.full(len(keys), rows)
    fitted = tr.BayesSIR().fit(
        scores, rng.binomial(counts, truth), segments=keys, impressions=counts
    )

    def loss(rates):
        return np.sum(
            truth * np.log(truth / rates) + (1 - truth) * np.log((1 - truth) / (1 - rates))
        )

    return loss(fitted.predict(scores, keys)) / loss(scores)


def test_a_small_segment_is_judged_by_all_its_rows_at_once():
    """With 10 clicks each, the best share is 1 / (1 + 10 * 0.4²) = 0.38; by quarters, 0.71."""
    assert excess_loss(lambda effect, x: effect, rows=10) < 0.45


def test_a_large_segment_gets_a_shape_of_its_own():
    assert excess_loss(lambda effect, x: effect * (x**2 - 1) / 2, rows=5000) < 0.2


def test_segments_that_differ_only_in_their_scores_share_a_curve():
    rng = np.random.default_rng(2)
    keys = rng.integers(0, 20, 400_000)
    scores = expit(rng.normal(keys / 8 - 4, 0.5))
    fitted = tr.BayesSIR().fit(scores, rng.random(len(keys)) < scores / 2, segments=keys)
    rates = fitted.predict(np.full(20, 0.06), np.arange(20))
    assert rates == pytest.approx(np.full(20, 0.03), rel=0.05)


def test_the_quick_correction_follows_a_shock_overall_and_by_key():
    """In the last two hours all rates double, and those of format 0 double again."""
    rng = np.random.default_rng(3)
    hour, media, form = np.indices((48, 10, 4)).reshape(3, -1)
    truth = 0.01 * np.where(hour < 46, 1, np.where(form == 0, 4, 2))
    rows, scores = np.full(len(hour), 50_000), np.full(len(hour), 0.02)
    clicks, segments = rng.binomial(rows, truth), {"media": media, "format": form}

    def rates(**half_lives):
        fitted = tr.BayesSIR(**half_lives).fit(
            scores, clicks, segments=segments, impressions=rows, time=1.7e9 + 3600 * hour
        )
        return fitted.predict([0.02] * 3, {"media": [3, 3, 99], "format": [0, 1, 1]})

    assert (rates(half_life="24h") < 0.013).all()
    shocked, other, unseen = rates(half_life="24h", fast_half_life="15m")
    assert (shocked, other) == pytest.approx((0.04, 0.02), rel=0.05)
    assert 0.018 < unseen < 0.03


def test_without_fields_there_is_one_curve():
    log = click_log(100_000)
    rates = tr.BayesSIR().fit(log.score, log.label, segments={}).predict(log.score)
    assert rates.mean() == pytest.approx(log.label.mean(), rel=0.02)
