"""Table: a read-only mapping of names to columns."""

import copy
import pickle
from collections.abc import Mapping

import numpy as np
import pytest

import truerate as tr
from support.compare import assert_identical

COLUMNS = {
    "media": np.array(["news", "<b>games</b>", None], object),
    "rows": np.array([30, 20, 10]),
    "auc": np.array([0.75, np.nan, 0.5]),
    "a<b": np.array([True, False, True]),
}


@pytest.fixture
def table():
    return tr.Table(COLUMNS)


def test_it_maps_names_to_columns_in_order(table):
    assert isinstance(table, Mapping)
    assert list(table) == list(COLUMNS)
    assert (len(table), table.num_rows) == (4, 3)
    assert_identical(table, COLUMNS)
    assert "clicks" not in table
    with pytest.raises(KeyError, match="clicks"):
        table["clicks"]


def test_it_is_read_only_but_leaves_the_callers_arrays_writable(table):
    with pytest.raises(TypeError):
        table["rows"] = np.zeros(3)
    with pytest.raises(ValueError, match="read-only"):
        table["rows"][0] = 0
    assert COLUMNS["rows"].flags.writeable


def test_columns_of_unequal_length_are_refused():
    with pytest.raises(ValueError):
        tr.Table({"rows": [1, 2], "auc": [0.5]})


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
def test_a_copy_is_equal_and_still_read_only(table, duplicate):
    twin = duplicate(table)
    assert_identical(twin, COLUMNS)
    assert not twin["rows"].flags.writeable


@pytest.mark.parametrize("convert", [tr.Table.to_pandas, tr.Table.to_polars])
def test_it_converts_to_a_frame(table, convert):
    frame = convert(table)
    assert list(frame.columns) == list(COLUMNS)
    assert list(frame["media"] == "news")[:2] == [True, False]
    for name in ("rows", "auc", "a<b"):
        assert_identical(frame[name].to_numpy(), COLUMNS[name])


def test_it_prints_names_and_values(table):
    for text in (*COLUMNS, "news", "30", "0.75"):
        assert text in repr(table)


def test_html_is_escaped(table):
    html = table._repr_html_()
    assert "<table" in html
    assert "&lt;b&gt;games" in html
    assert "a&lt;b" in html
    assert "<b>games" not in html


@pytest.mark.parametrize("rows", [0, 100_000])
def test_any_length_prints_briefly(rows):
    table = tr.Table({"count": np.arange(rows)})
    for text in (repr(table), table._repr_html_()):
        assert "count" in text
        assert len(text) < 20_000


@pytest.mark.parametrize("rows", [slice(1, None), np.array([False, True, True]), np.array([1, 2])])
def test_selecting_rows_and_columns(rows):
    part = tr.Table(COLUMNS)[rows][["rows", "media"]]
    assert list(part) == ["rows", "media"]
    assert part.to_rows() == [{"rows": 20, "media": "<b>games</b>"}, {"rows": 10, "media": None}]
    assert not part["rows"].flags.writeable
