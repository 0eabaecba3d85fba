"""Cal-N, GC-N, field errors, the decomposition and RelaImpr against the oracle."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import truerate as tr
from support.compare import assert_close, warns_if
from support.logs import click_log
from support.strategies import PROBABILITIES, logs

BINS = st.integers(1, 6)
MANY_POSITIVES = st.sampled_from([0.0, 0.125, 0.5, 1.0, 1.0])


def assert_matches_the_oracle(name, log, *, keyed=False, **options):
    def call(module, log):
        columns = (log.label, log.score, log.key) if keyed else (log.label, log.score)
        return getattr(module, name)(*columns, sample_weight=log.weight, **options)

    expected = call(reference, log.map(np.ndarray.tolist))
    with warns_if(expected != expected):
        assert_close(call(tr, log), expected)


@given(logs() | logs(labels=MANY_POSITIVES), BINS)
def test_cal_n(log, bins):
    assert_matches_the_oracle("cal_n", log, bins=bins)


@given(logs() | logs(labels=MANY_POSITIVES), BINS)
def test_gc_n(log, bins):
    assert_matches_the_oracle("gc_n", log, keyed=True, bins=bins)


@given(logs(scores=PROBABILITIES), st.sampled_from([0, 0.01, 0.5]))
def test_field_errors(log, eps):
    assert_matches_the_oracle("field_ece", log, keyed=True)
    assert_matches_the_oracle("field_rce", log, keyed=True, eps=eps)


@given(logs(), st.sampled_from(["brier", "log_loss"]))
def test_decompose(log, loss):
    assert_matches_the_oracle("decompose", log, loss=loss)


def test_the_example_of_deng_et_al_by_their_formula():
    labels = np.concatenate([np.arange(50) < 20, np.arange(50) < 30])
    assert tr.cal_n(labels, np.repeat([0.2, 0.8], 50), bins=2) == pytest.approx(0.7454, abs=5e-5)


def test_a_tie_counts_for_each_bin_that_it_fills():
    labels, scores = [0.5, 0.5, 0.5, 0.5], [0.25, 0.25, 0.25, 0.5]
    assert tr.cal_n(labels, scores, bins=4) == pytest.approx(math.sqrt(3 / 4))


def test_positives_where_none_were_predicted_are_infinitely_wrong():
    assert tr.cal_n([1, 0, 1], [0, 0.5, 0.5], bins=3) == math.inf


def test_a_group_of_one_click_is_left_out():
    assert tr.gc_n([0, 1, 1], [0.5, 0.5, 0.001], [1, 1, 2]) == 0


def cal_n_by_sorting(log, bins):
    scores, score_of_row = np.unique(log.score, return_inverse=True)
    weight = np.ones(len(log)) if log.weight is None else log.weight
    reached = np.bincount(score_of_row, weight).cumsum()
    edges = scores[np.searchsorted(reached * bins, np.arange(1, bins + 1) * reached[-1])]
    bin_of_row, filled = np.searchsorted(edges, log.score), np.searchsorted(edges, edges)
    predicted, positives = (np.bincount(bin_of_row, weight * x) for x in (log.score, log.label))
    if not positives[filled].all() or log.label.all():
        return math.nan
    pcoc = predicted[filled] / positives[filled]
    return np.sqrt(np.mean((np.maximum(pcoc, 1 / pcoc) - 1) ** 2))


SCORES = {
    "distinct": lambda score: score,
    "few": lambda score: score.round(2) + 0.01,
    "mostly_one": lambda score: np.where(np.arange(len(score)) % 4, 0.03, score),
    "narrow": lambda score: 0.02 + score * 1e-9,
}
KEYS = {
    "small": lambda key: key % 40,
    "late_outlier": lambda key: np.append(key[:-1] % 40, 10**6),
    "negative": lambda key: key - 250,
    "text": lambda key: (key % 40).astype(str),
    "many": lambda key: np.where(key < 3, key, np.arange(len(key)) // 3 + 3),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("scores", "keys"), [*((s, "small") for s in SCORES), *(("distinct", k) for k in [*KEYS][1:])]
)
def test_large_logs(scores, keys, weighted):
    log = click_log(70_000)
    weight = np.arange(len(log)) % 5 / 4 if weighted else None
    log = log.replace(score=SCORES[scores](log.score), key=KEYS[keys](log.key), weight=weight)
    columns, options = (log.label, log.score), {"sample_weight": weight}
    assert_close(tr.cal_n(*columns, bins=7, **options), cal_n_by_sorting(log, 7), rtol=1e-9)

    weight = np.ones(len(log)) if weight is None else weight
    _, number = np.unique(log.key, return_inverse=True)
    gaps = np.bincount(number, weight * (log.label - log.score))
    assert_close(tr.field_ece(*columns, log.key, **options), abs(gaps).sum() / weight.sum())

    clicked = np.flatnonzero(np.bincount(number, weight * log.label))
    members = [np.flatnonzero((number == group) & (weight > 0)) for group in clicked]
    errors = np.array([cal_n_by_sorting(log[rows], 3) for rows in members])
    sizes = np.array([weight[rows].sum() for rows in members])
    expected = np.average(errors[errors == errors], weights=sizes[errors == errors])
    assert_close(tr.gc_n(*columns, log.key, bins=3, **options), expected, rtol=1e-9)


def test_several_fields_are_their_combinations():
    log = click_log(2000)
    fields = {"media": log.key // 7, "format": (log.key % 7).astype(str)}
    expected = tr.field_rce(log.label, log.score, log.key)
    assert tr.field_rce(log.label, log.score, fields) == pytest.approx(expected)


@pytest.mark.parametrize("keys", [[0, 0, None, None], ["a", "a", None, None]])
def test_a_missing_key_is_a_segment_but_no_group(keys):
    labels, scores = [0, 1, 0, 1], [0.25, 0.25, 1, 1]
    assert tr.field_ece(labels, scores, keys) == 0.375
    with pytest.warns(tr.MissingGroupWarning, match="in 2 of the rows"):
        assert tr.gc_n(labels, scores, keys, bins=1) == 1


@pytest.mark.parametrize(("auc", "percent"), [(0.6029, 6.08), (0.6083, 11.65), (0.5738, -23.92)])
def test_relative_improvement_as_published_by_zhou_et_al(auc, percent):
    assert 100 * tr.relative_improvement(auc, 0.5970) == pytest.approx(percent, abs=0.005)


@pytest.mark.parametrize("aucs", [(0.7, 0.5), (0.7, 0.4), (math.nan, 0.6), (0.7, math.nan)])
def test_relative_improvement_needs_a_base_better_than_chance(aucs):
    with warns_if(True):
        assert math.isnan(tr.relative_improvement(*aucs))


@pytest.mark.parametrize(
    ("error", "argument", "call"),
    [
        (ValueError, "bins", lambda *rows: tr.cal_n(*rows, bins=0)),
        (ValueError, "bins", lambda *rows: tr.gc_n(*rows, [1, 1], bins=100_001)),
        (TypeError, "bins", lambda *rows: tr.cal_n(*rows, bins=[0, 1])),
        (ValueError, "eps", lambda *rows: tr.field_rce(*rows, [1, 1], eps=-1)),
        (ValueError, "segments", lambda *rows: tr.field_ece(*rows, {})),
        (ValueError, "loss", lambda *rows: tr.decompose(*rows, loss="hinge")),
        (ValueError, "base_auc", lambda *_: tr.relative_improvement(0.7, 60)),
        (TypeError, "auc", lambda *rows: tr.relative_improvement(*rows)),
    ],
)
def test_a_bad_option_is_named(error, argument, call):
    with pytest.raises(error, match=f"^{argument} "):
        call([0, 1], [0.25, 0.75])


@pytest.mark.parametrize("soft", [False, True])
def test_counted_rows_decompose_as_rows_of_weight_one(soft):
    """Without weights cells are counted in bytes, which the tied rows overflow many times."""
    rng = np.random.default_rng(0)
    score = 1 / (1 + np.exp(3 - rng.standard_normal(100_003)))
    score[::40] = 0.05
    noise = rng.random(len(score))
    label = noise * score if soft else noise < score
    weighted = tr.decompose(label, score, sample_weight=np.ones(len(score)))
    assert tuple(tr.decompose(label, score)) == pytest.approx(tuple(weighted), rel=1e-9)
