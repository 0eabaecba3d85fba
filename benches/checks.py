"""How answers are compared."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from benches.data import Array, Log

RELIABILITY_COLUMNS = ("weight", "predicted", "observed")
#: The ends of the PCOC interval are computed by both sides, but there are several valid formulas.
REPORT_FIGURES = (
    *("rows", "positives", "predicted", "observed", "auc", "gauc", "gauc_coverage"),
    *("pcoc", "ece", "log_loss", "normalized_entropy", "brier"),
)

Check = Callable[[Any, Any, float, Log], None]


def same(answer: Any, expected: Any, tolerance: float, log: Log, name: str = "answer") -> None:
    """NaN in the same places, and elsewhere a mean error within `tolerance` of the mean size."""
    if isinstance(answer, Mapping):
        for key, value in answer.items():
            same(value, expected[key], tolerance, log, key)
        return
    answer, expected = (np.atleast_1d(np.asarray(x, dtype=np.float64)) for x in (answer, expected))
    assert answer.shape == expected.shape, f"{name}: shape {answer.shape}, not {expected.shape}"
    defined = ~np.isnan(expected)
    assert np.array_equal(~np.isnan(answer), defined), f"{name}: NaN in different places"
    error = np.abs(answer - expected).sum(where=defined)
    size = np.abs(expected).sum(where=defined)
    assert error <= tolerance * size, f"{name}: off by {error:.3g} in {size:.3g}"


def as_good(answer: Array, expected: Array, tolerance: float, log: Log) -> None:
    """For different methods: predictions for the holdout that lose no more than the rival's.

    A fit on few positives is noisy, so the tolerance widens with their scarcity.
    """
    clicked = log.holdout.label == 1
    loss, rival_loss = (-np.log(np.where(clicked, p, 1 - p)).mean() for p in (answer, expected))
    limit = rival_loss * (1 + tolerance + 3 / log.label.sum())
    assert loss <= limit, f"holdout log loss {loss:.5f}, against the rival's {rival_loss:.5f}"


def pick(table: Any, columns: tuple[str, ...]) -> dict[str, Array]:
    return {name: np.asarray(table[name]) for name in columns}


def report_answer(overall: Mapping[str, float], segments: Any, fields: Any) -> dict[str, Any]:
    """The figures of a report, with the segments in key order."""
    columns = pick(segments, ("media", "format", *REPORT_FIGURES))
    order = np.lexsort((columns["format"], columns["media"]))
    by_segment = {f"segment {name}": column[order] for name, column in columns.items()}
    whole = {name: overall[name] for name in (*REPORT_FIGURES, "auc_se")}
    return whole | by_segment | pick(fields, ("field_ece", "field_rce"))
