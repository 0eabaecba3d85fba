"""Keys are compared exactly, as they will be when serving. This points out likely slips."""

import re
import shlex
import unicodedata
from collections.abc import Iterable
from itertools import islice

from .logs import Batch
from .logs.keys import TEXT, kind_of
from .terminal import note, warn

_CHECKED_KEYS = 100_000


class TextKeys:
    """For each field, the first of its distinct keys that are text."""

    def __init__(self, fields: Iterable[str]) -> None:
        self._seen: dict[str, dict[str | None, None]] = {field: {} for field in fields}

    def add(self, batch: Batch) -> None:
        for field, keys in self._seen.items():
            column = batch.columns[field]
            if len(keys) < _CHECKED_KEYS and kind_of(column.type) == TEXT:
                keys |= dict.fromkeys(column.unique()[:_CHECKED_KEYS].to_pylist())

    def warn_of_lookalikes(self) -> None:
        for field, keys in self._seen.items():
            warn_of_lookalikes(field, keys)

    def note_integers(self, *options: str) -> None:
        """Name the fields that a server may well pass as integers, which the model would refuse."""
        for field, seen in self._seen.items():
            keys = [key for key in seen if key is not None]
            if keys and all(re.fullmatch(r"0|-?[1-9][0-9]*", key) for key in keys):
                again = " ".join([*options, "--integer", shlex.quote(field)])
                note(
                    f"The model takes the keys of {field!r} as text, such as {keys[0]!r}. For a "
                    f"server that passes integers, run this again with {again}."
                )


def warn_of_lookalikes(field: str, keys: Iterable[object]) -> None:
    """Name the first two keys that differ only in case, spaces, Unicode form or a last ".0"."""
    seen: dict[str, str] = {}
    for key in islice(keys, _CHECKED_KEYS):
        if isinstance(key, str):
            plain = re.sub(r"\.0?$", "", unicodedata.normalize("NFKC", key).casefold().strip())
            if (other := seen.setdefault(plain, key)) != key:
                warn(
                    f"the column {field!r} has both {other!a} and {key!a}, which count as two keys"
                )
                return
