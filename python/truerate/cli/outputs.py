"""Files that the commands write: whole or not at all, and never over an input."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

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


@contextmanager
def drafts(paths: Sequence[str]) -> Iterator[list[str]]:
    """Empty files to write, which take the places of `paths` if the block ends without an error."""
    targets = [os.path.realpath(path) for path in paths]
    names = [f".truerate-{os.urandom(8).hex()}.tmp" for _ in paths]
    made = list(map(os.path.join, map(os.path.dirname, targets), names))
    try:
        for draft, target in zip(made, targets, strict=True):
            with open(draft, "xb"), suppress(FileNotFoundError):
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode) | stat.S_IWUSR)
        yield made
        for draft in made:
            with open(draft, "ab") as file:
                os.fsync(file.fileno())
        for draft, target in zip(made, targets, strict=True):
            os.replace(draft, target)
    except OSError as error:
        if error.filename in made:
            error.filename = paths[made.index(error.filename)]
        raise
    finally:
        for draft in made:
            with suppress(OSError):
                os.unlink(draft)
