"""The time to read a job's columns and do nothing else: the floor for a job bound by memory."""

import numpy as np
from numba import njit, prange

from benches.data import Array, Log
from benches.run import Run

#: Below this many 8-byte words, waking threads costs more than it saves.
PARALLEL_WORDS = 1 << 17


def _total(words: Array) -> int:
    total = 0
    for index in prange(len(words)):
        total += words[index]
    return total


_serial, _parallel = njit(_total), njit(parallel=True)(_total)


def read(log: Log, columns: tuple[str, ...]) -> Run:
    raw = [getattr(log, name).view(np.uint8) for name in columns]
    words = [column[: len(column) // 8 * 8].view(np.int64) for column in raw]
    passes = [(_parallel if len(part) >= PARALLEL_WORDS else _serial, part) for part in words]
    run = Run(lambda: [total(part) for total, part in passes])
    run.call()  # compiles
    return run
