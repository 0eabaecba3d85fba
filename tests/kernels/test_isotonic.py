"""PAVA and the exact isotonic calibrators against the min-max oracle."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import truerate as tr
from support.compare import assert_close, assert_identical
from support.logs import click_log, small_log
from support.strategies import REAL_SCORES, REAL_TARGETS, REAL_WEIGHTS, cuts, logs
from support.subjects import PRESORTED, STREAMING

LOGS = logs(labels=REAL_TARGETS, scores=REAL_SCORES, weights=REAL_WEIGHTS)
SORTED_LOGS = LOGS.map(lambda log: log[np.argsort(log.score, kind="stable")])
NEW_SCORES = st.lists(REAL_SCORES, max_size=5)
# No two of these share a cell of the tally.
SPACED_SCORES = st.integers(-1000, 1000).map(lambda k: k / 64)
# Targets of up to 1000 can cancel.
ATOL = 1e-9


def assert_matches_the_oracle(fitted, log, new_scores, **settings):
    plain = log.map(np.ndarray.tolist)
    probe = plain.score + new_scores
    expected = reference.isotonic(
        plain.score, plain.label, probe, sample_weight=plain.weight, **settings
    )
    assert_close(fitted.predict(probe), expected, atol=ATOL)


@given(LOGS, st.booleans())
def test_pava(log, increasing):
    plain = log.map(np.ndarray.tolist)
    assert_close(
        tr.pava(log.label, sample_weight=log.weight, increasing=increasing),
        reference.pava(plain.label, sample_weight=plain.weight, increasing=increasing),
        atol=ATOL,
    )


@pytest.mark.parametrize(("given_as", "returned"), [("f4", "f4"), ("f8", "f8"), ("i4", "f8")])
def test_pava_keeps_float32_only(given_as, returned):
    assert_identical(tr.pava(np.array([2, 1, 3], given_as)), np.array([1.5, 1.5, 3], returned))


def test_one_heavy_low_value_pools_a_long_rise():
    # An algorithm that rescans after each pooling would not finish.
    values = np.append(np.arange(1_000_000.0), -1)
    weights = np.append(np.ones(1_000_000), 1e13)
    pooled = np.full(len(values), np.average(values, weights=weights))
    assert_close(tr.pava(values, sample_weight=weights), pooled, rtol=1e-9)


@pytest.mark.parametrize("increasing", [True, False])
@pytest.mark.parametrize(
    "settings",
    [{}, {"out_of_bounds": "nan"}, {"y_min": -1.5}, {"y_min": 0, "y_max": 2}],
    ids=str,
)
@given(log=LOGS, new_scores=NEW_SCORES)
def test_isotonic(increasing, settings, log, new_scores):
    fitted = tr.Isotonic(increasing=increasing, **settings).fit(log.score, log.label, log.weight)
    assert_matches_the_oracle(fitted, log, new_scores, increasing=increasing, **settings)


def test_raise_mode_accepts_the_range_and_names_the_row_outside_it():
    fitted = tr.Isotonic(out_of_bounds="raise").fit([1, 3], [0, 1])
    assert_close(fitted.predict([1, 2, 3]), [0, 0.5, 1])
    with pytest.raises(ValueError, match=r"y_score: row 1 is 3\.5"):
        fitted.predict([2, 3.5, 0])


@pytest.mark.parametrize("settings", [{"out_of_bounds": "wrap"}, {"y_min": 1, "y_max": 0}], ids=str)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        tr.Isotonic(**settings).fit([0.1, 0.2], [0, 1])


@pytest.mark.parametrize(
    ("subject", "streams"),
    [(STREAMING, logs(labels=REAL_TARGETS, scores=SPACED_SCORES)), (PRESORTED, SORTED_LOGS)],
    ids=["any_order", "presorted"],
)
@given(data=st.data(), new_scores=NEW_SCORES)
def test_every_prefix_of_a_stream_is_exact(subject, streams, data, new_scores):
    log, calibrator, rows = data.draw(streams), subject.new(), 0
    for batch in data.draw(cuts(log)):
        subject.update(batch, into=calibrator)
        rows += len(batch)
        assert calibrator.rows_seen == rows
        if rows and (log.weight is None or log.weight[:rows].any()):
            assert_matches_the_oracle(calibrator, log[:rows], new_scores)


@given(SORTED_LOGS, NEW_SCORES, st.data())
def test_presorted_ranges_merge_in_either_order(log, new_scores, data):
    halves = log.cut([data.draw(st.integers(0, len(log)))])
    first, second = map(PRESORTED.update, data.draw(st.permutations(halves)))
    assert_matches_the_oracle(first.merge(second), log, new_scores)


def test_presorted_ranges_that_overlap_do_not_merge():
    log = small_log()
    calibrator = PRESORTED.update(log[:80])
    with pytest.raises(ValueError, match="overlap"):
        calibrator.merge(PRESORTED.update(log[40:]))
    assert calibrator.rows_seen == 80
    assert_matches_the_oracle(calibrator, log[:80], [])


@pytest.mark.parametrize(("scores", "row"), [([3, 5, 4.5], 2), ([1.5, 6, 7], 0)])
def test_presorted_refuses_a_row_out_of_order(scores, row):
    calibrator = tr.StreamingIsotonic(presorted=True).partial_fit([1, 2], [0, 1])
    with pytest.raises(ValueError, match=f"y_score: row {row} is {scores[row]}"):
        calibrator.partial_fit(scores, [0, 0, 0])
    calibrator.partial_fit([2, 3], [0, 1])
    assert_close(calibrator.predict([1, 2, 3]), [0, 0.5, 1])


@pytest.mark.parametrize("scale", [1e-200, 1e-4, 1, -1e-4, -1e200])
def test_cells_are_narrow_relative_to_the_score(scale):
    scores = scale * np.random.default_rng(0).uniform(0.2, 0.9, 200_000)
    step, margin = scale * 0.4321, abs(scale) * 0.4321 * 2**-11
    fitted = tr.StreamingIsotonic().fit(scores, scores > step)
    assert_close(fitted.predict([step - margin, step + margin]), [0, 1])


def test_a_tally_does_not_grow_with_the_rows():
    log = click_log(1_000_000)
    log = log.replace(score=np.random.default_rng(0).uniform(0.02, 0.04, len(log)))
    early, late = (len(pickle.dumps(STREAMING.update(part))) for part in (log[:200_000], log))
    assert late < 1.2 * early


def test_a_presorted_stream_keeps_only_its_blocks():
    log = click_log(1_000_000)
    assert len(pickle.dumps(PRESORTED.update(log[np.argsort(log.score)]))) < 100_000
