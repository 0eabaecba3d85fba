"""PCOC, log loss, normalised entropy and the Brier score against the oracle."""

import math

import numpy as np
import pytest
from hypothesis import given

import reference
import truerate as tr
from support.compare import assert_close, warns_if
from support.strategies import HARD_LABELS, PROBABILITIES, REAL_WEIGHTS, logs

EPS_OPTIONS = [{}, {"eps": 0}, {"eps": 1e-7}, {"eps": 0.25}]
CALLS = [
    ("pcoc", {}),
    ("brier", {}),
    *((name, options) for name in ("log_loss", "normalized_entropy") for options in EPS_OPTIONS),
]


@pytest.mark.parametrize(("name", "options"), CALLS, ids=str)
@given(log=logs(scores=PROBABILITIES, weights=REAL_WEIGHTS))
def test_matches_the_oracle(name, options, log):
    plain = log.map(np.ndarray.tolist)
    oracle = getattr(reference, name)
    expected = oracle(plain.label, plain.score, sample_weight=plain.weight, **options)
    with warns_if(math.isnan(expected)):
        actual = getattr(tr, name)(log.label, log.score, sample_weight=log.weight, **options)
    assert type(actual) is float
    assert_close(actual, expected)


@given(logs(labels=HARD_LABELS))
def test_predicting_the_base_rate_has_normalized_entropy_one(log):
    rate = np.average(log.label, weights=log.weight)
    one_class = rate in (0, 1)
    with warns_if(one_class):
        entropy = tr.normalized_entropy(log.label, [rate] * len(log), sample_weight=log.weight)
    assert_close(entropy, math.nan if one_class else 1.0)


@pytest.mark.parametrize("metric", [tr.log_loss, tr.normalized_entropy])
@pytest.mark.parametrize("eps", [-1e-9, 0.75, math.nan])
def test_an_impossible_clip_is_refused(metric, eps):
    with pytest.raises(ValueError, match="eps"):
        metric([0, 1], [0.1, 0.2], eps=eps)
