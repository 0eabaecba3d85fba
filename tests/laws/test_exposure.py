"""`exposure=`: a label has the mean rate times exposure."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import truerate as tr
from support.compare import assert_close, figures
from support.logs import Log, click_log, expit, small_log
from support.strategies import HARD_LABELS, column, logs
from support.subjects import (
    BAYES_SIR,
    EVALUATE,
    EVALUATOR,
    EXPOSED,
    PCOC,
    RECOMMENDED,
    RELIABILITY,
    each,
)

INNER_SCORES = st.integers(1, 63).map(lambda k: k / 64)
EXPOSURES = st.sampled_from([1.0, 0.5, 0.125, 0.875, 1.25])
# These show how much evidence there is, and partial exposure is less than its weight suggests.
NOISE = (
    *(f"{name}_{end}" for name in ("pcoc", "auc", "observed") for end in ("low", "high")),
    *("auc_se", "auc_degrees", "p_value", "ece_noise_floor", "auc_bound"),
)
GROUPED = ("gauc", "gauc_low", "gauc_high", "gauc_coverage", "gauc_group_coverage")


@each([PCOC, EVALUATE, EVALUATOR])
@given(log=logs(scores=INNER_SCORES), data=st.data())
def test_figures_against_the_reference(subject, log, data):
    exposure = data.draw(column(EXPOSURES, len(log))).astype(log.score.dtype)

    def expected(rows):
        weight = None if log.weight is None else log.weight[rows].tolist()
        columns = log.label[rows].tolist(), log.score[rows].tolist()
        return reference.exposed_figures(*columns, weight, exposure[rows].tolist())

    found, whole = subject(log, exposure=exposure), expected(slice(None))
    if subject is PCOC:
        return assert_close(found, whole["pcoc"])
    assert_close({name: found.overall[name] for name in whole}, whole)
    for row in found.segments.to_rows():
        own = expected(log.key == row["segment"])
        if subject is EVALUATOR:
            assert not abs(row["auc"] - own.pop("auc")) > row["auc_bound"] + 1e-12
        assert_close({name: row[name] for name in own}, own)


@each(EXPOSED)
@given(log=logs())
def test_full_exposure_changes_nothing(subject, log):
    found = subject(log, exposure=np.ones(len(log)))
    subject.assert_agree(found, subject(log), ignore=["auc_bound"])


@each(EXPOSED)
def test_no_exposure_is_absence(subject):
    log = small_log()
    seen = (log.label == 1) | (np.arange(len(log)) % 3 > 0)
    subject.assert_agree(subject(log, exposure=seen), subject(log[seen]), ignore=["auc_bound"])


def instalments(log, hours):
    """The log as it is fed each hour: new conversions, and the exposure that the hour added."""
    rng = np.random.default_rng(1)
    shares = rng.dirichlet(np.full(hours, 2.0), len(log))
    arrival = (shares.cumsum(axis=1) < rng.random((len(log), 1))).sum(axis=1)
    return [(log.replace(label=log.label * (arrival == h)), shares[:, h]) for h in range(hours)]


@each([*RECOMMENDED, BAYES_SIR])
@pytest.mark.parametrize("log", [click_log(20_000), click_log(3000, weighted=True), small_log()])
def test_a_click_fed_each_hour_is_one_fit_on_its_mature_label(subject, log):
    calibrator = subject.new()
    for batch, exposure in instalments(log, 24):
        subject.update(batch, into=calibrator, exposure=exposure)
        calibrator = pickle.loads(pickle.dumps(calibrator))
    subject.assert_agree(subject.predict(calibrator), subject(log))


def test_instalments_age_with_their_click():
    log = click_log(20_000)
    time = 1_704_067_200 + np.arange(len(log)) * 9
    hourly, once = (tr.SegmentCalibrator(half_life="12h", fast_half_life="3h") for _ in range(2))
    for batch, exposure in instalments(log, 5):
        hourly.partial_fit(log.score, batch.label, segments=log.key, time=time, exposure=exposure)
    once.fit(log.score, log.label, segments=log.key, time=time)
    assert_close(hourly.predict(log.score, log.key), once.predict(log.score, log.key), rtol=1e-6)


@each([PCOC, *RELIABILITY[1:], EVALUATE, EVALUATOR])
def test_instalments_measure_as_their_mature_rows(subject):
    log = click_log(5000, weighted=True)
    batches, exposures = zip(*instalments(log, 4), strict=True)
    fed = Log(**{role: np.concatenate([vars(b)[role] for b in batches]) for role in vars(log)})
    found = subject(fed, exposure=np.concatenate(exposures))
    subject.assert_agree(found, subject(log), ignore=NOISE + GROUPED)


@each(EXPOSED, lambda subject: subject.takes_log_options)
@given(log=logs(labels=HARD_LABELS), rate=st.sampled_from([None, 0.25]), data=st.data())
def test_aggregated_rows_are_their_expansion(subject, log, rate, data):
    exposure = data.draw(column(EXPOSURES, len(log)))
    twice = np.repeat(np.arange(len(log)), 2)
    expanded = log[twice].replace(label=log.label[twice] * np.tile([1, 0], len(log)))
    subject.assert_agree(
        subject(log, exposure=exposure, impressions=np.full(len(log), 2), log_negative_rate=rate),
        subject(expanded, exposure=exposure[twice], log_negative_rate=rate),
    )


def partly_seen(rows, rng, mean_logit=-2.5):
    rate = expit(rng.normal(mean_logit, 0.8, rows))
    # The better rows are the better placed, as in any ranked list.
    exposure = np.clip(rng.uniform(0, 0.4, rows) + rate, 0.02, 1)
    return rate, exposure, rng.random(rows) < rate * exposure


@each([*RECOMMENDED, BAYES_SIR])
def test_exposure_removes_the_bias_that_weighing_every_row_leaves(subject):
    rate, exposure, label = partly_seen(400_000, np.random.default_rng(0))
    log = Log(label, rate**1.3, key=np.arange(len(rate)) % 4)
    debiased = subject.predict(subject.fit(log, exposure=exposure), log)
    weighted = subject.predict(subject.fit(log.replace(weight=1 / exposure)), log)
    assert debiased.mean() / rate.mean() == pytest.approx(1, abs=0.03)
    assert np.abs(debiased / rate - 1).mean() < 0.05
    assert weighted.mean() / rate.mean() < 0.4


def test_a_report_finds_what_full_exposure_would_have_shown():
    rng = np.random.default_rng(0)
    rate, exposure, _ = partly_seen(2_000_000, rng, mean_logit=-1)
    exposure = rng.permutation(exposure)
    label, full = (rng.random(len(rate)) < rate * e for e in (exposure, 1))
    log = {"y": label, "full": full, "p": rate, "e": exposure, "user": np.arange(len(rate)) // 40}
    found = tr.evaluate(log, label="y", score="p", exposure="e", group="user").overall
    truth = tr.evaluate(log, label="full", score="p", group="user").overall
    for name in ("pcoc", "auc", "log_loss", "normalized_entropy", "brier"):
        assert found[name] == pytest.approx(truth[name], rel=0.006), name
    assert found["gauc"] == pytest.approx(truth["gauc"], abs=0.04)


@pytest.mark.parametrize("negative_rate", [1, 0.2])
def test_intervals_hold_at_high_rates_and_low_exposure(negative_rate):
    rng, trials = np.random.default_rng(0), 1000
    rate, exposure = np.tile([0.4, 0.7], 4000), np.full(8000, 0.1)
    covered = []
    for _ in range(trials):
        label = rng.random(len(rate)) < rate * exposure
        kept = label | (rng.random(len(rate)) < negative_rate)
        options = {"exposure": exposure[kept], "log_negative_rate": negative_rate}
        bins = tr.reliability(label[kept], rate[kept], bins=[0, 0.5, 1], **options)
        covered.append((bins["observed_low"] < [0.4, 0.7]) & (bins["observed_high"] > [0.4, 0.7]))
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.022)


def test_compare_takes_exposure():
    rate, exposure, label = partly_seen(50_000, np.random.default_rng(0))
    log = {"y": label, "seen": rate * exposure, "true": rate, "e": exposure}
    found = tr.compare(log, label="y", scores=["seen", "true"], exposure="e")
    alone = tr.evaluate(log, label="y", score="true", exposure="e").overall
    assert found.scores["log_loss"][1] == pytest.approx(alone["log_loss"])
    [loss] = (row for row in found.differences.to_rows() if row["figure"] == "log_loss")
    assert loss["high"] < 0


@each(EXPOSED)
@pytest.mark.parametrize("exposure", [1e-90, 1e-9, 0.01])
def test_a_segment_may_hold_more_positives_than_exposure(subject, exposure):
    log = click_log(5000)
    lucky = np.flatnonzero(log.label)[:2]
    log.key[lucky], exposures = 9999, np.ones(len(log))
    exposures[lucky] = exposure
    found = figures(subject(log, exposure=exposures))
    assert np.isfinite(found.get("value", found.get("pcoc"))).any()
    if "segments.pcoc" in found:
        low, pcoc, high = (found[f"segments.pcoc{end}"][-1] for end in ("_low", "", "_high"))
        assert 0 < low <= pcoc * (1 + 1e-9) < high < np.inf


@each([*RECOMMENDED, BAYES_SIR])
def test_a_fit_refuses_labels_that_their_exposure_cannot_explain(subject):
    with pytest.raises(ValueError, match="only its new positives"):
        subject(small_log(), exposure=np.full(120, 0.01))


@each([EVALUATE, EVALUATOR])
def test_a_report_shows_labels_that_their_exposure_cannot_explain(subject):
    report = subject(small_log().replace(key=np.arange(120)), exposure=np.full(120, 0.01))
    assert report.overall["pcoc_high"] < 0.7
    assert "too low" in report.verdict


@each(EXPOSED)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("value", "rule"),
    [(np.nan, "chance"), (-0.5, "chance"), (60, "chance"), (0, "no chance of a positive")],
)
def test_a_bad_exposure_is_named(subject, dtype, value, rule):
    log = click_log(20_000)
    row = np.flatnonzero(log.label)[-1]
    exposure = np.ones(len(log), dtype)
    exposure[row] = value
    with pytest.raises(ValueError, match=f"exposure: row {row} is .*{rule}"):
        subject(log, exposure=exposure)


@each(EXPOSED)
def test_exposure_must_pair_with_the_rows_and_not_all_be_zero(subject):
    log = small_log().replace(weight=None, label=np.zeros(120))
    with pytest.raises(ValueError, match="exposure has 3 rows"):
        subject(log, exposure=[1, 1, 1])
    with pytest.raises(ValueError, match="empty"):
        subject(log, exposure=np.zeros(120))
