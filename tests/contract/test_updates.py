"""A calibrator's life: parameters, fits, and updates that are all or nothing."""

import math
import pickle

import numpy as np
import pytest

import truerate as tr
from support.compare import assert_identical
from support.logs import click_log, small_log
from support.more_subjects import EVALUATOR, MONITOR, OTHERS, Stateful
from support.process import run_program
from support.roles import ROLES
from support.subjects import CALIBRATORS, RECOMMENDED, SEGMENT, TALLIED, each

EARLY, LATE = small_log(400).cut([200])
each_streaming = each(CALIBRATORS, lambda subject: subject.streams)

SETTINGS = [
    (tr.Isotonic, {"increasing": False}),
    (tr.Isotonic, {"y_max": 0.5}),
    (tr.Isotonic, {"out_of_bounds": "nan"}),
    (tr.StreamingIsotonic, {"presorted": True}),
    (tr.SegmentCalibrator, {"crosses": []}),
]


def subject_of(kind):
    return next(subject for subject in CALIBRATORS if subject.new is kind)


def assert_holds_only_early(subject, calibrator, **options):
    """A further update shows the tally itself, where a prediction could come from a cached fit."""
    assert calibrator.rows_seen == len(EARLY)
    assert_identical(subject.predict(calibrator), subject.predict(subject.update(EARLY)))
    subject.update(LATE, into=calibrator, **options)
    subject.assert_agree(subject.predict(calibrator), subject.predict(subject.update(EARLY, LATE)))


@pytest.fixture(scope="module")
def long_batch():
    """It follows EARLY in score, and brings new keys."""
    log = click_log(600_000, weighted=True)
    return log.replace(score=0.7 + 0.3 * np.sort(log.score))


@each(CALIBRATORS)
def test_an_unfitted_calibrator_says_so(subject, tmp_path):
    calibrator = subject.new()
    assert calibrator.rows_seen == 0
    assert not hasattr(calibrator, "model_")
    with pytest.raises(tr.NotFittedError):
        subject.predict(calibrator)
    with pytest.raises(tr.NotFittedError):
        calibrator.save(tmp_path / "model")


@each(CALIBRATORS)
def test_fit_starts_afresh(subject):
    calibrator = subject.fit(LATE[:50])
    assert subject.fit(EARLY, into=calibrator) is calibrator
    assert calibrator.rows_seen == len(EARLY)
    assert_identical(subject.predict(calibrator), subject(EARLY))


@each(CALIBRATORS)
def test_a_fit_does_not_keep_the_callers_arrays(subject):
    log = EARLY.map(np.copy)
    calibrator = subject.fit(log)
    for column in log.columns().values():
        column[:] = 0
    assert_identical(subject.predict(calibrator), subject(EARLY))


@each(CALIBRATORS)
@pytest.mark.parametrize(
    "bad", [LATE.spoil("label", [-1], math.nan), LATE[:0]], ids=["nan", "empty"]
)
def test_a_failed_fit_leaves_the_old_one(subject, bad):
    calibrator = subject.fit(EARLY)
    with pytest.raises(ValueError):
        subject.fit(bad, into=calibrator)
    assert calibrator.rows_seen == len(EARLY)
    assert_identical(subject.predict(calibrator), subject(EARLY))


@each_streaming
@pytest.mark.parametrize("role", ["label", "score", "weight"])
@pytest.mark.parametrize("rows", [10, 600_000])
def test_a_failed_update_adds_nothing(subject, role, rows, long_batch):
    calibrator = subject.update(EARLY)
    with pytest.raises(ValueError, match=f"row {rows - 1} is nan"):
        subject.update(long_batch[:rows].spoil(role, [-1], math.nan), into=calibrator)
    assert_holds_only_early(subject, calibrator)


@each(OTHERS, lambda subject: isinstance(subject, Stateful))
@pytest.mark.parametrize("rows", [10, 70_000])
def test_a_bad_last_row_in_any_column_changes_nothing(subject, rows, long_batch):
    subject.feed(thing := subject.new(), subject.complete(EARLY))
    before, batch = pickle.dumps(thing), subject.complete(long_batch[:rows])
    for role in subject.arguments:
        with pytest.raises(ValueError, match=f"row {rows - 1} is"):
            subject.feed(
                thing, batch.spoil(role, [-1], math.inf if ROLES[role].bad_values else 0.5)
            )
        assert pickle.dumps(thing) == before, role


