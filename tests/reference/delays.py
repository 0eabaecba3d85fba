"""Late conversions. Times are whole seconds, and a conversion that has not come is `None`."""

import math

# The ends of the steps of a delay curve, as shares of the window.
POINTS = [(16 + step) / (16 << octave) for octave in range(24, 0, -1) for step in range(16)]
POINTS.append(1.0)
ZONE_TOPS = [15 / 16, 7 / 8, 3 / 4, 5 / 8, 1 / 2, 3 / 8, 1 / 4, 1 / 8, 1 / 16, 1 / 64, 1 / 256]


def label_window(clicked, converted, now, window, since=-math.inf):
    return {
        "label": [
            int(end is not None and since < end <= min(now, start + window))
            for start, end in zip(clicked, converted, strict=True)
        ],
        "age": [now - start for start in clicked],
        "mature": [start + window <= now for start in clicked],
    }


def _rows(clicked, converted, weights, now, window):
    """Each click's delay or `None`, age and weight. Weights are scaled to count conversions."""
    labels = label_window(clicked, converted, now, window)["label"]
    counted = [weight for weight, label in zip(weights, labels, strict=True) if label]
    unit = sum(weight**2 for weight in counted) / sum(counted)
    return [
        ((end - start) / window if label else None, (now - start) / window, w / unit)
        for start, end, w, label in zip(clicked, converted, weights, labels, strict=True)
    ]


def _step(rows, point):
    """Among conversions up to a point, of clicks that old: the weight in its step, and of all."""
    shown = [(d, w) for d, age, w in rows if d is not None and d <= POINTS[point] <= age]
    return sum(w for d, w in shown if d > POINTS[point - 1]), sum(w for _, w in shown)


def _shares(rows):
    steps = {point: _step(rows, point) for point in range(1, len(POINTS))}
    imagined = 1 / len(POINTS)
    return {p: (new + imagined) / (all + (p + 1) * imagined) for p, (new, all) in steps.items()}


def _curve(shares, power=lambda point: 1):
    curve = [1.0]
    for point in reversed(shares):
        curve.insert(0, curve[0] * (1 - shares[point]) ** power(point))
    return curve


def product_limit(clicked, converted, weights, now, window):
    """The share of conversions by each of `POINTS`, as a chain of ratios of counts."""
    return _curve(_shares(_rows(clicked, converted, weights, now, window)))


def _spread(groups):
    variance = 1.0
    for _ in range(5):
        weights = [(1 + variance * curvature) ** -2 for *_, curvature in groups]
        excess = sum(w * (g[0] ** 2 - g[1]) for w, g in zip(weights, groups, strict=True))
        gain = sum(w * g[2] ** 2 for w, g in zip(weights, groups, strict=True))
        variance = min(100, max(1e-3, excess / gain)) if gain else 1e-3
    return variance


def _gamma_posteriors(counts):
    variance = _spread([(found - due, found, due) for found, due in counts.values()])
    return {k: (1 + variance * found) / (1 + variance * due) for k, (found, due) in counts.items()}


def _by_key(rows, keys):
    converting = {key for key, row in zip(keys, rows, strict=True) if row[0] is not None and row[2]}
    return {k: [row for own, row in zip(keys, rows, strict=True) if own == k] for k in converting}


def segment_product_limits(clicked, converted, weights, now, window, keys):
    """Such a curve for each key that has a conversion, step by step."""
    rows = _rows(clicked, converted, weights, now, window)
    shares, own = _shares(rows), _by_key(rows, keys)
    zone = [sum(value <= top for top in ZONE_TOPS) for value in _curve(shares)]
    zones = [[point for point in shares if zone[point] == z] for z in range(len(ZONE_TOPS) + 1)]

    def count(key, points, factor=1):
        steps = [(_step(own[key], point), shares[point]) for point in points]
        return sum(new for (new, _), _ in steps), factor * sum(all * s for (_, all), s in steps)

    whole = _gamma_posteriors({key: count(key, shares) for key in own})
    parts = {(key, z): count(key, zones[z], whole[key]) for key in own for z in range(len(zones))}
    factors = _gamma_posteriors(parts)

    def power(key, point):
        mates = [shares[mate] for mate in zones[zone[point]]]
        typical = sum(share**2 for share in mates) / sum(mates)
        scaled = min(whole[key] * factors[key, zone[point]] * typical, max(0.999, typical))
        return math.log1p(-scaled) / math.log1p(-typical)

    return {key: _curve(shares, lambda point, key=key: power(key, point)) for key in own}


def _golden_maximum(function, low, high):
    """The place and the value of the greatest value, for a function with one peak."""
    ratio = (math.sqrt(5) - 1) / 2
    points = [(x, function(x)) for x in (high - ratio * (high - low), low + ratio * (high - low))]
    while high - low > 1e-7:
        if points[0][1] > points[1][1]:
            high = points[1][0]
            points = [(x := high - ratio * (high - low), function(x)), points[0]]
        else:
            low = points[0][0]
            points = [points[1], (x := low + ratio * (high - low), function(x))]
    return points[0]


def _profile(rows, log_rate):
    """Chapelle's log likelihood at the best chance of a conversion."""
    rate = math.exp(log_rate)
    known = sum(w * (log_rate - rate * d) for d, _, w in rows if d is not None)
    count = sum(w for d, _, w in rows if d is not None)
    waiting = [(math.expm1(-rate * min(1, a)), w) for d, a, w in rows if d is None and a > 0]

    def at(log_chance):
        chance = math.exp(log_chance)
        return count * log_chance + sum(w * math.log1p(chance * fall) for fall, w in waiting)

    return known + _golden_maximum(at, -15, 0)[1]


def chapelle_rates(clicked, converted, weights, now, window, keys):
    """The rate per window of all rows, under `None`, and of each key, by a search for the peak."""
    rows = _rows(clicked, converted, weights, now, window)
    overall = _golden_maximum(lambda at: _profile(rows, at), -5, 10)[0]
    own, step = _by_key(rows, keys), 1e-2

    def evidence(rows):
        below, here, above = (_profile(rows, overall + move) for move in (-step, 0, step))
        curvature = max(0, (2 * here - below - above) / step**2)
        return (above - below) / (2 * step), curvature, curvature

    variance = _spread([*map(evidence, own.values())])

    def peak(rows):
        return _golden_maximum(
            lambda at: _profile(rows, at) - (at - overall) ** 2 / (2 * variance), -5, 10
        )[0]

    return {None: math.exp(overall)} | {key: math.exp(peak(rows)) for key, rows in own.items()}
