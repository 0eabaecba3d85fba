"""`Monitor`."""

import copy
import datetime as dt
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truerate as tr
from benches.alerts import hours_to_catch
from benches.traffic import HOUR, START, Traffic
from reference.monitor import first_alert
from support.compare import assert_close
from support.threads import num_threads


def at(hour):
    return dt.datetime.fromtimestamp(START + hour * HOUR, dt.UTC)


def feed(monitor, clicks, first_hour=0, predicted=100):
    """The alerts, by hour, of one series with these clicks."""
    raised = {}
    for hour, count in enumerate(clicks, first_hour):
        for alert in monitor.update([count], [predicted / 1e6], impressions=[1e6], time=at(hour)):
            assert raised.setdefault(hour, alert) is alert
    return raised


@given(
    st.lists(st.tuples(st.integers(-3, 3), st.integers(5, 60)), min_size=1, max_size=25),
    st.sampled_from([0.5, 0.75, 1, 1.3, 2]),
    st.sampled_from([0, 0.1]),
)
def test_the_first_alert_against_the_reference(hours, factor, tolerance):
    periods = [
        (max(0, round(size * (factor if hour > 4 else 1) + noise * size**0.5 / 2)), size)
        for hour, (noise, size) in enumerate(hours)
    ]
    monitor, found = tr.Monitor(tolerance=tolerance, false_alarms_per_day=0.5), []
    for hour, (observed, predicted) in enumerate(periods):
        found += feed(monitor, [observed], hour, predicted).values()
    expected = first_alert(periods, tolerance, 0.5 / 24)
    assert bool(found) == bool(expected)
    if expected:
        end, direction, start = expected
        assert (found[0].raised, found[0].direction, found[0].since) == (
            at(end),
            direction,
            at(start),
        )
        assert_close(
            [found[0].observed, found[0].predicted], np.sum(periods[start : end + 1], axis=0)
        )


@pytest.mark.parametrize(
    "world", [{}, {"wobble": 0.2}, {"wobble": 0.2, "shared": True}, {"wobble": 0.5}], ids=str
)
def test_false_alarms_stay_within_the_budget(world):
    monitor = tr.Monitor(tolerance=0, false_alarms_per_day=0.5)
    assert len(Traffic(200, daily=2e6, **world).feed(monitor, 24 * 100)) <= 0.5 * 100


def test_frequent_looks_raise_no_more_false_alarms():
    rng, monitor = np.random.default_rng(0), tr.Monitor(tolerance=0, false_alarms_per_day=1)
    rows = {"y_score": [0.01] * 4, "impressions": [2000] * 4, "segments": [0, 1, 2, 3]}
    for step in range(60 * 24 * 12):
        monitor.update(rng.binomial(2000, 0.01, 4), time=START + 300 * step, **rows)
    assert 5 <= monitor.alerts_raised <= 60


def test_a_fall_in_a_large_segment_is_caught():
    hours = np.array(hours_to_catch(fields=2, tolerance=0, warm_up=48, seed=0))
    assert (hours <= 24).mean() >= 0.7
    assert np.median(hours[:3]) <= 4


def test_drift_within_the_tolerance_is_ignored():
    factors = np.where(np.arange(200) % 2, 1 / 1.08, 1 / 0.92)
    assert not Traffic(200).feed(tr.Monitor(), 24 * 10, factors)
    assert len(Traffic(200).feed(tr.Monitor(tolerance=0), 24 * 10, factors)) > 10


def test_an_alert_says_where_which_way_how_far_and_since_when():
    traffic, monitor = Traffic(200), tr.Monitor()
    traffic.feed(monitor, 48)
    factors = np.where(traffic.keys["media"] == traffic.keys["media"][0], 0.6, 1)
    factors[traffic.keys["media"] == traffic.keys["media"][5]] = 1.6
    alerts = traffic.feed(monitor, 24 * 4, factors)
    places = [(tuple(alert.segment.items()), alert.direction) for alert in alerts]
    assert len(set(places)) == len(places) == monitor.alerts_raised
    for segment, direction, pcoc in [(0, "over", 1 / 0.6), (5, "under", 1 / 1.6)]:
        for key in (traffic.key(segment), {"media": traffic.key(segment)["media"]}):
            [first] = (alert for alert in alerts if alert.segment == key)
            [latest] = (alert for alert in monitor.active if alert.segment == key)
            assert first.direction == latest.direction == direction
            assert abs(first.since - at(48)) <= dt.timedelta(hours=1)
            assert latest.raised == first.raised <= at(54)
            assert latest.pcoc_low < pcoc * 1.02 and latest.pcoc_high > pcoc / 1.02
            assert latest.pcoc_high - latest.pcoc_low < first.pcoc_high - first.pcoc_low
    [line] = (str(alert) for alert in alerts if alert.segment == traffic.key(0))
    assert line.startswith(
        "media={media}, format={format}: scores are too high since 2024-01-03".format(
            **traffic.key(0)
        )
    )


