"""Measure, calibrate and serve predicted click and conversion rates."""

from importlib import import_module
from types import ModuleType

from ._native import __version__
from .bayes_sir import BayesSIR
from .calibrator import load
from .curves import ILPS, SIR, Beta, Platt, PriorCorrection
from .errors import (
    ConvergenceWarning,
    MissingGroupWarning,
    ModelFileError,
    NotFittedError,
    UndefinedMetricWarning,
)
from .isotonic import Isotonic, StreamingIsotonic, pava
from .metrics import (
    auc,
    auc_by_group,
    brier,
    ece,
    gauc,
    log_loss,
    normalized_entropy,
    pcoc,
    reliability,
)
from .model import Model
from .per_segment import PerSegment
from .pooled import SegmentCalibrator, SmoothIsotonic
from .report import Report, evaluate
from .store import CalibratorStore
from .table import Table
from .threads import get_num_threads, set_num_threads

__all__ = [
    "ILPS",
    "SIR",
    "BayesSIR",
    "Beta",
    "CalibratorStore",
    "ConvergenceWarning",
    "Isotonic",
    "MissingGroupWarning",
    "Model",
    "ModelFileError",
    "NotFittedError",
    "PerSegment",
    "Platt",
    "PriorCorrection",
    "Report",
    "SegmentCalibrator",
    "SmoothIsotonic",
    "StreamingIsotonic",
    "Table",
    "UndefinedMetricWarning",
    "__version__",
    "auc",
    "auc_by_group",
    "brier",
    "ece",
    "evaluate",
    "gauc",
    "get_num_threads",
    "load",
    "log_loss",
    "normalized_entropy",
    "pava",
    "pcoc",
    "reliability",
    "set_num_threads",
]


def __getattr__(name: str) -> ModuleType:
    """The simulator loads when it is first used."""
    if name == "datasets":
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
