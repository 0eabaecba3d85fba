"""Where scikit-learn is silently wrong on click data, the drop-in is right or refuses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import calibration
from sklearn.exceptions import ConvergenceWarning

import truerate.sklearn as drop_in
from support.parity import click_log
from truerate import _native
from truerate.sklearn._calibration import sigmoid_calibration

Y_TRUE, Y_SCORE = np.array([0, 1, 0, 1]), np.array([0.1, 0.3, 0.5, 0.7])


@pytest.mark.parametrize("label_type", [int, float, object])
def test_close_float32_scores_are_not_tied(label_type):
    scores = np.float32([1e-4, 1.001e-4, 1.002e-4, 1.003e-4])
    fitted = drop_in.IsotonicRegression().fit_transform(scores, Y_TRUE.astype(label_type))
    assert fitted.tolist() == [0, 0.5, 0.5, 1]


def test_a_float32_fit_at_a_low_rate_is_the_exact_one():
    y_true, y_score = click_log(300_000, rate=5e-4, dtype=np.float32)
    exact = calibration.IsotonicRegression().fit_transform(y_score.astype(float), y_true)
    found = drop_in.IsotonicRegression().fit_transform(y_score, y_true)
    np.testing.assert_allclose(found, exact, rtol=1e-7)


def test_many_tied_float32_rows_keep_their_rate():
    y_true = np.arange(20_000_000, dtype=np.int32) % 20 == 0
    model = drop_in.IsotonicRegression().fit(np.full(len(y_true), 0.5, dtype=np.float32), y_true)
    assert model.predict([0.5]) == np.float32(0.05)


WEIGHTED = {
    name: getattr(drop_in, name)
    for name in (
        *("roc_auc_score", "average_precision_score", "roc_curve", "precision_recall_curve"),
        *("log_loss", "brier_score_loss"),
    )
} | {
    "fit": lambda y, x, **weights: drop_in.IsotonicRegression().fit(x, y, *weights.values()),
    "isotonic_regression": lambda y, x, **weights: drop_in.isotonic_regression(x, **weights),
}


@pytest.mark.parametrize("name", WEIGHTED)
def test_a_negative_weight_is_refused(name):
    with pytest.raises(ValueError, match=r"sample_weight: row 2 is -1\.0"):
        WEIGHTED[name](Y_TRUE, Y_SCORE, sample_weight=[1, 1, -1, 2])


def test_a_negative_weight_is_refused_with_many_classes_too():
    with pytest.raises(ValueError, match="must not be negative"):
        drop_in.log_loss([0, 1, 2], np.eye(3), sample_weight=[1, -1, 1])


UNWEIGHTED = {
    "calibration_curve": drop_in.calibration_curve,
    "predict": lambda y, x: drop_in.IsotonicRegression().fit(Y_SCORE, y).predict(x),
}


@pytest.mark.parametrize("name", WEIGHTED | UNWEIGHTED)
def test_a_masked_row_is_refused(name):
    with pytest.raises(ValueError, match="row 1 is masked"):
        (WEIGHTED | UNWEIGHTED)[name](Y_TRUE, np.ma.masked_equal(Y_SCORE, 0.3))


def sigmoid_rates(fit, scores, *others):
    a, b = fit(scores, *others)
    return expit(-(a * scores.astype(float) + b))


rows = st.tuples(st.integers(-50, 50).map(lambda k: k / 10), st.booleans(), st.floats(0.1, 10))


@given(st.lists(rows, min_size=1, max_size=60), st.booleans())
def test_the_sigmoid_fit_is_scikit_learns_where_that_converges(rows, weighted):
    scores, labels, weights = map(np.array, zip(*rows, strict=True))
    log = scores, labels.astype(int), weights if weighted else None
    expected = sigmoid_rates(calibration._sigmoid_calibration, *log)
    np.testing.assert_allclose(sigmoid_rates(sigmoid_calibration, *log), expected, atol=1e-5)


def test_the_sigmoid_fit_of_float32_at_a_low_rate_is_not_a_constant():
    y_true, y_score = click_log(400_000, rate=5e-4, dtype=np.float32)
    standardised = (y_score.astype(float) - y_score.mean()) / y_score.std()
    expected = sigmoid_rates(calibration._sigmoid_calibration, standardised, y_true)
    found = sigmoid_rates(sigmoid_calibration, y_score, y_true)
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    assert found.max() > 10 * found.min()


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1e-6, 0.5), (-3, 1e6)])
def test_the_sigmoid_fit_ignores_the_scores_unit(scale, shift):
    y_true, y_score = click_log(5_000)
    expected = sigmoid_rates(sigmoid_calibration, y_score, y_true)
    found = sigmoid_rates(sigmoid_calibration, y_score * scale + shift, y_true)
    np.testing.assert_allclose(found, expected, rtol=1e-7)


@pytest.mark.parametrize("outlier", [1e3, 1e9, -1e9, 1e30])
@pytest.mark.parametrize("label", [0, 1])
def test_the_sigmoid_fit_converges_beside_an_outlier(outlier, label):
    y_true, y_score = click_log(5_000)
    y_true[0], y_score[0] = label, outlier
    positives = y_true.sum()
    negatives = len(y_true) - positives
    targets = np.where(y_true, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    errors = sigmoid_rates(sigmoid_calibration, y_score, y_true) - targets
    assert abs(errors.sum()) < 1e-6
    assert abs(errors @ y_score) < 1e-6 * abs(outlier)


def test_a_sigmoid_fit_that_stops_early_says_so(monkeypatch):
    monkeypatch.setattr(_native, "fit_sigmoid", lambda *log: (1.0, 0.0, False))
    with pytest.warns(ConvergenceWarning):
        sigmoid_calibration(Y_SCORE, Y_TRUE)
