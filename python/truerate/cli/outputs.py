"""Checks that a command never writes over an input."""

import os
from collections.abc import Iterable, Sequence

from .logs.paths import format_of
from .options import Reading


def _identity(path: str) -> object:
    """The same for every link to a file, and every spelling of a path that is not there yet."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Refuse, before any work, a path that must not or cannot be written."""
    taken = {_identity(path): f"the input {path}" for path in inputs}
    for path in (path for path in outputs if path is not None):
        if (identity := _identity(path)) in taken:
            raise ValueError(f"{path}: writing it would replace {taken[identity]}")
        taken[identity] = f"the other output {path}"
        if path.endswith(("/", os.sep)) or (os.path.exists(path) and not os.path.isfile(path)):
            raise ValueError(f"{path}: the output must be a regular file")
        if not os.path.isdir(os.path.dirname(os.path.realpath(path))):
            raise ValueError(f"{path}: its folder does not exist")


def spare_logs(
    outputs: Iterable[str | None], columns: Sequence[str], reading: Reading, unless: str = ""
) -> None:
    """Refuse to replace a log with these columns, unless it also has the column `unless`.

    A shell turns `--output logs/*` into the first log as the output, and the rest as the inputs.
    """
    for path in (path for path in outputs if path is not None and os.path.exists(path)):
        try:
            header = format_of(path)(path, columns, reading).header
        except ValueError:
            continue
        if not unless or unless not in header:
            raise ValueError(f"{path}: it is a log, and not an earlier output; name another file")
