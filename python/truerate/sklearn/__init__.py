"""scikit-learn's binary metrics and isotonic regression, computed in Rust.

Import them from here in place of scikit-learn's, or call `patch` to put them inside scikit-learn.
Whatever the kernels do not cover, bad input included, is passed on to scikit-learn itself.
"""

from .._extras import needs_extra

with needs_extra("sklearn"):
    import sklearn  # noqa: F401

from ._calibration import calibration_curve
from ._isotonic import IsotonicRegression, isotonic_regression
from ._metrics import (
    average_precision_score,
    brier_score_loss,
    log_loss,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)
from ._patch import UntestedVersionWarning, patch, patched, unpatch

__all__ = [
    "IsotonicRegression",
    "UntestedVersionWarning",
    "average_precision_score",
    "brier_score_loss",
    "calibration_curve",
    "isotonic_regression",
    "log_loss",
    "patch",
    "patched",
    "precision_recall_curve",
    "roc_auc_score",
    "roc_curve",
    "unpatch",
]
