"""Simulated worlds whose true rates are known, each with one kind of bias.

In every world the score is also wrong overall: too high, too steep and a little bent.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from benches.accuracy.task import Rows, Task
from benches.data import Array
from truerate.datasets import simulate_ad_log

BASE_RATE = 0.005
#: Rows to fit on, which hold about 1,300 and 25,000 clicks.
DENSITIES = {"sparse": 260_000, "dense": 5_000_000}
#: The truth is known, so few rows measure a loss well.
TEST_ROWS = 200_000
#: The hours that the fitted rows cover. The test rows follow them.
HOURS = 24
_MIDNIGHT = 1_700_006_400
#: The share of the smaller media that first appear in the test rows.
_NEW_MEDIA = 0.05


@dataclass(frozen=True)
class Traffic:
    """Rows before their bias: `x` is the score's logit less its mean."""

    rng: Generator
    sizes: dict[str, int]
    keys: dict[str, Array]
    x: Array
    hour: Array

    def draw(self, fields: str, sample: Callable[[tuple[int, ...]], Array]) -> Array:
        """For each row, the value that `sample` gives its combination of the named fields."""
        names = fields.split()
        table = sample(tuple(self.sizes[name] for name in names))
        return table[tuple(self.keys[name] for name in names)]

    def normal(self, fields: str, spread: float) -> Array:
        return self.draw(fields, lambda shape: self.rng.normal(0, spread, shape))

    def heavy(self, fields: str, scale: float) -> Array:
        """Student's t with two degrees of freedom: most are near zero, and a few far off."""
        return self.draw(fields, lambda shape: (scale * self.rng.standard_t(2, shape)).clip(-3, 3))


def _field_bias(t: Traffic) -> Array:
    return t.normal("media", 0.3) + t.normal("format", 0.2) + t.normal("media", 0.08) * t.x


def _segment_bias(t: Traffic) -> Array:
    return t.normal("media format", 0.35) + t.normal("media format", 0.08) * t.x


def _heavy_tails(t: Traffic) -> Array:
    return t.heavy("media", 0.12) + t.normal("format", 0.1) + t.heavy("media format", 0.08)


def _bent_curves(t: Traffic) -> Array:
    """Each medium and each segment bends the curve, and each medium has a step of its own."""
    bend = (t.normal("media", 0.5) + t.normal("media format", 0.25)) * (np.tanh(t.x) ** 2 - 0.4)
    step = t.normal("media", 0.15) * np.tanh(2 * (t.x - t.normal("media", 1)))
    return t.normal("media", 0.15) + t.normal("media format", 0.1) + bend + step


def _drift(t: Traffic) -> Array:
    """Field bias that wanders by the hour, and jumps two hours before the fit."""
    walks = t.rng.normal(0, 0.03, (HOURS + 1, t.sizes["media"])).cumsum(axis=0)
    shock = t.rng.normal(0, 0.2) + t.normal("media", 0.15) + t.normal("format", 0.15)
    wandered = walks[t.hour.astype(int), t.keys["media"]]
    return _field_bias(t) + wandered + shock * (t.hour >= HOURS - 2)


def _six_fields(t: Traffic) -> Array:
    """Three fields and two crosses matter; the rest are noise."""
    fields = t.normal("media", 0.2) + t.normal("device", 0.2) + t.heavy("region", 0.08)
    return fields + t.normal("format device", 0.15) + t.normal("media device", 0.15)


def _cold_start(t: Traffic) -> Array:
    """The smaller a medium, the more its score overstates it and the less its score says."""
    smallness = np.log1p(t.keys["media"]) / np.log(t.sizes["media"])
    return smallness * (t.normal("media", 0.3) - 0.5 - 0.3 * t.x) + t.normal("format", 0.1)


