"""Lists long enough for the reader to pause, with an item of another type at any place."""

import datetime as dt
from fractions import Fraction

import numpy as np
import pytest

import truerate as tr

ROWS = 20_000
# Other threads get their turn at row 8,191.
each_place = pytest.mark.parametrize("place", [0, 1, 8190, 8191, 8192, ROWS - 1])
each_sequence = pytest.mark.parametrize("hold", [list, tuple, lambda x: np.array(x, object)])
RNG = np.random.default_rng(0)
LABELS, SCORES, KEYS = RNG.integers(0, 2, ROWS), RNG.random(ROWS), RNG.integers(0, 50, ROWS)


def with_item(values, place, item):
    items = list(values.tolist())
    items[place] = item
    return items


@each_place
@each_sequence
def test_a_number_of_another_type_counts_by_its_value(place, hold):
    for item in (True, 1, 0.5, np.float32(0.25), np.int64(1), np.int32(0), Fraction(1, 8)):
        labels, scores = with_item(LABELS, place, item), with_item(SCORES, place, item)
        expected = tr.brier(np.array(labels, float), np.array(scores, float))
        assert tr.brier(hold(labels), hold(scores)) == pytest.approx(expected, rel=1e-12)


@each_place
@each_sequence
def test_a_key_of_another_type_counts_by_its_value(place, hold):
    texts = KEYS.astype(str)
    for keys, item, plain in [
        (KEYS, np.int64(7), 7),
        (KEYS, 7.0, 7),
        (KEYS, 2**64 - 1, 99),
        (KEYS, None, 99),
        (texts, np.str_("7"), "7"),
        (texts, None, "99"),
        (texts, "é", "99"),
    ]:
        expected = tr.field_ece(LABELS, SCORES, np.array(with_item(keys, place, plain)))
        found = tr.field_ece(LABELS, SCORES, hold(with_item(keys, place, item)))
        assert found == pytest.approx(expected, rel=1e-12)


@each_place
def test_a_bad_item_is_named_by_its_row(place):
    with pytest.raises(TypeError, match=f"y_score: row {place} "):
        tr.brier(LABELS, with_item(SCORES, place, "0.5"))
    with pytest.raises(ValueError, match=f"row {place} .*surrogates"):
        tr.field_ece(LABELS, SCORES, with_item(KEYS.astype(str), place, "\ud800"))


def test_ages_in_a_list_are_those_in_an_array():
    start = np.datetime64("2024-01-01", "us")
    delays = RNG.integers(1, 86_400e6, 500).astype("timedelta64[us]")
    curve = tr.bias.DelayCurve(window="1d").fit(
        [start] * 500, (start + delays).tolist(), now=dt.datetime(2024, 1, 3)
    )
    listed = curve.exposure([*delays.tolist(), "2h", np.timedelta64(2, "h")])
    assert (
        listed.tolist() == curve.exposure(np.append(delays, [np.timedelta64(2, "h")] * 2)).tolist()
    )
    with pytest.raises(ValueError, match=r"row 1 .*290,000 years"):
        curve.exposure([dt.timedelta(1), dt.timedelta.max])
