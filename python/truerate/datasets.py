"""A seeded simulator of ad logs, which knows the true rate behind every click."""

from __future__ import annotations

from numbers import Integral, Real
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .table import Table

if TYPE_CHECKING:
    from numpy.random import Generator
    from numpy.typing import NDArray

    _Floats: TypeAlias = NDArray[np.float64]
    _Integers: TypeAlias = NDArray[np.int64]

__all__ = ["simulate_ad_log"]

# Polars takes no coarser unit of time than this.
_FIRST_DAY = np.datetime64("2024-01-01", "ms")
_DAY_SECONDS = 86_400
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

    Args:
        rows: Impressions, shared equally among the days.
        days: Whole days that the log covers.
        users: Size of the population, of whom some may not appear. By default one for 20 rows.
        media: Number of sites or apps; 0 is the largest.
        formats: Number of ad formats; 0 is the most common.
        base_rate: Mean of the true rate.
        seed: With the same NumPy release, the same arguments give the same log.

    Returns:
        A table in order of time, with the columns `time`, `day` (from 0), `user`, `media`,
        `format`, `pctr` (the score, float32), `true_rate` and `click` (0 or 1).

    >>> log = simulate_ad_log(100_000, base_rate=0.05)
    >>> log.num_rows, round(float(log["true_rate"].mean()), 2)
    (100000, 0.05)
    """
    _require_integer("rows", rows, least=0)
    _require_integer("seed", seed, least=0)
    users = max(1, rows // _ROWS_PER_USER) if users is None else users
    for name, count in {"days": days, "users": users, "media": media, "formats": formats}.items():
        _require_integer(name, count, least=1)
    if not isinstance(base_rate, Real):
        raise TypeError(f"base_rate must be a number; got {base_rate!r}")
    if not 0 < base_rate < 1:
        raise ValueError(f"base_rate must lie strictly between 0 and 1; got {base_rate!r}")

    # The world has a generator of its own, so that more rows are a longer look at the same media.
    world, people, traffic = np.random.default_rng(seed).spawn(3)
    seconds = _draw_seconds(traffic, rows, days)
    day = seconds // _DAY_SECONDS
    user = _draw_keys(traffic, people.lognormal(size=users), rows)
    medium = _draw_media(traffic, _draw_launches(world, media), rows)
    ad_format = _draw_keys(traffic, _zipf(formats), rows)

    def by_segment(of_media: _Floats, format_spread: float, cross_spread: float) -> _Floats:
        of_formats = world.normal(0, format_spread, formats)
        of_crosses = world.normal(0, cross_spread, (media, formats))
        effects: _Floats = (of_media[:, None] + of_formats + of_crosses)[medium, ad_format]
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
    truth = known + drift[day, medium] + 0.1 * np.sin(2 * np.pi / _DAY_SECONDS * seconds)
    truth += people.normal(0, 0.25, users)[user] + traffic.normal(0, 0.3, rows)

    intercept = _intercept(truth, float(base_rate))
    true_rate = _sigmoid(intercept + truth)
    limits = np.finfo(np.float32)
    pctr = _sigmoid(intercept + score).clip(limits.tiny, 1 - limits.epsneg)
    return Table(
        {
            "time": _FIRST_DAY + seconds.astype("timedelta64[s]"),
            "day": day,
            "user": user,
            "media": medium,
            "format": ad_format,
            "pctr": pctr.astype(np.float32),
            "true_rate": true_rate,
            "click": (traffic.random(rows) < true_rate).astype(np.int8),
        }
    )


def _require_integer(name: str, value: object, *, least: int) -> None:
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer; got {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}; got {value!r}")


def _zipf(count: int) -> _Floats:
    return 1 / np.arange(1.0, count + 1)


def _draw_keys(rng: Generator, sizes: _Floats, rows: int) -> _Integers:
    """Independent draws in proportion to `sizes`; shuffling counts beats a search for each row."""
    keys = np.repeat(np.arange(len(sizes)), rng.multinomial(rows, sizes / sizes.sum()))
    rng.shuffle(keys)
    return keys


def _draw_seconds(rng: Generator, rows: int, days: int) -> _Integers:
    """Rising seconds from the first midnight. Evenings are four times as busy as early mornings."""
    clock = np.arange(_DAY_SECONDS)
    busyness = 1 - 0.6 * np.sin(2 * np.pi / _DAY_SECONDS * clock)
    day = np.arange(rows) * days // max(rows, 1)
    return np.sort(day * _DAY_SECONDS + _draw_keys(rng, busyness, rows))


def _draw_launches(rng: Generator, media: int) -> _Floats:
    """How far through the log each medium starts, from 0 to 1. The larger ones always exist."""
    late = rng.choice(np.arange(media // 5, media), int(_LATE_MEDIA_SHARE * media), replace=False)
    launches = np.zeros(media)
    launches[late] = rng.random(len(late))
    return launches


def _draw_media(rng: Generator, launches: _Floats, rows: int) -> _Integers:
    sizes = _zipf(len(launches))
    medium = _draw_keys(rng, sizes, rows)
    too_early = np.arange(rows) < launches[medium] * rows
    medium[too_early] = _draw_keys(rng, sizes * (launches == 0), int(too_early.sum()))
    return medium


def _sigmoid(logits: _Floats) -> _Floats:
    rates: _Floats = 1 / (1 + np.exp(-logits.clip(-700, 36)))  # Never quite 0 or 1.
    return rates


def _intercept(logits: _Floats, base_rate: float) -> float:
    """The shift that gives `logits` a mean rate of `base_rate`, by bisection on a sample."""
    sample = logits[:: 1 + len(logits) // 100_000]
    low, high = -700.0, 50.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        if _sigmoid(middle + sample).sum() < base_rate * len(sample):
            low = middle
        else:
            high = middle
    return high
