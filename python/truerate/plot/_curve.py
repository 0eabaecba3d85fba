"""What a calibrator makes of each score."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .. import _native
from .._types import Column, Floats
from ..calibrator import Calibrator
from ..model import Model
from ..report import Report
from ..store import CalibratorStore
from ._axes import LOW_RATE, Range, add_legend, axes_or_new, draw_diagonal, set_axis
from ._segments import key_columns
from ._text import name_of

Fitted = Calibrator | Model | CalibratorStore

_POINTS = 400
_USUAL_SCORES = (1e-4, 0.5)
_WORST_SEGMENTS = 5
_MOST_LINES = 40


def curve(
    calibrator: Fitted | Mapping[Any, Fitted],
    y_score: Column | None = None,
    *,
    segments: Sequence[Any] | Report | None = None,
    log: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The calibrated rate against the raw score, over the range of `y_score` or from 0.01% to 50%.

    `calibrator` is a fitted calibrator, a model, a store, or a mapping of names to those. One with
    segments gets a line for each of `segments`: keys as `predict_one` takes them, or a `Report`,
    for its five worst. By default the axes are logarithmic when the median score is under 10%.
    """
    named = calibrator if isinstance(calibrator, Mapping) else {"Calibrated": calibrator}
    scores, log = _scores(y_score, log)
    lines = []
    for name, fitted in named.items():
        model = _model(fitted)
        for key in _keys(model, segments):
            parts = [name, *key] if named is calibrator or not key else key
            fields = dict(zip(model.fields, key, strict=True))
            lines.append((name_of(parts), model.predict(scores, fields)))
    if not 0 < len(lines) <= _MOST_LINES:
        raise ValueError(f"a chart holds from 1 to {_MOST_LINES} curves; got {len(lines)}")

    rates = [rate for _, rate in lines]
    are_scores_rates, are_rates = (
        not ((x < 0) | (x > 1)).any() for x in (scores, np.hstack(rates))
    )
    x = Range(scores[0], scores[-1], log)
    y = Range.around([*rates, scores] if are_scores_rates else rates, log=log and are_rates)
    ax = axes_or_new(ax)
    set_axis(ax, "x", x, "Raw score", percent=are_scores_rates)
    set_axis(ax, "y", y, "Calibrated rate", percent=are_rates)
    entries: list[tuple[Any, str]] = [
        (ax.plot(scores, rate, linewidth=1.6)[0], name) for name, rate in lines
    ]
    if are_scores_rates:
        entries.append((draw_diagonal(ax, x), "No change"))
    add_legend(ax, entries, loc="upper left")
    return ax


def _model(fitted: object) -> Model:
    if isinstance(fitted, Model):
        return fitted
    if isinstance(fitted, CalibratorStore):
        return fitted.snapshot()
    if isinstance(fitted, Calibrator):
        return fitted.model_
    raise TypeError(f"calibrator must be a calibrator or a Model; got {type(fitted).__name__}")


def _scores(y_score: Column | None, log: bool | None) -> tuple[Floats, bool]:
    """Where to draw the curve, and whether on log axes."""
    given = _native.read_scores(_USUAL_SCORES if y_score is None else y_score)
    if not (given.size and given.min() < given.max()):
        raise ValueError("y_score is empty, or its scores are all equal")
    if log is None:
        log = y_score is None or bool(given.min() >= 0 and np.median(given) < LOW_RATE)
    if not log:
        return np.linspace(given.min(), given.max(), _POINTS), False
    if given.max() <= 0:
        raise ValueError("y_score must hold scores above 0 for log axes")
    low = max(given[given > 0].min(), given.max() * 1e-8)
    return np.geomspace(min(low, given.max() / 1.01), given.max(), _POINTS), True


def _keys(model: Model, segments: Sequence[Any] | Report | None) -> list[Sequence[Any]]:
    """The segments to draw, each as its keys in the order of the model's fields."""
    if not model.fields:
        return [()]
    if isinstance(segments, Report):
        columns = [segments.segments[name][:_WORST_SEGMENTS] for name in key_columns(segments)]
        fields = segments.fields["field"]
        segments = [dict(zip(fields, key, strict=True)) for key in zip(*columns, strict=True)]
    if not isinstance(segments, list | tuple | range | np.ndarray):
        raise TypeError(
            f"segments must be a list of keys for the fields {model.fields}, or a Report; "
            f"got {type(segments).__name__}"
        )
    keys: list[Sequence[Any]] = []
    for key in segments:
        # This refuses a key that does not suit the fields.
        model.predict_one(0.5, key)
        if isinstance(key, Mapping):
            key = tuple(key[field] for field in model.fields)
        keys.append(key if isinstance(key, tuple | list) else (key,))
    return keys
