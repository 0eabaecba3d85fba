"""A billion generated rows on Spark: the time, and the memory of every process as they go by.

Linux only. It needs the `spark` extra.
"""

import argparse
import os
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import numpy as np
from pyspark.sql import DataFrame, SparkSession, functions

import truerate as tr
import truerate.spark as ts
from benches.spark import FIELDS, NAMES, shuffled_bytes
from benches.text import format_time, markdown, markdown_row, parse_rows
from tests.support.cluster import local_cluster

PARTITION_ROWS = 25_000_000
#: The true rate over the score, in even and in odd media.
BIASES = (0.8, 1.2)
KINDS = ("executor JVM", "Python worker", "driver JVM", "driver Python")
QUARTERS = 4
#: Spark converts rows to Arrow sooner in larger batches whose bytes it need not count.
SETTINGS = {
    "spark.sql.execution.arrow.maxRecordsPerBatch": 100_000,
    "spark.sql.execution.arrow.maxBytesPerBatch": 2**31 - 1,
}


def generate(spark: SparkSession, rows: int) -> DataFrame:
    """Float32 scores from 0.2% to 15%, in 2,000 segments."""
    row, uniform = functions.col("id"), functions.col("uniform")
    log = spark.range(rows, numPartitions=max(rows // PARTITION_ROWS, 2))
    log = log.withColumn("uniform", functions.rand(1)).select(
        (0.002 + 0.15 * uniform * uniform * uniform).cast("float").alias("pctr"),
        (row % 250).cast("int").alias("media"),
        (functions.shiftright(row, 8) % 8).cast("int").alias("format"),
    )
    bias = functions.when(log["media"] % 2 == 0, BIASES[0]).otherwise(BIASES[1])
    return log.withColumn("click", functions.rand(1000) < bias * log["pctr"])


def evaluate(df: DataFrame, rows: int) -> str:
    report = ts.evaluate(df, segments=FIELDS, **NAMES)
    overall = report.overall
    assert (overall["rows"], report.segments.num_rows) == (rows, 2000)
    assert abs(overall["pcoc"] - 1) < 30 / rows**0.5
    return f"AUC {overall['auc']:.5f} within {overall['auc_bound']:.0e}, PCOC {overall['pcoc']:.4f}"


def fit(df: DataFrame, rows: int) -> str:
    calibrator = ts.fit(tr.SegmentCalibrator(), df, segments=FIELDS, **NAMES)
    biases = calibrator.predict([0.05, 0.05], {"media": [0, 1], "format": 0}) / 0.05
    assert calibrator.rows_seen == rows
    np.testing.assert_allclose(biases, BIASES, rtol=0.01 + 300 / rows**0.5)
    return f"biases of {BIASES[0]} and {BIASES[1]} found as {biases[0]:.3f} and {biases[1]:.3f}"


def family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from family(int(child))


def resident_megabytes() -> list[float]:
    """For each of the kinds, that of its largest process."""
    sizes = dict.fromkeys(KINDS, 0.0)
    for pid in family(os.getpid()):
        with suppress(OSError, IndexError):
            command = Path(f"/proc/{pid}/cmdline").read_text()
            size = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
            marks = ("ExecutorBackend", "pyspark.daemon", "SparkSubmit", "")
            kind = next(kind for kind, mark in zip(KINDS, marks, strict=True) if mark in command)
            sizes[kind] = max(sizes[kind], int(size) * 1024 / 1e6)
    return list(sizes.values())


def watch(job: Callable[[DataFrame, int], str], df: DataFrame, rows: int) -> list[str]:
    samples, before, start = [], shuffled_bytes(df.sparkSession), time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(job, df, rows)
        while wait([running], timeout=0.25).not_done:
            samples.append(resident_megabytes())
    seconds, shuffled = time.perf_counter() - start, shuffled_bytes(df.sparkSession) - before
    peaks = np.array([part.max(0) for part in np.array_split(np.array(samples), QUARTERS)])
    memory = [", ".join(f"{peak:.0f}" for peak in kind) for kind in peaks.T]
    return [
        job.__name__,
        format_time(seconds),
        f"{shuffled / 1e6:.0f} MB",
        *memory,
        running.result(),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=parse_rows, default="1000M", help="default: %(default)s")
    parser.add_argument("--only", choices=["evaluate", "fit"])
    options = parser.parse_args()
    rows, jobs = (
        options.rows,
        [job for job in (evaluate, fit) if options.only in (None, job.__name__)],
    )
    print("Memory is the peak in each quarter of the time, in MB.\n")
    print(markdown(["Job", "Time", "Shuffled", *KINDS, "Result"]))
    with local_cluster(SETTINGS) as spark:
        for job in jobs:
            print(markdown_row(watch(job, generate(spark, rows), rows)), flush=True)


if __name__ == "__main__":
    main()
