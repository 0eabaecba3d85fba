"""Checks each contender's answer, then times it. A wrong answer fails; a missed target does not."""

from functools import lru_cache

import pytest

import truerate as tr
from benches import timing
from benches.job import ONE_THREAD, OURS

RIVAL_TOLERANCE = 1e-2
#: A rival or a container slower than this many seconds is timed only in the call that was checked.
ONCE_SECONDS = 1


def first_call(adapter, log):
    run = adapter(log)
    timing.settle()
    seconds, result = timing.timed(run.call)
    return run, seconds, run.answer(result)


@lru_cache(maxsize=1)
def reference(case):
    """The call that gives the expected answer, kept so that a slow rival need not repeat it."""
    if case.job.oracle:
        return first_call(case.job.oracle, case.log.widened())
    return first_call(next(iter(case.rivals.values())), case.log)


@pytest.fixture
def threads(contender):
    default = tr.get_num_threads()
    if contender == ONE_THREAD:
        tr.set_num_threads(1)
    yield
    tr.set_num_threads(default)


@pytest.mark.usefixtures("threads")
def test_job(request, times, case, contender):
    job = case.job
    run, first_seconds, expected = reference(case)
    if job.oracle or contender != next(iter(case.rivals)):
        run, first_seconds, answer = first_call(case.contenders[contender], case.log)
        if contender.startswith(OURS):
            job.check(answer, expected, job.tolerance, case.log)
        elif contender in case.rivals:
            job.check(answer, expected, max(job.tolerance, RIVAL_TOLERANCE), case.log)

    best = first_seconds
    if contender in (OURS, ONE_THREAD) or first_seconds <= ONCE_SECONDS:
        benchmark = request.getfixturevalue("benchmark")
        benchmark.group = str(case)
        timing.settle()
        rounds, iterations = timing.plan(run.call, first_seconds)
        benchmark.pedantic(run.call, rounds=rounds, iterations=iterations)
        if benchmark.enabled:
            best = min(best, benchmark.stats["min"])
    if not request.config.getoption("benchmark_disable"):
        times.setdefault(case, {})[contender] = best
