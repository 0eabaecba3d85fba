"""ECE and the reliability table against the oracle."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import reference
import truerate as tr
from support.compare import assert_close, undefined_allowed
from support.logs import click_log
from support.strategies import HARD_LABELS, PROBABILITIES, logs

BINS = st.integers(1, 40)
INTERVAL = ["observed_low", "observed_high"]


def assert_matches_the_oracle(log, **binning):
    def call(function, log):
        return function(log.label, log.score, sample_weight=log.weight, **binning)

    plain = log.map(np.ndarray.tolist)
    assert_close(call(tr.ece, log), call(reference.ece, plain))
    expected = call(reference.reliability, plain)
    with undefined_allowed():
        table = call(tr.reliability, log)
    assert_close({name: table[name] for name in expected}, expected)


@pytest.mark.parametrize("strategy", ["quantile", "uniform"])
@given(log=logs(scores=PROBABILITIES), bins=BINS)
def test_counted_bins(strategy, log, bins):
    assert_matches_the_oracle(log, bins=bins, strategy=strategy)


@given(logs(scores=st.sampled_from([0.0, 1.0]) | st.floats(1e-9, 1 - 1e-6)), BINS)
def test_logit_bins(log, bins):
    scores = (log.score if log.weight is None else log.score[log.weight > 0]).tolist()
    assume(len(set(scores) - {0, 1}) >= 2)
    # These edges are irrational, so a score within rounding of one may fall on either side.
    edges = reference.bin_edges(scores, bins=bins, strategy="logit")[1:-1]
    assume(not any(math.isclose(score, edge) for score in scores for edge in edges))
    assert_matches_the_oracle(log, bins=bins, strategy="logit")


@given(logs(scores=PROBABILITIES), st.lists(PROBABILITIES, max_size=8))
def test_explicit_edges(log, inner):
    assert_matches_the_oracle(log, bins=sorted({0.0, *inner, 1.0}))


@given(logs(labels=HARD_LABELS, weighted=False), st.integers(1, 4))
def test_the_interval_is_wilsons(log, bins):
    assert_matches_the_oracle(log, bins=bins)


def test_the_default_is_fifteen_quantile_bins():
    log = click_log(300)
    assert_matches_the_oracle(log.replace(label=(log.key % 2).astype(float)))


def test_the_columns_of_the_table():
    table = tr.reliability([0, 1], [0.25, 0.5], bins=1)
    assert list(table) == ["lower", "upper", "weight", "predicted", "observed", *INTERVAL, "pcoc"]


def test_uneven_weights_widen_the_interval():
    labels, scores = np.tile([0, 1], 200), np.full(400, 0.5)
    even = tr.reliability(labels, scores)
    uneven = tr.reliability(labels, scores, sample_weight=np.repeat([1, 50], [380, 20]))
    assert uneven["observed"][0] == pytest.approx(0.5)
    assert uneven["observed_low"][0] < even["observed_low"][0] - 0.05
    assert uneven["observed_high"][0] > even["observed_high"][0] + 0.05


@pytest.mark.parametrize("strategy", ["quantile", "uniform"])
def test_the_most_bins_give_each_score_its_own(strategy):
    error = tr.ece([0, 1, 1], [0.25, 0.5, 0.75], bins=100_000, strategy=strategy)
    assert error == pytest.approx(1 / 3)


@pytest.mark.parametrize("scores", [[0.3, 0.3, 0.3], [0.0, 0.0, 0.0], [1.0, 1.0, 1.0]])
def test_logit_bins_cope_with_a_single_score(scores):
    assert tr.ece([0, 1, 1], scores, strategy="logit") == pytest.approx(abs(scores[0] - 2 / 3))


@pytest.mark.parametrize("metric", [tr.ece, tr.reliability])
@pytest.mark.parametrize(
    "binning",
    [
        {"bins": 0},
        {"bins": -1},
        {"bins": 100_001},
        {"bins": []},
        {"bins": [0.5]},
        {"bins": [0, 0.5, 0.5, 1]},
        {"bins": [1, 0]},
        {"bins": [0, math.nan, 1]},
        {"bins": [0.3, 1]},
        {"bins": [0, 0.7]},
        {"strategy": "kmeans"},
    ],
    ids=str,
)
def test_bad_binning_is_refused(metric, binning):
    with pytest.raises(ValueError, match=r"bins|edges|strategy"):
        metric([0, 1], [0.25, 0.75], **binning)
