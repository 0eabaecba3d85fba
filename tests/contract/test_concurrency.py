"""Everything works after a fork and from many threads at once."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.compare import assert_identical, undefined_allowed
from support.logs import click_log, small_log
from support.process import run_program
from support.subjects import TALLIED, UNORDERED, each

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
