"""Serving and tallying with hand-written NumPy tables."""

from collections.abc import Callable
from operator import itemgetter

import numpy as np
from scipy.optimize import isotonic_regression

from benches import fitted
from benches.data import FORMATS, Array, Log, as_strings, string_segments
from benches.rivals import scipy
from benches.run import Run

CELL_BITS = 13


def _curve(score: Array, knots: Array, levels: Array) -> Array:
    return np.interp(np.log(score / (1 - score)), knots, levels)


def _sigmoid_of_negated(values: Array) -> Array:
    """In place. The tables are negated beforehand, which saves a pass."""
    np.exp(values, out=values)
    values += 1
    return np.reciprocal(values, out=values)


def isotonic_predict(log: Log) -> Run:
    knots, levels = scipy.packed_fit(log.training).call()
    knots = knots.astype(np.float64)
    return Run(lambda: np.interp(log.score, knots, levels))


def smooth_predict(log: Log) -> Run:
    knots, levels = fitted.sampled_curve(fitted.smooth_model(log.training).predict, log.training)
    negated = -levels
    return Run(lambda: _sigmoid_of_negated(_curve(log.score, knots, negated)))


def _coder(log: Log, field: str, count: int) -> Callable[[], Array]:
    """Codes for a list of strings, from one dict."""
    names = as_strings(field, np.arange(count)).to_pylist()
    codes = {name: code for code, name in enumerate(names)}
    keys = string_segments(log)[field].to_pylist()
    return lambda: np.fromiter(itemgetter(*keys)(codes), np.intp, len(keys))


def store_predict(log: Log) -> Run:
    """The fields and their cross are summed beforehand into dense tables of offsets and slopes."""
    knots, levels, offsets, slopes = fitted.segment_tables(log.training)
    offsets, slopes, score = -offsets, -slopes, log.score

    def predict(media: Array, formats: Array) -> Array:
        code = media * FORMATS
        code += formats
        values = _curve(score, knots, levels)
        values *= slopes.take(code)
        values += offsets.take(code)
        return _sigmoid_of_negated(values)

    if not log.traits.string_keys:
        return Run(lambda: predict(log.media, log.format))
    media, formats = _coder(log, "media", log.traits.media), _coder(log, "format", FORMATS)
    return Run(lambda: predict(media(), formats()))


def _add_by_bincount(tally: Array, cells: Array, score: Array, clicked: Array) -> None:
    """Counts only the span of cells that the batch touches."""
    first = cells.min()
    cells -= first
    sums = np.bincount(cells), np.bincount(cells, score), np.bincount(cells[clicked])
    for total, part in zip(tally, sums, strict=True):
        total[first : first + len(part)] += part


def _add_at(tally: Array, cells: Array, score: Array, clicked: Array) -> None:
    np.add.at(tally[0], cells, 1.0)
    np.add.at(tally[1], cells, score.astype(np.float64, copy=False))
    np.add.at(tally[2], cells[clicked], 1.0)


def _streaming_fit(log: Log, add: Callable[[Array, Array, Array, Array], None]) -> Run:
    """Rows, summed scores and positives per cell of the float's leading bits."""
    dtype = log.score.dtype
    bits, shift = f"i{dtype.itemsize}", np.finfo(dtype).nmant - CELL_BITS
    tally = np.zeros((3, (np.ones(1, dtype).view(bits)[0] >> shift) + 1))
    batches = [(score, label == 1) for score, label in log.batches()]

    def call() -> Array:
        for score, clicked in batches:
            add(tally, (score.view(bits) >> shift).astype(np.intp, copy=False), score, clicked)
        return tally

    def answer(tally: Array) -> Array:
        rows, scores, positives = tally[:, tally[0] > 0]
        levels = isotonic_regression(positives / rows, weights=rows).x
        return np.interp(log.probes, scores / rows, levels)

    return Run(call, answer)


def bincount_fit(log: Log) -> Run:
    return _streaming_fit(log, _add_by_bincount)


def add_at_fit(log: Log) -> Run:
    return _streaming_fit(log, _add_at)
