"""The drop-in metrics against scikit-learn's, on valid input and on any input."""

import inspect

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import truerate.sklearn
from support.optional import pl
from support.parity import ORIGINALS, click_log, compare_call
from truerate.sklearn._inputs import as_array

RANKING = ("roc_auc_score", "average_precision_score", "roc_curve", "precision_recall_curve")
LOSSES = ("log_loss", "brier_score_loss")
METRICS = (*RANKING, *LOSSES, "calibration_curve")
# scikit-learn 1.10 warns unless both are given.
SETTLED = {"calibration_curve": {"n_bins": 5, "strategy": "uniform"}}
CLASSES = [(0, 1), (-1, 1), (False, True), (0.0, 1.0), (1, 2), (-7, 3), ("click", "skip")]

probabilities = st.floats(0, 1) | st.integers(0, 12).map(lambda k: k / 12)
reals = st.floats(-1e6, 1e6) | st.integers(-3, 3).map(float)
weights = st.sampled_from([0.0, 0.1, 0.1, 1.0, 3.0]) | st.floats(1e-3, 1e3)


@st.composite
def logs(draw, scores):
    """Labels of two classes that both have weight, their scores and weights, and one class."""
    classes = draw(st.sampled_from(CLASSES))
    others = draw(st.lists(st.tuples(st.sampled_from(classes), scores, weights), max_size=60))
    rows = draw(st.permutations([(label, draw(scores), 0.1) for label in classes] + others))
    y_true, y_score, weight = map(np.array, zip(*rows, strict=True))
    return y_true, y_score, draw(st.sampled_from([None, weight])), draw(st.sampled_from(classes))


@given(logs(reals), st.none() | st.floats(1e-3, 1) | st.sampled_from([0.25, 0.5, 1]))
def test_roc_auc(log, max_fpr):
    y_true, y_score, weight, _ = log
    compare_call("roc_auc_score", y_true, y_score, sample_weight=weight, max_fpr=max_fpr)


@given(logs(reals))
def test_average_precision(log):
    y_true, y_score, weight, label = log
    compare_call("average_precision_score", y_true, y_score, sample_weight=weight, pos_label=label)


@pytest.mark.parametrize("name", ["roc_curve", "precision_recall_curve"])
@given(logs(reals), st.booleans())
def test_curves_have_the_same_bits(name, log, drop):
    y_true, y_score, weight, label = log
    options = {"sample_weight": weight, "pos_label": label, "drop_intermediate": drop}
    compare_call(name, y_true, y_score, tolerance=0, **options)


def in_columns(scores, columns):
    return {0: scores, 1: scores[:, None], 2: np.column_stack([1 - scores, scores])}[columns]


@given(logs(probabilities), st.integers(0, 2), st.booleans(), st.booleans())
def test_log_loss(log, columns, normalize, listed):
    y_true, y_score, weight, _ = log
    labels = np.unique(y_true) if listed else None
    options = {"sample_weight": weight, "normalize": normalize, "labels": labels}
    compare_call("log_loss", y_true, in_columns(y_score, columns), tolerance=1e-11, **options)


@given(logs(probabilities), st.integers(0, 2), st.sampled_from(["auto", True, False]))
def test_brier(log, columns, halve):
    y_true, y_score, weight, label = log
    options = {"sample_weight": weight, "pos_label": label, "scale_by_half": halve}
    compare_call("brier_score_loss", y_true, in_columns(y_score, columns), **options)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@given(logs(probabilities), st.integers(1, 70))
def test_calibration_curve(dtype, strategy, log, bins):
    y_true, y_score, _, label = log
    options = {"pos_label": label, "n_bins": bins, "strategy": strategy}
    compare_call("calibration_curve", y_true, y_score.astype(dtype), **options)


@pytest.mark.parametrize("decimals", [3, 20])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, SETTLED.get(name, {})) for name in METRICS),
        *((name, {"sample_weight": True}) for name in (*RANKING, *LOSSES)),
        ("roc_auc_score", {"max_fpr": 0.3}),
        ("precision_recall_curve", {"drop_intermediate": True}),
        ("calibration_curve", {"strategy": "quantile", "n_bins": 100}),
    ],
    ids=str,
)
def test_a_log_large_enough_for_threads(name, options, decimals):
    y_true, y_score = click_log(400_001)
    if "sample_weight" in options:
        options = {"sample_weight": np.where(y_true, 1, 1 / 0.3)}
    compare_call(name, y_true, y_score.round(decimals), tolerance=1e-10, **options)


Y_TRUE, Y_SCORE = click_log(200, rate=0.4)
CONTAINERS = {
    "list": list,
    "builtins": np.ndarray.tolist,
    "tuple": tuple,
    "pandas": lambda values: pd.Series(values, index=np.arange(len(values))[::-1]),
    "pandas_nullable": lambda values: pd.Series(values).convert_dtypes(),
    "pandas_frame": pd.DataFrame,
    "polars": pl.Series,
    "column": lambda values: values[:, None],
    "strided": lambda values: np.repeat(values, 2)[::2],
    "big_endian": lambda values: values.astype(values.dtype.newbyteorder(">")),
    "nothing_masked": np.ma.masked_array,
}


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_containers(name, container, dtype):
    wrap, scores = CONTAINERS[container], Y_SCORE.astype(dtype)
    scores[Y_TRUE.argmax()] = 0  # Its loss shows which type's epsilon was the clip.
    tolerance = 1e-6 if dtype is np.float32 else 1e-12
    compare_call(name, wrap(Y_TRUE), wrap(scores), tolerance=tolerance, **SETTLED.get(name, {}))


