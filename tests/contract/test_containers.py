"""Every callable reads every container and every numeric type, and changes none."""

from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import truerate as tr
from support.compare import assert_identical
from support.containers import CONTAINERS, FRAMES, arrow_chunks
from support.logs import click_log, small_log
from support.more_subjects import CONTRACTED, OTHERS
from support.optional import pl
from support.process import run_program
from support.roles import INTEGERS, ROLES
from support.subjects import EVERYTHING, PREDICTORS, UNORDERED, each

LOG = small_log()


@cache
def usual_result(subject):
    return subject(subject.complete(LOG))


@each(CONTRACTED)
@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container(subject, container):
    wide = subject.complete(LOG)
    narrow = wide.replace(label=LOG.label.astype(bool), score=LOG.score.astype(np.float32))
    for log in (wide, narrow):
        held = {role: CONTAINERS[container](getattr(log, role)) for role in subject.arguments}
        subject.assert_agree(subject(log.replace(**held)), usual_result(subject))


@each(CONTRACTED, lambda subject: subject.takes_frame)
@pytest.mark.parametrize("frame", FRAMES)
def test_any_frame(subject, frame):
    assert_identical(subject(subject.complete(LOG), frame=FRAMES[frame]), usual_result(subject))


@each(CONTRACTED)
def test_any_numeric_type(subject):
    log = subject.complete(LOG)
    for role in subject.arguments:
        for dtype in ROLES[role].dtypes:
            converted = log.replace(**{role: getattr(log, role).astype(dtype)})
            subject.assert_agree(subject(converted), usual_result(subject))


@each(EVERYTHING, lambda subject: subject.any_score)
@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_integer_scores(subject, dtype):
    scores = (LOG.score * 4).astype(int).astype(dtype)
    expected = subject(LOG.replace(score=scores.astype(float)))
    subject.assert_agree(subject(LOG.replace(score=scores)), expected)


@pytest.mark.parametrize(
    "hold",
    [
        lambda values: [Decimal(value) for value in values],
        lambda values: pa.array([Decimal(value) for value in values]),
        lambda values: pa.array(values.astype(np.float16)),
        lambda values: pa.array(values).dictionary_encode(),
        lambda values: pd.Series(values, dtype="category"),
        lambda values: pd.DataFrame({"score": values}),
        lambda values: pl.DataFrame({"score": values}),
        lambda values: [[value] for value in values],
    ],
)
def test_less_common_holders_of_numbers(hold):
    assert tr.brier([0, 1, 1], hold(np.array([0.25, 0.5, 0.25]))) == 0.875 / 3


@each([*UNORDERED, *OTHERS])
def test_columns_may_be_chunked_at_different_rows(subject):
    rows, rng = 70_000 if subject in UNORDERED else 5000, np.random.default_rng(0)
    log = subject.complete(click_log(rows, weighted=True))
    chunked = log.map(lambda column: arrow_chunks(column, np.sort(rng.integers(0, len(log), 9))))
    subject.assert_agree(subject(chunked), subject(log))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("step", [2, -1, -3])
def test_long_strided_columns_give_the_same_bits(dtype, step):
    log = click_log(150_000, dtype=dtype)
    times = np.datetime64("2024-01-01", "s") + np.arange(len(log))

    def results(hold):
        score, label, key = hold(log.score), hold(log.label.astype("i4")), hold(log.key)
        fitted = tr.StreamingIsotonic(half_life="6h").fit(score, label, time=hold(times))
        return {"gauc": tr.gauc(label, score, key), "rates": fitted.predict(score)}

    def strided(column):
        return np.repeat(column[:: np.sign(step)], abs(step))[::step]

    assert_identical(results(strided), results(np.asarray))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sums_have_the_same_bits_wherever_chunks_meet(dtype):
    log = click_log(70_000, dtype=dtype, weighted=True)
    columns = log.label, log.score, log.weight.astype(dtype)
    label, score, weight = (arrow_chunks(column, [5, 9000, 9001, 40_000]) for column in columns)
    for metric in (tr.pcoc, tr.brier):
        whole = metric(*columns[:2], sample_weight=columns[2])
        assert metric(label, score, sample_weight=weight) == whole


@each([*UNORDERED, *OTHERS])
@pytest.mark.parametrize("rows", [50, 70_000])
def test_inputs_are_not_modified(subject, rows):
    log = subject.complete(click_log(rows, weighted=True))
    log = log.replace(label=log.label.astype(float))
    before = log.map(np.copy)
    subject(log)
    assert_identical(log.columns(), before.columns())


@each(PREDICTORS)
@pytest.mark.parametrize(("given_as", "returned"), [("f2", "f8"), ("f4", "f4"), ("f8", "f8")])
def test_predictions_are_float32_for_float32_scores_only(subject, given_as, returned):
    log = LOG.replace(score=LOG.score.astype(given_as))
    predicted = subject(log)
    assert type(predicted) is np.ndarray
    assert (predicted.dtype, predicted.shape) == (returned, log.score.shape)
    assert not np.shares_memory(predicted, log.score)


def test_pandas_works_without_pyarrow():
    assert run_program("without_pyarrow") == [subject.name for subject in EVERYTHING]


def test_numpy_is_the_only_package_loaded():
    assert run_program("fresh_import")[1:] == ["numpy", "truerate"]


def test_whole_decimals_rank_exactly():
    assert tr.auc([0, 1], pa.array([Decimal(2**53), Decimal(2**53 + 1)])) == 1
