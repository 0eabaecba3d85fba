"""The tail of one request's latency, quiet and while another thread refits and publishes."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import truerate as tr
from benches import fitted, timing
from benches.data import Recipe, make_log
from benches.jobs import CANDIDATES, REQUEST
from benches.text import format_ratio, format_time, verdict

DISTINCT_REQUESTS = 200
SECONDS = 2
PUBLISHES = 3
LIMIT = 2


def measure_p99(store, requests, enough=lambda: True):
    """Serves the requests in turn, for `SECONDS` and until `enough()`."""
    samples = []
    clock = time.perf_counter
    deadline = clock() + SECONDS
    while clock() < deadline or not enough():
        for score, segments in requests:
            start = clock()
            store.predict(score, segments)
            samples.append(clock() - start)
    return np.quantile(samples, 0.99)


@pytest.mark.parametrize("container", ["numpy", "arrow"])
def test_request_p99(pytestconfig, latencies, container):
    seed = pytestconfig.getoption("seed")
    log = make_log(Recipe(CANDIDATES * DISTINCT_REQUESTS, "float32", seed, REQUEST))
    cuts = [slice(*ends) for ends in itertools.pairwise(range(0, log.rows + 1, CANDIDATES))]
    requests = [(log.score[c], {"media": log.media[c], "format": log.format[c]}) for c in cuts]

    training = log.training
    wrap = pa.array if container == "arrow" else np.asarray
    score, label = wrap(training.score), wrap(training.label)
    segments = {field: wrap(keys) for field, keys in training.segments.items()}
    store = tr.CalibratorStore(fitted.segment_model(training))
    first_version, expected = store.version, store.predict(*requests[0])
    stop = threading.Event()

    def refit():
        while not stop.is_set():
            store.publish(tr.SegmentCalibrator().fit(score, label, segments=segments))

    timing.settle()
    quiet = measure_p99(store, requests)
    with ThreadPoolExecutor(1) as pool:
        publisher = pool.submit(refit)
        try:
            busy = measure_p99(
                store,
                requests,
                lambda: publisher.done() or store.version >= first_version + PUBLISHES,
            )
        finally:
            stop.set()
        publisher.result()

    np.testing.assert_allclose(store.predict(*requests[0]), expected, rtol=1e-5)
    latencies.append(
        {
            "one request, refit from": container,
            "p99 quiet": format_time(quiet),
            "p99 while publishing": format_time(busy),
            "publishes": str(store.version - first_version),
            "slowdown": format_ratio(busy / quiet),
            "target": f"within {LIMIT}x",
            "result": verdict(busy <= LIMIT * quiet),
        }
    )
