"""Long logs whose keys are many and of any type give what small integers for those keys do."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import truerate as tr
from support.compare import assert_close, assert_identical
from support.logs import click_log

ROWS, KEYS = 300_000, 60_000
LOG = click_log(ROWS)
RNG = np.random.default_rng(1)
CLICKS = RNG.random(ROWS) < 0.3
POSITIONS = RNG.integers(5, size=ROWS)
HASHES = RNG.integers(2**64, size=KEYS, dtype=np.uint64)

ORDERS = {
    "shuffled": RNG.integers(KEYS, size=ROWS),
    "adjacent": np.sort(RNG.integers(KEYS, size=ROWS)),
    "runs that come back": np.repeat(RNG.integers(KEYS, size=ROWS // 3), 3),
    "a giant in the middle": np.sort(np.where(CLICKS, KEYS // 2, RNG.integers(KEYS, size=ROWS))),
}
SPELLINGS = {
    "unsigned": lambda codes: HASHES[codes],
    "signed": lambda codes: HASHES[codes].view(np.int64),
    "floats": lambda codes: (HASHES[codes] >> 12).astype(float),
    "texts": lambda codes: pa.array(HASHES[codes]).cast(pa.string()),
}
by_order = pytest.mark.parametrize("codes", ORDERS.values(), ids=ORDERS)
by_spelling = pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)


@by_order
@by_spelling
def test_sessions(codes, spell):
    stops = np.full(KEYS, 99)
    np.minimum.at(stops, codes[CLICKS], POSITIONS[CLICKS])
    assert_identical(tr.bias.examined(CLICKS, POSITIONS, spell(codes)), stops[codes] >= POSITIONS)


@by_order
@pytest.mark.parametrize("spell", [np.asarray, *SPELLINGS.values()], ids=["small", *SPELLINGS])
def test_requests(codes, spell):
    floors, bids = LOG.score[::-1] / 4, POSITIONS + 1.0
    found = tr.auction.run_auction(LOG.score, spell(codes), bid=bids, slots=2, floor=floors)

    order = np.lexsort((-LOG.score, codes))
    order = order[(LOG.score >= floors)[order]]
    ranks = np.arange(len(order)) - codes[order].searchsorted(codes[order])
    following = np.append(LOG.score[order[1:]] * (ranks[1:] > 0), 0)
    position, price, winners = np.zeros(ROWS, int), np.zeros(ROWS), order[ranks < 2]
    position[winners] = ranks[ranks < 2] + 1
    price[winners] = np.maximum(following[ranks < 2], floors[winners])
    assert_close(found["position"], position)
    assert_close(found["price"], price)
    assert_close(found["charge"], bids * price / LOG.score)


@by_order
@by_spelling
def test_items_of_which_some_are_missing(codes, spell):
    def fit(keys):
        items = pc.if_else(LOG.key % 7 == 0, None, pa.array(keys))
        return tr.bias.PositionBias().fit(CLICKS, POSITIONS, items)

    plain, spelled = fit(codes), fit(spell(codes))
    assert_close(spelled.positions_, plain.positions_, rtol=1e-7)
    expected = zip(
        pa.array(spell(plain.items_["item"])).to_pylist(), plain.items_["clicks"], strict=True
    )
    found = zip(spelled.items_["item"].tolist(), spelled.items_["clicks"], strict=True)
    assert dict(found) == dict(expected)


@by_order
@by_spelling
def test_fields_in_which_the_missing_key_is_a_value(codes, spell):
    is_missing = LOG.key % 7 == 0
    keys = pc.if_else(is_missing, None, pa.array(spell(codes)))
    gaps = np.bincount(np.where(is_missing, KEYS, codes), LOG.label - LOG.score)
    assert_close(tr.field_ece(LOG.label, LOG.score, keys), np.abs(gaps).sum() / ROWS)


@by_spelling
def test_a_request_without_a_key_is_refused(spell):
    keys = pc.if_else(np.arange(ROWS) % 70_001 == 70_000, None, spell(ORDERS["shuffled"]))
    with pytest.raises(ValueError, match="row 70000 is missing"):
        tr.auction.run_auction(LOG.score, keys)
