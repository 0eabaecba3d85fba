"""AUC and its grouped forms against the all-pairs oracle."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import truerate as tr
from support.compare import assert_close, warns_if
from support.strategies import REAL_SCORES, REAL_WEIGHTS, column, logs

LOGS = logs(scores=REAL_SCORES, weights=REAL_WEIGHTS)


def call(function, log, **options):
    return function(log.label, log.score, log.key, sample_weight=log.weight, **options)


@given(LOGS)
def test_auc(log):
    plain = log.map(np.ndarray.tolist)
    expected = reference.auc(plain.label, plain.score, sample_weight=plain.weight)
    with warns_if(math.isnan(expected)):
        assert_close(tr.auc(log.label, log.score, sample_weight=log.weight), expected)


@pytest.mark.parametrize("weighting", ["rows", "positives", "equal", "pairs"])
@given(log=LOGS)
def test_gauc(weighting, log):
    expected = call(reference.gauc, log.map(np.ndarray.tolist), weighting=weighting)
    with warns_if(math.isnan(expected)):
        assert_close(call(tr.gauc, log, weighting=weighting), expected)


@given(LOGS)
def test_auc_by_group(log):
    expected = call(reference.auc_by_group, log.map(np.ndarray.tolist))
    with warns_if(np.isnan(expected["auc"]).all()):
        table = call(tr.auc_by_group, log)
    assert list(table) == ["group", "rows", "positives", "auc"]
    assert_close(table, expected)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
@given(data=st.data())
def test_64_bit_integers_rank_exactly(dtype, data):
    limits = np.iinfo(dtype)
    extremes = [limits.min, limits.min + 1, 2**53, 2**53 + 1, limits.max - 1, limits.max]
    scores = data.draw(st.lists(st.sampled_from(extremes), min_size=2, max_size=20))
    labels = [0, 1, *data.draw(column(st.integers(0, 1), len(scores) - 2)).tolist()]
    expected = reference.auc(labels, scores)
    assert_close(tr.auc(labels, np.array(scores, dtype)), expected)
    assert_close(tr.gauc(labels, np.array(scores, dtype), [7] * len(scores)), expected)


def test_gauc_weighs_by_rows_unless_told():
    labels, scores = [0, 1, 0, 0, 0, 1], [0.1, 0.9, 0.5, 0.6, 0.7, 0.2]
    assert tr.gauc(labels, scores, list("aabbbb")) == pytest.approx(2 / 6)


def test_an_unknown_weighting_is_refused():
    with pytest.raises(ValueError, match="weighting"):
        tr.gauc([0, 1], [0.1, 0.2], [1, 1], weighting="clicks")
