"""Serving a model while it is replaced."""

import operator
from typing import Any, NoReturn

from . import _native
from ._types import Column, Floats, Segments
from .calibrator import Calibrator
from .model import Model


class CalibratorStore:
    """The live model of a server, for any number of request threads.

    A reader takes no lock but the GIL, sees one version for a whole call, and never frees a model.
    `history` is how many replaced models are kept for `rollback`.

    >>> from truerate import Isotonic
    >>> store = CalibratorStore(Isotonic().fit([0, 1], [0.0, 0.5]))
    >>> store.publish(Isotonic().fit([0, 1], [0.0, 0.25])), store.predict_one(1)
    (2, 0.25)
    >>> store.rollback(), store.predict_one(1)
    (3, 0.5)
    """

    def __init__(self, model: Model | Calibrator, *, history: int = 1) -> None:
        if operator.index(history) < 0:
            raise ValueError(f"history must not be negative; got {history}")
        self._core = _native.Store(_core_of(model), history)

    @property
    def version(self) -> int:
        """The live version. It starts at 1, and every publish and rollback raises it."""
        return self._core.version

    def predict(self, y_score: Column, segments: Segments = None) -> Floats:
        """`Model.predict` of the live model."""
        return self._core.predict(y_score, segments)

    def predict_one(self, score: float, key: Any = None) -> float:
        """`Model.predict_one` of the live model."""
        return self._core.predict_one(score, key)

    def snapshot(self) -> Model:
        """The live model with its `version`, for several calls that must agree."""
        return Model(self._core.snapshot())

    def publish(self, model: Model | Calibrator, *, allow_schema_change: bool = False) -> int:
        """Make `model` live, and return its version.

        Its fields, their order and the types of their keys must be the live model's, which requests
        already use, unless `allow_schema_change`.
        """
        return self._core.publish(_core_of(model), allow_schema_change)

    def rollback(self) -> int:
        """Make the previous model live again, and return the new version."""
        return self._core.rollback()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a store belongs to one process; send its snapshot(), and serve that")

    def __repr__(self) -> str:
        return f"<CalibratorStore serving {self.snapshot()!r}>"


def _core_of(model: object) -> _native.Model:
    if isinstance(model, Calibrator):
        model = model.model_
    if not isinstance(model, Model):
        raise TypeError(f"model must be a Model or a fitted calibrator; got {model!r:.80}")
    return model._core
