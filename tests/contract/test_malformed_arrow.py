"""Arrow arrays that break the specification are refused, and odd ones read as lists do."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import truerate as tr
from support.c_arrays import AsArray, AsStream, Node, packed, texts, views
from support.saved import OTHERS

LABELS, SCORES = [0, 1, 1], [0.1, 0.2, 0.3]
WORDS = [b"a", b"thirteen byte", b"b"]
NUMBERS = Node(b"g", 3, [None, packed("f8", [1.7e9, 1.7e9 + 1, 1.7e9 + 2])])
TIMES = Node(b"tss:", 3, [None, packed("i8", [1_700_000_000] * 3)])


def as_numbers(column):
    return tr.pava(column)


def as_keys(column):
    return tr.auc_by_group(LABELS, SCORES, column)


def as_times(column):
    return tr.StreamingIsotonic(half_life="1h").fit(SCORES, LABELS, time=column)


def coded(positions, categories):
    return Node(b"c", len(positions), [None, packed("i1", positions)], dictionary=categories)


def with_buffer(node, position, buffer):
    return replace(node, buffers=[*node.buffers[:position], buffer, *node.buffers[position + 1 :]])


BROKEN = {
    "offsets that fall": texts(WORDS, [0, 9, 2, 15]),
    "an offset past the data": texts(WORDS, [0, 2**30, 14, 15]),
    "a negative offset": texts(WORDS, [0, -(2**30), 14, 15]),
    "a negative last offset": texts(WORDS, [0, 1, 14, -1]),
    "a view of no buffer": views(WORDS, buffer=7),
    "a view past its buffer": views(WORDS, shift=2**30),
    "a negative size": with_buffer(views(WORDS, shift=2**30), 3, packed("i8", [-1])),
    "views without sizes": with_buffer(views(WORDS), 3, None),
    "too few buffers": replace(views(WORDS), buffers=[None]),
    "no buffers": replace(NUMBERS, buffers=[]),
    "a negative length": replace(NUMBERS, length=-1),
    "a huge offset": replace(NUMBERS, offset=2**62),
    "nulls without a bitmap": replace(NUMBERS, null_count=1),
    "a frame without its column": Node(b"+s", 3, [None], children=[replace(NUMBERS, length=1)]),
    "a list without a child": Node(b"+l", 3, [None, bytes(16)]),
    "a format that is not text": replace(NUMBERS, format=b"\xff"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_layout_is_refused(fault):
    node = BROKEN[fault]
    for exporter in (AsArray(node), AsStream(node, [node])):
        with pytest.raises(ValueError, match=r"^groups"):
            as_keys(exporter)
        assert not exporter.lent
        assert not exporter.faults


@pytest.mark.parametrize("format", [b"w:-1", b"+r", b"+us:1,1", b"x"])
def test_a_stream_of_no_arrays_has_its_type_checked(format):
    with pytest.raises((TypeError, ValueError), match=r"^groups"):
        as_keys(AsStream(replace(NUMBERS, format=format), []))


@pytest.mark.parametrize(
    ("use", "categories"),
    [(as_numbers, NUMBERS), (as_keys, texts(WORDS)), (as_times, NUMBERS), (as_times, TIMES)],
)
@pytest.mark.parametrize("position", [3, -1])
def test_a_position_outside_the_categories_is_refused(use, categories, position):
    first, second = coded([0], categories), coded([1, position], categories)
    for exporter in (
        AsArray(coded([0, 1, position], categories)),
        AsStream(first, [first, second]),
    ):
        with pytest.raises(ValueError, match=r"row 2.*no such category"):
            use(exporter)


@pytest.mark.parametrize("layout", [texts, views, lambda words: coded([0, 1, 2], texts(words))])
def test_a_string_that_is_not_utf8_is_never_learnt(layout):
    monitor = tr.Monitor()
    with pytest.raises(ValueError, match=r"row 1.*UTF-8"):
        monitor.update(LABELS, SCORES, time=1.7e9, segments=AsArray(layout([b"a", b"\xff", b"b"])))
    assert monitor.rows_seen == 0


@pytest.mark.parametrize("categories", [[0.5, 0.25, np.nan], [1, 0, 2**63 - 1]])
def test_a_category_that_no_row_uses_may_be_anything(categories):
    column = pa.DictionaryArray.from_arrays([1, 0, 0], categories)
    assert tr.pava(column).tolist() == tr.pava(column.to_pylist()).tolist()


@pytest.mark.parametrize("dtype", [pa.int64(), pa.uint64()])
def test_large_integers_in_a_dictionary_rank_exactly(dtype):
    column = pa.array([2**60, 2**60 + 1, 2**60 + 2], dtype).dictionary_encode()
    assert tr.auc(LABELS, column) == 1


def test_durations_may_be_coded_or_overstate_their_nulls():
    curve, media = OTHERS["delay-curve"].fitted(), {"media": "news"}
    ages = Node(b"tDs", 2, [b"\xff", packed("i8", [60, 3600])])
    expected = curve.exposure(["1m", "1h"], media).tolist()
    for node in (coded([0, 1], ages), replace(ages, null_count=1)):
        assert curve.exposure(AsArray(node), media).tolist() == expected
