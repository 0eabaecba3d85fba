"""Everything works after a fork and from many threads at once, and lets other threads run."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import truerate as tr
from support.compare import assert_identical, undefined_allowed
from support.logs import click_log, small_log
from support.more_subjects import OTHERS
from support.process import HANG_SECONDS, run_program
from support.subjects import TALLIED, UNORDERED, each
from support.threads import num_threads

PACKAGE = os.path.dirname(tr.__file__)
NAMES = [subject.name for subject in UNORDERED]


def test_objects_may_be_replaced_while_they_are_read():
    assert run_program("swap_objects", "list", "array") == ["list", "array"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_repeats_its_parents_calls():
    assert run_program("fork") == NAMES


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_fork_during_updates_gets_whole_batches_and_free_locks():
    assert set(run_program("fork_while_updating")) == {"0"}


def test_scores_overwritten_during_a_call_never_crash():
    assert run_program("overwrite") == NAMES


@each(UNORDERED)
def test_many_threads_share_the_same_arrays(subject):
    log = click_log(100_000, dtype=np.float32)
    expected = subject(log)
    # The warning filters belong to the process, so they are set once, outside the threads.
    with undefined_allowed(), ThreadPoolExecutor(8) as pool:
        results = list(pool.map(subject.run, [log] * 8))
    for result in results:
        assert_identical(result, expected)


@pytest.fixture(scope="module")
def long_log():
    return click_log(140_000, weighted=True)


@each(OTHERS)
def test_any_threads_give_the_same_bits(subject, long_log):
    log = subject.complete(long_log)
    with num_threads(1):
        expected = subject(log)
    with num_threads(3), undefined_allowed(), ThreadPoolExecutor(2) as pool:
        for result in pool.map(subject.run, [log] * 2):
            assert_identical(result, expected)


@pytest.fixture
def turns():
    """The callers' frames that a second thread finds, whenever the GIL is given up freely."""
    found, stop, caller = [], threading.Event(), threading.get_ident()

    def look():
        while not stop.wait(1e-4):
            found.append(sys._current_frames()[caller].f_code.co_filename)

    interval, thread = sys.getswitchinterval(), threading.Thread(target=look)
    sys.setswitchinterval(HANG_SECONDS)
    thread.start()
    yield found
    stop.set()
    thread.join()
    sys.setswitchinterval(interval)


@each([*UNORDERED, *OTHERS])
def test_a_long_call_releases_the_gil(subject, long_log, turns):
    """NumPy releases it too, as it allocates; so this says less of a call that returns rows."""
    log, deadline = subject.complete(long_log[:40_000]), time.monotonic() + HANG_SECONDS / 10
    subject(subject.complete(small_log()))  # any import or first fit, which releases it too
    turns.clear()
    while not any(file.startswith(PACKAGE) for file in turns):
        assert time.monotonic() < deadline
        subject(log)


@each(TALLIED)
def test_updates_from_many_threads_are_all_kept(subject):
    log = small_log(320_000)
    log = log[np.random.default_rng(0).permutation(len(log))]
    calibrator = subject.new()

    def update_and_predict(batch):
        return subject.predict(subject.update(batch, into=calibrator))

    with ThreadPoolExecutor(8) as pool:
        rates = list(pool.map(update_and_predict, log.cut(range(10_000, len(log), 10_000))))
    assert np.isfinite(rates).all()
    assert calibrator.rows_seen == len(log)
    subject.assert_agree(subject.predict(calibrator), subject(log))