def test_an_alert_is_raised_again_only_after_recovery_or_a_doubling():
    monitor = tr.Monitor()
    assert list(feed(monitor, [100] * 48 + [60] * 200)) == [49]
    [outage] = feed(monitor, [0] * 24, 248).values()
    assert (outage.since, outage.pcoc, outage.pcoc_high) == (at(248), np.inf, np.inf)
    assert len(monitor.active) == 1
    assert not feed(monitor, [100] * 24, 272)
    assert not monitor.active
    assert [alert.since for alert in feed(monitor, [60] * 24, 296).values()] == [at(296)]


def test_scores_of_zero_that_get_clicks_are_caught():
    monitor = tr.Monitor()
    rows = {"y_score": [0, 0.01], "impressions": [1e4] * 2, "segments": ["new", None]}
    alerts = [a for hour in range(5) for a in monitor.update([30, 100], time=at(hour), **rows)]
    assert ({"segment": "new"}, "under", 0) in [(a.segment, a.direction, a.pcoc) for a in alerts]
    assert monitor.recent()["key"].tolist() == [None, "new", None]


def drifting_rows(rows=200_000, hours=40, seed=0):
    """In order of time. One medium halves part of the way through."""
    rng = np.random.default_rng(seed)
    time, media = np.sort(rng.uniform(0, hours * HOUR, rows)), rng.integers(0, 4, rows)
    score = rng.uniform(0.01, 0.2, rows)
    label = rng.random(rows) < score * np.where((media == 2) & (time > 25 * HOUR), 0.5, 1)
    return {"y_true": label, "y_score": score, "time": START + time, "segments": media}


def rows_of(log, rows):
    return {name: column[rows] for name, column in log.items()}


def summary(monitor):
    alerts = [
        (a.segment["segment"], a.since.timestamp(), a.pcoc, a.pcoc_low)
        for a in monitor.active
        if a.segment
    ]
    return {"alerts": np.array(alerts), "recent": monitor.recent()["pcoc"]}


def test_batching_order_threads_and_weight_scale_change_nothing():
    log, whole = drifting_rows(), tr.Monitor()
    assert {"segment": 2} in [alert.segment for alert in whole.update(**log)]
    shuffled = np.random.default_rng(0).permutation(200_000)
    hourly, pieces, single, heavy = (tr.Monitor() for _ in range(4))
    for hour in range(40):
        hourly.update(**rows_of(log, (log["time"] - START) // HOUR == hour))
        hourly = pickle.loads(pickle.dumps(hourly))
    pieces.update_all(rows_of(log, rows) for rows in np.array_split(shuffled, 7))
    with num_threads(1):
        single.update(**rows_of(log, shuffled))
    for rows in np.array_split(np.arange(200_000), 2):
        heavy.update(**rows_of(log, rows), sample_weight=np.full(len(rows), 1e200))
    for monitor in (hourly, pieces, single, heavy):
        assert monitor.rows_seen == 200_000
        assert_close(summary(monitor), summary(whole), rtol=1e-8)


@pytest.mark.parametrize("shift", [-9 * 24, -2, 5, 9 * 24, 5000 * 24])
def test_a_stray_time_ends_no_period(shift):
    log, clean, spoiled = drifting_rows(), tr.Monitor(), tr.Monitor()
    for hour in range(40):
        batch = rows_of(log, (log["time"] - START) // HOUR == hour)
        clean.update(**batch)
        batch["time"][0] += shift * HOUR * (hour == 10)
        spoiled.update(**batch)
    assert_close(summary(spoiled), summary(clean), rtol=1e-3)


def test_a_whole_batch_from_the_future_does_not_blind_it():
    monitor = tr.Monitor()
    assert not feed(monitor, [100] * 30) and not feed(monitor, [100], 9000)
    assert [a.since for a in feed(monitor, [100] * 10 + [50] * 5, 30).values()] == [at(40)]


@pytest.mark.parametrize("option", ["exposure", "log_negative_rate", "sample_weight"])
def test_logs_that_differ_from_the_world(option):
    log, rng = drifting_rows(800_000), np.random.default_rng(1)
    if option == "exposure":
        log["exposure"] = rng.uniform(0.1, 0.6, 800_000)
        log["y_true"] &= rng.random(800_000) < log["exposure"]
    else:
        log = rows_of(log, log["y_true"] | (rng.random(800_000) < 0.1))
        log[option] = 0.1 if option == "log_negative_rate" else np.where(log["y_true"], 1, 10)
    keyed = [alert for alert in tr.Monitor().update(**log) if alert.segment]
    assert [(alert.segment, alert.direction) for alert in keyed] == [({"segment": 2}, "over")]


def test_it_saves_and_carries_on(tmp_path):
    traffic, monitor = Traffic(100), tr.Monitor(tolerance=0.05, false_alarms_per_day=1, period="2h")
    traffic.feed(monitor, 31)
    traffic.feed(monitor, 2, 0.5)
    monitor.save(tmp_path / "monitor")
    loaded = tr.load(tmp_path / "monitor")
    assert repr(loaded) == repr(monitor) and loaded.period == dt.timedelta(hours=2)
    assert copy.deepcopy(traffic).feed(loaded, 30, 0.5) == traffic.feed(monitor, 30, 0.5) != []
    assert loaded.active == monitor.active

    content = (tmp_path / "monitor").read_bytes()
    for damaged in (content[:-9], content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]):
        (tmp_path / "monitor").write_bytes(damaged)
        with pytest.raises(tr.ModelFileError):
            tr.load(tmp_path / "monitor")


def test_keys_that_come_and_go_leave_the_state_flat():
    monitor, sizes = tr.Monitor(), []
    for hour in range(6000):
        segments = {"ad": [hour, -1], "site": "a"}
        monitor.update([0, 1], [0.5] * 2, segments=segments, time=START + hour * HOUR)
        sizes += [len(pickle.dumps(monitor))] * (hour % 2000 == 1990)
    assert sizes[2] <= sizes[0] * 1.02
    assert -1 in monitor.recent()["key"].tolist()


def test_keys_and_times_come_back_as_they_went_in():
    keys = {"day": dt.date(2024, 1, 1), "id": 2**63 + 1, "flag": True, "name": "é", "none": None}
    time, monitor = np.datetime64("2024-03-01T10:20"), tr.Monitor()
    alerts = monitor.update([0], [0.5], impressions=[1e6], segments=keys, time=time)
    assert [len(alert.segment) for alert in alerts] == [0, 1, 1, 1, 1, 1, 5]
    assert alerts[-1].segment == keys | {"day": dt.datetime(2024, 1, 1)}
    assert (alerts[0].since, alerts[0].raised) == (dt.datetime(2024, 3, 1, 10), time.item())


def test_updates_from_many_threads_all_count():
    monitor, log = tr.Monitor(), rows_of(drifting_rows(), slice(9000)) | {"time": START}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: monitor.update(**log), range(40)))
    assert monitor.recent()["observed"][0] == 40 * log["y_true"].sum()


