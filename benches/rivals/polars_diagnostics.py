"""GC-N and the field errors as Polars queries."""

import math

import polars as pl

from benches.data import Log
from benches.rivals.numpy_diagnostics import CAL_BINS, FIELD_EPS
from benches.rivals.polars import COUNTS, LABEL, POSITIVES, ROWS, SCORE
from benches.run import Run


def _frame(log: Log) -> pl.LazyFrame:
    return pl.DataFrame({"label": log.label, "score": log.score, "media": log.media}).lazy()


def gc_n(log: Log) -> Run:
    below = SCORE.rank("min").over("media").cast(pl.Int64) - 1
    error = pl.max_horizontal(SCORE / POSITIVES, POSITIVES / SCORE) - 1
    query = (
        _frame(log)
        .group_by("media", bin=below * CAL_BINS // pl.len().over("media"))
        .agg(SCORE.cast(pl.Float64).sum(), **COUNTS)
        .group_by("media")
        .agg(ROWS.sum(), POSITIVES.sum(), error=(error**2).mean().sqrt())
        .filter(pl.col("error").is_finite(), POSITIVES < ROWS)
        .select((pl.col("error") * ROWS).sum() / ROWS.sum())
    )
    return Run(query.collect, lambda table: table.item() or math.nan)


def field_ece(log: Log) -> Run:
    gaps = _frame(log).group_by("media").agg(gap=(LABEL - SCORE).sum())
    return Run(gaps.select(pl.col("gap").abs().sum() / log.rows).collect, pl.DataFrame.item)


def field_rce(log: Log) -> Run:
    keys = _frame(log).group_by("media").agg(SCORE.sum(), **COUNTS)
    terms = ROWS * (POSITIVES - SCORE).abs() / (POSITIVES + FIELD_EPS * ROWS)
    return Run(keys.select(terms.sum() / log.rows).collect, pl.DataFrame.item)
