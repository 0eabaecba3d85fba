"""Winner's bias: only the ads that win an auction get labels."""

from typing import Any, NamedTuple

from .. import _native
from .._types import Column, Floats


class PropensityWeights(NamedTuple):
    """What `propensity_weights` gives."""

    weights: Floats
    """A `sample_weight` for each row. They add up to `effective_size`."""
    effective_size: float
    """How many unweighted rows would tell as much: (Σw)² / Σw²."""


def epsilon_greedy_propensity(
    is_greedy: Column, candidates: Column | int, *, epsilon: Column | float, slots: Column | int = 1
) -> Any:
    """Each candidate's chance to be shown, where a share `epsilon` of requests is filled at random.

    `is_greedy` says whether it would win one of the `slots` on merit, whatever happened, and
    `candidates` is how many its request had. Any argument may be one number.

    >>> epsilon_greedy_propensity([True, False], 4, epsilon=0.5).tolist()
    [0.625, 0.125]
    """
    return _native.epsilon_greedy_propensity(is_greedy, candidates, epsilon, slots)


def propensity_weights(
    propensity: Column, *, target: Column | float = 1.0, clip: float | None = None
) -> PropensityWeights:
    """Self-normalised inverse-propensity weights, for rows that were shown with these chances.

    A row weighs `target` / `propensity`, where `target` is its chance under the policy of interest;
    by default, all candidates count alike. `clip` is the most that a row may weigh, which trades
    noise for bias. The weights are then scaled to add up to their effective size, so even a
    calibrator that reads them as counts finds no more evidence than there is.

    >>> weights, size = propensity_weights([0.5, 0.5, 0.01], clip=4)
    >>> weights.round(3).tolist(), round(size, 3)
    ([0.667, 0.667, 1.333], 2.667)
    """
    return PropensityWeights(*_native.propensity_weights(propensity, target, clip))
