"""Serving a model while it is replaced."""

import operator
from typing import TYPE_CHECKING, Any, NoReturn, Self

from . import _native
from ._types import Column, Duration, Floats, Path, Segments
from .calibrator import Calibrator, model_of
from .model import Model

if TYPE_CHECKING:
    from ._watcher import Watcher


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
        self._core = _native.Store(model_of(model)._core, history)
        self._watcher: Watcher | None = None

    @classmethod
    def from_directory(
        cls,
        directory: Path,
        *,
        every: Duration = "0.25s",
        allow_schema_change: bool = False,
    ) -> Self:
        """A store that starts with the live model of `directory`, and goes on to `watch` it."""
        from .directory import ModelDirectory

        model = ModelDirectory(directory).load()
        store = cls(model)
        store._watch(directory, every, allow_schema_change, model)
        return store

    @property
    def version(self) -> int:
        """The live version, which starts at 1 and never falls; when watching, the directory's."""
        return self._core.version

    def predict(self, y_score: Column, segments: Segments = None) -> Floats:
        """The calibrated rates of raw scores, all from one version. See `Model.predict`."""
        return self._core.predict(y_score, segments)

    def predict_one(self, score: float, key: Any = None) -> float:
        """The calibrated rate of one raw score. See `Model.predict_one`."""
        return self._core.predict_one(score, key)

    def snapshot(self) -> Model:
        """The live model with its `version`, for several calls that must agree."""
        return Model(self._core.snapshot())

    def publish(self, model: Model | Calibrator, *, allow_schema_change: bool = False) -> int:
        """Make `model` live, and return its version.

        Its fields, their order and the types of their keys must be the live model's, which requests
        already use, unless `allow_schema_change`.
        """
        return self._core.publish(model_of(model)._core, allow_schema_change)

    def rollback(self) -> int:
        """Make the previous model live again, and return the new version.

        Going back further than `history` is a `ValueError`.
        """
        return self._core.rollback()

    def watch(
        self,
        directory: Path,
        *,
        every: Duration = "0.25s",
        allow_schema_change: bool = False,
    ) -> Self:
        """Serve the live model of `directory`, and follow its releases and rollbacks from a thread.

        A release that is damaged, or has other fields without `allow_schema_change`, is logged and
        the old model keeps serving. A forked child watches too. Meanwhile `publish` and `rollback`
        are errors here. `every` is how often the thread looks.
        """
        self._watch(directory, every, allow_schema_change, None)
        return self

    def _watch(self, directory: Path, every: Duration, any_schema: bool, at: Model | None) -> None:
        from ._watcher import Watcher
        from .directory import ModelDirectory

        seconds = _native.duration_in_microseconds("every", every) / 1e6
        watcher = Watcher(self._core, ModelDirectory(directory), seconds, any_schema)
        watcher.start(self, at)
        self._watcher = watcher

    def stop_watching(self) -> None:
        """Keep the live model, and allow `publish` and `rollback` again."""
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            watcher.stop()

    @property
    def watch_error(self) -> str | None:
        """Why the store does not serve the watched directory's newest version; or else `None`."""
        watcher = self._watcher
        return None if watcher is None else watcher.error

    def __reduce__(self) -> NoReturn:
        raise TypeError("a store belongs to one process; send its snapshot(), and serve that")

    def __repr__(self) -> str:
        return f"<CalibratorStore serving {self.snapshot()!r}>"
