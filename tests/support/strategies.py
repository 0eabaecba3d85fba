"""Hypothesis strategies for small logs.

Dyadic numbers add without rounding, so they are used wherever a bin edge could hinge on a sum.
"""

import numpy as np
from hypothesis import strategies as st

from .logs import Log

HARD_LABELS = st.sampled_from([0.0, 1.0])
SOFT_LABELS = st.sampled_from([0.0, 1.0, 0.125, 0.5, 0.75])
REAL_TARGETS = st.integers(-3, 3).map(float) | st.floats(-1000, 1000)

DYADIC_PROBABILITIES = st.sampled_from([0.0, 0.25, 1.0]) | st.integers(0, 1024).map(
    lambda k: k / 1024
)
PROBABILITIES = st.integers(0, 10).map(lambda k: k / 10) | st.floats(0, 1)
REAL_SCORES = st.sampled_from([-0.0, 0.0, 0.5, -2.0]) | st.floats(
    allow_nan=False, allow_infinity=False
)

DYADIC_WEIGHTS = st.just(0.0) | st.integers(1, 64).map(lambda k: k / 8)
REAL_WEIGHTS = st.just(0.0) | st.floats(1e-3, 1e3)

KEYS = st.integers(0, 3)


def column(elements, rows):
    return st.lists(elements, min_size=rows, max_size=rows).map(np.array)


@st.composite
def logs(draw, *, labels=None, scores=DYADIC_PROBABILITIES, weights=DYADIC_WEIGHTS, weighted=None):
    """Logs with some weight in them.

    Hard and soft labels, float32 and float64, and weighted and unweighted rows take different
    paths through the kernels, so each is chosen for the log as a whole.
    """
    rows = draw(st.integers(1, 24))
    if labels is None:
        labels = draw(st.sampled_from([HARD_LABELS, SOFT_LABELS]))
    label, score = draw(column(labels, rows)), draw(column(scores, rows))
    if np.abs(score).max() < 1e38 and draw(st.booleans()):
        score = score.astype(np.float32)
    if np.isin(score, [0, 1]).all() and len(set(label)) > 10:
        score[0] = 0.5  # or it would be refused as swapped arguments
    weight = None
    if draw(st.booleans()) if weighted is None else weighted:
        weight = draw(column(weights, rows))
        if not weight.any():
            weight[0] = 1
    return Log(label, score, weight, draw(column(KEYS, rows)))


def cuts(log):
    """The log in consecutive batches, of which some may be empty."""
    return st.lists(st.integers(0, len(log)), min_size=1, max_size=4).map(sorted).map(log.cut)
