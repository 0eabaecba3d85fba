"""The oracle: slow, exact definitions that use the standard library alone.

Each function takes lists of valid input, and uses a different algorithm from the kernel that it
checks. An undefined figure is NaN. Tables are dicts of lists.
"""

from .bayes_sir import shrunken_rates
from .bins import bin_edges, ece, reliability
from .curves import ilps_knots, ilps_loss, negative_rate, platt, sir
from .decay import remainders
from .diagnostics import (
    brownian_range_exceeds,
    cal_n,
    decompose,
    ecce,
    ece_noise_floor,
    field_ece,
    field_rce,
    gc_n,
)
from .errors import delong_variance, exact_auc, sandwich_variance
from .exposure import exposed_figures
from .isotonic import isotonic, pava
from .means import brier, log_loss, normalized_entropy, pcoc
from .ranking import auc, auc_by_group, gauc

__all__ = [
    "auc",
    "auc_by_group",
    "bin_edges",
    "brier",
    "brownian_range_exceeds",
    "cal_n",
    "decompose",
    "delong_variance",
    "ecce",
    "ece",
    "ece_noise_floor",
    "exact_auc",
    "exposed_figures",
    "field_ece",
    "field_rce",
    "gauc",
    "gc_n",
    "ilps_knots",
    "ilps_loss",
    "isotonic",
    "log_loss",
    "negative_rate",
    "normalized_entropy",
    "pava",
    "pcoc",
    "platt",
    "reliability",
    "remainders",
    "sandwich_variance",
    "shrunken_rates",
    "sir",
]
