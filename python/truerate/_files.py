"""Writing a file so that readers see all of it or none, and reading one that truerate saved."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from . import _native
from ._types import Path
from .errors import ModelFileError

_PIECE_BYTES = 1 << 20


@contextmanager
def drafts(paths: Sequence[Path]) -> Iterator[list[str]]:
    """Empty files to write, which take the places of `paths` if the block ends without an error.

    Each is renamed once all are on disk, and keeps the permissions of the file that it replaces.
    """
    targets = [os.path.realpath(path) for path in paths]
    folders = [os.path.dirname(target) for target in targets]
    made = [os.path.join(folder, f".truerate-{os.urandom(8).hex()}.tmp") for folder in folders]
    try:
        for draft, target in zip(made, targets, strict=True):
            with open(draft, "xb"):
                _copy_permissions(target, draft, stat.S_IWUSR)
        yield made
        for draft, target in zip(made, targets, strict=True):
            with open(draft, "ab") as file:
                _copy_permissions(target, draft)
                os.fsync(file.fileno())
        for draft, target in zip(made, targets, strict=True):
            os.replace(draft, target)
    except OSError as error:
        if error.filename not in made:
            raise
        path = paths[made.index(error.filename)]
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        for draft in made:
            with suppress(OSError):
                os.unlink(draft)
    for folder in set(folders):
        sync_folder(folder)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file at `path` by rename, once `content` is on disk."""
    try:
        with drafts([path]) as [draft], open(draft, "wb") as file:
            file.write(content)
    except OSError as error:
        # A full disk names no file.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def write_saved(path: Path, content: bytes) -> None:
    """`write_atomically`, unless `read_saved` would refuse the file."""
    try:
        _native.file_len(content)
    except ModelFileError as error:
        raise ValueError(f"{path} is not written, since it would not load: {error}") from None
    write_atomically(path, content)


def read_saved(path: Path) -> bytes:
    """The contents of a saved file. Of any other, such as a log, at most a header is read."""
    with open(path, "rb") as file:
        start = file.read(_native.PREFIX_BYTES)
        start += file.read(_native.header_end(start) - len(start))
        size = _native.file_len(start)
        if not file.seekable():
            # A pipe shows its length only by ending.
            content = bytearray(start)
            while len(content) <= size and (piece := file.read(_PIECE_BYTES)):
                content += piece
            if len(content) == size:
                return bytes(content)
        elif file.seek(0, os.SEEK_END) == size:
            file.seek(0)
            return file.read(size)
    raise ModelFileError(f"the file is damaged or truncated (it should have {size} bytes)")


def _copy_permissions(target: str, draft: str, more: int = 0) -> None:
    with suppress(FileNotFoundError):
        os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode) | more)


def sync_folder(folder: str) -> None:
    """A rename is durable once its folder is. Windows, and some file systems, cannot sync one."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
