"""A seeded simulator of auctions, whose labels have every bias that `truerate.bias` removes."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .._settings import require_integer, require_rate
from ..auction import ecpm, run_auction
from ..bias import epsilon_greedy_propensity
from ..table import Table
from ._draws import (
    DAY_SECONDS,
    FIRST_DAY,
    Doubles,
    Integers,
    as_scores,
    draw_keys,
    draw_seconds,
    intercept_for,
    sigmoid,
    zipf,
)

_WINDOW_SECONDS = 7 * DAY_SECONDS
# A conversion follows its click within the same visit, or after a longer thought.
_VISIT_SECONDS, _THOUGHT_SECONDS = 1200, 1.5 * DAY_SECONDS
_POSITION_DECAY = 0.7
_NO_TIME = np.datetime64("NaT", "ms")


@dataclass(frozen=True)
class _Rates:
    true: Doubles
    scores: NDArray[np.float32]
    # What the model gets wrong about the ad in this medium, in log odds.
    missed: Doubles


def simulate_auction_log(
    requests: int = 100_000,
    *,
    days: int = 14,
    candidates: int = 8,
    slots: int = 3,
    epsilon: float = 0.1,
    media: int = 10,
    ads: int = 200,
    click_rate: float = 0.05,
    conversion_rate: float = 0.1,
    personalization: float = 0.0,
    seed: int = 0,
) -> Table:
    """Simulate requests, their candidates, who wins, and the clicks and conversions that follow.

    Candidates bid for conversions and are ranked by eCPM, but a share `epsilon` of requests is
    filled at random. The scores are too high and noisy. Advertisers bid more where their ads do
    better than the model knows, so winners beat losers of the same score. Position k is seen with
    the chance k^-0.7. Conversions take up to 7 days, and longer in some media than in others.

    - `requests`: Auctions, shared equally among the days.
    - `days`: Whole days that the log covers. Conversions are logged even if they come after it.
    - `candidates`: Rows of each request.
    - `slots`: Winners of each request.
    - `epsilon`: The share of requests that explore.
    - `media`: Number of sites or apps; 0 is the largest.
    - `ads`: Number of ads; 0 is the most common.
    - `click_rate`: Mean, over all candidates, of the true chance of a click at the top.
    - `conversion_rate`: Likewise, of the true chance that a click converts.
    - `personalization`: The spread, in log odds, of a user's liking for an ad, which the click
      model knows. Above 0, medium and ad no longer hold all that decides a position.
    - `seed`: With the same NumPy release, the same arguments give the same log.

    The result is a table with a row for each candidate, in order of time.

    - Known beforehand: `time`, `day`, `request`, `media`, `ad`, `bid`, `pctr` and `pcvr`.
    - The auction: `explored`, `is_greedy` (it would win on merit), `propensity` (its chance to
      be shown) and `position` (from 1; 0 for a loser, which has no outcome).
    - Outcomes: `click`, `conversion_time` (NaT for none), and two early signals of a click,
      `dwell` (seconds on the page) and `cart`.
    - The truth: `true_ctr` (at the top), `true_cvr` and `true_exposure`.

    >>> log = simulate_auction_log(1000, candidates=4, slots=2)
    >>> log.num_rows, int((log["position"] > 0).sum())
    (4000, 2000)
    """
    require_integer("requests", requests, least=0)
    require_integer("seed", seed, least=0)
    counts = {"days": days, "candidates": candidates, "slots": slots, "media": media, "ads": ads}
    for name, count in counts.items():
        require_integer(name, count, least=1)
    require_rate("click_rate", click_rate)
    require_rate("conversion_rate", conversion_rate)
    if not 0 <= personalization < np.inf:
        raise ValueError(f"personalization must be finite and not negative; got {personalization}")

    # The world has a generator of its own, so that more requests are a longer look at the same ads.
    world, traffic = np.random.default_rng(seed).spawn(2)
    rows = requests * candidates
    request = np.repeat(np.arange(requests), candidates)
    seconds = draw_seconds(traffic, requests, days)[request]
    medium = draw_keys(traffic, zipf(media), requests)[request]
    ad = draw_keys(traffic, np.sqrt(zipf(ads)), rows)

    def draw_rates(mean: float, liking: Doubles | float) -> _Rates:
        known = (world.normal(0, 0.3, (media, 1)) + world.normal(0, 0.5, ads))[medium, ad] + liking
        missed = (world.normal(0, 0.2, (media, ads)) + world.normal(0, 0.2, ads))[medium, ad]
        error = world.normal(0.1, 0.2, media)[medium] + traffic.normal(0, 0.3, rows)
        intercept = intercept_for(known + missed, float(mean))
        rates = sigmoid(intercept + known + missed)
        return _Rates(rates, as_scores(intercept + known + error), missed)

    clicking = draw_rates(click_rate, personalization * traffic.normal(size=rows))
    converting = draw_rates(conversion_rate, 0.0)
    # Advertisers know where their ads do well, and pacing moves a bid from request to request.
    bid = world.lognormal(3, 0.3, ads)[ad] * traffic.lognormal(
        clicking.missed + converting.missed, 0.2
    )

    on_merit = run_auction(ecpm(bid, clicking.scores, converting.scores), request, slots=slots)
    at_random = run_auction(traffic.random(rows), request, slots=slots)
    propensity = epsilon_greedy_propensity(
        on_merit["won"], candidates, epsilon=epsilon, slots=slots
    )
    explored = (traffic.random(requests) < epsilon)[request]
    position = np.where(explored, at_random["position"], on_merit["position"])
    exposure = np.where(position > 0, np.maximum(position, 1) ** -_POSITION_DECAY, 0)
    click = traffic.random(rows) < clicking.true * exposure
    converts = click & (traffic.random(rows) < converting.true)

    time = FIRST_DAY + seconds.astype("timedelta64[s]")
    conversion_time = np.full(rows, _NO_TIME)
    delays = _draw_delays(world, traffic, media, medium[converts])
    conversion_time[converts] = time[converts] + delays.astype("timedelta64[s]")
    return Table(
        {
            "time": time,
            "day": seconds // DAY_SECONDS,
            "request": request,
            "media": medium,
            "ad": ad,
            "bid": bid,
            "pctr": clicking.scores,
            "pcvr": converting.scores,
            "explored": explored,
            "is_greedy": on_merit["won"],
            "propensity": propensity,
            "position": position,
            "click": click.astype(np.int8),
            "conversion_time": conversion_time,
            "dwell": click * traffic.lognormal(3 + 1.2 * converts, 0.8),
            "cart": click & (traffic.random(rows) < np.where(converts, 0.6, 0.05)),
            "true_ctr": clicking.true,
            "true_cvr": converting.true,
            "true_exposure": exposure,
        }
    )


def _draw_delays(world: Generator, traffic: Generator, media: int, medium: Integers) -> Integers:
    """Seconds within the window: a mixture of two exponentials, which differs by medium."""
    visit_share, patience = world.uniform(0.15, 0.45, media), world.lognormal(0, 0.3, media)
    in_visit = traffic.random(len(medium)) < visit_share[medium]
    scale = np.where(in_visit, _VISIT_SECONDS, _THOUGHT_SECONDS * patience[medium])
    reach = traffic.random(len(medium)) * np.expm1(-_WINDOW_SECONDS / scale)
    delays: Integers = (-scale * np.log1p(reach)).astype(np.int64)
    return delays
