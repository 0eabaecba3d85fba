"""What the simulators share: their calendar and their draws."""

from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Doubles: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

# Polars takes no coarser unit of time than this.
FIRST_DAY = np.datetime64("2024-01-01", "ms")
DAY_SECONDS = 86_400


def zipf(count: int) -> Doubles:
    return 1 / np.arange(1.0, count + 1)


def draw_keys(rng: Generator, sizes: Doubles, rows: int) -> Integers:
    """Independent draws in proportion to `sizes`; shuffling counts beats a search for each row."""
    keys = np.repeat(np.arange(len(sizes)), rng.multinomial(rows, sizes / sizes.sum()))
    rng.shuffle(keys)
    return keys


def draw_seconds(rng: Generator, rows: int, days: int) -> Integers:
    """Rising seconds from the first midnight. Evenings are four times as busy as early mornings."""
    clock = np.arange(DAY_SECONDS)
    busyness = 1 - 0.6 * np.sin(2 * np.pi / DAY_SECONDS * clock)
    day = np.arange(rows) * days // max(rows, 1)
    return np.sort(day * DAY_SECONDS + draw_keys(rng, busyness, rows))


def sigmoid(logits: Doubles) -> Doubles:
    rates: Doubles = 1 / (1 + np.exp(-logits.clip(-700, 36)))  # Never quite 0 or 1.
    return rates


def intercept_for(logits: Doubles, base_rate: float) -> float:
    """The shift that gives `logits` a mean rate of `base_rate`, by bisection on a sample."""
    sample = logits[:: 1 + len(logits) // 100_000]
    low, high = -700.0, 50.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        if sigmoid(middle + sample).sum() < base_rate * len(sample):
            low = middle
        else:
            high = middle
    return high


def as_scores(logits: Doubles) -> NDArray[np.float32]:
    """What a model would log: rates in float32, never quite 0 or 1."""
    limits = np.finfo(np.float32)
    return sigmoid(logits).clip(limits.tiny, 1 - limits.epsneg).astype(np.float32)
