"""Setting the library's thread count for a while."""

from contextlib import contextmanager

import truerate as tr


@contextmanager
def num_threads(count):
    before = tr.get_num_threads()
    tr.set_num_threads(count)
    try:
        yield
    finally:
        tr.set_num_threads(before)
