"""The debiasing estimators, auctions and monitor in vectorised NumPy, for dense integer keys."""

import numpy as np
from scipy.optimize import minimize

from benches.data import Array

POINTS = 385
STEP_BITS = 48
FIRST = np.float64(2.0**-24)


def label_window(
    clicked: Array, converted: Array, *, now: Array, window: Array
) -> dict[str, Array]:
    age, delay = (now - clicked).view(np.int64), converted - clicked
    limit = window.astype(np.int64)
    label = delay <= np.minimum(age, limit).view(delay.dtype)
    return {"label": label.view(np.int8), "age": age, "mature": age >= limit}


def _conversions(clicked: Array, converted: Array, now: Array, window: Array) -> tuple[Array, ...]:
    """The rows that have converted, and their delays and ages as shares of the window."""
    rows = np.flatnonzero(~np.isnat(converted))
    start, length = clicked.view(np.int64)[rows], window.astype(np.int64)
    delay = (converted.view(np.int64)[rows] - start) / length
    age = ((now.astype(np.int64) - start) / length).clip(max=1)
    counts = delay <= age
    return rows[counts], delay[counts], age[counts]


def _offsets(shares: Array) -> Array:
    return shares.clip(FIRST, 1).view(np.int64) - FIRST.view(np.int64)


def product_limit(
    clicked: Array, converted: Array, *, now: Array, window: Array, probes: Array
) -> Array:
    _, delay, age = _conversions(clicked, converted, now, window)
    first, last = -(-_offsets(delay) >> STEP_BITS), _offsets(age) >> STEP_BITS
    arrivals, exits = (np.bincount(ends[first <= last], minlength=POINTS) for ends in (first, last))
    at_risk = (exits - arrivals)[::-1].cumsum()[::-1] + arrivals
    shares = (arrivals + 1 / POINTS) / (at_risk + np.arange(1, POINTS + 1) / POINTS)
    curve = np.append((1 - shares[:0:-1]).cumprod()[::-1], 1)
    return np.interp(_offsets(probes / window) / 2.0**STEP_BITS, np.arange(POINTS), curve)


def chapelle(
    clicked: Array, converted: Array, *, now: Array, window: Array, probes: Array
) -> Array:
    """Waiting clicks are counted in 4,096 steps of age, and the likelihood goes to an optimiser."""
    rows, delay, age = _conversions(clicked, converted, now, window)
    length, steps = int(window.astype(np.int64)), 4096
    ages = ((now.astype(np.int64) - clicked.view(np.int64)) * (steps / length)).astype(np.intp)
    waiting = np.bincount(ages.clip(0, steps, out=ages), minlength=steps + 1)
    waiting -= np.bincount(ages[rows], minlength=steps + 1)
    middles, count, total = (
        (np.arange(steps + 1) + 0.5).clip(max=steps) / steps,
        len(age),
        delay.sum(),
    )
    waiting, middles = waiting[waiting > 0], middles[waiting > 0]

    def loss(logs: Array) -> tuple[float, Array]:
        chance, rate = np.exp(logs)
        late = np.exp(-rate * middles)
        none = 1 - chance + chance * late
        value = count * logs.sum() - rate * total + waiting @ np.log(none)
        slopes = [chance * (waiting @ ((1 - late) / none)), rate * total]
        slopes[1] += rate * chance * (waiting @ (middles * late / none))
        return -value / count, np.array(slopes) / count - 1

    start, bounds = np.log([count / len(clicked), count / total]), [(None, -1e-9), (None, None)]
    rate = np.exp(minimize(loss, start, jac=True, bounds=bounds, tol=1e-12).x[1])
    return np.expm1(-rate * (probes / window)) / np.expm1(-rate)


def _tables(clicks: Array, positions: Array, items: Array) -> tuple[Array, Array]:
    width = positions.max() + 1
    cells = items * width
    cells += positions
    size = (items.max() + 1) * width
    shown, clicked = (
        np.bincount(cells, minlength=size),
        np.bincount(cells[clicks == 1], minlength=size),
    )
    return shown.reshape(-1, width).astype(float), clicked.reshape(-1, width)


def _em(shown: Array, clicks: Array) -> Array:
    by_stratum, by_position = clicks.sum(axis=1), clicks.sum(axis=0)
    shown, by_stratum = shown[by_stratum > 0], by_stratum[by_stratum > 0]
    exposure = np.ones(shown.shape[1])
    for _ in range(10_000):
        before, exposure = exposure, by_position / (by_stratum / (shown @ exposure) @ shown)
        exposure /= exposure[0]
        if np.abs(exposure - before).max() < 1e-8:
            break
    return exposure


