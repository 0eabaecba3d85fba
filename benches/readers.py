"""Requests from one thread and from two, on a store that watches a directory.

It needs only NumPy. Two threads gain only on free-threaded Python.
"""

import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import truerate as tr

CANDIDATES, MEDIA, FORMATS = 300, 12_500, 8
SECONDS, ROUNDS = 0.25, 7
Request = Callable[[], object]


def per_second(new_request: Callable[[], Request], threads: int) -> float:
    barrier = threading.Barrier(threads)

    def serve(_: int) -> float:
        # As in a server, each thread has inputs of its own.
        request, count = new_request(), 0
        barrier.wait()
        began = time.perf_counter()
        while (spent := time.perf_counter() - began) < SECONDS:
            for _ in range(100):
                request()
            count += 100
        return count / spent

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(serve, range(threads)))


def main() -> None:
    rng, rows = np.random.default_rng(0), 1_000_000
    score = rng.uniform(0.001, 0.1, rows).astype(np.float32)
    media, formats = rng.integers(0, MEDIA, rows), rng.integers(0, FORMATS, rows)
    click = rng.random(rows) < score * rng.lognormal(0, 0.5, (MEDIA, FORMATS))[media, formats]
    segments = {"media": media, "format": formats}
    calibrator = tr.SegmentCalibrator().fit(score, click, segments=segments)
    print(
        f"Python {sys.version.split()[0]}, GIL: {getattr(sys, '_is_gil_enabled', lambda: True)()}"
    )

    with tempfile.TemporaryDirectory() as path:
        tr.ModelDirectory(path).publish(calibrator)
        store = tr.CalibratorStore.from_directory(path)

        def batch() -> Request:
            scores = score[:CANDIDATES].copy()
            keys = {name: column[:CANDIDATES].copy() for name, column in segments.items()}
            return lambda predict=store.predict: predict(scores, keys)

        def one() -> Request:
            rate, key = float(score[0]), (int(media[0]), int(formats[0]))
            return lambda predict=store.predict_one: predict(rate, key)

        for name, request in {
            f"predict, {CANDIDATES} candidates": batch,
            "predict_one": one,
        }.items():
            rounds = [[per_second(request, threads) for threads in (1, 2)] for _ in range(ROUNDS)]
            single, double = np.median(rounds, axis=0)
            rates = f"{single:,.0f} a second from one thread, {double:,.0f} from two"
            print(f"{name}: {rates}: {double / single:.2f}x")
        store.stop_watching()


if __name__ == "__main__":
    main()