@pytest.mark.parametrize(
    "values",
    [[0.5, -0.0], [1, -2], [1, 0.5], [0.5, 1], [True, False], [1, True], [1, 2**63], [0.5, None]],
)
def test_a_list_is_read_as_numpy_reads_it(values):
    np.testing.assert_array_equal(as_array(values * 5000), np.asarray(values * 5000), strict=True)


ODD_LABELS = [
    *([0, 1, 1, 0], [1, 1, 1, 1], [0, 0, 0, 0], [2, 2, 2, 2], [-1, -1, -1, -1], [1, 2, 2, 1]),
    *([0, 1, 2, 1], [0, 0.5, 0.5, 0], [0, 1, np.nan, 1], [0, 1, 1], [], 1, None, "abba"),
    *(list("abba"), list("aaaa"), list("abca"), [b"a", b"b", b"b", b"a"], [0, 2**60, 2**60, 0]),
    *(np.array([0, 1, 1, 0], dtype=object), np.array(["a", 1, 1, "a"], dtype=object)),
    *(np.array([0, 1, 1, 0], dtype=kind) for kind in ("u1", "f2", "g", "c16", "m8[s]")),
    *([[0, 1], [1, 0], [1, 1], [0, 0]], sparse.csr_array([[0], [1], [1], [0]])),
    *(pd.Series(list("abba")), pd.Series(["a", None, "b", "a"]), pd.Categorical([0, 1, 1, 0])),
]
ODD_SCORES = [
    *([0.1, 0.6, 0.4, 0.5], [0, 1, 1, 1], [False, True, False, True], [-1, 2, 0.5, 0.5]),
    *([0.1, np.inf, 0.4, 0.5], [0.1, np.nan, 0.4, 0.5], [0.1, 0.6], [], 0.5, None),
    *([2**60 + 1, 2**60, 2**60 + 2, 0], ["0.1", "0.6", "0.4", "0.5"]),
    *(np.array([0.1, 0.6, 0.4, 0.5], dtype=kind) for kind in ("g", "O")),
    *([[0.5, 0.5], [0.2, 0.8], [1, 0], [0.3, 0.7]], [[0.5, 0.6]] * 4, [[0.2, 0.3, 0.5]] * 4),
]
ODD_OPTIONS = {
    "sample_weight": [[1, 2, 0, 1], [1, 0, 0, 1], [0] * 4, [1, np.nan, 1, 1], [1], [[1]] * 4, 2],
    "pos_label": [None, 0, 1, 2, 7, -1, True, 1.0, 0.5, "a", "z", [1], np.int8(1)],
    "labels": [[0, 1], [1, 0], [0, 1, 2], [1], [0, 0, 1], ["a", "b"], [1, 2], [[0], [1]], 3],
    "average": [None, "micro", "samples", "weighted", "binary"],
    "multi_class": ["ovr", "ovo", "all"],
    "max_fpr": [0, 1, 2, -1, np.nan, "1"],
    "drop_intermediate": [True, False, np.True_, 1, None],
    "normalize": [False, 0],
    "y_pred": [[0.1, 0.6, 0.4, 0.5]],
    "scale_by_half": [False, "no", 1],
    "n_bins": [1, 0, 2.0, True, np.int8(3), 200_000, "cube_root"],
    "strategy": ["quantile", "logit", None],
}


def options_of(name):
    return sorted(ODD_OPTIONS.keys() & inspect.signature(ORIGINALS[name]).parameters.keys())


def compare_odd(name, y_true, y_score, **options):
    compare_call(name, y_true, y_score, in_rust=False, **SETTLED.get(name, {}) | options)


@pytest.mark.parametrize("name", METRICS)
def test_float16_scores(name):
    # Without weights, scikit-learn 1.10 would count the rows in float16 too.
    weights = {"sample_weight": np.ones(len(Y_TRUE))} if name in RANKING else {}
    compare_odd(name, Y_TRUE, Y_SCORE.astype(np.float16), **weights)


@pytest.mark.parametrize("name", METRICS)
def test_defaults_are_the_installed_versions(name):
    compare_call(name, Y_TRUE, Y_SCORE, in_rust=False)


@pytest.mark.parametrize("name", METRICS)
def test_each_odd_argument_alone(name):
    for y_true in ODD_LABELS:
        compare_odd(name, y_true, ODD_SCORES[0])
    for y_score in ODD_SCORES:
        compare_odd(name, ODD_LABELS[0], y_score)
    for option in options_of(name):
        for value in ODD_OPTIONS[option]:
            compare_odd(name, ODD_LABELS[0], ODD_SCORES[0], **{option: value})
    compare_odd(name, ODD_LABELS[0], ODD_SCORES[0], no_such_option=1)


@pytest.mark.parametrize("name", METRICS)
@given(st.sampled_from(ODD_LABELS), st.sampled_from(ODD_SCORES), st.data())
def test_odd_arguments_together(name, y_true, y_score, data):
    chosen = data.draw(st.lists(st.sampled_from(options_of(name)), max_size=2))
    options = {option: data.draw(st.sampled_from(ODD_OPTIONS[option])) for option in chosen}
    compare_odd(name, y_true, y_score, **options)


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [(parameter.name, parameter.kind, parameter.default) for parameter in found]


@pytest.mark.parametrize("name", ORIGINALS)
def test_signatures(name):
    assert parameters(getattr(truerate.sklearn, name)) == parameters(ORIGINALS[name])
