"""Counting the calls that Rust answers, so that a test cannot pass by way of scikit-learn."""

from collections import Counter
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

from truerate import _native

KERNELS = (
    *("auc", "partial_auc", "average_precision", "roc_curve", "precision_recall_curve"),
    *("log_loss", "brier", "calibration_curve", "pava", "isotonic_knots", "fit_sigmoid"),
)
PREDICT = "predict"


@contextmanager
def counting():
    """Yields a counter of each kernel's answers. An error, None or NaN is no answer."""
    answers = Counter()
    model_of_knots = _native.model_of_knots

    def counted(name, kernel):
        def call(*arguments):
            result = kernel(*arguments)
            if not (result is None or (isinstance(result, float) and result != result)):
                answers[name] += 1
            return result

        return call

    def counted_model(*arguments):
        return SimpleNamespace(predict=counted(PREDICT, model_of_knots(*arguments).predict))

    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(_native, "model_of_knots", counted_model))
        for name in KERNELS:
            kernel = counted(name, getattr(_native, name))
            stack.enter_context(mock.patch.object(_native, name, kernel))
        yield answers
