"""rapidstats, given Polars columns of the types that it casts to."""

from functools import partial

import polars as pl
from rapidstats import metrics

from benches.data import Log
from benches.run import Run


def _columns(log: Log) -> list[pl.Series]:
    floats = [column for column in (log.score, log.weight) if column is not None]
    return [pl.Series(log.label == 1), *(pl.Series(column).cast(pl.Float64) for column in floats)]


def auc(log: Log) -> Run:
    return Run(partial(metrics.roc_auc, *_columns(log)))


def brier(log: Log) -> Run:
    return Run(partial(metrics.brier_loss, *_columns(log)))
