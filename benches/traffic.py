"""Hourly totals of served traffic, for trying a monitor on."""

import numpy as np

START = 1_704_067_200  # 2024-01-01, in UTC
HOUR = 3600


class Traffic:
    """Zipf(1.05) segments with true scores. Segment 0 is the largest.

    With two `fields`, segments are laid out at random on a grid of media and eight formats.
    `wobble` is the relative spread of each hour's true rates; a `shared` one moves all segments
    alike.
    """

    def __init__(
        self, segments=2000, *, daily=5e6, rate=0.005, fields=2, wobble=0.0, shared=False, seed=0
    ):
        self.rng, self.hour = np.random.default_rng(seed), 0
        sizes = np.arange(1, segments + 1) ** -1.05
        self.hourly = daily / 24 * sizes / sizes.sum()
        self.scores, self.wobble, self.shared = np.full(segments, rate), wobble, shared
        ids = self.rng.permutation(segments)
        self.keys = {"media": ids // 8, "format": ids % 8} if fields == 2 else {"segment": ids}

    def key(self, segment):
        return {name: int(keys[segment]) for name, keys in self.keys.items()}

    def next_hour(self, factor=1.0):
        """The arguments of `Monitor.update`, with true rates of `factor` times the scores."""
        spread = np.sqrt(np.log1p(self.wobble**2))
        size = None if self.shared else len(self.scores)
        rates = self.scores * factor * self.rng.lognormal(-(spread**2) / 2, spread, size)
        shown = self.rng.poisson(self.hourly)
        self.hour += 1
        return {
            "y_true": self.rng.binomial(shown, rates),
            "y_score": self.scores,
            "impressions": shown,
            "segments": self.keys,
            "time": START + HOUR * (self.hour - 1),
        }

    def feed(self, monitor, hours, factor=1.0):
        """The alerts of that many hours."""
        return [alert for _ in range(hours) for alert in monitor.update(**self.next_hour(factor))]
