"""Platt, Beta, PriorCorrection, SIR and ILPS against their definitions."""

import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import reference
import truerate as tr
from support.compare import assert_close, assert_identical
from support.logs import click_log, expit, logit, small_log
from support.strategies import logs

INNER = st.integers(1, 63).map(lambda k: k / 64)
NEW = [0.001, 0.1, 0.3, 0.5, 0.77, 0.999]
CLICKS = click_log(200_000, weighted=True)


def lists(log):
    weight = None if log.weight is None else log.weight.tolist()
    return (log.score.tolist(), log.label.tolist()), {"sample_weight": weight}


def counted(log):
    return log if log.weight is None else log[log.weight > 0]


def fit(calibrator, log):
    return calibrator.fit(log.score, log.label, log.weight)


@pytest.mark.parametrize("input", ["probability", "score"])
@given(log=logs(scores=st.integers(1, 7).map(lambda k: k / 8)))
def test_platt(input, log):
    assume(len(set(counted(log).score)) > 1)
    columns, weight = lists(log)
    expected = reference.platt(*columns, NEW[1:-1], input=input, **weight)
    assert_close(fit(tr.Platt(input=input), log).predict(NEW[1:-1]), expected, rtol=1e-7, atol=1e-7)


@given(log=logs(scores=INNER))
def test_beta_has_the_least_loss_of_rising_curves(log):
    """The loss is convex, so it is enough that no allowed move lowers it."""
    log = counted(log).map(lambda column: column.astype(float))
    negatives, positives = log.score[log.label < 1], log.score[log.label > 0]
    assume(len(negatives) and len(positives) and negatives.max() > positives.min())
    fitted = fit(tr.Beta(), log)

    def features(score):
        return np.array([np.log(score), -np.log1p(-score), np.ones_like(score)])

    rates = fitted.predict(log.score)
    assume(rates.max() < 1 - 1e-7)
    gradient = features(log.score) @ (
        (1 if log.weight is None else log.weight) * (rates - log.label)
    )
    near = positives.min() + np.array([-0.01, 0, 0.01])
    slopes = np.linalg.solve(features(near).T, logit(fitted.predict(near)))[:2]
    assert gradient[2] == pytest.approx(0, abs=1e-7)
    for slope, by_slope in zip(slopes, gradient[:2], strict=True):
        assert slope > -1e-5
        assert abs(by_slope) < 1e-7 if slope > 1e-5 else by_slope > -1e-7


