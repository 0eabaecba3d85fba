"""The drop-in isotonic regression against scikit-learn's."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import interp1d
from sklearn.exceptions import SkipTestWarning
from sklearn.utils.estimator_checks import check_estimator

from support.kernel_calls import PREDICT, counting
from support.parity import ORIGINALS, click_log, compare, compare_call
from truerate.sklearn import IsotonicRegression

# Eighths keep every sum exact, so that both sides agree on which levels are equal.
eighths = st.integers(-40, 40).map(lambda k: k / 8)
# Far enough apart that scikit-learn ties only equal ones. Adding zero removes -0.0, which
# it would print in an error where the drop-in prints 0.0.
scores = st.floats(-100, 100).map(lambda score: round(score, 6) + 0.0) | eighths
bounds = st.none() | eighths
X, Y = np.array([0.1, 0.4, 0.3, 0.8, 0.6]), np.array([0, 0, 1, 1, 1])


def columns(*values):
    rows = st.lists(st.tuples(*values), min_size=1, max_size=50)
    return rows.map(lambda rows: [np.array(column) for column in zip(*rows, strict=True)])


@given(
    columns(st.floats(-100, 100), st.floats(0.01, 100)), st.booleans(), bounds, bounds, st.data()
)
def test_function(rows, increasing, y_min, y_max, data):
    y, weight = rows[0], data.draw(st.sampled_from([None, rows[1]]))
    options = {"sample_weight": weight, "y_min": y_min, "y_max": y_max, "increasing": increasing}
    compare_call("isotonic_regression", y, tolerance=1e-11, **options)


@pytest.mark.parametrize(
    "y", [Y, Y > 0, X.astype("f4"), X.astype("f2"), X.astype(">f4"), X[:, None], [], [np.nan], 1]
)
@pytest.mark.parametrize(
    "options",
    [
        *({"sample_weight": weight} for weight in (None, Y, Y + np.nan, [1], 2)),
        *({"y_min": np.nan}, {"y_max": "1"}, {"y_max": np.float64(0.5)}, {"increasing": "auto"}),
    ],
)
def test_function_on_odd_input(y, options):
    compare_call("isotonic_regression", y, in_rust=False, **options)


def fitted(model, probes):
    """The fitted attributes, and the predictions at `probes`."""
    ends = model.X_min_, model.X_max_, model.increasing_
    return *ends, model.predict(probes), model.transform(probes), model.f_(model.X_thresholds_)


@given(
    columns(scores, st.floats(-100, 100), st.sampled_from([0.0, 1.0]) | st.floats(0.01, 100)),
    st.lists(scores, min_size=1),
    st.sampled_from([True, False, "auto"]),
    st.sampled_from(["nan", "clip", "raise"]),
    st.tuples(bounds, bounds),
)
def test_estimator(rows, probes, increasing, out_of_bounds, limits):
    settings = {"increasing": increasing, "out_of_bounds": out_of_bounds}
    settings["y_min"], settings["y_max"] = limits
    compare(
        "IsotonicRegression",
        lambda kind: fitted(kind(**settings).fit(*rows), probes),
        in_rust=out_of_bounds != "raise" and rows[2].any() and None in limits,
        tolerance=1e-9,
    )


@given(columns(scores, eighths), st.booleans(), bounds)
def test_thresholds(rows, increasing, y_max):
    def thresholds(kind):
        model = kind(increasing=increasing, y_max=y_max).fit(*rows)
        # scikit-learn's rounding can split a level in two, which gives it a corner that is not one.
        slopes = np.diff(model.y_thresholds_.round(9), prepend=np.inf, append=np.inf)
        corners = (slopes[:-1] != 0) | (slopes[1:] != 0)
        assert corners.all() or kind is not IsotonicRegression
        return model.X_thresholds_[corners], model.y_thresholds_[corners]

    compare("IsotonicRegression", thresholds, in_rust=True)


def test_a_log_large_enough_for_threads():
    y_true, y_score = click_log(300_000)
    use = lambda kind: fitted(kind().fit(y_score, y_true), y_score * 1.01)[:-1]  # noqa: E731
    assert compare("IsotonicRegression", use, in_rust=True)[PREDICT] == 2


def test_a_binary_feature_is_not_taken_for_swapped_arguments():
    feature, target = np.arange(40) % 2, np.arange(40) ** 0.5
    use = lambda kind: fitted(kind().fit(feature, target), [0, 0.5, 1])  # noqa: E731
    assert compare("IsotonicRegression", use, in_rust=True)["isotonic_knots"] == 1


@pytest.mark.parametrize(
    "x",
    [
        *(X.astype(kind) for kind in ("f4", "f2", ">f4", "O", "U8")),
        *(list(X.astype("f4")), pd.DataFrame(X.astype("f4")), pd.Series(X, dtype="Float32")),
        *((X * 10).astype(int), X[:, None], np.column_stack([X, X]), X[:1].repeat(5), X[:4]),
        *(X + np.inf, [], 0.5),
    ],
    ids=lambda x: f"{type(x).__name__}-{np.shape(x)}-{getattr(x, 'dtype', '')}",
)
def test_types_and_shapes_of_x(x):
    for use in (lambda kind: fitted(kind().fit(x, Y), X), lambda kind: kind().fit(X, Y).predict(x)):
        compare("IsotonicRegression", use, in_rust=False, tolerance=1e-6)


def switch(before, after):
    return lambda kind: (
        kind(out_of_bounds=before).fit(X, Y).set_params(out_of_bounds=after).predict([0.5, 9])
    )


def replace_curve(**options):
    def use(kind):
        model = kind().fit(X, Y)
        model.predict(X)
        model.f_ = interp1d(model.X_thresholds_, model.y_thresholds_ / 2, **options)
        return model.predict([0.2, 0.5, 9])

    return use


def refit(kind):
    model = kind()
    return tuple(model.fit(X, y).predict(X) for y in (Y, X))


USES = {
    "unfitted": lambda kind: kind().predict(X),
    "refitted": refit,
    "clip_after_fit": switch("raise", "clip"),
    "raise_after_fit": switch("nan", "raise"),
    "nan_after_fit": switch("raise", "nan"),
    "replaced_curve": replace_curve(bounds_error=False),
    "step_curve": replace_curve(bounds_error=False, kind="previous"),
    "extrapolating_curve": replace_curve(fill_value="extrapolate"),
    "bad_policy": lambda kind: kind(out_of_bounds="wrap").fit(X, Y),
    "bad_direction": lambda kind: kind(increasing=1).fit(X, Y),
    "column_of_targets": lambda kind: kind().fit(X, Y[:, None]).predict(X),
    "scalar_weight": lambda kind: kind().fit(X, Y, 2),
    "weight_lost_in_float32": lambda kind: kind().fit(X.astype("f4"), Y, X**200).X_min_,
    "pickle": lambda kind: pickle.loads(pickle.dumps(kind().fit(X, Y))).predict(X),
    "score": lambda kind: kind().fit(X, Y).score(X, Y),
    "frame_out": lambda kind: kind().set_output(transform="pandas").fit_transform(X, Y),
}


@pytest.mark.parametrize("use", USES)
def test_other_uses(use):
    compare("IsotonicRegression", USES[use], in_rust=False)


def test_it_holds_the_same_attributes():
    ours, theirs = (
        kind().fit(X, Y) for kind in (IsotonicRegression, ORIGINALS["IsotonicRegression"])
    )
    ours.predict(X)
    assert {k: type(v) for k, v in vars(ours).items()} == {
        k: type(v) for k, v in vars(theirs).items()
    }


def test_the_estimator_checks():
    with pytest.warns(SkipTestWarning, match="requires input"):
        check_estimator(IsotonicRegression())


class OnFirstColumn:
    """scikit-learn skips nearly all its checks for an estimator that takes no matrix."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(np.asarray(X)[:, 0], y, sample_weight)

    def predict(self, X):
        return super().predict(np.asarray(X)[:, 0])

    def transform(self, X):
        return super().transform(np.asarray(X)[:, 0])

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = False, True
        return tags


class Ours(OnFirstColumn, IsotonicRegression):
    pass


class Theirs(OnFirstColumn, ORIGINALS["IsotonicRegression"]):
    pass


@pytest.mark.filterwarnings("ignore")
def test_the_skipped_estimator_checks_pass_wherever_scikit_learns_own_class_does():
    def passed(kind):
        results = check_estimator(kind(out_of_bounds="clip"), on_fail=None)
        return {result["check_name"] for result in results if result["status"] == "passed"}

    expected = passed(Theirs)
    with counting() as answers:
        assert passed(Ours) >= expected
    assert len(expected) > 25 and answers["isotonic_knots"] > 25


def test_edits_after_a_prediction_take_effect():
    model = IsotonicRegression(out_of_bounds="clip").fit([1.0, 2, 3, 4], [0.0, 1, 2, 3])
    assert model.predict([9]) == 3
    model.f_.y[-1] = 5
    assert model.predict([9]) == 5
    model.X_max_ = 3.0
    assert model.predict([9]) == 2
