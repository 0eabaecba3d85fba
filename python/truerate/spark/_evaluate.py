"""The report on a DataFrame: a tally, then a pass for exact ranks and one for groups if asked."""

from collections.abc import Iterator, Sequence

import numpy as np
from pyspark.sql import DataFrame

from .. import _native
from .._names import Names, OneOrMore, several
from ..curves import PriorCorrection
from ..evaluator import approximations
from ..metrics import warn_undefined
from ..report import Report, undefined_figures
from . import _jobs
from ._columns import Chunk, Selection
from ._tasks import plain_errors

_GROUPED_INTERVAL = (
    "In allowing for groups, it ties neighbouring rows, up to 0.01% of either class."
)


def evaluate(
    df: DataFrame,
    *,
    label: str,
    score: str,
    weight: str | None = None,
    group: OneOrMore = None,
    segments: Sequence[str] | None = (),
    impressions: str | None = None,
    log_negative_rate: float | None = None,
    exposure: str | None = None,
    train_negative_rate: float | None = None,
    base_score: str | None = None,
    exact: bool = False,
) -> Report:
    """`truerate.evaluate` of a Spark DataFrame.

    By default it reads `df` once and shuffles no rows. What depends on the order of the scores is
    then found as `Evaluator` finds it, and the report's `approximate` says how far it can be off.
    `exact=True` takes another pass, which makes every AUC and the overall bins exact. `group` takes
    another too, and GAUC is always exact.
    """
    names = Names(
        label=label,
        score=score,
        weight=weight,
        group=several("group", group),
        segments=several("segments", segments),
        impressions=impressions,
        log_negative_rate=log_negative_rate,
        train_negative_rate=train_negative_rate,
        exposure=exposure,
        base_score=base_score,
    )
    if not isinstance(exact, bool | np.bool_):
        raise TypeError(f"exact must be True or False; got {exact!r:.80}")
    columns = Selection(df, names.by_argument())
    _native.Evaluator(True).update(names.pick(columns.without_rows()))
    ungrouped = names._replace(group=())
    with plain_errors():
        draft = _native.Draft(_tally(df, ungrouped))
        if exact:
            _add_ranges(draft, df, ungrouped._replace(base_score=None))
        if exact and base_score is not None:
            _add_ranges(draft, df, ungrouped._replace(segments=()))
        if names.group:
            _add_groups(draft, columns, names)
    report = Report._of(draft.report())
    report.approximate = approximations(report)
    if exact and names.group:
        intervals = (
            "auc_se",
            "auc_degrees",
            "auc_low",
            "auc_high",
            "base_auc_low",
            "base_auc_high",
        )
        report.approximate |= {n: _GROUPED_INTERVAL for n in intervals if n in report.overall}
    if undefined := undefined_figures(report.overall):
        warn_undefined(*undefined)
    return report


def _tally(df: DataFrame, names: Names) -> bytes:
    def tally(chunks: Iterator[Chunk]) -> bytes:
        evaluator = _native.Evaluator(False)
        for chunk in chunks:
            evaluator.update(names.pick(chunk))
        return evaluator.to_bytes()

    return _jobs.over_partitions(Selection(df, names.by_argument()), tally, _merge)


def _merge(tallies: list[bytes]) -> bytes:
    evaluator = _native.Evaluator(False)
    for tally in tallies:
        evaluator.merge(_native.Evaluator.from_bytes(tally))
    return evaluator.to_bytes()


def _add_ranges(draft: _native.Draft, df: DataFrame, names: Names) -> None:
    """Ranks the base score if `names` has one, and otherwise the score."""
    columns, of_base = Selection(df, names.by_argument()), names.base_score is not None
    ranked = names.score if names.base_score is None else names.base_score
    cuts = _jobs.cuts_of(columns, ranked, draft.rows_seen)
    if not of_base and names.train_negative_rate is not None:
        cuts = np.unique(PriorCorrection(names.train_negative_rate).predict(cuts)).astype(float)
    edges = cuts.tolist()

    with _jobs.shared(df, draft.guide()) as content:

        def pack(chunks: Iterator[Chunk]) -> Iterator[list[bytes]]:
            guide = _native.Guide(content.value)
            return (guide.pack(names.pick(chunk), edges) for chunk in chunks)

        def sum_range(blocks: list[bytes]) -> bytes:
            return _native.Guide(content.value).sum_range(blocks, of_base)

        sums = _jobs.over_ranges(columns, len(edges) + 1, pack, sum_range, _native.merge_range_sums)
    draft.add_ranges(sums, of_base)


def _add_groups(draft: _native.Draft, columns: Selection, names: Names) -> None:
    with _jobs.shared(columns.frame, draft.guide()) as content:

        def sum_groups(chunk: Chunk) -> tuple[bytes, bytes]:
            return _native.Guide(content.value).sum_groups(names.pick(chunk))

        rows, merge = draft.rows_seen, _native.merge_group_sums
        with _jobs.over_groups(columns, names.group, rows, sum_groups, merge) as (sums, revisit):
            # GAUC's interval needs each group's AUC again, once their mean is known.
            centre = draft.add_groups(sums)
            draft.add_gauc_spreads(revisit(lambda groups: _native.gauc_spread(groups, centre)))