@pytest.mark.parametrize("rows", [5000, len(CLICKS)])
@pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")  # By scikit-learn 1.10.
def test_platt_and_beta_are_logistic_regressions(rows):
    log = CLICKS[:rows]
    log = log.replace(label=np.maximum(log.label, log.score > 0.4))
    exact = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)

    features = np.column_stack([np.log(log.score), -np.log1p(-log.score)])
    expected = exact.fit(features, log.label, log.weight).predict_proba(features)[:, 1]
    assert (exact.coef_ > 0).all()
    assert_close(fit(tr.Beta(), log).predict(log.score), expected, rtol=1e-7)

    positives, negatives = log.weight @ log.label, log.weight @ (1 - log.label)
    target = np.where(log.label, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    features = logit(log.score)[:, None]
    weights = np.concatenate([log.weight * target, log.weight * (1 - target)])
    exact.fit(np.tile(features, (2, 1)), np.repeat([1, 0], rows), weights)
    expected = exact.predict_proba(features)[:, 1]
    assert_close(fit(tr.Platt(), log).predict(log.score), expected, rtol=1e-7)


@pytest.mark.parametrize("kind", [tr.Platt, tr.Beta, tr.ILPS, tr.PriorCorrection])
def test_a_few_scores_of_0_and_1_do_not_decide_the_fit(kind):
    spoiled = CLICKS.spoil("score", slice(0, 300), 0).spoil("score", slice(300, 303), 1)
    probe = [0.005, 0.03, 0.1]
    assert_close(fit(kind(), spoiled).predict(probe), fit(kind(), CLICKS).predict(probe), rtol=0.05)


@pytest.mark.parametrize("kind", [tr.Beta, tr.ILPS, tr.PriorCorrection, tr.SIR])
@pytest.mark.parametrize("rows", [10, 1000])
def test_without_positives_the_scores_shrink_as_if_by_one_more(kind, rows):
    rates = kind().fit(np.full(rows, 0.001), np.zeros(rows)).predict([0.001, 0.002])
    assert_close(rates, np.array([0.001, 0.002]) / (1 + rows * 0.001), rtol=2e-3)


def test_a_fit_that_does_not_converge_says_so():
    """The best slope is beyond what a double holds."""
    platt, scores = tr.Platt(input="score"), [0, 5e-324, 0, 1]
    with pytest.warns(tr.ConvergenceWarning):
        platt.fit(scores[:2], [0, 1])
    assert_close(platt.predict(scores[:2]), [0.5, 0.5])
    with pytest.warns(tr.ConvergenceWarning):
        tr.PerSegment(platt, min_positives=0).fit(scores, [0, 1, 0, 1], segments=[1, 1, 2, 2])


def test_the_published_prior_correction():
    assert round(tr.PriorCorrection(0.1).predict([0.05])[0], 6) == 0.005236


@given(rate=st.floats(1e-6, 4), score=st.floats(1e-100, 0.999) | st.sampled_from([0.0, 1.0]))
def test_prior_correction_and_its_inverse(rate, score):
    correction = tr.PriorCorrection(rate)
    corrected = correction.predict([score])
    assert_close(corrected, [score / (score + (1 - score) / rate)], rtol=1e-14, atol=0)
    assert_close(correction.inverse(corrected), [score], rtol=1e-11, atol=0)


def test_a_given_rate_needs_no_fit_and_outlasts_one(tmp_path):
    correction = tr.PriorCorrection(0.5).set_params(negative_rate=0.1)
    expected = tr.PriorCorrection(0.1).predict(NEW)
    correction.save(tmp_path / "model")
    correction.save(tmp_path / "state", state=True)
    assert tr.load(tmp_path / "state").negative_rate == 0.1
    for twin in (
        *map(tr.load, tmp_path.iterdir()),
        pickle.loads(pickle.dumps(correction)),
        tr.CalibratorStore(correction),
        fit(correction, CLICKS),
    ):
        assert_identical(twin.predict(NEW), expected)


@given(log=logs())
def test_the_estimated_rate(log):
    inner = counted(log)
    inner = inner[(inner.score > 0) & (inner.score < 1)]
    assume(inner.label.any() and (inner.label < 1).any())
    columns, weight = lists(log)
    expected = reference.negative_rate(*columns, **weight)
    assert fit(tr.PriorCorrection(), log).negative_rate_ == pytest.approx(expected, rel=1e-9)


def test_the_estimate_recovers_the_rate_of_training():
    clicks = np.random.default_rng(0).random(len(CLICKS)) < CLICKS.score
    fitted = tr.PriorCorrection().fit(tr.PriorCorrection(0.025).inverse(CLICKS.score), clicks)
    assert fitted.negative_rate is None
    assert fitted.negative_rate_ == pytest.approx(0.025, rel=0.03)


@given(log=logs(scores=INNER), bin_size=st.sampled_from([1, 2, 3, 5, 1000]))
def test_sir(log, bin_size):
    columns, weight = lists(log)
    expected = reference.sir(*columns, NEW, bin_size=bin_size, **weight)
    assert_close(fit(tr.SIR(bin_size=bin_size), log).predict(NEW), expected, rtol=1e-9)


@pytest.mark.parametrize("digits", [3, 12])
def test_sir_on_rows_that_are_not_all_sorted(digits):
    log = CLICKS[:6100].replace(weight=None)
    log = log.replace(score=log.score.round(digits) + 1e-4)
    probe = log.score[:50].tolist()
    expected = reference.sir(*lists(log)[0], probe, bin_size=200)
    assert_close(fit(tr.SIR(bin_size=200), log).predict(probe), expected, rtol=1e-9)


@given(log=logs(scores=INNER, weighted=False))
def test_no_move_of_a_knot_improves_ilps(log):
    assume(log.label.any() and (log.label < 1).any() and len(set(log.score)) > 1)
    columns = lists(log)[0]
    knots = reference.ilps_knots(*columns)
    heights = logit(fit(tr.ILPS(), log).predict(knots))
    least = reference.ilps_loss(*columns, knots, heights)
    for move in 1e-3 * np.vstack([np.tri(len(knots)), -np.tri(len(knots))]):
        assert reference.ilps_loss(*columns, knots, heights + move) > least


def test_ilps_follows_a_bend_that_a_line_cannot():
    log_odds = logit(CLICKS.score)
    truth = expit(log_odds + 0.4 * np.sin(2 * log_odds))
    clicks = np.random.default_rng(0).random(len(truth)) < truth
    bent, straight = (
        np.abs(kind().fit(CLICKS.score, clicks).predict(CLICKS.score) / truth - 1).mean()
        for kind in (tr.ILPS, tr.Platt)
    )
    assert bent < 0.05 < 0.15 < straight


@pytest.mark.parametrize(
    ("calibrator", "error"),
    [
        (tr.Platt(input="logit"), ValueError),
        *((tr.SIR(bin_size=size), ValueError) for size in (0, -1, np.nan, np.inf)),
        (tr.SIR(bin_size="1000"), TypeError),
        (tr.SIR(bin_size=None), TypeError),
        *((tr.PriorCorrection(rate), ValueError) for rate in (0, -0.1, np.nan, np.inf)),
        (tr.PriorCorrection("0.1"), TypeError),
    ],
    ids=repr,
)
def test_a_bad_parameter_is_named(calibrator, error):
    with pytest.raises(error, match=next(iter(calibrator.get_params()))):
        fit(calibrator, small_log())
