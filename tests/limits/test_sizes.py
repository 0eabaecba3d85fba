"""At a limit all is well. Past it, a call is refused within a memory cap, and nothing is lost."""

import itertools
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import truerate as tr
from support.capped import capped
from support.compare import assert_close, assert_identical, undefined_allowed
from support.limits import stated
from support.logs import click_log, small_log
from support.more_subjects import CONTRACTED, OTHERS, Stateful
from support.roles import START
from support.subjects import SEGMENT, reading
from support.threads import num_threads

LOG = small_log()
BINS, FIELDS, CROSSES = stated("Bins"), stated("Fields"), stated("Crosses")
SEGMENTS, KEY_BYTES = stated("Segments of"), stated("Bytes of a key")


def refused_whole(thing, change, message):
    before = pickle.dumps(thing)
    with pytest.raises(ValueError, match=message):
        change()
    assert pickle.dumps(thing) == before


@pytest.fixture
def freed_heap():
    """300 MB that this process has freed but still holds, as earlier tests may leave behind."""
    pieces = [bytes(100_000) for _ in range(3_000)]
    # The highest piece keeps the allocator from giving the others back.
    highest = max(pieces, key=id)
    del pieces
    yield
    del highest


@pytest.mark.usefixtures("freed_heap")
@capped(100)
def test_the_cap_holds():
    with pytest.raises(MemoryError):
        np.empty(200 * 2**20, np.uint8)


