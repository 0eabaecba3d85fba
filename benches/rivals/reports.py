"""Reports, comparisons and experiments from Polars and NumPy."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtr

from benches import checks
from benches.data import FORMATS, Array, Log
from benches.rivals import numpy
from benches.rivals.polars import COUNTS, GAUC, LABEL, POSITIVES, ROWS, SCORE, aucs, frame_of
from benches.run import Run

FIELDS = ("media", "format")
CAL_BINS = 5
FIELD_EPS = 0.01
#: Over the groups' sums, which is what a clustered interval of PCOC needs.
MOMENTS = {
    "yy": (POSITIVES**2).sum(),
    "yp": (POSITIVES * SCORE).sum(),
    "pp": (SCORE**2).sum(),
}


def _with_segment(log: Log, **extra: Array) -> pl.LazyFrame:
    """The two keys become one."""
    segment = (pl.col("media") * FORMATS + pl.col("format")).cast(pl.Int32)
    return frame_of(log, **log.segments, **extra).with_columns(segment=segment)


def _terms(score: pl.Expr) -> dict[str, pl.Expr]:
    score = score.cast(pl.Float64)
    loss = -(1 - LABEL - score).abs().clip(numpy.EPS).log()
    return {"score": score, "loss": loss, "square": (score - LABEL) ** 2}


def _bin(key: str, bins: int) -> pl.Expr:
    return (SCORE.rank("min").over(key).cast(pl.Int64) - 1) * bins // pl.len().over(key)


def _segment_sums(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Sums per segment and quantile bin, then per segment."""
    terms = _terms(SCORE)
    return (
        frame.with_columns(bin=_bin("segment", numpy.BINS), **terms)
        .group_by("segment", "bin")
        .agg(pl.col(*terms).sum(), **COUNTS)
        .group_by("segment")
        .agg(pl.col(*terms, *COUNTS).sum(), gap=(SCORE - POSITIVES).abs().sum())
    )


def _gc_n(frame: pl.LazyFrame, field: str) -> pl.LazyFrame:
    pcoc = SCORE / POSITIVES
    error = (pl.max_horizontal(pcoc, 1 / pcoc) - 1).pow(2).mean().sqrt()
    return (
        frame.with_columns(bin=_bin(field, CAL_BINS))
        .group_by(field, "bin")
        .agg(SCORE.cast(pl.Float64).sum(), **COUNTS)
        .group_by(field)
        .agg(ROWS.sum(), error=error)
        .filter(pl.col("error").is_finite())
        .select(gc_n=(ROWS * pl.col("error")).sum() / ROWS.sum())
    )


def _auc_terms(clicked: Array, score: Array) -> tuple[float, Array]:
    """The AUC, and each row's term of its error. One sort puts the searches in order."""
    order = score.argsort()
    ordered, is_positive = score[order], clicked[order]
    positives, negatives = ordered[is_positive], ordered[~is_positive]
    left, right = (negatives.searchsorted(positives, side) for side in ("left", "right"))
    below = (left + right) / (2 * len(negatives))
    passed = np.bincount(np.concatenate([left, right]), minlength=len(negatives) + 1).cumsum()
    auc, terms = below.mean(), np.empty(len(score))
    for rows, shares in ((is_positive, below), (~is_positive, 1 - passed[:-1] / (2 * len(below)))):
        terms[order[rows]] = (shares - auc) / np.sqrt(len(shares) * (len(shares) - 1.0))
    return auc, terms


def _clustered_error(group: Array, rows: Array, terms: Array) -> float:
    """The groups are small integers, so NumPy adds them up without a hash table."""
    return _jackknife(np.bincount(group, terms), rows)


def _jackknife(sums: Array, rows: Array) -> float:
    moves = sums / (1 - rows / rows.sum())
    return np.sqrt(moves @ moves * (len(moves) - 1) / len(moves))