def test_a_failed_first_update_fixes_neither_fields_nor_source():
    calibrator = tr.SegmentCalibrator()
    with pytest.raises(ValueError, match="y_score"):
        calibrator.partial_fit([0.5, 2], [0, 1], segments={"media": ["a", "b"]}, source="old")
    SEGMENT.update(EARLY, into=calibrator, source="new")
    assert_holds_only_early(SEGMENT, calibrator, source="new")


def test_ctrl_c_leaves_whole_batches():
    assert run_program("interrupt") == [subject.name for subject in (*TALLIED, EVALUATOR, MONITOR)]


@each_streaming
def test_an_empty_batch_changes_nothing(subject):
    calibrator = subject.update(EARLY[:0].map(list))
    with pytest.raises(tr.NotFittedError):
        subject.predict(calibrator)
    assert_holds_only_early(subject, subject.update(EARLY, LATE[:0], into=calibrator))


@each_streaming
def test_merging_leaves_the_other_as_it_was(subject):
    other = subject.update(EARLY)
    subject.update(LATE, into=subject.new().merge(other))
    assert_holds_only_early(subject, other)


@each(TALLIED)
def test_merging_with_itself_doubles_the_rows(subject):
    calibrator = subject.update(EARLY)
    assert calibrator.merge(calibrator).rows_seen == 2 * len(EARLY)
    subject.assert_agree(subject.predict(calibrator), subject.predict(subject.update(EARLY, EARLY)))


@each_streaming
def test_another_kind_of_calibrator_does_not_merge(subject):
    calibrator = subject.update(EARLY)
    for other in CALIBRATORS:
        if other is not subject:
            with pytest.raises((TypeError, ValueError)):
                calibrator.merge(other.fit(LATE))
    assert_holds_only_early(subject, calibrator)


@pytest.mark.parametrize(
    ("settings", "keys"),
    [({"crosses": []}, LATE.key), ({}, {"media": LATE.key}), ({}, LATE.key.astype(str))],
    ids=["crosses", "fields", "key_type"],
)
def test_segment_calibrators_that_differ_do_not_merge(settings, keys):
    calibrator = SEGMENT.update(EARLY)
    other = SEGMENT.fit(LATE.replace(key=keys), into=tr.SegmentCalibrator(**settings))
    with pytest.raises((TypeError, ValueError)):
        calibrator.merge(other)
    assert_holds_only_early(SEGMENT, calibrator)


@each(RECOMMENDED)
def test_sources_do_not_mix(subject):
    calibrator = subject.update(EARLY, source="v1")
    with pytest.raises(ValueError, match="source"):
        subject.update(LATE, into=calibrator, source="v2")
    with pytest.raises(ValueError, match="source"):
        calibrator.merge(subject.fit(LATE, source="v2"))
    assert calibrator.model_.source == "v1"
    assert_holds_only_early(subject, calibrator, source="v1")
    assert subject.fit(LATE, into=calibrator, source="v2").model_.source == "v2"


@each(CALIBRATORS)
def test_parameters_rebuild_the_calibrator(subject):
    calibrator = subject.new()
    rebuilt = type(calibrator)(**calibrator.get_params(deep=False))
    assert repr(rebuilt) == repr(calibrator)
    assert repr(rebuilt).startswith(type(calibrator).__name__)
    with pytest.raises(ValueError, match="colour"):
        calibrator.set_params(colour="red")


@pytest.mark.parametrize(("kind", "settings"), SETTINGS, ids=str)
def test_changing_a_parameter_forgets_the_fit(kind, settings):
    subject = subject_of(kind)
    calibrator = subject.fit(EARLY)
    assert calibrator.set_params(**settings) is calibrator
    assert calibrator.get_params() == kind().get_params() | settings
    assert next(iter(settings)) in repr(calibrator)
    with pytest.raises(tr.NotFittedError):
        subject.predict(calibrator)
    assert_identical(subject(LATE, into=calibrator), subject(LATE, into=kind(**settings)))


@pytest.mark.parametrize("presorted", [False, True])
def test_a_batch_of_zero_scores_is_not_taken_for_labels(presorted):
    stream = tr.StreamingIsotonic(presorted=presorted).partial_fit(np.zeros(21), np.arange(21))
    assert list(stream.partial_fit([0.5], [30]).predict([0, 0.5])) == [10, 30]