GOOD = {"y_true": [0, 1], "y_score": [0.1, 0.2], "time": START, "segments": {"media": [1, 2]}}


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"y_score": [0.1, 2]}, ValueError, "y_score: row 1"),
        ({"y_true": [0, None]}, ValueError, "y_true: row 1"),
        ({"time": START * 1000}, ValueError, "milliseconds"),
        ({"time": [START]}, ValueError, "time has 1 rows"),
        ({"time": None}, ValueError, "time"),
        ({"time": np.datetime64("2024-01-01")}, ValueError, "without a zone"),
        ({"segments": {"site": [1, 2]}}, ValueError, "fields"),
        ({"segments": None}, ValueError, "fields"),
        ({"segments": {"media": ["1", "2"]}}, TypeError, "string keys"),
        ({"exposure": [1, 0]}, ValueError, "exposure: row 1"),
    ],
)
def test_a_bad_batch_changes_nothing(change, error, message):
    monitor = tr.Monitor()
    monitor.update(**GOOD)
    before = pickle.dumps(monitor)
    with pytest.raises(error, match=message):
        monitor.update(**GOOD | change)
    with pytest.raises(error, match=message):
        monitor.update_all([GOOD, GOOD | change])
    assert pickle.dumps(monitor) == before


def test_nothing_is_a_fine_update():
    monitor = tr.Monitor()
    assert monitor.update([], [], time=[]) == monitor.update_all([]) == monitor.active == []
    assert monitor.update(**GOOD, sample_weight=[0, 0]) == []
    assert (monitor.recent().num_rows, monitor.rows_seen) == (0, 2)


@pytest.mark.parametrize(
    ("setting", "error"),
    [
        ({"tolerance": -0.1}, ValueError),
        ({"tolerance": 1}, ValueError),
        ({"tolerance": "10%"}, TypeError),
        ({"false_alarms_per_day": 0}, ValueError),
        ({"false_alarms_per_day": np.nan}, ValueError),
        ({"false_alarms_per_day": 24}, ValueError),
        ({"period": 3600}, TypeError),
        ({"period": "1s"}, ValueError),
    ],
)
def test_bad_settings(setting, error):
    with pytest.raises(error, match=next(iter(setting))):
        tr.Monitor(**setting)
