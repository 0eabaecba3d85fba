"""Measure, calibrate and serve predicted click and conversion rates."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._native import __version__
from .bayes_sir import BayesSIR
from .calibrator import load
from .curves import ILPS, SIR, Beta, Platt, PriorCorrection
from .errors import (
    ConvergenceWarning,
    ExperimentWarning,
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
from .store import CalibratorStore
from .table import Table
from .threads import get_num_threads, set_num_threads

if TYPE_CHECKING:
    from .comparison import Comparison, compare
    from .diagnostics import (
        cal_n,
        decompose,
        ecce,
        ece_noise_floor,
        field_ece,
        field_rce,
        gc_n,
        relative_improvement,
    )
    from .directory import ModelDirectory
    from .evaluator import Evaluator
    from .experiment import Experiment, ab_test
    from .gate import Gate, Verdict
    from .monitor import Alert, Monitor
    from .report import Report, evaluate

__all__ = [
    "ILPS",
    "SIR",
    "Alert",
    "BayesSIR",
    "Beta",
    "CalibratorStore",
    "Comparison",
    "ConvergenceWarning",
    "Evaluator",
    "Experiment",
    "ExperimentWarning",
    "Gate",
    "Isotonic",
    "MissingGroupWarning",
    "Model",
    "ModelDirectory",
    "ModelFileError",
    "Monitor",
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
    "Verdict",
    "__version__",
    "ab_test",
    "auc",
    "auc_by_group",
    "brier",
    "cal_n",
    "compare",
    "decompose",
    "ecce",
    "ece",
    "ece_noise_floor",
    "evaluate",
    "field_ece",
    "field_rce",
    "gauc",
    "gc_n",
    "get_num_threads",
    "load",
    "log_loss",
    "normalized_entropy",
    "pava",
    "pcoc",
    "relative_improvement",
    "reliability",
    "set_num_threads",
]


# These load when they are first used, which keeps the import quick.
_LAZY_MODULES = ("auction", "bias", "datasets", "plot", "spark", "torch")
_LAZY_NAMES = {
    "Alert": "monitor",
    "Comparison": "comparison",
    "Evaluator": "evaluator",
    "Experiment": "experiment",
    "Gate": "gate",
    "ModelDirectory": "directory",
    "Monitor": "monitor",
    "Report": "report",
    "Verdict": "gate",
    "ab_test": "experiment",
    "cal_n": "diagnostics",
    "compare": "comparison",
    "decompose": "diagnostics",
    "ecce": "diagnostics",
    "ece_noise_floor": "diagnostics",
    "evaluate": "report",
    "field_ece": "diagnostics",
    "field_rce": "diagnostics",
    "gc_n": "diagnostics",
    "relative_improvement": "diagnostics",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _LAZY_NAMES:
        globals()[name] = getattr(import_module(f"{__name__}.{_LAZY_NAMES[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
