"""A seeded simulator of ad logs, which knows the true rate behind every click."""

import numpy as np
from numpy.random import Generator

from .._settings import require_integer, require_rate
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

_ROWS_PER_USER = 20
# The share of media that start to send traffic part of the way through the log.
_LATE_MEDIA_SHARE = 0.1


def simulate_ad_log(
    rows: int = 1_000_000,
    *,
    days: int = 2,
    users: int | None = None,
    media: int = 250,
    formats: int = 8,
    base_rate: float = 0.02,
    seed: int = 0,
) -> Table:
    """Simulate impressions, a click model's scores for them, and their clicks.

    The true rate depends on the user, the medium, the format, the ad and the time of day, and each
    medium's rate drifts from day to day. Media and formats have Zipf sizes, and some small media
    appear only part of the way through.

    The score ranks well but is biased, by medium, by format and by their combination. It also
    has faults that offsets and slopes by segment cannot remove: a few media are far off, each
    medium bends the score in its own way, and the model misses the drift, the time of day, and
    part of what sets users and ads apart. No calibrator can reach the true rate.

    - `rows`: Impressions, shared equally among the days.
    - `days`: Whole days that the log covers.
    - `users`: Size of the population, of whom some may not appear. By default one for 20 rows.
    - `media`: Number of sites or apps; 0 is the largest.
    - `formats`: Number of ad formats; 0 is the most common.
    - `base_rate`: Mean of the true rate.
    - `seed`: With the same NumPy release, the same arguments give the same log.

    The result is a table in order of time, with the columns `time`, `day` (from 0), `user`,
    `media`, `format`, `pctr` (the score, float32), `true_rate` and `click` (0 or 1).

    >>> log = simulate_ad_log(100_000, base_rate=0.05)
    >>> log.num_rows, round(float(log["true_rate"].mean()), 2)
    (100000, 0.05)
    """
    require_integer("rows", rows, least=0)
    require_integer("seed", seed, least=0)
    users = max(1, rows // _ROWS_PER_USER) if users is None else users
    for name, count in {"days": days, "users": users, "media": media, "formats": formats}.items():
        require_integer(name, count, least=1)
    require_rate("base_rate", base_rate)

    # The world has a generator of its own, so that more rows are a longer look at the same media.
    world, people, traffic = np.random.default_rng(seed).spawn(3)
    seconds = draw_seconds(traffic, rows, days)
    day = seconds // DAY_SECONDS
    user = draw_keys(traffic, people.lognormal(size=users), rows)
    medium = _draw_media(traffic, _draw_launches(world, media), rows)
    ad_format = draw_keys(traffic, zipf(formats), rows)

    def by_segment(of_media: Doubles, format_spread: float, cross_spread: float) -> Doubles:
        of_formats = world.normal(0, format_spread, formats)
        of_crosses = world.normal(0, cross_spread, (media, formats))
        effects: Doubles = (of_media[:, None] + of_formats + of_crosses)[medium, ad_format]
        return effects

    # Everything from here on is in logits. The model has learned `known`, and misses the rest.
    known = by_segment(world.normal(0, 0.4, media), 0.3, 0.15)
    known += people.normal(0, 0.4, users)[user] + traffic.normal(0, 0.6, rows)

    # Student's t has heavy tails: most media are a little off, and a few are far off.
    bias = 0.2 + by_segment(0.25 * world.standard_t(4, media), 0.2, 0.15)
    stretch = world.lognormal(0.1, 0.15, media)[medium]
    bend = world.normal(0.2, 0.3, media)[medium] * np.tanh(known) ** 2
    score = bias + stretch * known + bend + traffic.normal(0, 0.25, rows)

    drift = world.normal(0, 0.07, (days, media)).cumsum(axis=0)
    truth = known + drift[day, medium] + 0.1 * np.sin(2 * np.pi / DAY_SECONDS * seconds)
    truth += people.normal(0, 0.25, users)[user] + traffic.normal(0, 0.3, rows)

    intercept = intercept_for(truth, float(base_rate))
    true_rate = sigmoid(intercept + truth)
    return Table(
        {
            "time": FIRST_DAY + seconds.astype("timedelta64[s]"),
            "day": day,
            "user": user,
            "media": medium,
            "format": ad_format,
            "pctr": as_scores(intercept + score),
            "true_rate": true_rate,
            "click": (traffic.random(rows) < true_rate).astype(np.int8),
        }
    )


def _draw_launches(rng: Generator, media: int) -> Doubles:
    """How far through the log each medium starts, from 0 to 1. The larger ones always exist."""
    late = rng.choice(np.arange(media // 5, media), int(_LATE_MEDIA_SHARE * media), replace=False)
    launches = np.zeros(media)
    launches[late] = rng.random(len(late))
    return launches


def _draw_media(rng: Generator, launches: Doubles, rows: int) -> Integers:
    sizes = zipf(len(launches))
    medium = draw_keys(rng, sizes, rows)
    too_early = np.arange(rows) < launches[medium] * rows
    medium[too_early] = draw_keys(rng, sizes * (launches == 0), int(too_early.sum()))
    return medium
