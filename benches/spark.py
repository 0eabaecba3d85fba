"""truerate.spark beside MLlib, in one Spark on the same Parquet files. Needs the `spark` extra."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.regression import IsotonicRegression
from pyspark.sql import DataFrame, SparkSession, functions

import truerate as tr
import truerate.spark as ts
from benches.text import format_ratio, format_time, markdown, markdown_row, parse_rows, verdict
from tests.support.cluster import local_cluster

#: Enough that MLlib sorts and caches in memory.
EXECUTOR_MEGABYTES = 6144
FILES = 8
WARM_UP_ROWS = 300_000
NAMES = {"label": "click", "score": "pctr"}
FIELDS = ["media", "format"]
PROBES = np.linspace(0.005, 0.3, 60)


def simulate(rows: int) -> pa.Table:
    """Normal logits as float32 scores, about 4% positives, 20 rows for a user, 2,000 segments."""
    rng = np.random.default_rng(0)
    logits, media = rng.normal(-3.6, 1, rows), rng.integers(0, 250, rows, np.int32)
    rate = 1 / (1 + np.exp(-logits - 0.2 * np.sin(media)))
    return pa.table(
        {
            "click": (rng.random(rows) < rate).astype(np.int32),
            "pctr": (1 / (1 + np.exp(-logits))).astype(np.float32),
            "user": rng.integers(0, rows // 20, rows),
            "media": media,
            "format": rng.integers(0, 8, rows, np.int32),
        }
    )


def as_parquet(spark: SparkSession, log: pa.Table, folder: Path) -> DataFrame:
    folder.mkdir()
    step = -(-len(log) // FILES)
    for start in range(0, len(log), step):
        pq.write_table(log[start : start + step], folder / f"{start}.parquet")
    return spark.read.parquet(str(folder))


def floor(df: DataFrame) -> float:
    def total(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        sums = [[pc.sum(column).as_py() for column in batch.columns] for batch in batches]
        yield pa.record_batch({"clicks": [float(sum(clicks for clicks, _ in sums))]})

    return sum(
        row[0] for row in df.select("click", "pctr").mapInArrow(total, "clicks double").collect()
    )


def as_doubles(df: DataFrame) -> DataFrame:
    return df.select(*(functions.col(name).cast("double") for name in NAMES.values()))


def mllib_auc(df: DataFrame) -> float:
    evaluator = BinaryClassificationEvaluator(rawPredictionCol="pctr", labelCol="click")
    return evaluator.evaluate(as_doubles(df))


def mllib_isotonic(df: DataFrame) -> np.ndarray:
    model = IsotonicRegression(featuresCol="pctr", labelCol="click").fit(as_doubles(df))
    return np.interp(PROBES, model.boundaries.toArray(), model.predictions.toArray())


def fit_segments(df: DataFrame) -> np.ndarray:
    calibrator = ts.fit(tr.SegmentCalibrator(), df, segments=FIELDS, **NAMES)
    return calibrator.predict(PROBES, dict.fromkeys(FIELDS, 0))


def local_segments(log: pa.Table) -> np.ndarray:
    calibrator = tr.SegmentCalibrator().fit(log["pctr"], log["click"], segments=log.select(FIELDS))
    return calibrator.predict(PROBES, dict.fromkeys(FIELDS, 0))


def local_auc(log: pa.Table) -> float:
    return tr.auc(log["click"], log["pctr"])


def local_isotonic(log: pa.Table) -> np.ndarray:
    return tr.Isotonic().fit(log["pctr"], log["click"]).predict(PROBES)


class Job(NamedTuple):
    name: str
    run: Callable[[DataFrame], Any]
    answer: Callable[[pa.Table], Any]
    tolerance: float = 1e-9
    target: float | None = None
    """How many times as fast as its suite's rival it is to be."""


FLOOR = Job("`mapInArrow` that only sums", floor, lambda log: pc.sum(log["click"]).as_py())
#: Each starts with its rival, if it has one.
SUITES = {
    "auc": [
        Job("MLlib `BinaryClassificationEvaluator`", mllib_auc, local_auc, 1e-3),
        Job("`evaluate`", lambda df: ts.evaluate(df, **NAMES).overall["auc"], local_auc, 1e-4, 15),
        Job(
            "`evaluate`, exact",
            lambda df: ts.evaluate(df, exact=True, **NAMES).overall["auc"],
            local_auc,
            target=10,
        ),
    ],
    "isotonic": [
        Job("MLlib `IsotonicRegression`", mllib_isotonic, local_isotonic, 1e-3),
        Job(
            "`fit(Isotonic())`",
            lambda df: ts.fit(tr.Isotonic(), df, **NAMES).predict(PROBES),
            local_isotonic,
            target=4,
        ),
    ],
    "keys": [
        Job("`fit(SegmentCalibrator())`", fit_segments, local_segments, 1e-6),
        Job(
            "`evaluate`, exact, with segments",
            lambda df: ts.evaluate(df, exact=True, segments=FIELDS, **NAMES).overall["auc"],
            local_auc,
        ),
        Job(
            "`evaluate` with `group`",
            lambda df: ts.evaluate(df, group="user", **NAMES).overall["gauc"],
            lambda log: tr.gauc(log["click"], log["pctr"], log["user"]),
        ),
    ],
}


def shuffled_bytes(spark: SparkSession) -> int:
    """All that the executors have written so far, after compression."""
    context = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    executors = context.statusStore().executorList(False)
    return sum(executors.apply(i).totalShuffleWrite() for i in range(executors.size()))


def measure(job: Job, df: DataFrame, log: pa.Table, repeats: int) -> tuple[float, float, float]:
    """The median time, the bytes shuffled for each row, and the error against one machine."""
    seconds, before = [], shuffled_bytes(df.sparkSession)
    for _ in range(repeats):
        start = time.perf_counter()
        result = job.run(df)
        seconds.append(time.perf_counter() - start)
    shuffled = (shuffled_bytes(df.sparkSession) - before) / repeats / len(log)
    error = float(np.max(np.abs(result - job.answer(log))))
    assert error <= job.tolerance, f"{job.name} is off by {error}"
    return statistics.median(seconds), shuffled, error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=list(SUITES))
    parser.add_argument("--rows", type=parse_rows, default="20M", help="default: %(default)s")
    parser.add_argument("--repeats", type=int, default=3, help="of all but MLlib; default: 3")
    options = parser.parse_args()
    log = simulate(options.rows)
    print(markdown(["Job", "Time", "Shuffled bytes a row", "Error", "Ratio", "Target"]))
    with local_cluster({}, megabytes=EXECUTOR_MEGABYTES) as spark, TemporaryDirectory() as folder:
        df = as_parquet(spark, log, Path(folder, "log"))
        few = as_parquet(spark, log[:WARM_UP_ROWS], Path(folder, "few"))
        for job in [FLOOR, *(job for suite in options.suites for job in SUITES[suite])]:
            job.run(few)
            is_rival = job.name.startswith("MLlib")
            seconds, shuffled, error = measure(job, df, log, 1 if is_rival else options.repeats)
            cells = [job.name, format_time(seconds), f"{shuffled:.2f}", f"{error:.0e}", "", ""]
            if is_rival:
                rival_seconds = seconds
            elif job.target:
                ratio = rival_seconds / seconds
                cells[-2:] = format_ratio(ratio), f"{job.target}x {verdict(ratio >= job.target)}"
            print(markdown_row(cells), flush=True)


if __name__ == "__main__":
    main()
