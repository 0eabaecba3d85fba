"""`SegmentCalibrator.fit` on a million segments: its time, and its memory beyond the input."""

import argparse
import time

import numpy as np
from scipy.special import expit

import truerate as tr
from benches.memory import measuring_peak
from benches.text import format_time, markdown, parse_rows, verdict

MOST_SECONDS, MOST_BYTES = 60, 4e9
#: The number of keys in each field. Each layout has about a million combinations.
LAYOUTS = {"two fields": [50_000, 20], "ten fields": [4] * 10}
PART = 5_000_000


def simulate(rows: int, sizes: list[int]) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Equally large segments, which fill the most cells, biased by every field and one cross."""
    rng = np.random.default_rng(0)
    keys = [rng.integers(0, size, rows, dtype=np.min_scalar_type(size)) for size in sizes]
    biases, cross = [rng.normal(0, 0.2, size) for size in sizes], rng.normal(0, 0.2, sizes[:2])
    scores, clicks = np.empty(rows, np.float32), np.empty(rows, np.int8)
    for start in range(0, rows, PART):
        own = [column[start : start + PART] for column in keys]
        logits = rng.normal(-3.7, 1, len(own[0]))
        bias = sum(map(np.take, biases, own)) + cross[own[0], own[1]]
        scores[start : start + PART] = expit(logits)
        clicks[start : start + PART] = rng.random(len(logits)) < expit(logits + bias)
    return scores, clicks, {f"field {i}": column for i, column in enumerate(keys)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layout", nargs="?", default="", help="only layouts that contain this")
    parser.add_argument("--rows", type=parse_rows, default="100M", help="default: %(default)s")
    options, table = parser.parse_args(), []
    for name in (name for name in LAYOUTS if options.layout in name):
        scores, clicks, segments = simulate(options.rows, LAYOUTS[name])
        peak, start = measuring_peak(), time.perf_counter()
        tr.SegmentCalibrator().fit(scores, clicks, segments=segments)
        seconds, size = time.perf_counter() - start, peak()
        met = seconds <= MOST_SECONDS and size <= MOST_BYTES
        table.append([name, format_time(seconds), f"{size / 1e9:.2f} GB", verdict(met)])
    print(markdown(["Layout", "Time", "Memory", "Target"], table))


if __name__ == "__main__":
    main()
