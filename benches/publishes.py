"""Resident memory over many publishes, each of a new model, while a thread predicts."""

import argparse
import os
import pickle
import resource
import sys
import tempfile
import threading
import time
from collections.abc import Callable

import numpy as np

import truerate as tr

SCORES = np.linspace(0, 1, 300)


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def growth(store: tr.CalibratorStore, publish: Callable[[tr.Model], int], count: int) -> float:
    """Megabytes by which the peak rises after the first tenth of the publishes."""
    content, stop = pickle.dumps(store.snapshot()), threading.Event()

    def read() -> None:
        while not stop.wait(0.001):
            store.snapshot().predict(SCORES)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        for step in range(count):
            if step == count // 10:
                before = peak_megabytes()
            version = publish(pickle.loads(content))
            while store.version < version:
                time.sleep(0.0005)
    finally:
        stop.set()
        reader.join()
    return peak_megabytes() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--local", type=int, default=1_000_000, help="publishes to a store")
    parser.add_argument("--watched", type=int, default=10_000, help="publishes to a directory")
    options = parser.parse_args()
    model = tr.Isotonic().fit(SCORES, SCORES**2).model_
    store = tr.CalibratorStore(model)
    print(f"a model of {len(pickle.dumps(model)):,} bytes")
    grown = growth(store, store.publish, options.local)
    print(f"{options.local:,} publishes to a store: {grown:.2f} MB more")
    with tempfile.TemporaryDirectory() as path:
        directory = tr.ModelDirectory(path, keep=3)
        directory.publish(model)
        store = tr.CalibratorStore.from_directory(directory, every="1ms")
        grown = growth(store, directory.publish, options.watched)
        store.stop_watching()
        left = f"{len(os.listdir(path))} entries left"
        print(f"{options.watched:,} to a watched directory, {left}: {grown:.2f} MB more")


if __name__ == "__main__":
    main()
