"""No cliff: the time of each job on awkward inputs, over its time on random ones."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

import truerate as tr
from benches import command
from benches.containers import Container, through
from benches.data import ROWS_PER_GROUP, Array, Log, as_strings, zipf_ids
from benches.job import Case, Job
from benches.jobs import KERNELS
from benches.run import Run
from benches.text import format_ratio, format_time, markdown, markdown_row, verdict
from benches.timing import best_time

LIMIT = 3
CHUNKS = 101
#: The jobs, by prefix, that take any finite score and not only probabilities.
ANY_SCORE = ("auc", "gauc", "Isotonic", "StreamingIsotonic", "pava")


def _with_outlier(score: Array, value: float) -> Array:
    score = score.copy()
    score[len(score) // 2] = value
    return score


def _hundred_values(score: Array) -> Array:
    levels = np.quantile(score[:: max(len(score) // 10_000, 1)], np.arange(100) / 99)
    return levels.astype(score.dtype)[levels[:-1].searchsorted(score)]


def _band(score: Array) -> Array:
    return 0.04 + 1e-6 * score / score.max()


SCORES: dict[str, Callable[[Array], Array]] = {
    "all equal": lambda score: np.full_like(score, 0.04),
    "100 distinct scores": _hundred_values,
    "band 1e-6 wide": _band,
    "outlier at 1e-30": lambda score: _with_outlier(score, 1e-30),
    "band and outlier at 1": lambda score: _with_outlier(_band(score), 1),
}
UNBOUNDED_SCORES: dict[str, Callable[[Array], Array]] = {
    "outlier at 1e30": lambda score: _with_outlier(score, 1e30),
}
GROUPS: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "one giant group": lambda rng, rows: np.full(rows, 7),
    "groups of one row": lambda rng, rows: rng.permutation(rows),
    "Zipf groups": lambda rng, rows: zipf_ids(rng, rows, rows // ROWS_PER_GROUP),
    "sequential ids": lambda rng, rows: np.arange(rows) // ROWS_PER_GROUP,
    "sparse 64-bit ids": lambda rng, rows: rng.integers(2**63, size=rows // ROWS_PER_GROUP)[
        rng.integers(rows // ROWS_PER_GROUP, size=rows)
    ],
}
TIMES: dict[str, Callable[[np.random.Generator, Array], Array]] = {
    "times in order": lambda rng, times: times,
    "shuffled times": lambda rng, times: rng.permutation(times),
    "one time": lambda rng, times: np.full_like(times, times[0]),
}


def _reordered(job: Job, log: Log, order: Array) -> Log:
    """The log with its scores in this order, and every column that goes with them."""
    names = {*job.columns, "label"}
    return log.with_columns(**{name: getattr(log, name).take(order) for name in names})


def _chunked(column: Any) -> Any:
    whole = pa.array(column) if isinstance(column, np.ndarray) else column
    step = -(-len(whole) // CHUNKS)
    parts = [
        pa.concat_arrays([whole[start : start + step]]) for start in range(0, len(whole), step)
    ]
    return pa.chunked_array(parts)


def _score_shapes(job: Job, log: Log) -> Iterator[tuple[str, Log]]:
    if not job.traits.ordered:
        order = log.score.argsort()
        yield "sorted", _reordered(job, log, order)
        yield "reversed", _reordered(job, log, order[::-1])
    for name, change in (
        SCORES | (UNBOUNDED_SCORES if job.name.startswith(ANY_SCORE) else {})
    ).items():
        score = change(log.score)
        yield name, log.with_columns(score=np.sort(score) if job.traits.ordered else score)


def shapes(job: Job, log: Log) -> Iterator[tuple[str, Log]]:
    """The shapes that apply to a job. None changes the base rate."""
    if "score" in job.columns:
        yield from _score_shapes(job, log)
    if "group" in job.columns:
        for name, make in GROUPS.items():
            ids = make(np.random.default_rng(log.recipe.seed), log.rows)
            yield (
                name,
                log.with_columns(group=as_strings("user", ids) if job.traits.string_keys else ids),
            )
    if "media" in job.columns:
        zeros = np.full(log.rows, 0)
        yield "one giant segment", log.with_columns(media=zeros, format=zeros.copy())
        if "format" not in job.columns:
            single = np.random.default_rng(log.recipe.seed).permutation(log.rows)
            yield "keys of one row", log.with_columns(media=single)
            yield "one giant key among them", log.with_columns(media=single * (single % 2))
    if "time" in job.columns:
        for name, change in TIMES.items():
            yield (
                name,
                log.with_columns(time=change(np.random.default_rng(log.recipe.seed), log.time)),
            )


def _strided(job: Job, log: Log) -> tuple[Run, Array]:
    """The job with its scores strided, or without those its first column; and that column."""
    if "score" in job.columns:
        score = np.repeat(log.score, 2)[::2]
        return job.ours(log.with_columns(score=score)), score
    strided: list[Array] = []

    def hold(column: Any) -> Any:
        if strided or not isinstance(column, np.ndarray):
            return column
        strided.append(np.repeat(column, 2)[::2])
        return strided[0]

    return through(job.ours, Container(hold, dict), log), strided[0]


def _rows(job: Job, log: Log) -> Iterator[list[str]]:
    random = best_time(job.ours(log).call, rounds=5)
    yield ["random", format_time(random), "", "", ""]

    def row(name: str, run: Run, limit: float) -> list[str]:
        seconds = best_time(run.call)
        ratios = format_ratio(seconds / random), format_ratio(limit)
        return [name, format_time(seconds), *ratios, verdict(seconds <= limit * random)]

    for name, shaped in shapes(job, log):
        yield row(name, job.ours(shaped), LIMIT)
    yield row("chunked columns", through(job.ours, Container(_chunked, dict), log), LIMIT)

    # A strided column may cost one copy more.
    run, column = _strided(job, log)
    yield row("a strided column", run, 1 + best_time(column.copy) / random)


def main() -> None:
    options = command.parse(__doc__, KERNELS)
    warnings.simplefilter("ignore", tr.UndefinedMetricWarning)
    print(markdown(["job", "shape", "time", "over random", "limit", "result"]))
    for job in options.jobs:
        for cells in _rows(job, Case(job, options.rows, options.dtype, options.seed).log):
            print(markdown_row([job.name, *cells]), flush=True)


if __name__ == "__main__":
    main()
