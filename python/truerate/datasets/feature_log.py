"""A seeded simulator of the logs that a click model is trained on, with its features."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from .._settings import require_integer, require_rate
from ..table import Table
from ._draws import (
    DAY_SECONDS,
    FIRST_DAY,
    Doubles,
    Integers,
    draw_keys,
    draw_seconds,
    intercept_for,
    sigmoid,
    zipf,
)

_HOUR_SECONDS = 3600
_AGES, _CATEGORIES, _TASTES = 6, 12, 4
_ADS_PER_CREATIVE = 4
# The share of ads that start part of the way through the log.
_LATE_AD_SHARE = 0.2
_SEEN_EXPONENT = -0.7
_REPEATED_CLICK_SHARE = 0.02


class _World:
    """Users, ads and media, and what they do to the log odds of a click and of a conversion."""

    def __init__(self, rng: Generator, users: int, ads: int, media: int, hours: int) -> None:
        self.age = rng.integers(_AGES, size=users)
        self.spend = (rng.random(users) < 0.15) * rng.lognormal(4, 2, users).round(2)
        self.taste = rng.normal(0, 0.6, (_AGES, _TASTES))[self.age]
        self.taste += rng.normal(0, 0.8, (users, _TASTES))
        self.activity, self.keenness = rng.lognormal(size=users), rng.normal(0, 0.3, users)

        themes = rng.normal(0, 0.35, (_CATEGORIES, _TASTES))
        liking = self.taste @ themes.T + rng.normal(0, 0.5, (users, _CATEGORIES))
        self.interest, self.interest_weight = liking.argmax(1), sigmoid(liking.max(1) - 1)

        creatives = 1 + ads // _ADS_PER_CREATIVE
        self.creative = rng.integers(creatives, size=ads)
        self.category = rng.integers(_CATEGORIES, size=creatives)[self.creative]
        self.is_video = (rng.random(creatives) < 0.6)[self.creative]
        self.style = themes[self.category] + rng.normal(0, 0.2, (creatives, _TASTES))[self.creative]
        self.appeal = rng.normal(0, 0.4, creatives)[self.creative] + rng.normal(0, 0.3, ads)
        self.offer = rng.normal(0, 0.4, _CATEGORIES)[self.category] + rng.normal(0, 0.4, ads)
        self.bid, self.budget = rng.lognormal(0, 0.3, ads).round(2), rng.lognormal(size=ads)
        self.launch = (rng.random(ads) < _LATE_AD_SHARE) * rng.integers(hours, size=ads)

        self.fit = rng.normal(0, 0.3, (media, 1)) + rng.normal(0, 0.2, (media, _CATEGORIES))
        self.intent = rng.normal(0, 0.3, media)
        self.media_peak = rng.uniform(0, 24, media)
        self.ad_peak = rng.uniform(0, 24, _CATEGORIES)[self.category]
        self.ad_drift = rng.normal(0, 0.03, (hours, ads)).cumsum(0)
        self.media_drift = rng.normal(0, 0.03, (hours, media)).cumsum(0)

    def affinity(self, user: Integers, ad: Integers) -> Doubles:
        affinity: Doubles = (self.taste[user] * self.style[ad]).sum(-1)
        return affinity

    def logits(
        self, user: Integers, ad: Integers, media: Integers, hour: Integers
    ) -> tuple[Doubles, Doubles]:
        """Of a click and of a conversion, but for their intercepts. Hours count from the start."""
        affinity, wealth = self.affinity(user, ad), np.log1p(self.spend[user])
        click = affinity + self.keenness[user] + 0.05 * wealth + self.appeal[ad]
        click += self.fit[media, self.category[ad]]
        click += self.ad_drift[hour, ad] + self.media_drift[hour, media]
        conversion = 0.5 * affinity + 0.2 * wealth + self.offer[ad] + 0.3 * self.appeal[ad]
        return click, conversion + self.intent[media]


class TrueRates(NamedTuple):
    """The chance of a click on an ad that is seen, and of a conversion after a click."""

    ctr: Doubles
    cvr: Doubles


@dataclass(frozen=True, repr=False)
class FeatureLog:
    """What `simulate_feature_log` returns. Users and ads are numbered by their rows."""

    impressions: Table
    """The impression log, in order of time: `request_id`, `time`, `day` (from 0), `hour` (of the
    day), `user`, `media`, `ad`, `position` (from 1), `shuffled` and `play`, which is 0 if the ad is
    no video, 1 if under 75% was played, 2 if more was, 3 if all."""
    clicks: Table
    """The click log, in order of its own time: `request_id`, `position`, `time` and `conversion`
    (0 or 1). A few clicks are logged twice."""
    users: Table
    """`user`, `age` (a group), `spend` (mostly 0, and very skewed), `interest` (a category) and
    `interest_weight` (from 0 to 1)."""
    ads: Table
    """`ad`, `creative`, `category`, `is_video`, `bid` (for a click) and `start` (a time)."""
    samples: Table
    """The impressions with the columns of their users and ads, `click` and `conversion`, and the
    truth: `true_seen`, `true_ctr` (if seen) and `true_cvr` (if clicked)."""
    _world: _World = field(compare=False)
    _intercepts: tuple[float, float]

    def true_rates(
        self, user: ArrayLike, ad: ArrayLike, media: ArrayLike, time: ArrayLike
    ) -> TrueRates:
        """The truth for any ads, shown or not, at times within the log. The arguments broadcast.

        The result has `ctr`, the chance of a click if the ad is seen, and `cvr`, that of a
        conversion after a click.
        """
        world = self._world
        if np.asarray(time).dtype.kind != "M":
            raise TypeError(f"time must hold NumPy datetimes; got {time!r:.80}")
        hours = np.floor((np.asarray(time) - FIRST_DAY) / np.timedelta64(1, "h"))
        keys = np.broadcast_arrays(
            _within("user", user, len(world.age)),
            _within("ad", ad, len(world.bid)),
            _within("media", media, len(world.intent)),
            _within("time, in hours from the start", hours, len(world.ad_drift)),
        )
        click, conversion = world.logits(*keys)
        return TrueRates(
            sigmoid(click + self._intercepts[0]), sigmoid(conversion + self._intercepts[1])
        )

    def __repr__(self) -> str:
        rows, clicks = self.impressions.num_rows, self.clicks.num_rows
        return f"<FeatureLog of {rows:,} impressions and {clicks:,} logged clicks>"


def _within(name: str, keys: ArrayLike, count: int) -> Integers:
    keys = np.asarray(keys)
    if keys.dtype.kind not in "iuf":
        raise TypeError(f"{name} must hold integers; got {keys!r:.80}")
    if (is_bad := ~((keys >= 0) & (keys < count) & (keys == keys.round()))).any():
        raise ValueError(f"{name} must be an integer from 0 to {count - 1}; got {keys[is_bad][0]}")
    return keys.astype(np.int64)


def simulate_feature_log(
    requests: int = 100_000,
    *,
    days: int = 4,
    users: int = 3000,
    ads: int = 500,
    media: int = 30,
    slots: int = 4,
    shuffled_share: float = 0.0,
    click_rate: float = 0.08,
    conversion_rate: float = 0.1,
    seed: int = 0,
) -> FeatureLog:
    """Simulate impression and click logs with features of users and ads, to train a model on.

    A user's hidden tastes meet an ad's hidden style, which its category and creative reveal in
    part. That match drives clicks, and more weakly conversions and video plays. An earlier ranker
    put the likelier ads higher, and position k is seen with probability k^-0.7. Each medium and
    each category has its own busy hours, the rates of ads and media wander from hour to hour, and a
    fifth of the ads start late. Every conversion is in the log: none is delayed.

    - `requests`: Requests, shared equally among the days. Each shows `slots` different ads.
    - `days`: Whole days that the log covers.
    - `users`: Size of the population.
    - `ads`: Size of the catalogue.
    - `media`: Number of sites or apps; 0 is the largest.
    - `slots`: Positions in a request.
    - `shuffled_share`: The share of requests whose ads are in random order, and not the ranker's.
    - `click_rate`: Mean of `true_ctr`. Fewer are clicked, since not all are seen.
    - `conversion_rate`: Mean of `true_cvr` over all impressions. It is higher among the clicked.
    - `seed`: With the same NumPy release, the same arguments give the same log.

    >>> log = simulate_feature_log(10_000)
    >>> log.impressions.num_rows, round(float(log.samples["true_ctr"].mean()), 2)
    (40000, 0.08)
    """
    counts = {"requests": requests, "days": days, "users": users, "media": media, "slots": slots}
    for name, count in counts.items():
        require_integer(name, count, least=1)
    require_integer("ads", ads, least=slots)
    require_integer("seed", seed, least=0)
    if shuffled_share not in (0, 1):
        require_rate("shuffled_share, unless it is 0 or 1,", shuffled_share)
    require_rate("click_rate", click_rate)
    require_rate("conversion_rate", conversion_rate)

    # The world has a generator of its own, so that more requests are a longer look at it.
    of_world, rng, explorer = np.random.default_rng(seed).spawn(3)
    world = _World(of_world, users, ads, media, 24 * days)
    world.launch[:slots] = 0
    seconds = draw_seconds(rng, requests, days)
    hour = seconds // _HOUR_SECONDS
    user = draw_keys(rng, world.activity, requests)
    medium, shown = _draw_traffic(rng, world, hour, slots)

    logits = world.logits(user[:, None], shown, medium[:, None], hour[:, None])
    shuffled = explorer.random(requests) < shuffled_share
    ranking = np.argsort(rng.normal(0, 0.7, shown.shape) - ~shuffled[:, None] * logits[0])
    ad = np.take_along_axis(shown, ranking, 1).ravel()
    click_logit, conversion_logit = (np.take_along_axis(z, ranking, 1).ravel() for z in logits)
    request, position = np.divmod(np.arange(requests * slots), slots)
    position, user = position + 1, user[request]
    intercepts = (
        intercept_for(logits[0].ravel("F"), float(click_rate)),
        intercept_for(logits[1].ravel("F"), float(conversion_rate)),
    )
    truth = {
        "true_seen": position**_SEEN_EXPONENT,
        "true_ctr": sigmoid(intercepts[0] + click_logit),
        "true_cvr": sigmoid(intercepts[1] + conversion_logit),
    }
    click = rng.random(len(ad)) < truth["true_seen"] * truth["true_ctr"]
    conversion = click & (rng.random(len(ad)) < truth["true_cvr"])
    attention = world.affinity(user, ad) + rng.logistic(size=len(ad))

    impressions = Table(
        {
            "request_id": rng.permutation(requests)[request],
            "time": FIRST_DAY + seconds[request].astype("timedelta64[s]"),
            "day": seconds[request] // DAY_SECONDS,
            "hour": hour[request] % 24,
            "user": user,
            "media": medium[request],
            "ad": ad,
            "position": position,
            "shuffled": shuffled[request],
            "play": world.is_video[ad] * (1 + np.digitize(attention, [0.5, 1.5])),
        }
    )
    of_users = {key: getattr(world, key) for key in ("age", "spend", "interest", "interest_weight")}
    of_ads = {key: getattr(world, key) for key in ("creative", "category", "is_video", "bid")}
    samples = Table(
        {
            **impressions,
            **{name: values[user] for name, values in of_users.items()},
            **{name: values[ad] for name, values in of_ads.items()},
            "click": click.astype(np.int8),
            "conversion": conversion.astype(np.int8),
            **truth,
        }
    )
    start = FIRST_DAY + world.launch.astype("timedelta64[h]")
    return FeatureLog(
        impressions,
        _click_log(rng, samples),
        Table({"user": np.arange(users), **of_users}),
        Table({"ad": np.arange(ads), **of_ads, "start": start}),
        samples,
        world,
        intercepts,
    )


def _draw_traffic(
    rng: Generator, world: _World, hours: Integers, slots: int
) -> tuple[Integers, Integers]:
    """Each request's medium and ads, in a mix that turns with the hour."""
    media, shown = [], []
    for hour, count in zip(*np.unique(hours, return_counts=True), strict=True):
        busy_media, busy_ads = (
            np.exp(1.5 * np.cos(2 * np.pi / 24 * (hour - peak)))
            for peak in (world.media_peak, world.ad_peak)
        )
        media.append(draw_keys(rng, zipf(len(busy_media)) * busy_media, count))
        shares = world.budget * busy_ads * (world.launch <= hour)
        # One ad from each of `slots` pools, so that no request shows an ad twice.
        pools = [pool + slots * draw_keys(rng, shares[pool::slots], count) for pool in range(slots)]
        shown.append(np.column_stack(pools))
    return np.concatenate(media), np.concatenate(shown)


def _click_log(rng: Generator, samples: Table) -> Table:
    rows = np.flatnonzero(samples["click"])
    rows = np.append(rows, rows[rng.random(len(rows)) < _REPEATED_CLICK_SHARE])
    time = samples["time"][rows] + (1 + rng.exponential(20_000, len(rows))).astype("m8[ms]")
    order = np.argsort(time, kind="stable")
    copied = {key: samples[key][rows[order]] for key in ("request_id", "position", "conversion")}
    return Table(copied | {"time": time[order]})
