"""`truerate.sklearn` against scikit-learn: the same call on both, with int64 labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from sklearn import calibration, isotonic, metrics

import truerate.sklearn
from benches.data import Array, Log, Traits
from benches.job import HEADLINE_ROWS, SKLEARN, Job
from benches.run import Run

REQUEST_ROWS = 300
SPEEDUP = 10
#: Results for float32 scores are rounded to float32.
ROUNDED = 1e-6

#: An adapter that is also told which module to take its function from.
Call = Callable[[ModuleType, Log], Run]


def _labels(log: Log) -> Array:
    return log.hold(log.plain.label.astype(np.int64))


def _columns(result: Any) -> Any:
    """A curve's arrays by position. The ROC curve's infinite threshold becomes a comparable 2."""
    if not isinstance(result, tuple):
        return result
    return {
        place: np.nan_to_num(column, nan=np.nan, posinf=2) for place, column in enumerate(result)
    }


def _metric(name: str, two_columns: bool = False, **options: Any) -> Call:
    def call(module: ModuleType, log: Log) -> Run:
        score = (
            np.column_stack([1 - log.plain.score, log.plain.score]) if two_columns else log.score
        )
        weights = {} if log.weight is None else {"sample_weight": log.weight}
        function = getattr(module, name)
        return Run(partial(function, _labels(log), score, **weights, **options), _columns)

    return call


def _calibration(strategy: str) -> Call:
    return _metric("calibration_curve", n_bins=5, strategy=strategy)


def _ordered_fit(module: ModuleType, log: Log) -> Run:
    return Run(partial(module.isotonic_regression, _labels(log)))


def _fit(module: ModuleType, log: Log) -> Run:
    fit = module.IsotonicRegression(out_of_bounds="clip").fit
    return Run(partial(fit, log.score, _labels(log)), lambda model: model.predict(log.probes))


def _predict(module: ModuleType, log: Log) -> Run:
    return Run(partial(_fit(module, log.training).call().predict, log.score))


def _exact_predict(log: Log) -> Run:
    """scikit-learn ties close float32 scores, so the log that it fits is widened too."""
    return Run(partial(_fit(isotonic, log.training.widened()).call().predict, log.score))


def _jobs(
    name: str, module: ModuleType, call: Call, speedup: float = SPEEDUP, **details: Any
) -> list[Job]:
    """A job at each of the two sizes that have a target."""
    ours, rival = partial(call, truerate.sklearn), partial(call, module)
    job = Job(f"sklearn_{name}", ours, {SKLEARN: rival}, **details)
    sizes = {REQUEST_ROWS: SPEEDUP, HEADLINE_ROWS: speedup}
    return [replace(job, rows=rows, targets={SKLEARN: target}) for rows, target in sizes.items()]


def _rounded_jobs(name: str, module: ModuleType, call: Call, speedup: float = SPEEDUP) -> list[Job]:
    """scikit-learn is inexact here in float32, so its float64 answer is the expected one."""
    return _jobs(name, module, call, speedup, oracle=partial(call, module), tolerance=ROUNDED)


WEIGHTED = Traits(weighted=True)
JOBS = [
    *_jobs("roc_auc", metrics, _metric("roc_auc_score"), 50),
    *_jobs("roc_auc_max_fpr", metrics, _metric("roc_auc_score", max_fpr=0.1), 50),
    *_jobs("roc_curve", metrics, _metric("roc_curve")),
    *_jobs("roc_curve_weighted", metrics, _metric("roc_curve"), traits=WEIGHTED),
    *_jobs("precision_recall_curve", metrics, _metric("precision_recall_curve")),
    *_jobs("average_precision", metrics, _metric("average_precision_score")),
    *_rounded_jobs("log_loss", metrics, _metric("log_loss")),
    *_rounded_jobs("log_loss_two_columns", metrics, _metric("log_loss", two_columns=True)),
    *_rounded_jobs("brier", metrics, _metric("brier_score_loss")),
    *_jobs("calibration_uniform", calibration, _calibration("uniform")),
    *_jobs("calibration_quantile", calibration, _calibration("quantile")),
    *_jobs("isotonic_regression", isotonic, _ordered_fit),
    *_rounded_jobs("isotonic_fit", isotonic, _fit, 30),
    *_jobs("isotonic_predict", isotonic, _predict, 20, oracle=_exact_predict, tolerance=ROUNDED),
]