@dataclass(frozen=True)
class World:
    name: str
    #: Each row's true logit, less what the overall curve gives. None is the library's simulator.
    bias: Callable[[Traffic], Array] | None
    #: The number of keys in each field.
    sizes: dict[str, int]
    has_time: bool = False
    is_biased: bool = True
    densities: tuple[str, ...] = tuple(DENSITIES)

    def task(self, density: str, seed: int) -> Task:
        rows = DENSITIES[density]
        name = f"{self.name}, {density}"
        if self.bias is None:
            return _from_simulator(name, self.sizes, rows, seed)
        traffic = _traffic(np.random.default_rng(seed), self.sizes, rows)
        x, centre = traffic.x, logit(BASE_RATE) - 0.4
        truth = expit(centre + 0.9 * x - 0.03 * x**2 + self.bias(traffic))
        log = Rows(
            score=expit(centre + 0.1 + x).astype(np.float32),
            label=(traffic.rng.random(len(x)) < truth).astype(np.int8),
            fields=traffic.keys,
            time=_MIDNIGHT + 3600 * traffic.hour if self.has_time else None,
        )
        test = replace(log, label=truth).take(slice(rows, None))
        return Task(name, seed, log.take(slice(rows)), test)


def _traffic(rng: Generator, sizes: dict[str, int], rows: int) -> Traffic:
    def zipf(weights: Array, count: int) -> Array:
        return rng.choice(len(weights), count, p=weights / weights.sum()).astype(np.int16)

    keys = {}
    for name, size in sizes.items():
        weights = 1 / np.arange(1.0, size + 1)
        is_new = (name == "media") & (np.arange(size) >= 20) & (rng.random(size) < _NEW_MEDIA)
        keys[name] = np.append(zipf(weights * ~is_new, rows), zipf(weights, TEST_ROWS))
    hour = np.append(np.linspace(0, HOURS, rows, endpoint=False), HOURS + rng.random(TEST_ROWS))
    traffic = Traffic(rng, sizes, keys, rng.normal(0, 0.8, len(hour)), hour)
    known = traffic.normal("media", 0.4) + traffic.normal("format", 0.3)
    return replace(traffic, x=traffic.x + known)


def _from_simulator(name: str, sizes: dict[str, int], rows: int, seed: int) -> Task:
    """Here the truth also depends on what no calibrator sees, so no loss can come near zero."""
    log = simulate_ad_log(
        2 * rows, media=sizes["media"], formats=sizes["format"], base_rate=BASE_RATE, seed=seed
    )
    both = Rows(log["pctr"], log["click"], {field: log[field] for field in sizes})
    test = replace(both, label=log["true_rate"]).take(slice(rows, None, max(1, rows // TEST_ROWS)))
    return Task(name, seed, both.take(slice(rows)), test)


_TWO_FIELDS = {"media": 250, "format": 8}
#: `SegmentCalibrator` was designed on these worlds, with the seeds below `FIRST_REPORTED_SEED`.
DESIGN_WORLDS = [
    World("no segment bias", lambda t: np.zeros_like(t.x), _TWO_FIELDS, is_biased=False),
    World("field bias", _field_bias, _TWO_FIELDS),
    World("segment-only bias", _segment_bias, _TWO_FIELDS),
    World("heavy tails", _heavy_tails, _TWO_FIELDS),
    World("bent curves", _bent_curves, _TWO_FIELDS),
    World("drift", _drift, _TWO_FIELDS, has_time=True),
]
#: It first met these when its design was fixed.
UNSEEN_WORLDS = [
    World(
        "six fields",
        _six_fields,
        {"media": 100, "format": 6, "device": 5, "region": 30, "browser": 8, "age": 7},
        # Its dense rows hardly merge, which makes LightGBM's search too slow.
        densities=("sparse",),
    ),
    World("cold start", _cold_start, {"media": 1000, "format": 4}),
    World("the library's simulator", None, _TWO_FIELDS),
]
WORLDS = DESIGN_WORLDS + UNSEEN_WORLDS
FIRST_REPORTED_SEED = 100
