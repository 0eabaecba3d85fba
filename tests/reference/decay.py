"""Forgetting, by weighing every row afresh from the newest: no landmark, and nothing dropped."""


def remainders(seconds, half_life, sample_weight=None):
    """How much of a row each still is. Rows without weight do not count as the newest."""
    weights = [1] * len(seconds) if sample_weight is None else sample_weight
    newest = max(time for time, weight in zip(seconds, weights, strict=True) if weight > 0)
    return [0.5 ** (max(newest - time, 0) / half_life) for time in seconds]
