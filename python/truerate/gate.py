"""Whether a refit may be released: do the new rows look sound, and is the candidate no worse."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal, TypeAlias

from ._names import Names, pick, several
from ._result import counted, span
from ._types import Frame
from .calibrator import Calibrator, model_of
from .comparison import compare
from .evaluator import Evaluator
from .model import Model
from .report import Report
from .table import format_value

Kind: TypeAlias = Literal["passed", "broken", "silent", "shifted", "worse"]

# Real rates do not move by this factor from one refit to the next.
_OUTAGE = 10
# Parts are many, so each needs more evidence than the whole: its PCOC is certainly above this.
_SILENT_PCOC_LOW = 4
# A smaller key is left to the calibrator, since new and badly predicted ones come all the time.
_LEAST_SILENT_SHARE = 0.01
# Labels that keep less than this much of the AUC that they should have, above 0.5, are scrambled.
_LEAST_RANKING = 1 / 3
# Refits are many too, so a candidate needs a lower p-value than usual to be called worse.
_LEVEL = 0.01
_FIGURES = ("pcoc", "pcoc_low", "pcoc_high", "positives")
# Names that no column of a log has.
_LIVE, _CANDIDATE = "\0live", "\0candidate"


@dataclass(frozen=True)
class Verdict:
    """What a `Gate` found. It is true if it has passed."""

    kind: Kind
    """One of "passed", "broken", "silent", "shifted" and "worse"."""
    reason: str
    """The evidence, in words."""
    pcoc: float = math.nan
    """The live model's PCOC on the rows."""
    pcoc_low: float = math.nan
    """The lower end of its 95% interval."""
    pcoc_high: float = math.nan
    """The upper end."""
    positives: float = math.nan
    """The weight of the rows' positives."""
    silent: dict[str, list[Any]] = field(default_factory=dict)
    """For each field, the keys whose positives have all but stopped."""

    def __bool__(self) -> bool:
        return self.kind == "passed"

    def __str__(self) -> str:
        return f"{self.kind}: {self.reason}"


