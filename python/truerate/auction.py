"""What rates are multiplied into: bids per thousand impressions, winners and charges."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from . import _native
from ._names import pick, several
from ._types import Column, Frame, Segments
from .table import Table

__all__ = ["ecpm", "replay", "run_auction"]


def ecpm(
    bid: Column | float,
    pctr: Column | float | None = None,
    pcvr: Column | float | None = None,
    *,
    pricing: Literal["cpm", "cpc", "cpa"] | Column | None = None,
    value: Column | float | None = None,
) -> Any:
    """What each bid is expected to pay for a thousand impressions.

    A "cpm" bid is that already. A "cpc" bid is for a click, and gives 1000 x `pctr` x `bid`; a
    "cpa" bid is for a conversion, and is multiplied by `pcvr` too. `pricing` is by default
    whichever uses the rates that are given, and may be a column. `value` multiplies the result, for
    a user who is worth more or less than usual.

    Any argument may be one number. The result is float32 if every column is.

    >>> ecpm(2.0, 0.02)
    40.0
    >>> ecpm([45, 2, 50], 0.02, 0.05, pricing=["cpm", "cpc", "cpa"]).tolist()
    [45.0, 40.0, 50.0]
    """
    return _native.ecpm(bid, pctr, pcvr, pricing, value)


def run_auction(
    ecpm: Column,
    requests: Segments = None,
    *,
    bid: Column | float | None = None,
    slots: int = 1,
    floor: Column | float = 0.0,
) -> Table:
    """Run a second-price auction in each request, or with several `slots` a generalised one (GSP).

    There is a row for each candidate, and a request's rows need not be adjacent. Without `requests`
    all are of one. A candidate under its `floor` takes no part, and of equal ones the earlier wins.

    The result has those rows: whether each `won`; its `position`, from 1; and its `price` for a
    thousand impressions, which is the next eCPM down or else the floor. Given the `bid` behind each
    eCPM, it also has the `charge` in that bid's unit, such as for a click. A loser has zeros.

    >>> run_auction([52, 45, 10], bid=[2.6, 45, 1], slots=2, floor=20)
    won    position  price  charge
    True          1     45   2.250
    True          2     20      20
    False         0      0       0
    """
    return Table._adopt(_native.run_auction(ecpm, requests, bid, slots, floor))


def replay(
    data: Frame,
    *,
    label: str,
    price: str,
    scores: Sequence[str],
    bid: float | str,
    budget: float | None = None,
) -> Table:
    """Bid again on a log of impressions under each of `scores`, and count what each would have won.

    `price` names the market prices, for a thousand impressions. `bid` is what a click is worth, or
    the name of a column of that. A row is won, at its price, if its eCPM is at least as high. With
    a `budget`, rows come in order, and one that the rest of it cannot pay for is lost.

    The result has a row for each `score`: the `impressions` and `clicks` won, the `expected_clicks`
    among them, their `total_price`, the `spend` (a thousandth of that), the `cost_per_click`, and
    the `profit` if clicks are worth their bids.

    >>> log = {"click": [1, 0], "price": [45, 60], "low": [0.02, 0.02], "true": [0.026, 0.026]}
    >>> replay(log, label="click", price="price", scores=["low", "true"], bid=2)["clicks"].tolist()
    [0.0, 1.0]
    """
    names = several("scores", scores)
    if not names:
        raise ValueError("scores must name at least one column")
    named = [("label", label), ("price", price), *(("scores", name) for name in names)]
    columns = pick(data, named + ([("bid", bid)] if isinstance(bid, str) else []))
    bids = columns[bid] if isinstance(bid, str) else bid
    won = _native.replay(columns[label], columns[price], [columns[n] for n in names], bids, budget)
    score = np.array(names, object)
    score.flags.writeable = False
    return Table._adopt({"score": score} | won)
