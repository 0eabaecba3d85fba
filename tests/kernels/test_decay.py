"""Half-lives: against the oracle, in any order, and over long streams."""

import pickle
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import truerate as tr
from support.compare import assert_close, assert_identical
from support.logs import Log, click_log, small_log
from support.strategies import column, cuts, logs
from support.threads import num_threads
from support.timed import (
    FORGETFUL,
    HOUR,
    SEGMENTED,
    START,
    WITH_TIME,
    each_of,
    fit,
    hours_apart,
    predict,
    update,
)

each_segmented = pytest.mark.parametrize("kind", SEGMENTED)


def assert_same_fit(actual, expected, *probe):
    assert_close(predict(actual, *probe), predict(expected, *probe), rtol=1e-6)


@given(logs(), st.data())
def test_a_stream_is_the_isotonic_fit_of_decayed_weights(log, data):
    time = START + data.draw(column(st.integers(0, 25 * HOUR), len(log)))
    stream, start = tr.StreamingIsotonic(half_life="1h"), 0
    for batch in data.draw(cuts(log)):
        update(stream, batch, time[start : start + len(batch)])
        start += len(batch)
    weights = [1] * len(log) if log.weight is None else log.weight.tolist()
    left = reference.remainders(time.tolist(), HOUR, weights)
    scores = [0, 0.1, 0.25, 0.6, 1]
    expected = reference.isotonic(
        log.score.tolist(),
        log.label.tolist(),
        scores,
        sample_weight=[weight * share for weight, share in zip(weights, left, strict=True)],
    )
    assert_close(stream.predict(scores), expected, rtol=1e-9, atol=1e-9)


@each_segmented
def test_an_old_row_counts_as_a_fraction_of_an_impression(kind):
    log = small_log(2000)
    time = hours_apart(log, 20)
    left = np.array(reference.remainders(time.tolist(), HOUR))
    fractions = fit(kind(), log.replace(label=log.label * left), None, impressions=left)
    assert_same_fit(fit(kind(half_life="1h"), log, time), fractions)


@each_segmented
def test_a_segment_last_seen_long_ago_is_not_trusted(kind):
    log = small_log(8000)
    probe = Log(None, np.array([0.3, 0.3]), key=np.array([3, 9999]))

    def lift(age):
        time = np.where(log.key == 3, START, START + age * HOUR)
        seen, unseen = predict(fit(kind(half_life="1h"), log, time), probe)
        return seen - unseen

    assert lift(0) > 0.2
    assert abs(lift(20)) < 0.005


@each_of(WITH_TIME)
@pytest.mark.parametrize("scale", [1e-200, 7.0, 1e200])
def test_scaling_all_weights_changes_nothing(new, scale):
    log = small_log(600)
    time, scaled = np.sort(hours_apart(log, 40)), log.replace(weight=log.weight * scale)
    stream = update(update(new(), scaled[:300], time[:300]), scaled[300:], time[300:])
    assert_same_fit(stream, fit(new(), log, time))


@each_of(WITH_TIME)
def test_a_row_without_weight_does_not_move_the_clock(new):
    log = small_log(400).spoil("weight", [7, 399], 0)
    time = hours_apart(log, 3)
    expected = fit(new(), log[log.weight > 0], time[log.weight > 0])
    time[[7, 399]] += [5 * HOUR, 50_000 * HOUR]
    assert_same_fit(fit(new(), log, time), expected)


