"""What the things that are saved whole share, other than calibrators."""

from typing import Any, ClassVar, Self

from ._files import write_saved
from ._types import Path
from .errors import not_fitted


class Stored:
    """An object whose state the core holds, and writes to a file that `load` reads."""

    # The extension's class for that state.
    _core_type: ClassVar[Any]
    _core: Any = None

    def _fitted(self) -> Any:
        if self._core is None:
            raise not_fitted(self)
        return self._core

    @classmethod
    def _of_core(cls, core: Any) -> Self:
        """A blank object with the settings that `core` was made with."""
        raise NotImplementedError

    @classmethod
    def _from_bytes(cls, content: bytes) -> Self:
        core = cls._core_type.from_bytes(content)
        stored = cls._of_core(core)
        stored._core = core
        return stored

    def save(self, path: Path) -> None:
        """Write all of it to a file that `truerate.load` reads. A reader never sees half a file."""
        write_saved(path, self._fitted().to_bytes())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_core": self._core and self._core.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        content = state["_core"]
        vars(self).update(state, _core=content and self._core_type.from_bytes(content))
