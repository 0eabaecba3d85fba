"""Comparing numbers, arrays, tables and reports alike."""

import warnings
from collections.abc import Mapping
from contextlib import contextmanager

import numpy as np
import pytest

import truerate as tr

# A float32 prediction passes through a logit and back, which costs several units of rounding.
FLOAT32_RTOL = 1e-5


def figures(result):
    """Any result as a dict of arrays. Names from a report's tables start as in "segments."."""
    if hasattr(result, "overall"):
        # Segments of equal size may come in either order.
        order = np.argsort(result.segments["segment"])
        segments = {f"segments.{name}": column[order] for name, column in result.segments.items()}
        tables = {
            f"{table}.{name}": column
            for table in ("fields", "reliability")
            for name, column in getattr(result, table).items()
            if name != "field"
        }
        return figures({**result.overall, **segments, **tables})
    if hasattr(result, "_asdict"):
        return figures(result._asdict())
    if isinstance(result, Mapping):
        return {name: np.asarray(value) for name, value in result.items()}
    return {"value": np.asarray(result)}


def assert_close(actual, expected, *, rtol=1e-11, atol=1e-13, ignore=()):
    """NaN equals NaN, shapes must match, and float32 is held only to its own precision."""
    actual, expected = figures(actual), figures(expected)
    assert actual.keys() == expected.keys()
    for name, ours in actual.items():
        if name.rpartition(".")[2] in ignore:
            continue
        theirs = expected[name]
        assert ours.shape == theirs.shape, name
        single = np.float32 in (ours.dtype, theirs.dtype)
        np.testing.assert_allclose(
            ours.astype(float),
            theirs.astype(float),
            rtol=max(rtol, FLOAT32_RTOL) if single else rtol,
            atol=atol,
            err_msg=name,
        )


def assert_identical(actual, expected):
    actual, expected = figures(actual), figures(expected)
    assert actual.keys() == expected.keys()
    for name, ours in actual.items():
        np.testing.assert_array_equal(ours, expected[name], err_msg=name, strict=True)


@contextmanager
def undefined_allowed():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tr.UndefinedMetricWarning)
        yield


@contextmanager
def warns_if(undefined):
    """Demand the warning if `undefined`. Otherwise it is an error, like every warning."""
    if undefined:
        with pytest.warns(tr.UndefinedMetricWarning):
            yield
    else:
        yield
