"""The jobs for `BayesSIR` and for fits that forget, with their adapters."""

from functools import partial

import numpy as np
from scipy.optimize import isotonic_regression
from sklearn.isotonic import IsotonicRegression

import truerate as tr
from benches import checks
from benches.data import FORMATS, Array, Log, Traits
from benches.job import SKLEARN, Job
from benches.run import Run

HALF_LIFE_HOURS = 6
BINS = 6
#: The bits of a score's mantissa that the NumPy rivals keep: for segments, and for one curve.
COARSE_BITS, FINE_BITS = 3, 13


def _holdout(model: tr.Model, log: Log) -> Array:
    return model.predict(log.holdout.score, log.holdout.segments)


def bayes_sir_fit(log: Log, forgets: bool = False) -> Run:
    calibrator = tr.BayesSIR(half_life=f"{HALF_LIFE_HOURS}h" if forgets else None)
    time = log.time if forgets else None
    fit = partial(calibrator.fit, log.score, log.label, segments=log.segments, time=time)
    return Run(lambda: fit().model_, partial(_holdout, log=log))


def streaming_fit(log: Log) -> Run:
    stream = tr.StreamingIsotonic(half_life=f"{HALF_LIFE_HOURS}h")
    fit = partial(stream.fit, log.score, log.label, time=log.time)
    return Run(lambda: fit().model_, lambda model: model.predict(log.probes))


def _decayed(time: Array) -> Array:
    ticks = time.view(np.int64)
    weight = (ticks - ticks.max()) * (1 / (HALF_LIFE_HOURS * 3600e6))
    return np.exp2(weight, out=weight)


def _cells(score: Array, bits: int) -> Array:
    shift = np.finfo(score.dtype).nmant - bits
    return (score.view(f"i{score.itemsize}") >> shift).astype(np.intp, copy=False)


def sklearn_fit(log: Log, forgets: bool = False) -> Run:
    """One curve for all segments, which is as near as scikit-learn comes."""

    def fit() -> IsotonicRegression:
        weight = _decayed(log.time) if forgets else None
        return IsotonicRegression(out_of_bounds="clip").fit(log.score, log.label, weight)

    if not log.traits.media:
        return Run(fit, lambda model: model.predict(log.probes))
    return Run(fit, lambda model: model.predict(log.holdout.score).clip(1e-6, 1 - 1e-6))


def numpy_streaming_fit(log: Log) -> Run:
    clicked = log.label == 1

    def fit() -> tuple[Array, Array]:
        weight, cells = _decayed(log.time), _cells(log.score, FINE_BITS)
        cells -= cells.min()
        rows, scores = np.bincount(cells, weight), np.bincount(cells, weight * log.score)
        hits, used = np.bincount(cells[clicked], weight[clicked], len(rows)), rows > 0
        rows, scores, hits = rows[used], scores[used], hits[used]
        return scores / rows, isotonic_regression(hits / rows, weights=rows).x

    return Run(fit, lambda curve: np.interp(log.probes, *curve))


def _posterior(rows: Array, hits: Array) -> tuple[Array, Array]:
    """Rates and their weights by segment and bin, under priors fitted by weighted moments."""
    mean, variance = (hits.sum(0) + 0.5) / (rows.sum(0) + 1), np.full(BINS, 0.1)
    for _ in range(5):
        expected = rows * mean
        weight = (1 + variance * expected) ** -2
        excess = (weight * ((hits - expected) ** 2 - hits)).sum(0)
        variance = (excess / ((weight * expected**2).sum(0) + 1e-9)).clip(1e-6, 4)
    strength = 1 / (variance * mean)
    return (hits + strength * mean) / (rows + strength), rows + strength


def numpy_bayes_sir_fit(log: Log, forgets: bool = False) -> Run:
    """A fixed number of bins, found through the float's leading bits, and dense integer keys."""
    clicked, size = log.label == 1, log.traits.media * FORMATS * BINS

    def fit() -> tuple[Array, Array]:
        sample = np.sort(log.score[:: max(log.rows // 4096, 1)])
        mass = sample.cumsum()
        marks = sample[mass.searchsorted(np.arange(1, 2 * BINS) * (mass[-1] / 2 / BINS))]
        cells = np.arange(_cells(np.ones(1, sample.dtype), COARSE_BITS)[0] + 1)
        bin_of = _cells(marks[1::2].copy(), COARSE_BITS).searchsorted(cells)
        places = log.media * FORMATS
        places += log.format
        places *= BINS
        places += bin_of.take(_cells(log.score, COARSE_BITS))
        weight = _decayed(log.time) if forgets else None
        rows = np.bincount(places, weight, size)
        hits = np.bincount(places[clicked], None if weight is None else weight[clicked], size)
        rates, weights = _posterior(rows.reshape(-1, BINS), hits.reshape(-1, BINS))
        # Lifting each segment above the last lets one call pool them all.
        lift = np.arange(len(rates))[:, None]
        pooled = isotonic_regression((rates + lift).ravel(), weights=weights.ravel()).x
        return marks[::2], pooled.reshape(-1, BINS) - lift

    def answer(fitted: tuple[Array, Array]) -> Array:
        (knots, rates), holdout = fitted, log.holdout
        place = np.interp(holdout.score, knots, np.arange(BINS))
        place += (holdout.media * FORMATS + holdout.format) * BINS
        tail = np.minimum(holdout.score / knots[0], 1)
        return tail * np.interp(place, np.arange(size), rates.ravel())

    return Run(fit, answer)


def _bayes_sir_job(name: str, forgets: bool) -> Job:
    rivals = {"numpy": numpy_bayes_sir_fit, SKLEARN: sklearn_fit}
    return Job(
        name,
        partial(bayes_sir_fit, forgets=forgets),
        {rival: partial(adapter, forgets=forgets) for rival, adapter in rivals.items()},
        {SKLEARN: 10},
        Traits(media=250),
        reads=("label", "score", "media", "format", *(["time"] if forgets else [])),
        check=checks.as_good,
        tolerance=5e-2,  # scikit-learn's one curve cannot correct the segments
    )


JOBS = [
    _bayes_sir_job("BayesSIR.fit", forgets=False),
    _bayes_sir_job("BayesSIR.fit_half_life", forgets=True),
    Job(
        "StreamingIsotonic.fit_half_life",
        streaming_fit,
        {"numpy": numpy_streaming_fit, SKLEARN: partial(sklearn_fit, forgets=True)},
        {SKLEARN: 10},
        reads=("label", "score", "time"),
        tolerance=2e-2,
    ),
]
