"""`run_auction` and `replay`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference import auctions as reference
from support.compare import assert_close, assert_identical
from support.threads import num_threads
from truerate.auction import replay, run_auction

AMOUNTS = st.integers(0, 6)


@given(
    st.lists(st.tuples(AMOUNTS, st.integers(-1, 1), AMOUNTS, st.integers(0, 3)), max_size=60),
    st.sampled_from([1, 2, 3, 17, 100]),
    st.booleans(),
)
def test_auctions_against_the_reference(rows, slots, one_request):
    ecpm, requests, bids, floors = np.reshape(rows, (-1, 4)).astype(int).T
    requests = requests * (not one_request)
    keys = None if one_request else requests
    found = run_auction(ecpm, keys, bid=bids, floor=floors, slots=slots)
    assert_close(found, reference.run_auction(ecpm, requests, bids, floors, slots))


@pytest.mark.parametrize("slots", [1, 3, 40])
def test_a_large_shuffled_log_against_a_sort(slots):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"ecpm": rng.integers(0, 500, 200_000), "id": rng.zipf(1.2, 200_000) % 9000})
    ranked = log.sort_values("ecpm", ascending=False, kind="stable").groupby("id")["ecpm"]
    place, after = (ranked.cumcount() + 1).sort_index(), ranked.shift(-1).fillna(0).sort_index()
    found = run_auction(log["ecpm"], log["id"], slots=slots)
    assert (found["position"] == place * (place <= slots)).all()
    assert (found["price"] == after * (place <= slots)).all()
    with num_threads(1):
        assert_identical(run_auction(log["ecpm"], log["id"].astype(str), slots=slots), found)


@given(
    st.lists(st.tuples(st.integers(0, 1), AMOUNTS, AMOUNTS, AMOUNTS), min_size=1, max_size=30),
    st.none() | st.integers(0, 30),
    st.sampled_from([1, 100]),
)
def test_replays_against_the_reference(rows, budget, repeats):
    label, price, score, bid = np.tile(np.transpose(rows), repeats) * [[1], [125], [1 / 16], [1]]
    budget = budget and budget * repeats / 8
    log = {"y": label, "price": price, "p": score, "all": np.ones(len(label)), "bid": bid}
    found = replay(log, label="y", price="price", scores=["p", "all"], bid="bid", budget=budget)
    for row in found.to_rows():
        limit = np.inf if budget is None else budget
        assert_close(row, reference.replay(label, price, log[row.pop("score")], bid, limit))


LOG = {"y": [0, 1], "price": [1, 2], "p": [0.5, 0.5], "bad": [0.5, -1]}


def play(**options):
    return replay(LOG, **{"label": "y", "price": "price", "scores": ["p"], "bid": 1} | options)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: run_auction([1, np.nan]), ValueError, "ecpm: row 1"),
        (lambda: run_auction([1, 2], ["a", None]), ValueError, "requests: row 1 is missing"),
        (lambda: run_auction([1, 2], [0]), ValueError, "requests has 1 rows"),
        (lambda: run_auction([1, 2], floor=[1]), ValueError, "floor has 1 rows"),
        (lambda: run_auction([1, 2], floor=-1), ValueError, "floor"),
        (lambda: run_auction([1, 2], bid=[1, -1]), ValueError, "bid: row 1"),
        (lambda: run_auction([1, 2], slots=0), ValueError, "slots"),
        (lambda: run_auction([1, 2], slots=1.5), TypeError, "slots"),
        (lambda: play(scores=["p", "bad"]), ValueError, r"scores\[1\]: row 1"),
        (lambda: play(scores=[]), ValueError, "at least one"),
        (lambda: play(price="bad"), ValueError, "price: row 1"),
        (lambda: play(bid="worth"), ValueError, "bid: there is no column 'worth'"),
        (lambda: play(budget=-1), ValueError, "budget"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