@capped()
def test_bins():
    log = click_log(20_000)
    with undefined_allowed():
        for metric in (
            *(partial(tr.ece, strategy=s) for s in ("quantile", "uniform", "logit")),
            *(tr.reliability, tr.ece_noise_floor, tr.cal_n),
            partial(tr.gc_n, groups=np.arange(len(log)) // 4),
        ):
            metric(log.label, log.score, bins=BINS)
            for bins in (BINS + 1, 10**12, 10**30):
                with pytest.raises(ValueError, match=f"^bins .* {BINS} "):
                    metric(log.label, log.score, bins=bins)
    with pytest.raises(ValueError, match=f"^bins .* {BINS} "):
        tr.ece(log.label, log.score, bins=np.linspace(0, 1, BINS + 2))


@capped()
def test_a_column_of_nulls():
    most = stated("Rows of an Arrow column")
    nulls = pa.chunked_array([pa.nulls(most // 100)] * 100 + [pa.nulls(1)])
    with pytest.raises(ValueError, match=f"{most + 1} rows of the null type; the most is {most}$"):
        tr.gauc(LOG.label, LOG.score, nulls)


@capped()
def test_fields():
    fields = {f"f{i}": (LOG.key + i) % 3 for i in range(FIELDS + 1)}
    message = f"{FIELDS + 1} fields; the most is {FIELDS}$"
    most = dict(itertools.islice(fields.items(), FIELDS))
    calibrator = SEGMENT.fit(LOG.replace(key=most))
    assert len(calibrator.model_.fields) == FIELDS
    refused_whole(calibrator, lambda: SEGMENT.fit(LOG.replace(key=fields), calibrator), message)
    for call in (
        lambda: tr.evaluate(fields | vars(LOG), label="label", score="score", segments=[*fields]),
        lambda: tr.Monitor().update(LOG.label, LOG.score, time=START, segments=fields),
        lambda: tr.field_ece(LOG.label, LOG.score, fields),
    ):
        with pytest.raises(ValueError, match=message):
            call()


@capped()
def test_crosses(tmp_path):
    log = LOG[::10].replace(key={f"f{i}": LOG.key[::10] for i in range(20)})
    triples = list(itertools.combinations(log.key, 3))
    fitted = SEGMENT.fit(log, tr.SegmentCalibrator(crosses=triples[:CROSSES]))
    fitted.save(tmp_path / "most", state=True)
    assert len(tr.load(tmp_path / "most").crosses) == CROSSES
    with pytest.raises(ValueError, match=f"^crosses lists {CROSSES + 1}; the most is {CROSSES}$"):
        SEGMENT.fit(log, tr.SegmentCalibrator(crosses=triples[: CROSSES + 1]))


@capped(1500)
def test_segments():
    rows = np.arange(SEGMENTS + 1, dtype=np.int32)
    fields = {"a": (rows >> 12).astype(np.int16), "b": (rows & 4095).astype(np.int16)}
    scores, labels = np.full(len(rows), 0.25, np.float32), np.zeros(len(rows), bool)
    calibrator = SEGMENT.update(LOG.replace(key={"a": LOG.key, "b": LOG.key}))
    tr.set_num_threads(1)
    update = partial(calibrator.partial_fit, scores, labels, segments=fields)
    refused_whole(calibrator, update, f"^segments has more than {SEGMENTS} combinations")


def with_long_key(length, hold=list):
    """The rows of key 3 have a key of so many bytes."""
    names = ["a", "b", "c", "é" * (length // 2) + "x" * (length % 2)]
    return LOG.replace(key=hold([names[key] for key in LOG.key]))


TOO_LONG = rf"row {np.argmax(LOG.key == 3)} is {KEY_BYTES + 1} bytes long; .* {KEY_BYTES}$"


@capped()
def test_key_length_wherever_keys_are_numbered():
    for subject in filter(reading("key"), CONTRACTED):
        # The others look keys up in a fit of integers, or are tested next.
        is_fitted = subject.name.endswith((".predict", ".exposure")) or "Gate." in subject.name
        if not (is_fitted or isinstance(subject, Stateful)):
            call = getattr(subject, "fit", subject)
            call(subject.complete(with_long_key(KEY_BYTES)))
            with pytest.raises(ValueError, match=f"^{subject.arguments['key']}.*{TOO_LONG}"):
                call(subject.complete(with_long_key(KEY_BYTES + 1)))


@capped()
def test_a_key_that_is_too_long_changes_nothing():
    for subject in filter(reading("key"), OTHERS):
        if isinstance(subject, Stateful):
            subject.feed(thing := subject.new(), subject.complete(with_long_key(KEY_BYTES)))
            batch = subject.complete(with_long_key(KEY_BYTES + 1))
            refused_whole(thing, partial(subject.feed, thing, batch), TOO_LONG)


@pytest.mark.parametrize(
    "hold", [np.array, pa.array, pd.Categorical, lambda keys: [key.encode() for key in keys]]
)
def test_key_length_in_any_container(hold):
    with pytest.raises(ValueError, match=TOO_LONG):
        SEGMENT.fit(with_long_key(KEY_BYTES + 1, hold))


def test_key_length_among_many_groups():
    log = click_log(300_000)
    groups = [*map(str, range(len(log) - 1)), "x" * (KEY_BYTES + 1)]
    with pytest.raises(ValueError, match=f"^groups: row {len(log) - 1} is {KEY_BYTES + 1} bytes"):
        tr.gauc(log.label, log.score, groups)


def test_the_longest_key_is_saved_and_a_longer_one_is_served_as_unseen(tmp_path):
    log = with_long_key(KEY_BYTES)
    SEGMENT.fit(log).save(tmp_path / "model")
    model = tr.load(tmp_path / "model")
    assert_close(SEGMENT.predict(model, log), SEGMENT.predict(SEGMENT.fit(LOG), LOG), rtol=1e-6)
    longer = "x" * (KEY_BYTES + 1)
    assert model.predict([0.5], [longer]) == model.predict([0.5], ["new"])
    assert model.predict_one(0.5, longer) == model.predict_one(0.5, "new")


@capped(300)
def test_a_long_key_is_not_copied_for_each_row_or_segment():
    log = click_log(50_000)
    plain = log.replace(key=log.key % 4)
    expected = SEGMENT.predict(SEGMENT.fit(plain), plain)
    for names in (["a" * 20_000, "b" * 20_000, "c", None], [b"a" * 20_000, b"b", None, b"d" * 300]):
        named = log.replace(key=[names[key] for key in plain.key])
        assert_close(SEGMENT.predict(SEGMENT.fit(named), named), expected, rtol=1e-6)
    urls = ["a" * 10_000] * len(log)
    data = {"y": log.label, "p": log.score, "url": urls, "ad": np.arange(len(log))}
    table = tr.evaluate(data, label="y", score="p", segments=["url", "ad"]).segments
    assert table["url"].tolist() == urls


@capped()
def test_positions():
    most, fitted = stated("A position"), tr.bias.PositionBias()
    fitted.fit([1, 1, 1, 0], [0, most, 0, most], ["a"] * 4)
    assert_close(fitted.exposure([most]), [0.5])
    for position in (most + 1, 10**12):
        refit = partial(fitted.fit, [1, 1], [0, position], ["a"] * 2)
        refused_whole(fitted, refit, f"^positions: row 1 is {position}; .* {most}$")


@capped()
def test_arms():
    most = stated("Arms")

    def experiment(arms):
        totals = {"arm": np.arange(arms), "clicks": [50] * arms, "shown": [1000] * arms}
        return tr.ab_test(totals, label="clicks", arm="arm", impressions="shown")

    assert experiment(most).arms.num_rows == most
    for arms in (most + 1, 100_000):
        with pytest.raises(ValueError, match=f"^arm must have from 2 to {most} values"):
            experiment(arms)


@capped()
def test_large_settings_reserve_nothing():
    most = stated("`slots`")
    assert tr.auction.run_auction([3, 5], slots=most)["position"].tolist() == [2, 1]
    for slots in (most + 1, 10**30):
        with pytest.raises(ValueError, match=r"^slots must be"):
            tr.auction.run_auction([3, 5], slots=slots)

    store = tr.CalibratorStore(tr.PriorCorrection(0.5), history=2**62)
    assert (store.publish(tr.PriorCorrection(0.25)), store.rollback()) == (2, 3)

    monitor = tr.Monitor(period="1m")
    monitor.update(LOG.label, LOG.score, time=np.linspace(4e8, 7e9, len(LOG)), segments=LOG.key)
    assert monitor.rows_seen == len(LOG)


def test_any_number_of_threads_may_be_allowed():
    from truerate.sklearn import roc_curve

    log = click_log(400_000)
    expected = roc_curve(log.label, log.score)
    with num_threads(2**62):
        assert_identical(roc_curve(log.label, log.score), expected)
