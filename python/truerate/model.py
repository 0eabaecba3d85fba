"""The immutable result of any fit."""

from typing import Any, Self

from . import _native
from ._files import write_saved
from ._types import Column, Floats, Path, Segments


class Model:
    """A fitted function from score to rate and, for a segment calibrator, from keys too.

    It comes from a calibrator's `model_`, from `load`, or from a store's `snapshot()`. It never
    changes, so any number of threads may share it.
    """

    __slots__ = ("_core",)

    def __init__(self, core: _native.Model) -> None:
        if not isinstance(core, _native.Model):
            raise TypeError("a Model comes from a calibrator's model_, or from truerate.load")
        self._core = core

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the segment fields, in order."""
        return self._core.fields

    @property
    def source(self) -> str | None:
        """The tag of the base model whose raw scores this one was fitted on."""
        return self._core.source

    @property
    def version(self) -> int | None:
        """For a store's snapshot, or a model from a `ModelDirectory`, the version that it is."""
        return self._core.version

    def predict(self, y_score: Column, segments: Segments = None) -> Floats:
        """The calibrated values: float32 for float32 scores, and otherwise float64.

        Fields are found in `segments` by name, and other columns are ignored. A scalar stands for
        every row. A model of one field also takes just that field's column.

        >>> from truerate import SegmentCalibrator
        >>> keys = {"media": ["news", "games"] * 400, "format": [1] * 800}
        >>> clicks = [1, 1, 0, 1, 0, 1, 0, 0] * 100
        >>> model = SegmentCalibrator().fit([0.5] * 800, clicks, segments=keys).model_
        >>> model.predict([0.5, 0.5], {"media": ["news", "games"], "format": 1}).round(2).tolist()
        [0.26, 0.74]
        """
        return self._core.predict(y_score, segments)

    def predict_one(self, score: float, key: Any = None) -> float:
        """One calibrated value. `key` is a tuple in field order, a mapping, or the only key."""
        return self._core.predict_one(score, key)

    def save(self, path: Path) -> None:
        """Write the model to a file that `load` reads. A reader never sees half a file."""
        write_saved(path, self._core.to_bytes())

    def __getstate__(self) -> bytes:
        return self._core.to_bytes()

    def __setstate__(self, content: bytes) -> None:
        self._core = _native.Model.from_bytes(content)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        details = {
            "fields": self.fields,
            "segments": self._core.segment_count,
            "source": self.source,
            "version": self.version,
        }
        shown = [f", {name}={value!r}" for name, value in details.items() if value]
        size = f"{knots:,} knots" if (knots := self._core.knot_count) else "a formula"
        return f"<Model of {size}{''.join(shown)}>"
