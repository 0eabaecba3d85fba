"""Removing the bias of labels, which a calibrator would otherwise learn.

Late conversions and position both end in an `exposure` for each row, which the metrics and the
recommended calibrators take. The auction's choice of winners ends in a `sample_weight`.
"""

from .delay import DelayCurve, label_window
from .position import PositionBias, examined
from .propensity import PropensityWeights, epsilon_greedy_propensity, propensity_weights
from .stream import fake_negative_correction, fake_negative_weights, pccem_labels

__all__ = [
    "DelayCurve",
    "PositionBias",
    "PropensityWeights",
    "epsilon_greedy_propensity",
    "examined",
    "fake_negative_correction",
    "fake_negative_weights",
    "label_window",
    "pccem_labels",
    "propensity_weights",
]
