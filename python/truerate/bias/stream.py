"""Labels and weights for learning from clicks before their conversions are in."""

from typing import Any

import numpy as np

from .. import _native
from .._types import Column, Floats


def fake_negative_correction(y_score: Column | float) -> Any:
    """The rates behind the scores of a model that was trained on a stream with fake negatives.

    In such a stream every click enters at once as a negative, and again as a positive when it
    converts (Ktena et al. 2019). A score b then stands for b / (1 - b), which is cut off at 1.

    >>> fake_negative_correction([0.2, 0.5, 0.75]).tolist()
    [0.25, 1.0, 1.0]
    """
    return _native.fake_negative_correction(y_score)


def fake_negative_weights(y_true: Column, y_score: Column) -> Any:
    """The weights under which such a stream has the loss of the true labels.

    A positive weighs 1 + p and a negative (1 - p)(1 + p), where p is the model's own score.

    >>> fake_negative_weights([1, 0], [0.5, 0.5]).tolist()
    [1.5, 0.75]
    """
    return _native.fake_negative_weights(y_true, y_score)


def pccem_labels(
    classifier: Any, signals: Any, *, y_true: Column | None = None, exposure: Column | None = None
) -> Floats:
    """Soft labels for young clicks, from what users did just after them (Deng et al. 2020).

    `classifier` has been fitted on mature clicks, from the same `signals` to their labels. It has a
    `predict_proba`, or is a function that gives the chance of a conversion.

    Given the labels so far as `y_true`, and a `DelayCurve`'s `exposure`, a click that has converted
    gets 1, and the others' chances fall as they age. Putting in those ones without lowering the
    rest would count conversions twice.

    >>> pccem_labels(lambda _: [0.2, 0.2], None, y_true=[1, 0], exposure=[0.75, 0.75]).round(3)
    array([1.   , 0.059])
    """
    if (y_true is None) != (exposure is None):
        raise ValueError("y_true and exposure go together: the labels so far, and their maturity")
    predict = getattr(classifier, "predict_proba", classifier)
    if not callable(predict):
        raise TypeError(
            f"classifier must have predict_proba, or be a function; got {classifier!r:.80}"
        )
    chances = predict(signals)
    if np.shape(chances)[1:] == (2,):
        chances = np.asarray(chances)[:, 1]
    known = (0, 0) if y_true is None else (y_true, exposure)
    labels: Floats = _native.expected_labels(known[0], chances, known[1])
    return labels
