"""Make calls large enough for threads, fork, and make them again. Print those that agree."""

import multiprocessing

import numpy as np

import truerate as tr
from support.compare import assert_identical, figures
from support.logs import click_log
from support.process import HANG_SECONDS
from support.subjects import UNORDERED

LOG = click_log(1_200_000, dtype=np.float32)


def call(index):
    return figures(UNORDERED[index](LOG))


if __name__ == "__main__":
    tr.set_num_threads(4)
    in_parent = [call(index) for index in range(len(UNORDERED))]
    with multiprocessing.get_context("fork").Pool(1) as child:
        for index, subject in enumerate(UNORDERED):
            in_child = child.apply_async(call, [index]).get(HANG_SECONDS / 2)
            assert_identical(in_child, in_parent[index])
            print(subject.name)
