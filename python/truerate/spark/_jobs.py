"""The shapes of job: summarise each partition, shuffle by score or by group, and merge in a tree.

A task's only effect is the bytes that it returns, so one that Spark repeats counts once. Those are
always merged in order of partition, so the order in which tasks finish cannot matter.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import RDD, Broadcast, TaskContext
from pyspark.sql import DataFrame, functions

from ._columns import Chunk, Selection, chunks
from ._tasks import in_task

CHUNK_ROWS = 1 << 20
"""The rows that a kernel gets at once."""
RANGE_ROWS = 1 << 23
"""The rows in a range of scores, which a task holds packed."""
GROUP_ROWS = 1 << 21
"""The rows in a partition of whole groups, which a task holds as they are."""
LEAST_ROWS = 1 << 17
"""Fewer rows than this do not repay a task of their own."""
FAN_IN = 8
"""The summaries that one task merges."""
SAMPLED_SCORES = 200
"""For each range. Its rows then vary by about 7%."""

Batches: TypeAlias = Iterable[pa.RecordBatch]
Merge: TypeAlias = Callable[[list[bytes]], bytes]


@contextmanager
def shared(df: DataFrame, content: bytes) -> Iterator[Broadcast]:
    """`content` on the executors, for as long as some jobs need it."""
    broadcast = df.sparkSession.sparkContext.broadcast(content)
    try:
        yield broadcast
    finally:
        broadcast.destroy()


def by_partition(columns: Selection, summarise: Callable[[Iterator[Chunk]], bytes]) -> RDD:
    """The summary of each partition, which is never held whole."""
    names, size = columns.names, CHUNK_ROWS
    return _summaries(columns.frame, 1, lambda batches: [[summarise(chunks(names, batches, size))]])


def by_group(
    columns: Selection,
    group: Sequence[str],
    rows: int,
    summarise: Callable[[Chunk], tuple[bytes, bytes]],
) -> RDD:
    """Two summaries of each of some partitions that hold whole groups."""
    frame, names = columns.frame, columns.names
    keys = [columns.alias(name) for name in group]
    # Rows without a key belong to no group, and must not all go to one task.
    spread = functions.hash(functions.spark_partition_id(), *frame.columns)
    salt = functions.when(_any_missing(frame, keys), spread)
    frame = frame.repartition(_task_count(frame, rows, GROUP_ROWS), *keys, salt)
    return _summaries(frame, 2, lambda batches: map(summarise, chunks(names, batches, math.inf)))


def _any_missing(frame: DataFrame, keys: list[str]) -> Any:
    types, missing = dict(frame.dtypes), functions.lit(False)
    for key in keys:
        missing |= functions.isnull(key)
        if types[key] in ("float", "double"):
            missing |= functions.isnan(key)
    return missing


def cuts_of(columns: Selection, score: str, rows: int) -> NDArray[np.float64]:
    """Scores that part the rows into ranges of like size. Any others would give the same result."""
    count = _task_count(columns.frame, rows, RANGE_ROWS)
    if count == 1:
        return np.empty(0)
    scores = columns.frame.select(functions.col(columns.alias(score)).cast("double"))
    sampled = scores.sample(min(1.0, SAMPLED_SCORES * count / rows), seed=0).toArrow()
    sample = sampled.column(0).to_numpy()
    sample = np.sort(sample[np.isfinite(sample)])
    return np.unique(sample[np.arange(1, count) * len(sample) // count] if len(sample) else sample)


def by_range(
    columns: Selection,
    count: int,
    pack: Callable[[Iterator[Chunk]], Iterable[list[bytes]]],
    summarise: Merge,
) -> RDD:
    """The summary of each of `count` ranges of score, in order. `pack` makes a block for each range
    of each chunk, and only those are shuffled."""
    names, size = columns.names, CHUNK_ROWS

    def scatter(batches: Batches) -> Iterator[pa.RecordBatch]:
        partition, ranges = TaskContext.get().partitionId(), np.arange(count, dtype=np.int32)
        with in_task():
            for position, blocks in enumerate(pack(chunks(names, batches, size))):
                origin = np.full(count, partition << 32 | position, np.int64)
                yield pa.record_batch({"range": ranges, "origin": origin, "block": blocks})

    def gather(batches: Batches) -> list[list[bytes]]:
        blocks = sorted(
            (row["origin"], row["block"]) for batch in batches for row in batch.to_pylist()
        )
        return [[summarise([block for _, block in blocks])]]

    blocks = columns.frame.mapInArrow(scatter, "range int, origin long, block binary")
    return _summaries(blocks.repartitionById(count, "range"), 1, gather)


def _task_count(frame: DataFrame, rows: int, most_rows: int) -> int:
    cores: int = frame.sparkSession.sparkContext.defaultParallelism
    return max(math.ceil(rows / most_rows), min(cores, rows // LEAST_ROWS), 1)


def _summaries(
    frame: DataFrame, width: int, summarise: Callable[[Batches], Iterable[Sequence[bytes]]]
) -> RDD:
    """Rows of `width` summaries, at most one from each partition."""
    names = [f"summary{i}" for i in range(width)]

    def run(batches: Batches) -> Iterator[pa.RecordBatch]:
        with in_task():
            for row in summarise(batches):
                yield pa.record_batch([[content] for content in row], names)

    return frame.mapInArrow(run, ", ".join(f"{name} binary" for name in names)).rdd


def merged(summaries: RDD, merge: Merge) -> bytes:
    """All `summaries`, which are rows of one field, as one. A few are merged on the driver."""

    def place(partition: int, rows: Iterable[Any]) -> Iterator[tuple[int, tuple[int, bytes]]]:
        return ((partition // fan_in, (partition, row[0])) for row in rows)

    def merge_placed(placed: Iterable[tuple[int, tuple[int, bytes]]]) -> list[list[bytes]]:
        in_order = sorted((item for _, item in placed), key=itemgetter(0))
        with in_task():
            return [[merge([bytes(content) for _, content in in_order])]] if in_order else []

    fan_in, count = FAN_IN, summaries.getNumPartitions()
    if count > fan_in:
        while count > 1:
            count = math.ceil(count / fan_in)
            placed = summaries.mapPartitionsWithIndex(place).partitionBy(count, int)
            summaries = placed.mapPartitions(merge_placed)
    return merge([bytes(row[0]) for row in summaries.collect()])
