"""Clocks, and how often to repeat a call."""

import time
from collections.abc import Callable
from typing import Any

ROUND_SECONDS = 2e-4
BUDGET_SECONDS = 0.05
SLOW_SECONDS = 0.25


def settle() -> None:
    """Waits until this process is idle, for a second at most.

    OpenBLAS, OpenMP and Polars keep threads spinning after a call, which would take a core from
    whoever is timed next.
    """
    nap = 0.01
    for _ in range(100):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def plan(call: Callable[[], Any], first_seconds: float) -> tuple[int, int]:
    """Rounds, and calls per round, given how long the first call took.

    The first call may have faulted pages in, so unless it was slow it is tried again.
    """
    if first_seconds > 4 * SLOW_SECONDS:
        return 1, 1
    seconds = first_seconds if first_seconds > SLOW_SECONDS else timed(call)[0]
    if seconds < ROUND_SECONDS:
        seconds = min(timed(call)[0] for _ in range(5))
    iterations = max(int(ROUND_SECONDS / seconds), 1)
    least = 2 if seconds > SLOW_SECONDS else 5
    return max(int(BUDGET_SECONDS / (seconds * iterations)), least), iterations


def best_time(call: Callable[[], Any], rounds: int = 3) -> float:
    """The best of `rounds` calls: of more while they are cheap, and of fewer past three seconds."""
    settle()
    times: list[float] = []
    deadline = time.perf_counter() + 2 * BUDGET_SECONDS
    while (len(times) < rounds and sum(times) < 3) or time.perf_counter() < deadline:
        times.append(timed(call)[0])
    return min(times)
