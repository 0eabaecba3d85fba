"""Comparing a drop-in with scikit-learn: result, type, warnings and error."""

import warnings

import numpy as np
from sklearn import calibration, isotonic, metrics

import truerate.sklearn
from support.kernel_calls import counting

ORIGINALS = {
    name: getattr(module, name)
    for module in (metrics, calibration, isotonic)
    for name in truerate.sklearn.__all__
    if hasattr(module, name)
}


def outcome(call):
    """What `call` returns or raises, and what it warns of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call()
        except Exception as error:
            result = error
    return result, {(warning.category, str(warning.message)) for warning in caught}


def assert_alike(found, expected, tolerance):
    assert type(found) is type(expected), (found, expected)
    if isinstance(expected, Exception):
        assert str(found) == str(expected)
    elif isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair, tolerance)
    elif np.asarray(expected).dtype.kind != "f":
        np.testing.assert_array_equal(found, expected, strict=True)
    else:
        found, expected = np.asarray(found), np.asarray(expected)
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def compare(name, use, *, in_rust, tolerance=1e-12):
    """Demand that `use` fares the same with both versions of `name`. With `in_rust`, the call
    must succeed and a kernel must have answered."""
    expected, expected_warnings = outcome(lambda: use(ORIGINALS[name]))
    with counting() as answers:
        found, found_warnings = outcome(lambda: use(getattr(truerate.sklearn, name)))
    assert_alike(found, expected, tolerance)
    assert found_warnings == expected_warnings
    if in_rust:
        assert not isinstance(expected, Exception), expected
        assert answers, "no kernel answered"
    return answers


def compare_call(name, *arguments, in_rust=True, tolerance=1e-12, **options):
    use = lambda function: function(*arguments, **options)  # noqa: E731
    return compare(name, use, in_rust=in_rust, tolerance=tolerance)


def click_log(rows, *, rate=0.04, dtype=np.float64, seed=0):
    """int64 labels, and scores with normal logits about `rate`."""
    rng = np.random.default_rng(seed)
    scores = 1 / (1 + np.exp(-rng.normal(np.log(rate), 1, rows)))
    return (rng.random(rows) < scores).astype(np.int64), scores.astype(dtype)
