"""What is too large for the tests: a segment's cost, a full calibrator, and 2^32 rows in one call.

Linux only. Run one part with `python -m benches.limits cost`, `full` or `rows`.
"""

import multiprocessing
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import truerate as tr
from benches.text import markdown, markdown_row

SEGMENTS, ROWS_EACH = 100_000, 20
MOST_SEGMENTS = 16_000_000
START = 1_700_000_000

#: Each makes a thing that has seen labels, scores and segments.
KEEPERS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "SegmentCalibrator": lambda y, p, keys: tr.SegmentCalibrator().fit(p, y, segments=keys),
    "BayesSIR": lambda y, p, keys: tr.BayesSIR().fit(p, y, segments=keys),
    "Evaluator": lambda y, p, keys: tr.Evaluator(label="y", score="p", segments=["key"]).update(
        {"y": y, "p": p, "key": keys}
    ),
    "Monitor": lambda y, p, keys: _watching(y, p, keys),
}


def _watching(labels: Any, scores: Any, keys: Any) -> tr.Monitor:
    monitor = tr.Monitor()
    monitor.update(labels, scores, segments=keys, time=START)
    return monitor


def _resident(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition(f"{field}:")[2].split()[0])


def _cost_of(name: str) -> list[str]:
    rng = np.random.default_rng(0)
    keys = rng.integers(0, SEGMENTS, SEGMENTS * ROWS_EACH)
    scores = rng.lognormal(-3.5, 0.8, len(keys)).clip(max=0.9)
    labels = rng.random(len(keys)) < scores * rng.lognormal(0, 0.3, SEGMENTS)[keys]
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident("VmRSS")
    thing = KEEPERS[name](labels, scores, keys)
    sizes = [_resident("VmHWM") - before, len(pickle.dumps(thing))]
    model = f"{len(pickle.dumps(thing.model_)) / SEGMENTS:,.0f}" if hasattr(thing, "model_") else ""
    return [f"`{name}`", *(f"{size / SEGMENTS:,.0f}" for size in sizes), model]


def cost() -> Iterator[str]:
    yield markdown(["Bytes for each segment", "Peak memory", "Saved state", "Saved model"], [])
    for name in KEEPERS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            yield markdown_row(fresh.submit(_cost_of, name).result())


def full() -> Iterator[str]:
    """A calibrator with the most segments takes the ones that it knows, and refuses one more."""
    calibrator = tr.SegmentCalibrator()

    def feed(start: int, end: int) -> None:
        keys = np.arange(start, end)
        calibrator.partial_fit(np.full(len(keys), 0.25), keys % 4 == 0, segments=keys)

    for start in range(0, MOST_SEGMENTS, MOST_SEGMENTS // 4):
        feed(start, start + MOST_SEGMENTS // 4)
    try:
        feed(MOST_SEGMENTS - 10, MOST_SEGMENTS + 1)
    except ValueError as refusal:
        yield f"Refused: {refusal}"
    else:
        raise AssertionError("one segment too many was taken")
    feed(MOST_SEGMENTS - 10, MOST_SEGMENTS)
    assert calibrator.rows_seen == MOST_SEGMENTS + 10
    yield f"Peak memory: {_resident('VmHWM') / 1e9:.1f} GB"


def rows() -> Iterator[str]:
    """Pages of zeros that are never written take no memory. The last rows are past 2^32."""
    count, tail = 2**32 + 5000, 1000
    labels, scores = np.zeros(count, np.uint8), np.zeros(count, np.float32)
    # The first score keeps the check for swapped arguments short.
    scores[0], scores[-tail:], labels[-tail // 2 :] = 0.5, 0.5, 1
    labels[1 : 1 + tail // 2] = 1
    # The same log in four weighted rows.
    few = [0, 1, 0, 1], [0, 0, 0.5, 0.5]
    weights = [count - 1 - tail - tail // 2, tail // 2, tail // 2 + 1, tail // 2]
    jobs: dict[str, Callable[..., Any]] = {
        "auc": tr.auc,
        "pcoc": tr.pcoc,
        "brier": tr.brier,
        "ece": tr.ece,
        "StreamingIsotonic": lambda y, p, sample_weight=None: (
            tr.StreamingIsotonic().fit(p, y, sample_weight).predict([0.0])[0]
        ),
    }
    for name, job in jobs.items():
        started, expected = time.process_time(), job(*few, sample_weight=weights)
        found = job(labels, scores)
        np.testing.assert_allclose(found, expected, rtol=1e-12)
        yield f"{name}: {found:.15g}, in {time.process_time() - started:.0f} s of CPU"
    scores[-1] = 2
    try:
        tr.pcoc(labels, scores)
    except ValueError as refusal:
        assert f"row {count - 1} is" in str(refusal)
        yield f"Refused: {refusal}"


if __name__ == "__main__":
    for line in {"cost": cost, "full": full, "rows": rows}[sys.argv[1]]():
        print(line, flush=True)
