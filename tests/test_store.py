"""CalibratorStore: versions, schemas, and readers during a swap."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle

import numpy as np
import pytest

import truerate as tr
from support.compare import assert_close, assert_identical
from support.logs import small_log
from support.subjects import CALIBRATORS, PROBE, SEGMENT, SMOOTH, each

LOGS = [small_log(2000, seed) for seed in range(4)]


@pytest.fixture(scope="module")
def models():
    return [SEGMENT.fit(log).model_ for log in LOGS]


@pytest.fixture(scope="module")
def two_fields():
    log = LOGS[0]
    fields = {"media": np.array(["news", "games"])[log.key // 2], "format": log.key % 2}
    return tr.CalibratorStore(SEGMENT.fit(log.replace(key=fields)))


def assert_serves(store, model, version):
    assert store.version == store.snapshot().version == version
    assert_identical(SEGMENT.predict(store), SEGMENT.predict(model))


@each(CALIBRATORS)
def test_serves_a_calibrator_or_its_model(subject):
    calibrator = subject.fit(LOGS[0])
    expected = subject.predict(calibrator)
    for store in (tr.CalibratorStore(calibrator), tr.CalibratorStore(calibrator.model_)):
        assert_identical(subject.predict(store), expected)
        keys = PROBE.key if "key" in subject.arguments else [None] * len(PROBE)
        assert_close(list(map(store.predict_one, PROBE.score, keys)), expected)


def test_versions_only_increase(models):
    store = tr.CalibratorStore(models[0])
    assert_serves(store, models[0], 1)
    assert store.publish(models[1]) == 2
    assert_serves(store, models[1], 2)
    assert store.rollback() == 3
    assert_serves(store, models[0], 3)
    assert store.publish(models[0]) == 4


@pytest.mark.parametrize("history", [0, 1, 2, 5])
def test_rollback_reaches_as_far_as_the_history(models, history):
    store = tr.CalibratorStore(models[0], history=history)
    for model in models[1:]:
        store.publish(model)
    live, *earlier = reversed(models)
    version = len(models)
    for live in earlier[:history]:
        version += 1
        assert store.rollback() == version
        assert_serves(store, live, version)
    with pytest.raises(ValueError):
        store.rollback()
    assert_serves(store, live, version)


def test_the_default_history_is_one(models):
    store = tr.CalibratorStore(models[0])
    store.publish(models[1])
    store.publish(models[2])
    store.rollback()
    with pytest.raises(ValueError):
        store.rollback()


def test_a_snapshot_outlives_its_version_and_its_store(models):
    store = tr.CalibratorStore(SEGMENT.fit(LOGS[0]), history=0)
    snapshot = store.snapshot()
    store.publish(models[1])
    del store
    assert isinstance(snapshot, tr.Model)
    assert snapshot.version == 1
    assert_identical(SEGMENT.predict(snapshot), SEGMENT.predict(models[0]))


def test_refitting_never_changes_a_published_model(models):
    calibrator = SEGMENT.fit(LOGS[0])
    store = tr.CalibratorStore(calibrator)
    SEGMENT.predict(SEGMENT.update(LOGS[1], into=calibrator))
    assert_serves(store, models[0], 1)
    SEGMENT.fit(LOGS[2], into=calibrator)
    assert_serves(store, models[0], 1)
    store.publish(calibrator)
    assert_serves(store, models[2], 2)


@pytest.mark.parametrize(
    ("subject", "keys"),
    [
        (SEGMENT, {"media": LOGS[0].key}),
        (SEGMENT, {"segment": LOGS[0].key, "format": LOGS[1].key}),
        (SEGMENT, LOGS[0].key.astype(str)),
        (SMOOTH, None),
    ],
    ids=["renamed", "added", "retyped", "removed"],
)
def test_a_schema_change_must_be_allowed(models, subject, keys):
    store, log = tr.CalibratorStore(models[0]), LOGS[0].replace(key=keys)
    changed = subject.fit(log)
    with pytest.raises(ValueError, match="allow_schema_change"):
        store.publish(changed)
    assert_serves(store, models[0], 1)
    assert store.publish(changed, allow_schema_change=True) == 2
    assert_identical(subject.predict(store, log), subject.predict(changed, log))


@pytest.mark.parametrize(
    ("thing", "error"), [(tr.SegmentCalibrator(), tr.NotFittedError), ("model.bin", TypeError)]
)
def test_only_a_fit_can_be_served(models, thing, error):
    with pytest.raises(error):
        tr.CalibratorStore(thing)
    store = tr.CalibratorStore(models[0])
    with pytest.raises(error):
        store.publish(thing)
    assert_serves(store, models[0], 1)


@pytest.mark.parametrize("key", [("news", 1), ("games", 0), ("new", 1), ("news", 9), (None, None)])
@pytest.mark.parametrize("score", [0, 1e-6, 0.37, 1])
def test_predict_one_is_predict(two_fields, key, score):
    named = {"format": key[1], "media": key[0], "extra": 0.5}
    (expected,) = two_fields.predict([score], segments=named)
    for form in (key, named):
        rate = two_fields.predict_one(score, form)
        assert type(rate) is float
        assert_close(rate, expected, atol=0)


@pytest.mark.parametrize(
    ("score", "key", "error"),
    [
        (math.nan, ("news", 1), ValueError),
        (1.5, ("news", 1), ValueError),
        ("0.5", ("news", 1), TypeError),
        (0.5, ("news", "1"), TypeError),
        (0.5, ("news", 1.5), ValueError),
        (0.5, {"media": "news"}, ValueError),
        (0.5, ("news",), ValueError),
        (0.5, ("news", 1, 2), ValueError),
        (0.5, None, (TypeError, ValueError)),
    ],
    ids=repr,
)
def test_predict_one_refuses_bad_input(two_fields, score, key, error):
    with pytest.raises(error):
        two_fields.predict_one(score, key)


@pytest.mark.parametrize("rows", [300, 300_000])
def test_a_batch_never_mixes_two_versions(models, rows):
    request = small_log(rows)
    answers = [SEGMENT.predict(model, request) for model in models[:2]]
    assert not np.array_equal(*answers)
    store, stop = tr.CalibratorStore(models[0]), threading.Event()

    def publish():
        # Odd versions serve the first model, and even ones the second.
        first, second = (partial(store.publish, model) for model in models[:2])
        for step in cycle([second, store.rollback, second, first]):
            step()
            if stop.wait(1e-5):
                return

    def read():
        """Until this reader has been served by both models, several times each."""
        served, version = [0, 0], 0
        while min(served) < 10 and not publisher.done():
            rates = SEGMENT.predict(store, request)
            matches = [np.array_equal(rates, answer) for answer in answers]
            assert any(matches)
            served[matches.index(True)] += 1
            snapshot = store.snapshot()
            assert snapshot.version >= version
            version = snapshot.version
            assert np.array_equal(SEGMENT.predict(snapshot, request), answers[1 - version % 2])

    with ThreadPoolExecutor(5) as pool:
        publisher = pool.submit(publish)
        try:
            for reader in [pool.submit(read) for _ in range(4)]:
                reader.result()
        finally:
            stop.set()
        publisher.result()


def test_publishers_never_share_a_version(models):
    store = tr.CalibratorStore(models[0])
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(store.publish, models * 100))
    assert sorted(versions) == list(range(2, 402))
