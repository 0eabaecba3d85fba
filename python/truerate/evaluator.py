"""The report on a log that comes in batches."""

from collections.abc import Sequence
from typing import Self

from . import _native
from ._names import Names, OneOrMore, several
from ._types import Frame
from .metrics import warn_undefined
from .report import Report, undefined_figures

_BOUND = "Scores within 0.02% of each other may count as tied, which moves it by at most {:.1e}."
_BINS = "The edges of its bins fall between cells of score, within 0.02% of the exact edges."
_COARSE = "It is found on cells of score up to 13% wide"


class Evaluator:
    """`evaluate` on batches, in memory that does not grow with the rows.

    The arguments are those of `evaluate`. What depends on the order of the scores, such as AUC, is
    found on narrow cells of score, and the report's `approximate` says how far it can be off. With
    `keep_rows=True` it instead keeps a copy of the columns, and every figure is exact. `group`
    needs that.

    >>> evaluator = Evaluator(label="click", score="pctr")
    >>> for batch in ({"click": [0, 1], "pctr": [0.2, 0.6]}, {"click": [0], "pctr": [0.4]}):
    ...     _ = evaluator.update(batch)
    >>> evaluator.rows_seen, round(evaluator.report().overall["pcoc"], 6)
    (3, 1.2)
    """

    def __init__(
        self,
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
        keep_rows: bool = False,
    ) -> None:
        self._names = Names(
            label,
            score,
            weight,
            several("group", group),
            several("segments", segments),
            impressions,
            base_score,
            log_negative_rate,
            train_negative_rate,
            exposure,
        )
        self._state = _native.Evaluator(keep_rows)
        self._keep_rows = bool(keep_rows)
        # A batch without rows meets every check of the settings, before any real one is read.
        self.update({name: [] for _, name in self._names.by_argument() if isinstance(name, str)})

    @property
    def rows_seen(self) -> int:
        """How many rows it has been given, whatever their weight."""
        return self._state.rows_seen

    def update(self, data: Frame) -> Self:
        """Add a batch: all of it, or on an error none."""
        self._state.update(self._names.pick(data))
        return self

    def merge(self, other: "Evaluator") -> Self:
        """Add what another evaluator with the same settings has seen."""
        if not isinstance(other, Evaluator):
            raise TypeError(f"other must be an Evaluator; got {type(other).__name__}")
        own, theirs = self._settings(), other._settings()
        if differences := [name for name in own if own[name] != theirs[name]]:
            raise ValueError(
                "only evaluators with the same settings can be merged; "
                f"these differ in {', '.join(differences)}"
            )
        self._state.merge(other._state)
        return self

    def report(self) -> Report:
        """The report on every row so far. More may be added afterwards."""
        report = Report._of(self._state.report())
        if not self._keep_rows:
            report.approximate = approximations(report)
        if undefined := undefined_figures(report.overall):
            warn_undefined(*undefined)
        return report

    def _settings(self) -> dict[str, object]:
        return self._names._asdict() | {"keep_rows": self._keep_rows}

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self._settings().items() if value)
        return f"Evaluator({', '.join(given)})"

    def __getstate__(self) -> tuple[Names, bool, bytes]:
        return self._names, self._keep_rows, self._state.to_bytes()

    def __setstate__(self, state: tuple[Names, bool, bytes]) -> None:
        self._names, self._keep_rows, content = state
        self._state = _native.Evaluator.from_bytes(content)


def approximations(report: Report) -> dict[str, str]:
    """What is not exact in a report from tallies. One whose AUC has no bound was ranked exactly."""
    overall, notes = report.overall, {}
    is_bounded = "auc_bound" in overall
    if is_bounded:
        notes["auc"] = _BOUND.format(overall["auc_bound"])
        if "base_auc" in overall:
            notes["base_auc"] = _BOUND.format(overall["base_auc_bound"])
            notes["auc_gain"] = _BOUND.format(overall["auc_bound"] + overall["base_auc_bound"])
        notes |= dict.fromkeys(("ece", "ece_noise_floor", "cal_n", "reliability"), _BINS)
    if report.fields.num_rows:
        notes["gc_n"] = notes["segments.ece"] = f"{_COARSE}, which its bins never split."
        if is_bounded:
            notes["segments.auc"] = f"{_COARSE}, which moves it by at most the segment's auc_bound."
    return notes
