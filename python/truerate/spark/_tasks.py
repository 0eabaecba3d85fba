"""What holds inside every task: its share of the CPUs, and how it refuses bad input."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark import TaskContext

from ..threads import get_num_threads, set_num_threads


class BadValue(ValueError):
    """A kernel's `ValueError`, under a name that can be found in Spark's account of the failure."""


class BadType(TypeError):
    """The same for a `TypeError`."""


_REFUSAL = re.compile(rf"{re.escape(__name__)}\.(BadValue|BadType): (.*)")


@contextmanager
def in_task() -> Iterator[None]:
    """Around kernels on an executor, whose Python workers go on to run other tasks."""
    before = get_num_threads()
    set_num_threads(min(before, TaskContext.get().cpus()))
    try:
        yield
    except (ValueError, TypeError) as error:
        # A position within a chunk would mean nothing to the reader.
        message = re.sub(r": row \d+ is ", ": a row is ", str(error), count=1)
        message = re.sub(r"^y_score\b", "score", message)
        raise (BadType if isinstance(error, TypeError) else BadValue)(message) from None
    finally:
        set_num_threads(before)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Around jobs on the driver: a task's refusal is raised as it would be without Spark."""
    try:
        yield
    except Exception as error:
        if refusal := _REFUSAL.search(str(error)):
            raise (TypeError if refusal[1] == "BadType" else ValueError)(refusal[2]) from None
        raise
