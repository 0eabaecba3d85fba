"""Fork while another thread updates and publishes. Print each child's exit code."""

import os
import signal
import threading
import warnings

import truerate as tr
from support.logs import click_log
from support.process import HANG_SECONDS

BATCH = click_log(200_000)
FORKS = 30


def update(stream, store):
    stream.partial_fit(BATCH.score, BATCH.label)
    return store.publish(store.snapshot())


def keep_updating(stream, store, stop):
    while not stop.is_set():
        update(stream, store)


def in_child(stream, store, expected):
    """Half a batch would change the fit, and a lock that was copied while held would hang."""
    signal.alarm(int(HANG_SECONDS / 4))
    batches, rest = divmod(stream.rows_seen, len(BATCH))
    is_whole = rest == 0 and abs(stream.predict(BATCH.score) - expected).max() < 1e-9
    version = store.version
    carries_on = update(stream, store) == version + 1
    return is_whole and carries_on and stream.rows_seen == (batches + 1) * len(BATCH)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
    stream = tr.StreamingIsotonic().fit(BATCH.score, BATCH.label)
    store, expected = tr.CalibratorStore(stream), stream.predict(BATCH.score)
    stop = threading.Event()
    updater = threading.Thread(target=keep_updating, args=(stream, store, stop), daemon=True)
    updater.start()
    for _ in range(FORKS):
        if (child := os.fork()) == 0:
            os._exit(0 if in_child(stream, store, expected) else 1)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    stop.set()
    updater.join()
