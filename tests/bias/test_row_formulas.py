"""Propensities, fake negatives, PCCEM and eCPM: the functions that work row by row."""

import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import truerate as tr
from support.compare import assert_close, assert_identical
from support.logs import expit
from support.optional import pl
from truerate import bias
from truerate.auction import ecpm

RATES = st.integers(0, 64).map(lambda k: Fraction(k, 64))
CHANCES = st.integers(1, 64).map(lambda k: Fraction(k, 64))


@given(RATES)
def test_the_correction_undoes_the_stream_of_fake_negatives(rate):
    positives, rows = rate, 1 + rate
    assert bias.fake_negative_correction(float(positives / rows)) == pytest.approx(float(rate))


@given(RATES)
def test_the_weights_turn_that_stream_into_the_true_classes(rate):
    weights = bias.fake_negative_weights([1, 0], [float(rate)] * 2)
    in_stream = np.array([rate / (1 + rate), 1 / (1 + rate)], float)
    assert_close(weights * in_stream, [float(rate), float(1 - rate)])


@given(RATES, RATES)
def test_soft_labels_keep_the_mean_of_the_classifier(rate, exposure):
    converted, waiting = bias.pccem_labels(
        lambda _: [float(rate)] * 2, None, y_true=[1, 0], exposure=[float(exposure)] * 2
    )
    share = float(rate * exposure)
    assert converted == 1
    assert share * converted + (1 - share) * waiting == pytest.approx(float(rate))
    assert exposure < 1 or waiting == 0


@given(st.integers(1, 5), st.integers(1, 6), RATES)
def test_propensities_against_every_random_order(candidates, slots, epsilon):
    orders = list(itertools.permutations(range(candidates)))
    expected = [
        (1 - epsilon) * (own < slots)
        + epsilon * Fraction(sum(own in order[:slots] for order in orders), len(orders))
        for own in range(candidates)
    ]
    is_greedy = np.arange(candidates) < slots
    found = bias.epsilon_greedy_propensity(is_greedy, candidates, epsilon=epsilon, slots=slots)
    assert_close(found, np.array(expected, float))


@given(st.lists(st.tuples(CHANCES, CHANCES), min_size=1), st.none() | st.integers(1, 30))
def test_weights_against_exact_fractions(rows, clip):
    raw = [min(target / chance, clip or 99) for chance, target in rows]
    size = sum(raw) ** 2 / sum(weight**2 for weight in raw)
    chances, targets = np.array(rows, float).T
    found = bias.propensity_weights(chances, target=targets, clip=clip)
    assert found.effective_size == pytest.approx(float(size))
    assert_close(found.weights, np.array([weight * size / sum(raw) for weight in raw], float))


def test_weights_leave_a_calibrators_shrinkage_right():
    """Segments differ only by chance, and a few rows weigh a great deal."""
    rng = np.random.default_rng(0)
    propensity, key = rng.choice([0.9, 0.01], 50_000, p=[0.9, 0.1]), rng.integers(0, 200, 50_000)
    weights, size = bias.propensity_weights(propensity)
    assert size == pytest.approx(weights.sum()) == pytest.approx(weights @ weights)
    label, score = rng.random(50_000) < 0.05, np.full(50_000, 0.05)
    rates = tr.SegmentCalibrator().fit(score, label, weights, segments=key).predict(score, key)
    assert rates.std() / rates.mean() < 0.1


def test_pccem_takes_a_classifier_and_feeds_any_calibrator():
    rng = np.random.default_rng(0)
    rate = expit(rng.normal(-2, 0.7, 60_000))
    converts = rng.random(60_000) < rate
    signals = np.column_stack([rng.normal(2.0 * converts), np.log(rate / (1 - rate))])
    classifier = LogisticRegression().fit(signals[:30_000], converts[:30_000])
    soft, rate = bias.pccem_labels(classifier, signals[30_000:]), rate[30_000:]
    for calibrator in (tr.SIR(), tr.Isotonic(), tr.Platt(), tr.SmoothIsotonic()):
        rates = calibrator.fit(rate**0.8, soft).predict(rate**0.8)
        assert rates.mean() / rate.mean() == pytest.approx(1, abs=0.04)


