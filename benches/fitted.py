"""The fitted models that the predict jobs serve, and lookup tables that imitate them."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

import truerate as tr
from benches.data import Array, Log, every_segment, string_segments

#: The score at which `predict_one` is called.
ONE_SCORE = 0.03


@lru_cache(maxsize=1)
def smooth_model(training: Log) -> Any:
    return tr.SmoothIsotonic().fit(training.score, training.label)


@lru_cache(maxsize=2)
def segment_model(training: Log, string_keys: bool = False) -> Any:
    segments = string_segments(training) if string_keys else training.segments
    return tr.SegmentCalibrator().fit(training.score, training.label, segments=segments).model_


def sampled_curve(predict: Callable[[Array], Array], training: Log) -> tuple[Array, Array]:
    """Knots in logit space, about as many as a smooth curve has: the cube root of the positives."""
    ends = logit(np.array([training.score.min(), training.score.max()], dtype=np.float64))
    knots = np.linspace(*ends, round(float(training.label.sum()) ** (1 / 3)))
    return knots, logit(predict(expit(knots)))


def predict_every_segment(training: Log, score: float) -> Array:
    segments = every_segment(training.traits.media)
    return segment_model(training).predict(np.full(len(segments["media"]), score), segments)


def segment_tables(training: Log) -> tuple[Array, Array, Array, Array]:
    """The first segment's curve, and the offset and slope that carry it to each segment."""
    first = partial(segment_model(training).predict, segments={"media": 0, "format": 0})
    low, high = (logit(predict_every_segment(training, score)) for score in (0.01, 0.2))
    slopes = (high - low) / (high[0] - low[0])
    return *sampled_curve(first, training), low - slopes * low[0], slopes
