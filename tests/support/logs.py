"""The columns that a test hands to the library, and seeded examples of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Log:
    """`key` serves as the groups of a ranking metric and as the segments of a calibrator."""

    label: Any
    score: Any
    weight: Any = None
    key: Any = None

    def __len__(self):
        return len(self.score)

    def __getitem__(self, rows):
        return self.map(lambda column: column[rows])

    def columns(self):
        return {role: column for role, column in vars(self).items() if column is not None}

    def map(self, convert):
        return replace(self, **{role: convert(column) for role, column in self.columns().items()})

    def replace(self, **columns):
        return replace(self, **columns)

    def spoil(self, role, rows, value):
        """A copy with `value` in the given rows of one column."""
        column = getattr(self, role).astype(float)
        column[rows] = value
        return self.replace(**{role: column})

    def cut(self, positions):
        return [self[rows] for rows in np.split(np.arange(len(self)), positions)]


def logit(probability):
    return np.log(probability) - np.log1p(-probability)


def expit(log_odds):
    return 1 / (1 + np.exp(-log_odds))


def small_log(rows=120, seed=0):
    """Sorted by score, in numbers that even float16 holds; each of four keys has its own bias."""
    rng = np.random.default_rng(seed)
    score = np.sort(rng.integers(1, 64, rows)) / 64
    key = rng.integers(0, 4, rows)
    label = rng.random(rows) < expit(logit(score) + key - 1.5)
    return Log(label.astype(float), score, rng.integers(1, 5, rows).astype(float), key)


def click_log(rows, *, seed=0, dtype=np.float64, weighted=False):
    """Rates of a few per cent in no order, over Zipf-sized keys that bias them."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-3.5, 1.0, rows)
    key = rng.zipf(1.3, rows) % 500
    label = rng.random(rows) < expit(0.8 * log_odds - 1 + 0.5 * np.sin(key))
    weight = rng.uniform(0.1, 3.0, rows) if weighted else None
    return Log(label.astype(np.int8), expit(log_odds).astype(dtype), weight, key)
