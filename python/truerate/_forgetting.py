"""What the calibrators with half-lives share."""

from datetime import timedelta
from typing import Any, Self

from . import _native
from ._types import Duration
from .calibrator import Mergeable

_HALF_LIVES = ("half_life", "fast_half_life")


class Forgetting(Mergeable):
    """A calibrator whose rows can lose weight with age."""

    half_life: Duration | None = None
    fast_half_life: Duration | None = None

    def _timeless_method(self) -> Any:
        """How the core is to learn, but for the half-lives."""
        raise NotImplementedError

    def _method(self) -> Any:
        if self.half_life is None and self.fast_half_life is None:
            return self._timeless_method()
        return self._timeless_method(), *map(self._microseconds, _HALF_LIVES)

    def _microseconds(self, name: str) -> int | None:
        duration = getattr(self, name)
        return None if duration is None else _native.duration_in_microseconds(name, duration)

    def _settings(self) -> str:
        """JSON has no timedelta, so a stand-in is described, with counts in their place."""
        stand_in = object.__new__(type(self))
        vars(stand_in).update(vars(self))
        for name in _HALF_LIVES:
            if not isinstance(getattr(self, name), str | int | float | None):
                vars(stand_in)[name] = {"microseconds": self._microseconds(name)}
        return Mergeable._settings(stand_in)

    @classmethod
    def _from_settings(cls, parameters: dict[str, Any]) -> Self:
        counted = [name for name in _HALF_LIVES if isinstance(parameters.get(name), dict)]
        return cls(**parameters | {name: timedelta(**parameters[name]) for name in counted})
