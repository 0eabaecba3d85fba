"""A calibrator chosen by options, which learns from a log's batches."""

from collections.abc import Mapping, Sequence
from typing import Any

import truerate as tr

from ..model import Model
from .logs import Batch, blaming, gathered
from .lookalikes import TextKeys
from .options import Outcome

# These tally each batch.
_SEGMENTED = {"segment": "SegmentCalibrator", "bayes-sir": "BayesSIR"}
_TALLYING = _SEGMENTED | {"smooth-isotonic": "SmoothIsotonic"}
# These need every row at once, and fit each segment apart.
_WHOLE = {"isotonic": "Isotonic", "platt": "Platt", "beta": "Beta", "sir": "SIR", "ilps": "ILPS"}


class Learner:
    def __init__(
        self,
        method: str | None,
        *,
        score: str,
        outcome: Outcome,
        segments: Sequence[str],
        time: str | None,
        half_life: str | None,
        fast_half_life: str | None,
        source: str | None,
    ) -> None:
        self.score, self.outcome, self.time = score, outcome, time
        self.segments = list(dict.fromkeys(segments))
        self._source = source
        self._kept: list[Batch] = []
        self.text_keys = TextKeys(self.segments)
        ages = _given(half_life=half_life, fast_half_life=fast_half_life)
        self._forgets = bool(ages)
        if ages and time is None:
            raise ValueError("a half-life needs --time, which says how old each row is")

        method = method or ("segment" if segments or ages else "smooth-isotonic")
        rate, counts = outcome.log_negative_rate, outcome.impressions
        self._tallies = method in _TALLYING
        self._takes_segments = method in _SEGMENTED or bool(segments)
        if not self._tallies:
            adjustments = _given(
                impressions=counts, log_negative_rate=rate, exposure=outcome.exposure
            )
            _refuse(method, ages | adjustments | _given(source=source))
        elif method not in _SEGMENTED:
            _refuse(method, ages | _given(segment=segments or None))
        calibrator = getattr(tr, (_TALLYING | _WHOLE)[method])(**ages)
        self._calibrator: Any = (
            tr.PerSegment(calibrator) if segments and not self._tallies else calibrator
        )

    @property
    def name(self) -> str:
        return type(self._calibrator).__name__

    def learn(self, batch: Batch) -> None:
        self.text_keys.add(batch)
        if not self._tallies:
            self._kept.append(batch)
            return
        with blaming([batch], self._columns()):
            self._calibrator.partial_fit(**self._arguments(batch.columns))

    def fitted(self) -> Any:
        """The calibrator of every row so far."""
        if not self._tallies:
            with blaming(self._kept, self._columns()):
                self._calibrator.fit(**self._arguments(gathered(self._kept)))
        return self._calibrator

    def predict(self, model: Model, batch: Batch) -> Any:
        with blaming([batch], self._columns()):
            return model.predict(batch.columns[self.score], batch.columns)

    def _columns(self) -> dict[str, str]:
        """The column behind each argument of a fit."""
        return _given(
            y_score=self.score,
            y_true=self.outcome.label,
            sample_weight=self.outcome.weight,
            impressions=self.outcome.impressions,
            exposure=self.outcome.exposure,
            time=self.time if self._forgets else None,
        )

    def _arguments(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        arguments = {argument: columns[name] for argument, name in self._columns().items()}
        if self._takes_segments:
            arguments["segments"] = {name: columns[name] for name in self.segments}
        rate = self.outcome.log_negative_rate
        return arguments | _given(log_negative_rate=rate, source=self._source)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _refuse(method: str, options: Mapping[str, Any]) -> None:
    if options:
        names = " or ".join(f"--{option.replace('_', '-')}" for option in options)
        raise ValueError(f"--method {method} does not take {names}")
