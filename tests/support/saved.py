"""A small example of each kind of thing that is saved, and how each is used.

tests/data/format-1 has a file of each, and the fuzzers start from them.
"""

import random
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import NamedTuple

import numpy as np

import truerate as tr
from truerate.bias import DelayCurve, PositionBias
from truerate.calibrator import Mergeable

START, HOUR = 1_700_006_400, 3600
HOURS = 8
KEYS = {
    "media": ("news", "新闻", "a name of more than sixteen bytes", None),
    "format": (-1, 2**40),
    "app": (b"\xff", b""),
    "paid": (True, False),
    "day": (datetime(1969, 12, 31), datetime(2024, 2, 29)),
    "launch": (datetime(2024, 2, 29, tzinfo=UTC), None),
    "unset": (None,),
}
TWO = ("media", "format")


@cache
def batch(number, rows=96):
    """Batch 1 has later times and no lower scores than batch 0, in which news falls half-way.

    The tests of old files need these very rows, and Python promises never to change `random()`.
    """
    draw = random.Random(number).random

    def uniform():
        return np.array([draw() for _ in range(rows)])

    log = {name: [keys[int(len(keys) * u)] for u in uniform()] for name, keys in KEYS.items()}
    hours = HOURS * (number + np.arange(rows) / rows)
    score = (np.sort(uniform()) + 0.1).round(1) / 1.6
    score = 0.7 + score / 3 if number else score
    has_stopped = (np.array(log["media"]) == "news") & (hours > HOURS / 2)
    rate = score * np.where(has_stopped, 0.1, 1)
    click, time = uniform() < rate, START + HOUR * hours
    return log | {
        "score": score,
        "base": uniform().round(1),
        "click": click,
        "weight": 0.5 + uniform().round(1),
        "exposure": 1 - uniform().round(1) / 4,
        "clicks": (500 * rate).round(),
        "impressions": np.full(rows, 500),
        "time": time,
        "converted": np.where(click, time + HOUR * uniform() ** 2, np.nan),
        "user": (8 * uniform()).astype(int),
        "session": np.arange(rows) // 3,
        "position": np.arange(rows) % 3,
    }


def feed(thing, log, fields):
    """Add the rows to `thing`, or fit them if it cannot add."""
    segments = {name: log[name] for name in fields} or None
    if isinstance(thing, tr.Evaluator):
        thing.update(log)
    elif isinstance(thing, tr.Monitor):
        counts = {"impressions": log["impressions"], "time": log["time"], "segments": segments}
        thing.update(log["clicks"], log["score"], **counts)
    elif isinstance(thing, DelayCurve):
        thing.fit(log["time"], log["converted"], now=log["time"][-1] + HOUR, segments=segments)
    elif isinstance(thing, PositionBias):
        sessions = log["session"] if thing.method == "cascade" else None
        thing.fit(log["click"], log["position"], segments, sessions=sessions)
    else:
        options = {"segments": segments} if fields else {}
        options |= {"time": log["time"]} if getattr(thing, "half_life", None) else {}
        options |= {"source": "ctr-v7"} if isinstance(thing, tr.SmoothIsotonic) else {}
        fit = thing.partial_fit if isinstance(thing, Mergeable) else thing.fit
        fit(log["score"], log["click"], log["weight"], **options)
    return thing


SCORES = np.array([0, 1e-300, 1e-4, 0.03, 0.1, 0.25, 0.3, 0.41, 0.5, 0.62, 0.9, 1])
# The last key of each field is one that no fit has seen.
UNSEEN = {"media": "unseen", "format": 3, "app": b"unseen"}
PROBE = {name: [*batch(9)[name][: len(SCORES) - 1], UNSEEN.get(name)] for name in KEYS}
AGES = (SCORES * 2 * HOUR * 1000).astype("timedelta64[ms]")


