"""Model files, and the types of their keys."""

import datetime as dt
import os

from ..calibrator import Calibrator, load
from ..directory import ModelDirectory
from ..model import Model

_NEVER = dt.datetime(1700, 1, 1, microsecond=1)
_NO_INTEGER = -(2**63) + 7919
_UNSEEN: dict[str | None, object] = {
    "integer": _NO_INTEGER,
    "bool": _NO_INTEGER,
    "date": _NEVER,
    "zoned datetime": _NEVER.replace(tzinfo=dt.UTC),
    "bytes": b"\0unseen\0",
}


def load_model(path: str) -> tuple[Model, Calibrator | None]:
    """A directory's live model, or a file's; and the calibrator, if the file keeps its state."""
    loaded = ModelDirectory(path).load() if os.path.isdir(path) else load(path)
    if not isinstance(loaded, Model | Calibrator):
        raise ValueError(f"{path}: the file holds a {type(loaded).__name__}, and not a model")
    return (loaded, None) if isinstance(loaded, Model) else (loaded.model_, loaded)


def key_kinds(model: Model) -> dict[str, str | None]:
    """The type of each field's keys; `None` if it saw only missing ones."""
    return dict(zip(model.fields, model._core.key_kinds, strict=True))


def unseen_key(kind: str | None) -> object:
    """A key of this type that no log has."""
    return _UNSEEN.get(kind, "\0unseen\0")