def position_em(clicks: Array, positions: Array, items: Array) -> Array:
    return _em(*_tables(clicks, positions, items))


def harvest(clicks: Array, positions: Array, items: Array) -> Array:
    shown, clicked = _tables(clicks, positions, items)
    rates = (clicked / shown.clip(1)).T @ (shown > 0)
    first, second = np.triu_indices(len(rates), 1)
    at_first, at_second = np.eye(len(rates))[first], np.eye(len(rates))[second]
    pairs = at_first * rates[first, second, None] + at_second * rates[second, first, None]
    return _em(at_first + at_second, pairs)


def randomized(clicks: Array, positions: Array) -> Array:
    shown = np.bincount(positions)
    rates = np.bincount(positions[clicks.view(bool)], minlength=len(shown)) / shown
    return rates / rates[0]


def examined(clicks: Array, positions: Array, sessions: Array) -> Array:
    clicked = np.flatnonzero(clicks.view(bool))
    stops = np.full(sessions.max() + 1, np.iinfo(np.int16).max, np.int16)
    np.minimum.at(stops, sessions[clicked], positions[clicked].astype(np.int16))
    return positions <= stops.take(sessions)


def cascade(clicks: Array, positions: Array, sessions: Array) -> Array:
    cells = positions * 2
    cells += examined(clicks, positions, sessions)
    counts = np.bincount(cells)
    unseen, seen = np.append(counts, [0] * (len(counts) % 2)).reshape(-1, 2).T
    return seen / (seen + unseen)


def expected_labels(label: Array, score: Array, exposure: Array) -> Array:
    late = score * (1 - exposure)
    late /= late + (1 - score)
    return np.maximum(late, label, out=late)


def epsilon_greedy(is_greedy: Array, candidates: Array, *, epsilon: float, slots: int) -> Array:
    chances = np.minimum(epsilon * slots / candidates, epsilon)
    chances += (1 - epsilon) * is_greedy
    return chances


def propensity_weights(propensity: Array, *, clip: float) -> Array:
    weights = np.divide(1, propensity, dtype=np.float64)
    np.minimum(weights, clip, out=weights)
    weights *= weights.sum() / (weights @ weights)
    return weights


def auction(ecpm: Array, request: Array, *, slots: int) -> Array:
    order = np.lexsort((-ecpm, request))
    ranked, starts = ecpm[order], np.append(True, np.diff(request[order]) != 0)
    rows = np.arange(len(order))
    won = rows - np.maximum.accumulate(rows * starts) < slots
    price = np.zeros(len(order))
    price[order[won]] = np.append(ranked[1:] * ~starts[1:], 0)[won]
    return price


def replay(label: Array, score: Array, price: Array, *, bid: float) -> dict[str, float]:
    won = score * (1000 * bid) >= price
    share = won.astype(score.dtype)
    return {
        "impressions": np.count_nonzero(won),
        "clicks": np.count_nonzero(won & label.view(bool)),
        "expected_clicks": share @ score,
        "total_price": share @ price,
    }


class Monitor:
    """Shiryaev-Roberts on a grid of two fields, with a fixed dispersion and no alert's details."""

    RATIOS = np.exp([-0.9, -0.3, -0.12, -0.04, 0.04, 0.12, 0.3, 0.9])[:, None]

    def __init__(self, media: int, formats: int) -> None:
        self.shape, self.sums = (
            (media, formats),
            np.zeros((8, 1 + media + formats + media * formats)),
        )

    def _series(self, sums: Array) -> Array:
        grid = sums.reshape(self.shape)
        return np.concatenate([[grid.sum()], grid.sum(axis=1), grid.sum(axis=0), sums])

    def update(self, label: Array, score: Array, media: Array, ad_format: Array) -> float:
        cells, size = media * self.shape[1], self.shape[0] * self.shape[1]
        cells += ad_format
        predicted = self._series(np.bincount(cells, score, size))
        observed = self._series(np.bincount(cells[label == 1], minlength=size))
        growth = np.log((100 + self.RATIOS * predicted) / (100 + predicted))
        evidence = observed * np.log(self.RATIOS) - (observed + 100) * growth
        self.sums = (self.sums + predicted * (1e-4 / predicted[0])) * np.exp(evidence.clip(max=50))
        self.sums[:, self.sums.sum(axis=0) >= 1] = 0
        return predicted[0] / observed[0]
