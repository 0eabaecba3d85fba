"""Reach each `unsafe` block of the extension, and use every result. `make valgrind` runs this.

With `--lie`, an Arrow array claims more rows than it has, which valgrind must report.
"""

import os
import sys
import warnings
import zlib
from contextlib import suppress

import numpy as np

import truerate as tr
from support.c_arrays import AsArray, AsStream, Node, bitmap, packed, texts, views
from truerate.bias import examined, label_window


def use(*arrays):
    """Valgrind reports memory that was never written only once something depends on it."""
    for array in arrays:
        assert zlib.crc32(np.ascontiguousarray(array).tobytes()) >= 0


def numpy_arrays():
    """input/numpy.rs: borrowed numbers and objects, and results that start out unwritten."""
    for rows in (1, 7, 65, 1031):
        scores, labels = np.linspace(0.1, 0.9, rows), np.arange(rows) % 3 == 0
        keys = np.array(["news", None, "a key of more than sixteen bytes"] * rows, object)[:rows]
        model = tr.PerSegment(tr.Isotonic(), min_positives=1).fit(scores, labels, segments=keys)
        for dtype in ("f4", "f8", "i1", "u2", "?", object):
            use(model.predict(scores.astype(dtype), keys), model.predict(scores[:0], keys[:0]))
        use(model.predict(scores, np.empty(rows, object)), model.predict(scores, keys.astype("U")))
        times = np.arange(rows) + 1.7e9
        use(*label_window(times, times + 1, now=1.8e9, window="1h").values())
        use(examined(labels, np.arange(rows) % 3, np.arange(rows) // 3))


def python_objects():
    """input/builtins.rs: items that are read in place, and those that it gives up on."""
    labels = [True, 0, 1, False]
    for container in (list, tuple, lambda items: np.array(items, object)):
        scores = container([0.5, np.float32(0.25), 0.75, 1])
        for keys in (["a", "新闻", None, "a"], [1, 2**63, -1, True], ["a", "\ud800", "b", "b"]):
            with suppress(ValueError):
                use(tr.auc_by_group(container(labels), scores, container(keys))["rows"])


def arrow_arrays():
    """input/arrow.rs and arrow_checks.rs: arrays, streams and errors, in buffers without slack."""
    words = [b"a", b"", b"thirteen byte", b"a"] * 5
    rows = len(words)
    numbers = Node(b"g", rows, [None, packed("f8", range(rows + 3))], offset=3)
    flags = Node(b"b", rows, [None, bitmap([1, 0] * 12)], offset=4)
    codes = [bitmap([1, 0] * 10), packed("i1", [2, 99] * 10)]
    coded = Node(b"c", rows, codes, null_count=-1, dictionary=views(words))
    for keys in (numbers, flags, coded, texts(words), views(words)):
        for export in (AsArray, lambda node: AsStream(node, [node, node])):
            table = tr.auc_by_group(export(flags), export(numbers), export(keys))
            use(table["rows"], table["auc"])
    for call in range(3):
        with suppress(ValueError):
            tr.pava(AsStream(numbers, [numbers], fails_at=call))


def threads_and_forks():
    """threads/helpers.rs; simd/memory.rs, with buffers of over 2 MiB; and fork.rs."""
    tr.set_num_threads(3)
    rows = np.arange(300_000)
    scores, labels = rows * 7919 % 100_003 / 100_003, rows % 5 == 0
    use(
        tr.gauc(labels, scores, rows % 90_001 * 1_000_003),
        tr.Isotonic().fit(scores, labels).predict(scores),
    )
    with suppress(ValueError):
        tr.brier(labels, np.where(rows < 299_999, scores, np.nan))
    calibrator = tr.StreamingIsotonic().partial_fit(scores[:99], labels[:99])
    if not os.fork():
        use(calibrator.predict(scores))
        os._exit(0)
    assert os.wait()[1] == 0


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    if "--lie" in sys.argv:
        with suppress(ValueError):
            tr.pava(AsArray(Node(b"g", 9, [None, packed("f8", range(8))])))
    else:
        numpy_arrays()
        python_objects()
        arrow_arrays()
        threads_and_forks()