@given(st.lists(st.tuples(st.integers(0, 99), RATES, RATES, st.integers(0, 2)), min_size=1), RATES)
def test_ecpm_is_what_a_thousand_impressions_pay(rows, value):
    expected = [
        value * bid * [1, 1000 * click, 1000 * click * conversion][kind]
        for bid, click, conversion, kind in rows
    ]
    *columns, kinds = np.array(rows, float).T
    pricing = np.array(["cpm", "CPC", "cpa"])[kinds.astype(int)]
    assert_close(ecpm(*columns, pricing=pricing, value=value), np.array(expected, float))


def test_a_rate_that_a_row_does_not_use_may_be_nan():
    bids, rates = [45, 2, 50], ([np.nan, 0.02, 0.02], [np.nan, np.nan, 0.05])
    assert ecpm(bids, *rates, pricing=["cpm", "cpc", "cpa"]).tolist() == [45, 40, 50]
    with pytest.raises(ValueError, match="pcvr: row 1 is nan"):
        ecpm(bids, *rates, pricing=["cpm", "cpa", "cpa"])


def test_pccem_does_not_guess_which_class_converts():
    classifier = LogisticRegression().fit([[0], [1]], ["none", "converted"])
    with pytest.raises(ValueError, match="labels of 0 and 1"):
        bias.pccem_labels(classifier, [[0]])


def test_pricing_follows_the_rates_that_are_given():
    assert (ecpm(2), ecpm(2, 0.25), ecpm(2, 0.25, 0.5), ecpm(2, 0.25, pricing="cpm")) == (
        (2, 500, 250, 2)
    )


FORMULAS = {
    "y_score": bias.fake_negative_correction,
    "y_score ": lambda rates: bias.fake_negative_weights(1, rates),
    "the classifier's output": lambda rates: bias.pccem_labels(lambda _: rates, None),
    "epsilon": lambda rates: bias.epsilon_greedy_propensity(True, 5, epsilon=rates),
    "propensity": lambda rates: bias.propensity_weights(rates).weights,
    "pctr": lambda rates: ecpm(3, rates),
}
each_formula = pytest.mark.parametrize("argument", FORMULAS)


@each_formula
def test_containers_and_sizes_agree(argument):
    rates, formula = np.random.default_rng(0).integers(1, 64, 150_001) / 64, FORMULAS[argument]
    expected = formula(rates)
    chunks = pa.chunked_array([rates[:700], rates[700:]])
    for given_rates in (rates.tolist(), pd.Series(rates), pl.Series(rates), chunks, rates[:, None]):
        assert_identical(formula(given_rates), expected)
    single = formula(rates.astype(np.float32))
    assert single.dtype == (np.float64 if argument in ("epsilon", "propensity") else np.float32)
    assert_close(single, expected)
    if argument != "propensity":
        assert_identical(formula(rates[-3:]), expected[-3:])
        assert formula([]).shape == (0,)


@each_formula
@pytest.mark.parametrize("value", [np.nan, -0.1, 1.5, None])
def test_a_bad_rate_is_named(argument, value):
    with pytest.raises(ValueError, match=f"{argument.strip()}: row 1000 "):
        FORMULAS[argument]([0.5] * 1000 + [value])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bias.propensity_weights([0.5, 0]), "propensity: row 1 is 0"),
        (lambda: bias.propensity_weights([]), "empty"),
        (lambda: bias.propensity_weights([0.5], target=0), "target is zero"),
        (lambda: bias.propensity_weights([0.5], target=[1, 1]), "target has 2 rows"),
        (lambda: bias.propensity_weights([0.5], clip=0), "clip must be above 0"),
        (lambda: bias.epsilon_greedy_propensity([1], 0, epsilon=0.1), "candidates: row 0"),
        (lambda: bias.epsilon_greedy_propensity([1], 2.5, epsilon=0.1), "candidates: .* whole"),
        (lambda: bias.pccem_labels(lambda _: [0.5], None, y_true=[1]), "go together"),
        (lambda: ecpm([1, -1], 0.5), "bid: row 1"),
        (lambda: ecpm([1, 2], [0.5]), "pctr has 1 rows"),
        (lambda: ecpm([1, 2], 0.5, pricing=["cpc"]), "pricing has 1 rows"),
        (lambda: ecpm(1, pcvr=0.5), "pcvr needs pctr"),
        (lambda: ecpm(1, 0.5, pricing=["cpc", "cpa"]), "row 1 is cpa; that needs pctr and pcvr"),
        (lambda: ecpm(1, 0.5, pricing=["cpc", "cpv"]), "row 1 is cpv; it must be"),
        (lambda: ecpm(1, 0.5, pricing=["cpc", None]), "row 1 is missing"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
