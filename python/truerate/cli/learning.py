"""A calibrator chosen by options, which learns from a log's batches."""

from collections.abc import Mapping, Sequence
from typing import Any

import truerate as tr

from ..model import Model
from .logs import Batch, blaming, gathered
from .options import Outcome

# These tally each batch. The first two have segments.
_TALLYING = {
    "segment": "SegmentCalibrator",
    "bayes-sir": "BayesSIR",
    "smooth-isotonic": "SmoothIsotonic",
}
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
        ages = _given(half_life=half_life, fast_half_life=fast_half_life)
        self._forgets = bool(ages)
        if ages and time is None:
            raise ValueError("a half-life needs --time, which says how old each row is")

        method = method or ("segment" if segments else "smooth-isotonic")
        self._tallies = method in _TALLYING
        self._calibrator: Any
        if self._tallies:
            self._calibrator = _tallying(method, bool(segments), ages)
            return
        sampling = _given(
            impressions=outcome.impressions, log_negative_rate=outcome.log_negative_rate
        )
        for option in ages | sampling | _given(source=source):
            raise ValueError(f"--method {method} does not take --{option.replace('_', '-')}")
        single = getattr(tr, _WHOLE[method])()
        self._calibrator = tr.PerSegment(single) if segments else single

    @property
    def name(self) -> str:
        return type(self._calibrator).__name__

    def learn(self, batch: Batch) -> None:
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
            time=self.time if self._forgets else None,
        )

    def _arguments(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        arguments = {argument: columns[name] for argument, name in self._columns().items()}
        return arguments | _given(
            segments={name: columns[name] for name in self.segments} or None,
            log_negative_rate=self.outcome.log_negative_rate,
            source=self._source,
        )


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _tallying(method: str, has_segments: bool, ages: dict[str, str]) -> Any:
    if has_segments == (method == "smooth-isotonic"):
        need = "fits one curve, and takes no" if has_segments else "needs a"
        raise ValueError(f"--method {method} {need} --segment")
    return getattr(tr, _TALLYING[method])(**ages)
