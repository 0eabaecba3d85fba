"""Grouped metrics as Polars queries."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from benches import checks
from benches.data import FORMATS, Array, Log
from benches.rivals import numpy
from benches.run import Run

LABEL, SCORE, ROWS, POSITIVES = (pl.col(name) for name in ("label", "score", "rows", "positives"))
COUNTS = {"rows": pl.len().cast(pl.Float64), "positives": LABEL.sum().cast(pl.Float64)}
PAIRS = POSITIVES * (ROWS - POSITIVES)
USABLE_ROWS = ROWS * (PAIRS > 0)
GAUC = {
    "gauc": (pl.col("auc").fill_nan(0) * ROWS).sum() / USABLE_ROWS.sum(),
    "gauc_coverage": USABLE_ROWS.sum() / ROWS.sum(),
}


def _frame(log: Log, **extra: Array) -> pl.LazyFrame:
    columns = {"label": log.label, "score": log.score, "group": log.group, **extra}
    return pl.DataFrame(columns).rechunk().lazy()


def _aucs(frame: pl.LazyFrame, *keys: str) -> pl.LazyFrame:
    """`rank().over(keys)`, then one `group_by`."""
    wins = pl.col("rank_sum") - POSITIVES * (POSITIVES + 1) / 2
    return (
        frame.with_columns(rank_sum=SCORE.rank().over(*keys) * LABEL)
        .group_by(*keys)
        .agg(pl.col("rank_sum").sum(), **COUNTS)
        .select(*keys, ROWS, POSITIVES, auc=pl.when(PAIRS > 0).then(wins / PAIRS).otherwise(np.nan))
    )


def gauc(log: Log) -> Run:
    query = _aucs(_frame(log), "group").select(GAUC["gauc"])
    return Run(query.collect, pl.DataFrame.item)


def auc_by_group(log: Log) -> Run:
    query = _aucs(_frame(log), "group").sort("group")
    return Run(query.collect, partial(checks.pick, columns=("group", "rows", "positives", "auc")))


def _segment_sums(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Sums per segment and quantile bin, then per segment."""
    below = SCORE.rank("min").over("segment").cast(pl.Int64) - 1
    score = SCORE.cast(pl.Float64)
    terms = {
        "score": score,
        "loss": -(1 - LABEL - score).abs().clip(numpy.EPS).log(),
        "square": (score - LABEL) ** 2,
    }
    return (
        frame.with_columns(bin=below * numpy.BINS // pl.len().over("segment"), **terms)
        .group_by("segment", "bin")
        .agg(pl.col(*terms).sum(), **COUNTS)
        .group_by("segment")
        .agg(pl.col(*terms, *COUNTS).sum(), gap=(SCORE - POSITIVES).abs().sum())
    )


def _figures(sums: dict[str, Any]) -> dict[str, Any]:
    """The figures that follow from sums, for the whole log or for each segment."""
    rows, positives = sums["rows"], sums["positives"]
    predicted, observed, loss = sums["score"] / rows, positives / rows, sums["loss"] / rows
    low, high = numpy.wilson(positives, rows)
    with np.errstate(divide="ignore", invalid="ignore"):
        return sums | {
            "predicted": predicted,
            "observed": observed,
            "pcoc": predicted / np.where(positives > 0, observed, np.nan),
            "pcoc_low": predicted / high,
            "pcoc_high": predicted / low,
            "log_loss": loss,
            "normalized_entropy": loss / numpy.entropy(observed),
            "brier": sums["square"] / rows,
        }


def evaluate(log: Log) -> Run:
    """Polars for what is grouped, NumPy for the overall AUC and ECE. The two keys become one."""
    frame = _frame(log, **log.segments).with_columns(
        segment=(pl.col("media") * FORMATS + pl.col("format")).cast(pl.Int32)
    )
    in_segment = frame.with_columns(
        key=pl.col("group") * (log.traits.media * FORMATS) + pl.col("segment")
    )
    gaucs = _aucs(in_segment, "key").group_by(
        segment=(pl.col("key") % (log.traits.media * FORMATS)).cast(pl.Int32)
    )
    by_segment = (
        _segment_sums(frame)
        .join(_aucs(frame, "segment").select("segment", "auc"), on="segment")
        .join(gaucs.agg(**GAUC), on="segment")
        .sort("rows", descending=True)
    )
    queries = [by_segment, _aucs(frame, "group").select(**GAUC)]
    clicked = log.label == 1

    def call() -> tuple[dict[str, Any], dict[str, Any]]:
        table, grouped = pl.collect_all(queries)
        sums = checks.pick(table, tuple(table.columns))
        totals = {name: sums[name].sum() for name in (*COUNTS, "score", "loss", "square")}
        overall = _figures(totals) | grouped.row(0, named=True)
        overall["auc"] = numpy.sorted_auc(clicked, log.score)
        overall["ece"] = numpy.sorted_ece(clicked, log.score)
        segments = _figures(sums) | {"ece": sums["gap"] / sums["rows"]}
        segments["media"], segments["format"] = np.divmod(sums["segment"], FORMATS)
        return overall, segments

    return Run(call, lambda report: checks.report_answer(*report))
