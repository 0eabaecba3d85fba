"""Rows to fit on, later rows to be judged on, and the judging."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, xlogy

from benches.data import Array

#: Predictions are held this far from 0 and 1, or isotonic regression's loss would be infinite.
CLIP = 1e-6
RESAMPLES = 2000


@dataclass(frozen=True)
class Rows:
    score: Array
    #: Clicks; in a simulated test, the true rates.
    label: Array
    fields: dict[str, Array]
    #: Epoch seconds, where the task is about drift.
    time: Array | None = None

    def take(self, rows: slice | Array) -> "Rows":
        fields = {name: keys[rows] for name, keys in self.fields.items()}
        time = None if self.time is None else self.time[rows]
        return Rows(self.score[rows], self.label[rows], fields, time)


@dataclass(frozen=True)
class Task:
    name: str
    seed: int
    fit: Rows
    test: Rows

    def losses(self, rates: Array) -> Array:
        """Each test row's log loss beyond the label's own entropy, over the base rate's entropy.

        Their mean is the normalised entropy for clicks, and the excess log loss for true rates.
        """
        label, rates = self.test.label.astype(float), rates.astype(float).clip(CLIP, 1 - CLIP)
        loss = -xlogy(label, rates) - xlogy(1 - label, 1 - rates)
        return (loss - _entropy(label)) / _entropy(label.mean())


def _entropy(rate: Array) -> Array:
    return entr(rate) + entr(1 - rate)


def paired_interval(ours: Array, theirs: Array) -> tuple[float, float]:
    """A 95% bootstrap interval for our mean loss less theirs, on the same rows."""
    gaps, rng = ours - theirs, np.random.default_rng(0)
    means = [rng.choice(gaps, len(gaps)).mean() for _ in range(RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)