def results(thing):
    """What `thing` predicts or reports, as lists of numbers by name."""
    if isinstance(thing, tr.Evaluator):
        report = thing.report()
        found = report.overall | {"segments": np.sort(report.segments["pcoc"])}
    elif isinstance(thing, tr.Monitor):
        alerts = [(a.predicted, a.observed, a.since.timestamp()) for a in thing.active]
        found = {"alerts": alerts, "recent": thing.recent()["pcoc"], "rows": thing.rows_seen}
    elif isinstance(thing, DelayCurve):
        found = {"exposure": thing.exposure(AGES, PROBE)}
    elif isinstance(thing, PositionBias):
        items = {f"items.{k}": v for k, v in thing.items_.items() if k not in KEYS}
        found = {**thing.positions_, **items, "of_positions": thing.exposure([2, 0, 1])}
    elif isinstance(thing, tr.Model) or hasattr(thing, "steps_"):
        found = {"rates": thing.predict(SCORES, PROBE)}
    else:
        found = results(thing.model_) | {"rows": thing.rows_seen}
    return {name: np.ravel(values).astype(float).tolist() for name, values in found.items()}


class Kind(NamedTuple):
    new: Callable
    fields: tuple[str, ...] = ()

    def fitted(self):
        return feed(self.new(), batch(0), self.fields)

    def carry_on(self, thing):
        return feed(thing, batch(1), self.fields)


def per_segment(inner):
    return Kind(lambda: tr.PerSegment(inner(), min_positives=2), TWO)


def evaluator(**options):
    return Kind(partial(tr.Evaluator, label="click", score="score", **options))


FORGETTING = {"half_life": timedelta(hours=24), "fast_half_life": "3h"}
CALIBRATORS = {
    "isotonic": Kind(tr.Isotonic),
    "isotonic-falling": Kind(partial(tr.Isotonic, increasing=False, out_of_bounds="nan")),
    "streaming": Kind(tr.StreamingIsotonic),
    "streaming-forgetting": Kind(partial(tr.StreamingIsotonic, half_life="24h")),
    "presorted": Kind(partial(tr.StreamingIsotonic, presorted=True)),
    "smooth": Kind(tr.SmoothIsotonic),
    "segments": Kind(tr.SegmentCalibrator, TWO),
    "segments-forgetting": Kind(partial(tr.SegmentCalibrator, **FORGETTING), ("media",)),
    "segments-every-key": Kind(partial(tr.SegmentCalibrator, crosses=[TWO]), tuple(KEYS)),
    "bayes-sir": Kind(tr.BayesSIR, ("media",)),
    "bayes-sir-forgetting": Kind(partial(tr.BayesSIR, **FORGETTING), TWO),
    "platt": Kind(tr.Platt),
    "platt-score": Kind(partial(tr.Platt, input="score")),
    "beta": Kind(tr.Beta),
    "prior-correction": Kind(tr.PriorCorrection),
    "sir": Kind(partial(tr.SIR, bin_size=10)),
    "ilps": Kind(tr.ILPS),
    "per-segment-isotonic": per_segment(tr.Isotonic),
    "per-segment-platt": per_segment(tr.Platt),
    "per-segment-smooth": per_segment(tr.SmoothIsotonic),
}
OTHERS = {
    "monitor": Kind(tr.Monitor, TWO),
    "monitor-whole-log": Kind(tr.Monitor),
    "delay-curve": Kind(partial(DelayCurve, window="2h"), ("media",)),
    "delay-curve-exponential": Kind(partial(DelayCurve, window="2h", method="exponential"), TWO),
    "position-bias": Kind(PositionBias, TWO),
    "position-bias-cascade": Kind(partial(PositionBias, method="cascade")),
}
EVERY_COLUMN = {"weight": "weight", "exposure": "exposure", "base_score": "base", "segments": TWO}
EVALUATORS = {
    "evaluator": evaluator(**EVERY_COLUMN),
    "evaluator-sampled": evaluator(log_negative_rate=0.5, train_negative_rate=0.5),
    "evaluator-rows": evaluator(**EVERY_COLUMN, group="user", keep_rows=True),
}
KINDS = CALIBRATORS | OTHERS | EVALUATORS