class Gate:
    """Judges rows and candidates against the live model. The columns are named as for `evaluate`.

    `score` is the raw score. Rows have shifted if the live model's PCOC on them is certainly above
    `max_shift` or below its inverse. A candidate is worse if its log loss is significantly higher,
    by more than the share `tolerance`.

    >>> from truerate import SmoothIsotonic
    >>> log = {"pctr": [0.1, 0.3] * 500, "click": [0, 0, 0, 1, 0, 0, 1, 1, 0, 1] * 100}
    >>> live = SmoothIsotonic().fit(log["pctr"], log["click"])
    >>> gate = Gate(label="click", score="pctr")
    >>> gate.check(live, log).kind, gate.check(live, log | {"click": [0] * 1000}).kind
    ('passed', 'broken')
    """

    def __init__(
        self,
        *,
        label: str,
        score: str,
        weight: str | None = None,
        impressions: str | None = None,
        exposure: str | None = None,
        log_negative_rate: float | None = None,
        max_shift: float = 1.5,
        tolerance: float = 0.0002,
    ) -> None:
        if not (_is_number(max_shift) and max_shift > 1):
            raise ValueError(f"max_shift must be a factor above 1; got {max_shift!r}")
        if not (_is_number(tolerance) and tolerance >= 0):
            raise ValueError(f"tolerance must be a share of the log loss; got {tolerance!r}")
        self.max_shift, self.tolerance, self._score = max_shift, tolerance, score
        self._outcome: dict[str, Any] = {
            "label": label,
            "weight": weight,
            "impressions": impressions,
            "exposure": exposure,
            "log_negative_rate": log_negative_rate,
        }
        self._named = Names(score=score, **self._outcome).by_argument()
        # This meets every check of the names and the rate, before any rows are read.
        Evaluator(score=score, **self._outcome)

    def judge(
        self, candidate: Model | Calibrator, live: Model | Calibrator, data: Frame
    ) -> Verdict:
        """`check` the rows, which neither model may have seen, and then `compare` on them."""
        if not (checked := self.check(live, data)):
            return checked
        compared = self.compare(candidate, live, data)
        return replace(checked, kind=compared.kind, reason=compared.reason)

    def check(
        self, live: Model | Calibrator | None, data: Frame, *, parts: Sequence[str] = ()
    ) -> Verdict:
        """Whether rows look fit to learn from: "passed", "broken", "silent" or "shifted".

        Silence is looked for in the large keys of the model's fields, and in every key of the
        columns `parts`, such as the hour or the logging server. Without a `live` model the raw
        score stands in, and no level is held against the rows.
        """
        return self.check_all(live, [data], parts=parts)

    def check_all(
        self,
        live: Model | Calibrator | None,
        batches: Iterable[Frame],
        *,
        parts: Sequence[str] = (),
    ) -> Verdict:
        """`check` of rows that come in batches, in memory that does not grow with the rows."""
        return self._check(live, batches, several("parts", parts), any_silence=False)

    def _check(
        self,
        live: Model | Calibrator | None,
        batches: Iterable[Frame],
        parts: Sequence[str],
        any_silence: bool,
    ) -> Verdict:
        model = None if live is None else model_of(live)
        score = self._score if model is None else _LIVE
        fields = () if any_silence else dict.fromkeys((*parts, *(model.fields if model else ())))
        whole = Evaluator(score=score, **self._outcome)
        by_key = {name: Evaluator(score=score, segments=[name], **self._outcome) for name in fields}
        # With the predictions as soft labels, the AUC is what true predictions would have.
        weight = self._outcome["impressions"] or self._outcome["weight"]
        ideal = Evaluator(label=score, score=score, weight=weight)
        for batch in batches:
            columns = self._columns(batch, {_LIVE: model} if model else {}, parts)
            for evaluator in (whole, ideal, *by_key.values()):
                evaluator.update(columns)

        overall = _report(whole).overall
        figures: dict[str, Any] = {name: overall[name] for name in _FIGURES}
        level = _level(overall)
        if fault := self._fault(overall, _report(ideal).overall["auc"] if model else None):
            return Verdict("broken", fault, **figures)
        usual = 1.0 if model else overall["pcoc"]
        silent = {
            name: keys
            for name, evaluator in by_key.items()
            if (keys := _silent(_report(evaluator), usual, name in parts))
        }
        if silent:
            listed = "; ".join(f"{name} {keys!r:.200}" for name, keys in silent.items())
            reason = format_value(f"positives have all but stopped for {listed}")
            return Verdict("silent", reason, **figures, silent=silent)
        if model and self._has_shifted(overall):
            return Verdict("shifted", f"the rate has jumped: {level}", **figures)
        return Verdict("passed", level if model else f"{level} before calibration", **figures)

    def _has_shifted(self, overall: dict[str, float]) -> bool:
        return overall["pcoc_low"] > self.max_shift or overall["pcoc_high"] < 1 / self.max_shift

    def _fault(self, overall: dict[str, float], ideal_auc: float | None) -> str | None:
        """Why no real traffic gives such rows. `ideal_auc` is `None` for a raw score."""
        predicted, observed = overall["predicted"], overall["observed"]
        is_certain = overall["pcoc_low"] > min(self.max_shift, _OUTAGE)
        if is_certain and (predicted > _OUTAGE * observed if ideal_auc else observed == 0):
            return f"positives look to be missing: {_level(overall)}"
        is_certain = overall["pcoc_high"] < 1 / min(self.max_shift, _OUTAGE)
        if is_certain and (observed == 1 or (ideal_auc and observed > _OUTAGE * predicted)):
            return f"negatives look to be missing, or sampled: {_level(overall)}"
        # With a handful of positives, the interval of an AUC is not to be trusted.
        is_measured = overall["pcoc_high"] < 2 * overall["pcoc_low"]
        lift = ((ideal_auc or 0) - 0.5) * _LEAST_RANKING
        if is_measured and lift > 0.01 and overall["auc_high"] - 0.5 < lift:
            found = f"AUC is {overall['auc']:.3f}, where {ideal_auc:.3f} was expected"
            return f"the labels look not to belong to the scores: {found}"
        return None

    def compare(
        self, candidate: Model | Calibrator, live: Model | Calibrator, data: Frame
    ) -> Verdict:
        """Whether `candidate` is "worse" than `live`, on rows that neither has seen."""
        models = {_LIVE: model_of(live), _CANDIDATE: model_of(candidate)}
        columns = self._columns(data, models, ())
        overall = _report(Evaluator(score=_LIVE, **self._outcome).update(columns)).overall
        if math.isnan(overall["auc"]):
            return Verdict("passed", "the rows are all of one class, and cannot tell models apart")
        found = compare(columns, scores=[_LIVE, _CANDIDATE], **self._outcome)
        [loss] = (row for row in found.differences.to_rows() if row["figure"] == "log_loss")
        change, low, high = (
            loss[end] / overall["log_loss"] for end in ("difference", "low", "high")
        )
        is_worse = change > self.tolerance and loss["p_value"] < _LEVEL
        reason = (
            f"on {counted(overall['rows'], 'row')} the candidate's log loss is {change:+.3%} "
            f"({span(low, high, '+.3%')}) against the live model's"
        )
        return Verdict("worse" if is_worse else "passed", reason)

    def _columns(self, data: Frame, models: dict[str, Model], parts: Sequence[str]) -> Any:
        """The columns that are needed, and each model's predictions under its name."""
        keys = [("fields", name) for model in models.values() for name in model.fields]
        columns = pick(data, [*self._named, *keys, *(("parts", name) for name in parts)])
        scores = columns[self._score]
        rates = {name: m._core.predict_column(scores, columns) for name, m in models.items()}
        return columns | rates


def _is_number(value: object) -> bool:
    return isinstance(value, Real)


def _report(evaluator: Evaluator) -> Report:
    """Without the warning for an undefined figure, which is here one of the things looked for."""
    return Report._of(evaluator._state.report())


def _level(overall: dict[str, float]) -> str:
    found = f"{counted(overall['positives'], 'positive')} in {counted(overall['rows'], 'row')}"
    if not overall["positives"]:
        return f"{found}, where a rate of {overall['predicted']:.3g} was predicted"
    interval = span(overall["pcoc_low"], overall["pcoc_high"], ".2f")
    return f"{found}, at a PCOC of {overall['pcoc']:.2f} ({interval})"


def _silent(report: Report, usual_pcoc: float, any_size: bool) -> list[Any]:
    table = report.segments
    is_silent = table["predicted"] > _OUTAGE * usual_pcoc * table["observed"]
    is_silent &= table["pcoc_low"] > _SILENT_PCOC_LOW * usual_pcoc
    if not any_size:
        expected = table["positives"] + table["excess"]
        is_silent &= expected >= _LEAST_SILENT_SHARE * expected.sum()
    return list(next(iter(table.values()))[is_silent].tolist())
