"""Predict from containers of Python objects while a thread replaces their items. Print when done.

Without a GIL, an item that is only borrowed can be freed while it is read.
"""

import sys
import threading

import numpy as np

import truerate as tr

ROWS = 64


def key(row):
    """A new object each time."""
    return "".join(["key ", str(row % 4)])


def change(keys, segments, stop):
    while not stop.is_set():
        for row in range(ROWS):
            keys[row] = key(row)
            segments[key(row)] = row
            del segments[key(row)]


if __name__ == "__main__":
    sys.setswitchinterval(1e-4)
    scores, first = np.linspace(0.1, 0.9, ROWS), [key(row) for row in range(ROWS)]
    store = tr.CalibratorStore(
        tr.SegmentCalibrator().fit(scores, np.arange(ROWS) % 4 == 0, segments={"media": first})
    )
    expected = store.predict(scores, first)
    for name in sys.argv[1:]:
        keys, stop = (
            {"list": list, "array": lambda keys: np.array(keys, object)}[name](first),
            threading.Event(),
        )
        segments = {"media": keys}
        writer = threading.Thread(target=change, args=(keys, segments, stop))
        writer.start()
        try:
            for _ in range(5000):
                assert (store.predict(scores, segments) == expected).all()
        finally:
            stop.set()
            writer.join()
        print(name)
