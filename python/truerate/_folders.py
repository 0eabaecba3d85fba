"""Folders that appear and go whole, the lock that their writers share, and their records."""

import json
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ._files import sync_folder, write_atomically
from .errors import ModelFileError

_LOCK = ".lock"
_RECORD, _RECORD_FORMAT = "record.jsonl", 1
_MOST_STAMP_BYTES = 100
_DRAFT = re.compile(r"\.draft-[0-9a-f]{16}")

if sys.platform == "win32":
    import errno
    import msvcrt

    def _acquire(descriptor: int) -> None:
        while True:
            try:
                return msvcrt.locking(descriptor, msvcrt.LK_LOCK, 1)
            except OSError as error:
                # It gives up after ten seconds.
                if error.errno != errno.EDEADLOCK:
                    raise

    def _release(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _acquire(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX)

    def _release(descriptor: int) -> None:
        # Closing alone would leave it locked by a child that was forked meanwhile.
        fcntl.flock(descriptor, fcntl.LOCK_UN)


@contextmanager
def writing(parent: str) -> Iterator[None]:
    """Be the only writer in `parent`, which is made if need be. The lock dies with its process."""
    if not os.path.isdir(parent):
        os.makedirs(parent, exist_ok=True)
        sync_folder(os.path.dirname(parent))
    descriptor = os.open(os.path.join(parent, _LOCK), os.O_RDWR | os.O_CREAT, 0o666)
    try:
        _acquire(descriptor)
        try:
            # Only a writer that was killed leaves a draft.
            for name in filter(_DRAFT.fullmatch, os.listdir(parent)):
                shutil.rmtree(os.path.join(parent, name), ignore_errors=True)
            yield
        finally:
            _release(descriptor)
    finally:
        os.close(descriptor)


def names_in(parent: str) -> list[str]:
    """What a folder holds; nothing, if it has not been made yet."""
    try:
        return os.listdir(parent)
    except FileNotFoundError:
        return []


@contextmanager
def new_folder(path: str, record: dict[str, Any]) -> Iterator[str]:
    """A folder to fill, which appears at `path` with `record` if the block raises nothing."""
    draft = _draft_beside(path)
    try:
        os.mkdir(draft)
        yield draft
        text = json.dumps(record)
        stamp = json.dumps({"format": _RECORD_FORMAT, "checksum": zlib.crc32(text.encode())})
        write_atomically(os.path.join(draft, _RECORD), f"{stamp}\n{text}\n".encode())
        os.rename(draft, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    sync_folder(os.path.dirname(path))


def remove_folder(path: str) -> bool:
    """Whether it went. One that cannot go yet is no reason to fail the write that replaced it."""
    draft = _draft_beside(path)
    try:
        os.rename(path, draft)
    except OSError:
        return False
    shutil.rmtree(draft, ignore_errors=True)
    return True


def read_record(folder: str) -> dict[str, Any]:
    path = os.path.join(folder, _RECORD)
    with open(path, "rb") as file:
        stamp = file.readline(_MOST_STAMP_BYTES)
        # A file that has no stamp may be of any size.
        text = file.read().rstrip() if stamp.startswith(b'{"format"') else b""
    with suppress(ValueError):
        if json.loads(stamp) == {"format": _RECORD_FORMAT, "checksum": zlib.crc32(text)}:
            return dict(json.loads(text))
    raise ModelFileError(f"{path}: the file is damaged, or from a newer release")


def _draft_beside(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".draft-{os.urandom(8).hex()}")
