"""Grouped metrics as Polars queries."""

from functools import partial

import numpy as np
import polars as pl

from benches import checks
from benches.data import Array, Log
from benches.run import Run

LABEL, SCORE, ROWS, POSITIVES = (pl.col(name) for name in ("label", "score", "rows", "positives"))
COUNTS = {"rows": pl.len().cast(pl.Float64), "positives": LABEL.sum().cast(pl.Float64)}
PAIRS = POSITIVES * (ROWS - POSITIVES)
USABLE_ROWS = ROWS * (PAIRS > 0)
GAUC = {
    "gauc": (pl.col("auc").fill_nan(0) * ROWS).sum() / USABLE_ROWS.sum(),
    "gauc_coverage": USABLE_ROWS.sum() / ROWS.sum(),
}


def frame_of(log: Log, **extra: Array) -> pl.LazyFrame:
    columns = {"label": log.label, "score": log.score, "group": log.group, **extra}
    return pl.DataFrame(columns).rechunk().lazy()


def aucs(frame: pl.LazyFrame, *keys: str, **sums: pl.Expr) -> pl.LazyFrame:
    """`rank().over(keys)`, then one `group_by`."""
    wins = pl.col("rank_sum") - POSITIVES * (POSITIVES + 1) / 2
    return (
        frame.with_columns(rank_sum=SCORE.rank().over(*keys) * LABEL)
        .group_by(*keys)
        .agg(pl.col("rank_sum").sum(), **COUNTS, **sums)
        .select(
            *keys,
            ROWS,
            POSITIVES,
            *sums,
            auc=pl.when(PAIRS > 0).then(wins / PAIRS).otherwise(np.nan),
        )
    )


def gauc(log: Log) -> Run:
    query = aucs(frame_of(log), "group").select(GAUC["gauc"])
    return Run(query.collect, pl.DataFrame.item)


def auc_by_group(log: Log) -> Run:
    query = aucs(frame_of(log), "group").sort("group")
    return Run(query.collect, partial(checks.pick, columns=("group", "rows", "positives", "auc")))
