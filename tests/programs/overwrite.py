"""Call everything while a thread overwrites the scores. Print the callables that survive.

Any result is allowed, and so is a ValueError. A panic or a crash ends the program.
"""

import sys
import threading
from contextlib import suppress
from itertools import cycle

import numpy as np

from support.logs import click_log
from support.subjects import UNORDERED

LOG = click_log(200_000, dtype=np.float32)
VALID = [LOG.score.copy(), 1 - LOG.score, np.zeros_like(LOG.score), LOG.score * 1e-30]
INVALID = [np.full_like(LOG.score, value) for value in (np.nan, -3e38, np.inf)]


def overwrite(contents, stop):
    for scores in cycle(contents):
        if stop.is_set():
            return
        np.copyto(LOG.score, scores)


def call_while_overwritten(subject, contents):
    stop = threading.Event()
    writer = threading.Thread(target=overwrite, args=(contents, stop))
    writer.start()
    try:
        for _ in range(5):
            with suppress(ValueError):
                subject(LOG)
    finally:
        stop.set()
        writer.join()


if __name__ == "__main__":
    sys.setswitchinterval(1e-4)
    for subject in UNORDERED:
        # Valid scores get past the checks, and then change between one pass and the next.
        call_while_overwritten(subject, VALID)
        call_while_overwritten(subject, VALID + INVALID)
        print(subject.name)
