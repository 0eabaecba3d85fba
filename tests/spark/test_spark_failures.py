"""Bad input, lost executors, and the CPUs that a task may use."""

import os
import signal

import pyarrow as pa
import pytest
from pyspark import TaskContext
from pyspark.errors import PythonException
from pyspark.sql import functions

import truerate as tr
import truerate.spark as ts
from support.whole_log import assert_same_report, whole_log
from truerate.spark._tasks import in_task

LOG = whole_log()
PLAIN = {"label": "click", "score": "pctr"}
MODEL = tr.SegmentCalibrator().fit([0.1], [1], segments={"media": ["a"]})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda df: ts.evaluate(LOG, **PLAIN), TypeError, "must be a Spark DataFrame"),
        (lambda df: ts.evaluate(df, label="clik", score="pctr"), ValueError, "no column 'clik'"),
        (lambda df: ts.evaluate(df, label="media", score="pctr"), TypeError, "label must hold"),
        (lambda df: ts.evaluate(df, **PLAIN, log_negative_rate=2), ValueError, "log_negative"),
        (lambda df: ts.evaluate(df, **PLAIN, exact="no"), TypeError, "exact must be"),
        (lambda df: ts.fit(tr.Platt(), df, **PLAIN), TypeError, "can be fitted in parts"),
        (lambda df: ts.fit(tr.Isotonic(y_min=1, y_max=0), df, **PLAIN), ValueError, "y_min"),
        (lambda df: ts.fit(tr.Isotonic(), df, label="media", score="w"), TypeError, "label must"),
        (lambda df: ts.fit(tr.Isotonic(), df, **PLAIN, exposure="seen"), TypeError, "not take"),
        (lambda df: ts.fit(tr.BayesSIR(half_life="1h"), df, **PLAIN), ValueError, "needs time="),
        (lambda df: ts.fit(tr.BayesSIR(), df, **PLAIN, time="media"), TypeError, "time must hold"),
        (lambda df: ts.apply(tr.Isotonic(), df, score="pctr"), tr.NotFittedError, "call fit"),
        (lambda df: ts.apply(MODEL, df.drop("media"), score="pctr"), ValueError, "no column"),
        (lambda df: ts.apply(MODEL, df, score="pctr", output="PCTR"), ValueError, "already has"),
        (lambda df: ts.apply(MODEL, df, score="pctr", segments=["media"]), TypeError, "must map"),
        (lambda df: ts.apply(MODEL, df, score="w", segments={"x": "w"}), ValueError, "no fields"),
    ],
)
def test_bad_arguments_are_refused_before_any_job(spark, frame_of, call, error, message):
    frame, tracker = frame_of(LOG[:5]), spark.sparkContext.statusTracker()
    jobs = set(tracker.getJobIdsForGroup())
    with pytest.raises(error, match=message):
        call(frame)
    assert set(tracker.getJobIdsForGroup()) == jobs


def test_a_bad_row_fails_the_job_with_the_local_message(frame_of):
    frame = frame_of(pa.table({"click": [0, 1, None], "y": [0, 1, 1], "pctr": [0.1, 1.5, 0.2]}))
    with pytest.raises(ValueError, match=r"^score: a row is 1.5; probabilities .* sigmoid first$"):
        ts.evaluate(frame, label="y", score="pctr")
    with pytest.raises(ValueError, match=r"^label: a row is missing; drop or fill .* no value$"):
        ts.fit(tr.Isotonic(), frame, **PLAIN)
    with pytest.raises(PythonException, match="holds integer keys, but the fitted keys are string"):
        ts.apply(MODEL, frame, score="y", segments={"media": "y"}).collect()


def test_kernels_use_the_tasks_cpus_and_leave_the_worker_as_it_was(spark):
    def threads(_):
        tr.set_num_threads(5)
        with in_task():
            inside = tr.get_num_threads()
        after = tr.get_num_threads()
        tr.set_num_threads(None)
        return inside, after

    assert spark.sparkContext.parallelize([0], 1).map(threads).collect() == [(1, 5)]


def test_an_executor_that_dies_in_a_shuffle_changes_nothing(frame_of, tmp_path):
    """The last partition is read once for the tally, and once for the shuffle by group. By then the
    executor that dies has finished tasks of that shuffle, whose output is lost with it."""

    def kill_on_the_second_reading(batches):
        for position, batch in enumerate(batches):
            assert batch.num_rows == 50, "the session's settings are to hold in every pass"
            if position == 1 and TaskContext.get().partitionId() == 3:
                reading = len(list(tmp_path.iterdir()))
                (tmp_path / str(reading)).touch()
                if reading == 1:
                    os.kill(int(batch["executor"][0].as_py()), signal.SIGKILL)
            yield batch

    frame = frame_of(*(LOG[start : start + 150] for start in range(0, 600, 150)))
    own_process = functions.reflect(*map(functions.lit, ("java.lang.ProcessHandle", "current")))
    frame = frame.select("click", "pctr", "user", own_process.alias("executor"))
    frame = frame.mapInArrow(kill_on_the_second_reading, frame.schema)
    report = ts.evaluate(frame, group="user", **PLAIN)
    assert len(list(tmp_path.iterdir())) >= 3, "the partition was to be read again"
    assert report.overall["rows"] == len(LOG)
    assert_same_report(
        report, tr.evaluate(LOG, group="user", **PLAIN), but=list(report.approximate)
    )