def churning_log(hours, rows_an_hour=60):
    """In order of time. Keys and ranges of score each last a few hours, and some come back."""
    log = small_log(hours * rows_an_hour)
    log = log[np.random.default_rng(1).permutation(len(log))]
    hour = np.arange(len(log)) / rows_an_hour
    era = (hour // 5).astype(int)
    key = np.where(log.key == 0, era % 19, 100 + 4 * era + log.key)
    return log.replace(key=key, score=log.score * (1 - era % 19 / 64)), START + hour * HOUR


@each_of(FORGETFUL)
def test_late_rows_and_merges_give_the_ordered_result(new):
    log, time = churning_log(200)
    batches = np.split(np.arange(len(log)), 40)
    expected = fit(new(), log, time)
    ordered, backwards, merged, late = new(), new(), new(), new()
    for rows in batches:
        update(ordered, log[rows], time[rows])
        merged.merge(update(new(), log[rows], time[rows]))
        update(late, log[rows[::2]], time[rows[::2]])
    for rows in reversed(batches):
        update(backwards, log[rows], time[rows])
    shuffled = np.random.default_rng(2).permutation(len(log))
    for rows in np.split(shuffled[shuffled % 2 == 1], 4):
        update(late, log[rows], time[rows])
    for calibrator in [ordered, backwards, merged, late, fit(new(), log[shuffled], time[shuffled])]:
        assert calibrator.rows_seen == len(log)
        assert_same_fit(calibrator, expected, log)


@each_of(FORGETFUL)
def test_two_thousand_half_lives_leave_a_small_state_and_the_last_rows_fit(new):
    log, time = churning_log(2000, 20)
    log = log.replace(score=log.score * (1 - np.arange(len(log)) / len(log) / 2))
    stream, sizes = new(), []
    for rows in np.split(np.arange(len(log)), 200):
        sizes.append(len(pickle.dumps(update(stream, log[rows], time[rows]))))
    assert max(sizes[100:]) < 1.3 * max(sizes[:20])
    expected = fit(new(), log[-2000:], time[-2000:])
    for calibrator in [stream, fit(new(), log, time)]:
        assert_same_fit(calibrator, expected, log[-2000:])
        assert len(pickle.dumps(calibrator)) < 1.5 * len(pickle.dumps(expected))


@each_segmented
def test_a_key_that_has_decayed_leaves_the_model_and_then_the_state(kind, tmp_path):
    log, calibrator, path = small_log(), kind(half_life="1h"), tmp_path / "file"
    update(calibrator, log.replace(key=["a retired campaign"] * len(log)), START)

    def is_kept(state):
        calibrator.save(path, state=state)
        return b"a retired campaign" in path.read_bytes()

    kept = []
    for hour in range(20, 101, 20):
        update(calibrator, log.replace(key=["live"] * len(log)), START + hour * HOUR)
        kept.append((is_kept(False), is_kept(True)))
    assert kept[0] == (True, True) and kept[2] == (False, True) and kept[4] == (False, False)


@each_segmented
def test_very_late_rows_do_not_pile_up(kind):
    log = small_log()
    calibrator = update(kind(half_life="1h"), log, START)
    size = len(pickle.dumps(calibrator))
    for batch in range(1, 50):
        update(calibrator, log.replace(key=log.key + 10 * batch), START - 100 * HOUR)
    assert len(pickle.dumps(calibrator)) < 4 * size


@each_of(WITH_TIME)
def test_a_saved_stream_carries_on(new, tmp_path):
    log, time = churning_log(50)
    first, rest = slice(0, 1500), slice(1500, None)
    stream = update(update(new(), log[:900], time[:900]), log[900:1500], time[900:1500])
    stream.save(tmp_path / "state", state=True)
    copies = [tr.load(tmp_path / "state"), pickle.loads(pickle.dumps(stream))]
    update(stream, log[rest], time[rest])
    for copy in copies:
        assert copy.get_params() == stream.get_params()
        with pytest.raises(ValueError, match="zone"):
            update(copy, log[first], np.datetime64(START, "s"))
        assert_identical(predict(update(copy, log[rest], time[rest]), log), predict(stream, log))


@pytest.mark.parametrize("half_life", [timedelta(hours=1.5), np.timedelta64(90, "m")])
def test_a_timedelta_is_saved(half_life, tmp_path):
    fit(tr.StreamingIsotonic(half_life=half_life), small_log(), START).save(
        tmp_path / "state", state=True
    )
    assert tr.load(tmp_path / "state").half_life == timedelta(minutes=90)


@each_of(FORGETFUL)
def test_large_batches_have_the_same_bits_on_any_threads(new):
    log = click_log(2_200_000, dtype=np.float32)
    log, time = log.replace(key=log.key % 20), hours_apart(log, 100)
    results = []
    for threads in (1, 3):
        with num_threads(threads):
            results.append(predict(fit(new(), log, time)))
    assert_identical(*results)
    halves = update(update(new(), log[::2], time[::2]), log[1::2], time[1::2])
    assert_close(predict(halves), results[0], rtol=1e-6)
