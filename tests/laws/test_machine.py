"""The result does not depend on the threads or the instructions that computed it."""

import pickle

import numpy as np
import pytest

import truerate as tr
from support.compare import assert_identical
from support.logs import click_log
from support.process import run_program
from support.subjects import UNORDERED, each
from support.threads import num_threads


@pytest.fixture(
    scope="module", params=[(np.float32, False), (np.float64, True)], ids=["f32", "f64"]
)
def long_log(request):
    dtype, weighted = request.param
    return click_log(2_200_003, dtype=dtype, weighted=weighted)


@each(UNORDERED)
def test_any_thread_count_gives_the_same_bits(subject, long_log):
    with num_threads(1):
        expected = subject(long_log)
    for count in (2, 5):
        with num_threads(count):
            assert tr.get_num_threads() == count
            assert_identical(subject(long_log), expected)


def test_the_environment_sets_the_thread_count():
    assert run_program("fresh_import", TRUERATE_NUM_THREADS="7")[0] == "7"


@pytest.fixture(scope="module")
def by_instruction_set(tmp_path_factory):
    def compute(**environment):
        path = tmp_path_factory.mktemp("figures") / "figures.pickle"
        run_program("all_figures", path, **environment)
        return pickle.loads(path.read_bytes())

    return {cap: compute(TRUERATE_SIMD=cap) for cap in ("baseline", "avx2")} | {"best": compute()}


@each(UNORDERED)
@pytest.mark.parametrize("instructions", ["avx2", "best"])
def test_any_instruction_set_agrees_to_rounding(subject, instructions, by_instruction_set):
    vector, baseline = (by_instruction_set[cap][subject.name] for cap in (instructions, "baseline"))
    for actual, expected in zip(vector, baseline, strict=True):
        subject.assert_agree(actual, expected)