def _figures(sums: dict[str, Any]) -> dict[str, Any]:
    """The figures that follow from sums, for the whole log or for each segment."""
    rows, positives = sums["rows"], sums["positives"]
    predicted, observed, loss = sums["score"] / rows, positives / rows, sums["loss"] / rows
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = observed / predicted
        residuals = sums.get("yy", 0) - ratio * (2 * sums.get("yp", 0) - ratio * sums.get("pp", 0))
        unit = np.fmax(residuals / (positives * (1 - observed)), 1)
        low, high = numpy.wilson(positives / unit, rows / unit)
        return sums | {
            "predicted": predicted,
            "observed": observed,
            "pcoc": predicted / np.where(positives > 0, observed, np.nan),
            "pcoc_low": predicted / high,
            "pcoc_high": predicted / low,
            "p_value": 2 * ndtr(-abs(positives - sums["score"]) / np.sqrt(unit * sums["score"])),
            "log_loss": loss,
            "normalized_entropy": loss / numpy.entropy(observed),
            "brier": sums["square"] / rows,
        }


def _field_errors(segments: dict[str, Array], field: str) -> tuple[float, float]:
    rows, positives, predicted = (
        np.bincount(segments[field], segments[name]) for name in ("rows", "positives", "score")
    )
    gaps = np.abs(predicted - positives)
    return gaps.sum() / rows.sum(), np.sum(
        gaps / (positives / rows.clip(1) + FIELD_EPS)
    ) / rows.sum()


def evaluate(log: Log) -> Run:
    """Polars for what is grouped by a key, NumPy for the rest. Each ranking is made once."""
    frame, count = _with_segment(log), log.traits.media * FORMATS
    in_segment = frame.with_columns(key=pl.col("group") * count + pl.col("segment"))
    by_key = aucs(in_segment, "key", score=SCORE.cast(pl.Float64).sum())
    gaucs = by_key.group_by(segment=(pl.col("key") % count).cast(pl.Int32))
    by_segment = (
        _segment_sums(frame)
        .join(aucs(frame, "segment").select("segment", "auc"), on="segment")
        .join(gaucs.agg(**GAUC, **MOMENTS), on="segment")
    )
    by_group = aucs(frame, "group", score=SCORE.cast(pl.Float64).sum()).select(**GAUC, **MOMENTS)
    queries = [by_segment, by_group, *(_gc_n(frame, field) for field in FIELDS)]
    clicked = log.label == 1

    def bins() -> dict[str, Array]:
        edges = np.quantile(log.score, np.arange(1, numpy.BINS) / numpy.BINS, method="inverted_cdf")
        cell = log.group * numpy.BINS + edges.searchsorted(log.score)
        size = (log.group.max() + 1) * numpy.BINS
        y, p = (np.bincount(cell, x, size).reshape(-1, numpy.BINS) for x in (log.label, log.score))
        ratio = y.sum(axis=0) / p.sum(axis=0)
        return {"gap": (y - p).sum(axis=0), "residuals": ((y - ratio * p) ** 2).sum(axis=0)}

    def call() -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        table, grouped, *gc_n = pl.collect_all(queries)
        sums = checks.pick(table, tuple(table.columns))
        totals = {name: sums[name].sum() for name in (*COUNTS, "score", "loss", "square")}
        overall = _figures(totals | grouped.row(0, named=True))
        overall["auc"], terms = _auc_terms(clicked, log.score)
        overall["auc_se"] = _clustered_error(log.group, np.bincount(log.group), terms)
        overall["ece"] = np.abs(bins()["gap"]).sum() / log.rows
        segments = _figures(sums) | {"ece": sums["gap"] / sums["rows"]}
        segments["media"], segments["format"] = np.divmod(sums["segment"], FORMATS)
        errors = np.transpose([_field_errors(segments, field) for field in FIELDS])
        fields = {"field_ece": errors[0], "field_rce": errors[1], "gc_n": gc_n}
        return overall, segments, fields

    return Run(call, lambda report: checks.report_answer(*report))


