"""The shapes of job: summarise each partition, shuffle by score or by group, and merge in a tree.

A task's only effect is the bytes that it returns, so one that Spark repeats counts once. Those are
always merged in order of their origin, so the order in which tasks finish cannot matter.

Nothing here uses `DataFrame.rdd`, which runs the stages before a shuffle without the session's SQL
settings, and so could read other rows than the caller's own actions do.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import Broadcast, TaskContext
from pyspark.sql import Column, DataFrame, functions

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
SMALL_BYTES = 1 << 24
"""A few summaries of at most this size are merged on the driver, which spares a job."""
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


def over_partitions(
    columns: Selection, summarise: Callable[[Iterator[Chunk]], bytes], merge: Merge
) -> bytes:
    """The merged summaries of the partitions, none of which is held whole."""
    names, size = columns.names, CHUNK_ROWS
    summaries = _summarised(columns.frame, lambda rows: [[summarise(chunks(names, rows, size))]])
    with _kept(summaries):
        return _merged(summaries, merge)


def cuts_of(columns: Selection, score: str, rows: int) -> NDArray[np.float64]:
    """Scores that part the rows into ranges of like size. Any others would give the same result."""
    count = _task_count(columns.frame, rows, RANGE_ROWS)
    if count == 1:
        return np.empty(0)
    scores = columns.frame.select(functions.col(columns.alias(score)).cast("double"))
    sampled = scores.sample(min(1.0, SAMPLED_SCORES * count / rows), seed=0).toArrow()
    sample: NDArray[np.float64] = sampled.column(0).to_numpy()
    sample = np.sort(sample[np.isfinite(sample)])
    return np.unique(sample[np.arange(1, count) * len(sample) // count] if len(sample) else sample)


def over_ranges(
    columns: Selection,
    count: int,
    pack: Callable[[Iterator[Chunk]], Iterable[list[bytes]]],
    summarise: Merge,
    merge: Merge,
) -> bytes:
    """The summaries of `count` ranges of score, merged in order. `pack` makes a block of each chunk
    for each range, and only those are shuffled."""
    names, size = columns.names, CHUNK_ROWS

    def scatter(batches: Batches) -> Iterator[pa.RecordBatch]:
        partition, ranges = TaskContext.get().partitionId(), np.arange(count, dtype=np.int32)
        with in_task():
            for position, blocks in enumerate(pack(chunks(names, batches, size))):
                origin = np.full(count, partition << 32 | position, np.int64)
                yield pa.record_batch({"range": ranges, "origin": origin, "content": blocks})

    blocks = columns.frame.mapInArrow(scatter, "range int, origin long, content binary")
    summaries = _gathered(blocks, count, blocks["range"], summarise)
    with _kept(summaries):
        return _merged(summaries, merge)


@contextmanager
def over_groups(
    columns: Selection,
    group: Sequence[str],
    rows: int,
    summarise: Callable[[Chunk], tuple[bytes, bytes]],
    merge: Merge,
) -> Iterator[tuple[bytes, Callable[[Callable[[bytes], bytes]], list[bytes]]]]:
    """`summarise` gives a summary and a detail of partitions that hold whole groups. This gives the
    merged summaries, and a way to collect what a function makes of each detail where it lies."""
    frame, names = columns.frame, columns.names
    keys = [columns.alias(name) for name in group]
    # Rows without a key belong to no group, and must not all go to one task.
    spread = functions.hash(functions.spark_partition_id(), *frame.columns)
    salt = functions.when(_any_missing(frame, keys), spread)
    frame = frame.repartition(_task_count(frame, rows, GROUP_ROWS), *keys, salt)
    summaries = _summarised(
        frame, lambda rows: map(summarise, chunks(names, rows, math.inf)), ("content", "detail")
    )

    def revisit(digest: Callable[[bytes], bytes]) -> list[bytes]:
        details = summaries.select("origin", summaries["detail"].alias("content"))
        digests = _summarised(details, lambda rows: ([digest(own)] for own in _in_order(rows)))
        return _in_order(digests.toArrow().to_batches())

    with _kept(summaries):
        yield _merged(summaries, merge), revisit


def _any_missing(frame: DataFrame, keys: list[str]) -> Column:
    types, missing = dict(frame.dtypes), functions.lit(False)
    for key in keys:
        missing |= functions.isnull(key)
        if types[key] in ("float", "double"):
            missing |= functions.isnan(key)
    return missing


def _task_count(frame: DataFrame, rows: int, most_rows: int) -> int:
    cores: int = frame.sparkSession.sparkContext.defaultParallelism
    return max(math.ceil(rows / most_rows), min(cores, rows // LEAST_ROWS), 1)


def _summarised(
    frame: DataFrame,
    summarise: Callable[[Batches], Iterable[Sequence[bytes]]],
    fields: Sequence[str] = ("content",),
) -> DataFrame:
    """The `fields` that each partition gives, at most once, after its number as their `origin`."""

    def run(batches: Batches) -> Iterator[pa.RecordBatch]:
        origin = TaskContext.get().partitionId()
        with in_task():
            for row in summarise(batches):
                yield pa.record_batch([[value] for value in (origin, *row)], ["origin", *fields])

    return frame.mapInArrow(run, "origin long" + "".join(f", {name} binary" for name in fields))


def _in_order(batches: Batches) -> list[bytes]:
    rows = (row for batch in batches for row in batch.to_pylist())
    return [row["content"] for row in sorted(rows, key=lambda row: row["origin"])]


def _gathered(frame: DataFrame, count: int, task: Column, merge: Merge) -> DataFrame:
    """What `merge` makes of the contents that go to each of `count` tasks."""
    frame = frame.repartitionById(count, task.cast("int")).select("origin", "content")
    return _summarised(frame, lambda rows: [[merge(_in_order(rows))]])


@contextmanager
def _kept(summaries: DataFrame) -> Iterator[None]:
    """Lets several jobs read the summaries for one reading of the rows."""
    summaries.persist()
    try:
        yield
    finally:
        summaries.unpersist()


def _merged(summaries: DataFrame, merge: Merge) -> bytes:
    """The first job computes the summaries, and only then is their number known."""
    origin, content = functions.col("origin"), functions.col("content")
    is_small = (origin < FAN_IN) & (functions.length(content) <= SMALL_BYTES)
    found = summaries.select(origin, functions.when(is_small, content).alias("content")).toArrow()
    if not found["content"].null_count:
        return merge(_in_order(found.to_batches()))
    count = int(found["origin"].to_numpy().max()) + 1
    del found
    while count > 1:
        count = math.ceil(count / FAN_IN)
        summaries = _gathered(summaries, count, functions.floor(origin / FAN_IN), merge)
    (whole,) = _in_order(summaries.select(origin, content).toArrow().to_batches())
    return whole
