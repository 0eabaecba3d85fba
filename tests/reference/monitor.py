"""A monitor's first alert on one series, with the statistic as a sum over every possible start."""

import math

DRIFTS = {0.04: 0.05, 0.12: 0.1, 0.3: 0.7, 0.9: 0.15}


def _log_chance(observed, mean, dispersion):
    """Of a negative binomial count."""
    shape = 1 / dispersion
    ways = math.lgamma(observed + shape) - math.lgamma(shape) - math.lgamma(observed + 1)
    return ways - shape * math.log1p(mean / shape) + observed * math.log(mean / (mean + shape))


def _dispersions(periods):
    """The dispersion that each period is allowed, from the pairs of periods before it."""
    own, pool, allowed = [], [(0.04, 1.0)], []

    def sums(estimates, memory):
        aged = [(x, w * memory**age) for age, (x, w) in enumerate(reversed(estimates))]
        return sum(x * w for x, w in aged), sum(w for _, w in aged)

    for (was, expected), (now, predicted) in zip([(0, 0), *periods], periods, strict=False):
        total, weight = sums(pool, 0.97)
        pooled = max(0, total / (weight + 0.1))
        total, weight = sums(own, 0.99)
        prior = (pooled + 0.002) ** -2
        mean = max(0, (total + prior * pooled) / (weight + prior))
        cautious = mean + 0.5 / math.sqrt(weight + prior)
        allowed.append(cautious * (1 + 2 * min(cautious, 1)))

        both, share = was + now, predicted / (expected + predicted)
        gain, estimate, weight = 2 * (both - 1) * share * (1 - share), 0, 0
        if gain > 0:
            usual = 1 + allowed[-1] * gain
            square = (now - both * share) ** 2 / (both * share * (1 - share))
            estimate, weight = (min(square, 16 * usual) - 1) / gain, (gain / usual) ** 2 / 2
        own.append((estimate, weight))
        pool.append((estimate, weight / (weight + (pooled + 0.04) ** -2)))
    return allowed


def first_alert(periods, tolerance, budget):
    """Its period and direction, and the period in which the drift began; or `None`.

    `periods` are pairs of observed and predicted positives, and `budget` is for each.
    """
    dispersions = _dispersions(periods)
    for end in range(len(periods)):
        for direction, sign, edge in [("over", -1, 1 + tolerance), ("under", 1, 1 - tolerance)]:
            terms = {}
            for drift, share in DRIFTS.items():
                gains = [
                    _log_chance(observed, predicted / edge * math.exp(sign * drift), dispersion)
                    - _log_chance(observed, predicted / edge, dispersion)
                    for (observed, predicted), dispersion in zip(periods, dispersions, strict=True)
                ]
                starts = range(end + 1)
                terms[drift] = [share * math.exp(sum(gains[s : end + 1])) for s in starts]
            if budget / 2 * sum(map(sum, terms.values())) >= 1:
                leading = max(terms.values(), key=sum)
                return end, direction, leading.index(max(leading))
    return None