def evaluator(log: Log) -> Run:
    """For each batch, `np.bincount` by cell of score, by segment and cell, and by segment."""
    count, batches = log.traits.media * FORMATS, log.frames()

    def cells(score: Array, bits: int) -> Array:
        """Counted down from 1, over 32 powers of two."""
        below_one = 0x3F80_0000 - score.astype(np.float32, copy=False).view(np.int32)
        return np.minimum(below_one >> (23 - bits), (32 << bits) - 1)

    def call() -> dict[str, Array]:
        whole, coarse = np.zeros((3, 32 << 13)), np.zeros((3, count << 8))
        by_segment = np.zeros((3, count))
        for batch in batches:
            label, score = batch["label"], batch["score"].astype(np.float64)
            clicked, segment = np.flatnonzero(label), batch["media"] * FORMATS + batch["format"]
            for sums, cell in (
                (whole, cells(batch["score"], 13)),
                (coarse, segment << 8 | cells(batch["score"], 3)),
            ):
                np.add.at(sums[0], cell, 1.0)
                np.add.at(sums[1], cell[clicked], 1.0)
                np.add.at(sums[2], cell, score)
            by_segment[0] += np.bincount(segment, -np.log(np.abs(1 - label - score)), count)
            by_segment[1] += np.bincount(segment, score * score, count)
            by_segment[2] += np.bincount(segment[clicked], score[clicked], count)
        return {"whole": whole, "by_segment": by_segment}

    def answer(sums: dict[str, Array]) -> dict[str, float]:
        (rows, positives, predicted), loss = sums["whole"].sum(axis=1), sums["by_segment"][0].sum()
        return {"pcoc": predicted / positives, "log_loss": loss / rows}

    return Run(call, answer)


def compare(log: Log) -> Run:
    """The differences and their clustered errors, without each score's own ECE and intervals."""
    scores, clicked = {"old": log.score, "new": log.challenger}, log.label == 1
    by_group = [
        aucs(frame_of(log.with_columns(score=s)), "group").sort("group") for s in scores.values()
    ]

    def call() -> dict[str, float]:
        (old_auc, old_terms), (new_auc, new_terms) = (
            _auc_terms(clicked, s) for s in scores.values()
        )
        error = partial(_clustered_error, log.group, np.bincount(log.group))
        z = {"auc": (new_auc - old_auc) / error(new_terms - old_terms)}
        old, new = (np.abs(log.label - s.astype(np.float64)) for s in scores.values())
        for name, change in (
            ("log_loss", np.log((1 - old) / (1 - new))),
            ("brier", new**2 - old**2),
        ):
            z[name] = change.sum() / error(change - change.mean())
        old, new = pl.collect_all(by_group)
        gains = (new["auc"] - old["auc"]).to_numpy()
        rows, gains = old["rows"].to_numpy()[gains == gains], gains[gains == gains]
        terms = rows * (gains - rows @ gains / rows.sum())
        return z | {"gauc": rows @ gains / _jackknife(terms, rows)}

    return Run(call)


def ab_test(log: Log) -> Run:
    """A split by user: the lifts and their errors, and the moments of each arm in each segment."""
    count = 2 * log.traits.media * FORMATS
    cell = pl.col("segment") * 2 + pl.col("arm")
    frame = _with_segment(log, arm=log.arm).with_columns(key=pl.col("group") * count + cell)
    squares = {"yy": POSITIVES**2, "yn": POSITIVES * ROWS, "nn": ROWS**2}
    by_cell = (
        frame.group_by("key")
        .agg(**COUNTS)
        .with_columns(**squares)
        .group_by(cell=pl.col("key") % count)
        .agg(pl.col(*COUNTS, *squares).sum())
    )

    # A few hundred rows leave no segment with both arms and a positive.
    @np.errstate(divide="ignore", invalid="ignore")
    def call() -> dict[str, float]:
        table = by_cell.collect()
        rows, positives = (
            np.bincount(table["cell"], table[name], count).reshape(-1, 2) for name in COUNTS
        )
        rates = positives.sum(axis=0) / rows.sum(axis=0)
        terms = (log.label - rates[log.arm]) * ([-1, 1] / positives.sum(axis=0))[log.arm]
        others = rows[:, ::-1] / rows.sum(axis=1, keepdims=True).clip(1)
        control, treated = (positives * others).sum(axis=0)
        ratio, cells = treated / control, (log.media * FORMATS + log.format) * 2 + log.arm
        fitted = np.outer(positives.sum(axis=1) / (rows @ [1, ratio]).clip(1e-9), [1, ratio])
        factors = others * [-ratio, 1] / treated
        adjusted = (log.label - fitted.ravel()[cells]) * factors.ravel()[cells]
        return {
            "ratio": rates[1] / rates[0],
            "adjusted_ratio": ratio if control > 0 else np.nan,
            "errors": [np.linalg.norm(np.bincount(log.group, x)) for x in (terms, adjusted)],
        }

    return Run(call)
