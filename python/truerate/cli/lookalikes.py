"""Keys are compared exactly, as they will be when serving. This points out likely slips."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

from .terminal import warn

CHECKED_KEYS = 100_000


def warn_of_lookalikes(field: str, keys: Iterable[object]) -> None:
    """Name the first two keys that differ only in case, spaces, Unicode form or a last ".0"."""
    seen: dict[str, str] = {}
    for key in islice(keys, CHECKED_KEYS):
        if isinstance(key, str):
            plain = re.sub(r"\.0?$", "", unicodedata.normalize("NFKC", key).casefold().strip())
            if (other := seen.setdefault(plain, key)) != key:
                warn(
                    f"the column {field!r} has both {other!a} and {key!a}, which count as two keys"
                )
                return
