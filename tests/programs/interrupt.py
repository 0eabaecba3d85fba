"""Press Ctrl-C during a run of updates. Print the things left holding whole batches only."""

import pickle
import signal
import threading
from functools import partial

from support.logs import click_log
from support.more_subjects import EVALUATOR, MONITOR
from support.subjects import TALLIED

BATCH = click_log(2_000_000)
WEIGHTED = click_log(300_000, weighted=True)
# It contradicts the batch, so that the fit shows how much of the batch has been added.
FIRST = click_log(100_000, seed=1)
FIRST = FIRST.replace(label=1 - FIRST.label)


def update_until_interrupted(update, delay):
    """The number of updates that returned."""
    timer = threading.Timer(delay, signal.raise_signal, [signal.SIGINT])
    returned = 0
    try:
        timer.start()
        while True:
            update()
            returned += 1
    except KeyboardInterrupt:
        return returned


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for subject in TALLIED:
        for delay in (0.002, 0.011, 0.047):
            calibrator = subject.update(FIRST)
            returned = update_until_interrupted(
                partial(subject.update, BATCH, into=calibrator), delay
            )
            batches, rest = divmod(calibrator.rows_seen - len(FIRST), len(BATCH))
            assert rest == 0
            assert batches in (returned, returned + 1)
            undisturbed = subject.update(FIRST, *[BATCH] * batches)
            subject.assert_agree(subject.predict(calibrator), subject.predict(undisturbed))
        print(subject.name)
    for subject in (EVALUATOR, MONITOR):
        batch, thing, undisturbed = subject.complete(WEIGHTED), subject.new(), subject.new()
        for delay in (0.002, 0.047):
            update_until_interrupted(partial(subject.feed, thing, batch), delay)
        while undisturbed.rows_seen < thing.rows_seen:
            subject.feed(undisturbed, batch)
        assert pickle.dumps(thing) == pickle.dumps(undisturbed)
        print(subject.name)
