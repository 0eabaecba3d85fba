"""Whether a log is measured exactly or as a stream."""

from collections.abc import Iterator
from itertools import chain

from .logs import Batch

EXACT_ROWS = 2_000_000


def is_short(batches: Iterator[Batch]) -> tuple[bool, Iterator[Batch]]:
    """Whether the rows are few enough to keep, which makes every figure exact; and the batches."""
    first, rows = [], 0
    for batch in batches:
        first.append(batch)
        if (rows := rows + len(batch)) > EXACT_ROWS:
            break
    # An iterator lets go of its list at the end.
    return rows <= EXACT_ROWS, chain(iter(first), batches)
