"""Counts past 2^32, reached by merging a thing with itself or by `impressions`."""

import pickle

import numpy as np
import pytest

import truerate as tr
from support.compare import assert_close, assert_identical
from support.logs import small_log
from support.roles import START
from support.subjects import RECOMMENDED, STREAMING, TALLIED, each

LOG = small_log()
DOUBLINGS = 33
# An odd count, which neither 32 bits nor a float32 holds.
MANY = 2**DOUBLINGS + 1
COLUMNS = {"label": "label", "score": "score", "segments": ["key"]}
COUNTS = ("rows", "positives")


def multiplied(thing, once):
    """`thing` after it has seen its rows `MANY` times."""
    for _ in range(DOUBLINGS):
        thing.merge(thing)
    return thing.merge(once)


@each(TALLIED)
def test_a_calibrator_counts_and_saves_them(subject, tmp_path):
    log = LOG.replace(weight=None)
    calibrator = multiplied(subject.update(log), subject.update(log))
    calibrator.save(tmp_path / "state", state=True)
    loaded = tr.load(tmp_path / "state")
    assert calibrator.rows_seen == loaded.rows_seen == MANY * len(log)
    assert f"{MANY * len(log):,} rows seen" in repr(loaded)
    assert_identical(subject.predict(loaded), subject.predict(calibrator))
    if subject is STREAMING:
        expected = subject(log)
    else:
        expected = subject(log.replace(label=MANY * log.label), impressions=np.full(len(log), MANY))
    assert_close(subject.predict(calibrator), expected, rtol=1e-5, atol=1e-9)
    assert subject.update(log, into=loaded).rows_seen == (MANY + 1) * len(log)


@each(RECOMMENDED)
def test_so_many_rows_leave_no_doubt_of_the_rates(subject):
    scores, keys = np.array([0.01, 0.02, 0.04, 0.08] * 2), np.repeat([0, 1], 4)
    rates = scores / 2
    log = LOG[:8].replace(score=scores, key=keys, weight=None, label=np.round(rates * MANY))
    fitted = subject.fit(log, impressions=np.full(8, MANY))
    assert_close(subject.predict(fitted, log), rates, rtol=1e-3)


def test_an_evaluator_counts_rows_and_pairs():
    def once():
        return tr.Evaluator(**COLUMNS).update(vars(LOG))

    evaluator = pickle.loads(pickle.dumps(multiplied(once(), once())))
    large, small = evaluator.report(), once().report()
    assert evaluator.rows_seen == MANY * len(LOG)
    for name in COUNTS:
        assert large.overall[name] == MANY * small.overall[name]
        assert sorted(large.segments[name]) == sorted(MANY * small.segments[name])
    for name in ("auc", "pcoc", "log_loss", "ece"):
        assert large.overall[name] == pytest.approx(small.overall[name], rel=1e-12)
    assert 0 < large.overall["auc_se"] < 1e-5
    assert f"{MANY * len(LOG):,} rows" in str(large)


@pytest.mark.parametrize("dtype", ["i8", "u8", "f8"])
def test_aggregated_rows(dtype):
    counts = {"label": (MANY * LOG.label).astype(dtype), "shown": np.full(len(LOG), MANY, dtype)}
    large = tr.evaluate(vars(LOG) | counts, impressions="shown", group="key", **COLUMNS).overall
    small = tr.evaluate(vars(LOG), group="key", **COLUMNS).overall
    assert [large[name] for name in COUNTS] == [MANY * small[name] for name in COUNTS]
    for name in ("auc", "gauc", "pcoc", "log_loss", "ece"):
        assert large[name] == pytest.approx(small[name], rel=1e-12)


def test_a_monitor_sums_and_saves_them(tmp_path):
    monitor = tr.Monitor()
    for hour in range(12):
        alerts = monitor.update([MANY], [0.25], impressions=[4 * MANY], time=START + 3600 * hour)
        assert not alerts
    monitor.save(tmp_path / "monitor")
    monitor = tr.load(tmp_path / "monitor")
    [alert] = monitor.update([MANY], [0.25], impressions=[16 * MANY], time=START + 3600 * 12)
    assert (alert.predicted, alert.observed) == (4 * MANY, MANY)


def test_positions_and_arms():
    clicks, shown = [2 * MANY, MANY], [10 * MANY] * 2
    table = tr.bias.PositionBias().fit(clicks, [1, 2], ["a", "a"], impressions=shown).positions_
    assert (table["rows"].tolist(), table["clicks"].tolist()) == (shown, clicks)
    assert_close(table["exposure"], [1, 0.5])
    totals = {"arm": ["A", "B"], "clicks": clicks, "shown": shown}
    found = tr.ab_test(totals, label="clicks", arm="arm", impressions="shown")
    assert (found.arms["rows"].tolist(), found.arms["positives"].tolist()) == (shown, clicks)
    assert_close(found.lifts["lift"], [-0.5])
