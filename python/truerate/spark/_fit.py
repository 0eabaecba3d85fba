"""Fitting a calibrator on a DataFrame: from merged tallies, or from the pools of score ranges."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pyspark.sql import DataFrame

from .. import _native
from .._names import Names, several
from .._types import Times
from ..calibrator import Calibrator, Mergeable
from ..isotonic import Isotonic
from . import _jobs
from ._columns import Chunk, Selection
from ._tasks import plain_errors

_C = TypeVar("_C", bound=Calibrator)
_PRESORTED = "presorted"


def fit(
    calibrator: _C,
    df: DataFrame,
    *,
    score: str,
    label: str,
    weight: str | None = None,
    segments: Sequence[str] | None = (),
    time: str | Times = None,
    impressions: str | None = None,
    log_negative_rate: float | None = None,
    exposure: str | None = None,
    source: str | None = None,
) -> _C:
    """Fit `calibrator` on the rows of a Spark DataFrame, in place of any before, and return it.

    The result is that of its own `fit`, whose options these are, with names in place of columns.
    `time` may also be one time for all rows. `SegmentCalibrator`, `SmoothIsotonic`, `BayesSIR` and
    `StreamingIsotonic` take one pass and shuffle no rows. `Isotonic` shuffles packed scores.
    """
    if not isinstance(calibrator, Mergeable | Isotonic):
        raise TypeError(
            "calibrator must be a SegmentCalibrator, SmoothIsotonic, BayesSIR, StreamingIsotonic "
            f"or Isotonic, which can be fitted in parts; got {calibrator!r:.80}"
        )
    names = Names(
        label=label,
        score=score,
        weight=weight,
        segments=several("segments", segments),
        impressions=impressions,
        log_negative_rate=log_negative_rate,
        exposure=exposure,
    )
    _refuse_foreign(
        calibrator,
        segments=names.segments or None,
        time=time,
        impressions=impressions,
        log_negative_rate=log_negative_rate,
        exposure=exposure,
        source=source,
    )
    timed = [("time", time)] if isinstance(time, str) else []
    columns = Selection(df, names.by_argument() + timed)
    with plain_errors():
        if isinstance(calibrator, Isotonic):
            _, parameters = calibrator._recipe()
            # One row meets every check of the parameters.
            Isotonic(**parameters).fit([0], [0])
            pools = _pool(columns, names, bool(calibrator.increasing))
            _native.Share.from_bytes(pools).fit_isotonic(calibrator._fit, parameters)
        elif (method := calibrator._method()) == _PRESORTED:
            _native.Share.from_bytes(_pool(columns, names, True)).fit(calibrator._fit)
        else:
            tally = _tally(columns, names, method, time, source)
            _native.Share.from_bytes(tally).fit(calibrator._fit)
    return calibrator


def _refuse_foreign(calibrator: Any, **options: object) -> None:
    taken = inspect.signature(calibrator._kinds[calibrator._recipe()[0]].fit).parameters
    for name, value in options.items():
        if value is not None and name not in taken:
            raise TypeError(f"{type(calibrator).__name__} does not take {name}")


def _tally(columns: Selection, names: Names, method: Any, time: Any, source: str | None) -> bytes:
    def tally(chunks: Iterator[Chunk]) -> bytes:
        share = _native.Share(method)
        for chunk in chunks:
            share.add(names.pick(chunk), chunk[time] if isinstance(time, str) else time, source)
        return share.to_bytes()

    tally(iter([columns.without_rows()]))
    return _jobs.over_partitions(columns, tally, _merger(method))


def _pool(columns: Selection, names: Names, increasing: bool) -> bytes:
    _native.pack_targets(names.pick(columns.without_rows()), [])
    cuts = _jobs.cuts_of(columns, names.score, columns.frame.count()).tolist()

    def pack(chunks: Iterator[Chunk]) -> Iterator[list[bytes]]:
        return (_native.pack_targets(names.pick(chunk), cuts) for chunk in chunks)

    def pool(blocks: list[bytes]) -> bytes:
        return _native.Share.of_range(blocks, increasing).to_bytes()

    return _jobs.over_ranges(columns, len(cuts) + 1, pack, pool, _merger(_PRESORTED))


def _merger(method: Any) -> _jobs.Merge:
    def merge(shares: list[bytes]) -> bytes:
        total = _native.Share(method)
        for share in shares:
            total.append(share)
        return total.to_bytes()

    return merge
