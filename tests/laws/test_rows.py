"""Different ways of writing down the same rows give the same result."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.compare import figures
from support.logs import Log, click_log
from support.strategies import HARD_LABELS, column, cuts, logs
from support.subjects import SUMMARIES, TALLIED, each

# Intervals read weights as sampling weights, not as counts.
INTERVALS = {"observed_low", "observed_high", "pcoc_low", "pcoc_high"}
INTERVALS |= {"p_value", "sigma"}
INTERVALS |= {"auc_low", "auc_high", "auc_se", "ece_noise_floor"}
WEIGHTED_SUMS = {"weight", "rows", "positives", "excess"}
NEGATIVE_RATES = st.sampled_from([1.0, 0.5, 0.0625])

each_taking_log_options = each(SUMMARIES, lambda subject: subject.takes_log_options)


@each(SUMMARIES)
@given(log=logs(), data=st.data())
def test_row_order_is_irrelevant(subject, log, data):
    order = data.draw(st.permutations(range(len(log))))
    subject.assert_agree(subject(log[list(order)]), subject(log))


@each(SUMMARIES, lambda subject: not subject.shrinks)
@given(log=logs(weights=st.integers(0, 4), weighted=True))
def test_an_integer_weight_is_repetition(subject, log):
    repeated = log[np.repeat(np.arange(len(log)), log.weight)].replace(weight=None)
    subject.assert_agree(subject(log), subject(repeated), ignore=INTERVALS)


@each(SUMMARIES)
@given(log=logs(weighted=True))
def test_a_zero_weight_is_absence(subject, log):
    subject.assert_agree(subject(log), subject(log[log.weight > 0]))


@each(SUMMARIES)
@given(log=logs(weighted=False))
def test_unit_weights_are_no_weights(subject, log):
    subject.assert_agree(subject(log.replace(weight=np.ones(len(log)))), subject(log))


def assert_only_sums_scale(subject, log, scale):
    scaled = figures(subject(log.replace(weight=log.weight * scale)))
    for name in scaled:
        if name.rpartition(".")[2] in WEIGHTED_SUMS:
            scaled[name] = scaled[name] / scale
    subject.assert_agree(scaled, subject(log))


@each(SUMMARIES, lambda subject: not subject.counts_weights)
@given(log=logs(weighted=True), exponent=st.sampled_from([-990, -600, -3, 5, 600, 990]))
def test_weights_scale_by_powers_of_two(subject, log, exponent):
    assert_only_sums_scale(subject, log, 2.0**exponent)


@each(SUMMARIES, lambda subject: not subject.counts_weights)
@pytest.mark.parametrize("scale", [1e-300, 0.1, 10, 1e300])
def test_weights_scale_by_anything(subject, scale):
    assert_only_sums_scale(subject, click_log(5000, weighted=True), scale)


@each_taking_log_options
@given(log=logs(), rate=st.none() | NEGATIVE_RATES, data=st.data())
def test_impressions_are_the_expanded_rows(subject, log, rate, data):
    positives = data.draw(column(st.integers(0, 3), len(log)))
    impressions = np.maximum(1, positives + data.draw(column(st.integers(0, 6), len(log))))
    labels = [np.arange(shown) < k for k, shown in zip(positives, impressions, strict=True)]
    expanded = log[np.repeat(np.arange(len(log)), impressions)]
    subject.assert_agree(
        subject(log.replace(label=positives), impressions=impressions, log_negative_rate=rate),
        subject(expanded.replace(label=np.concatenate(labels)), log_negative_rate=rate),
    )


@each_taking_log_options
@given(log=logs(labels=HARD_LABELS), rate=NEGATIVE_RATES)
def test_log_negative_rate_weighs_the_negatives_up(subject, log, rate):
    weight = np.where(log.label == 1, 1, 1 / rate) * (1 if log.weight is None else log.weight)
    subject.assert_agree(subject(log, log_negative_rate=rate), subject(log.replace(weight=weight)))


@each(SUMMARIES, lambda subject: not subject.shrinks)
@given(log=logs(weighted=True))
def test_a_soft_label_is_part_positive_and_part_negative(subject, log):
    parts = Log(
        label=np.repeat([1.0, 0.0], len(log)),
        score=np.tile(log.score, 2),
        weight=np.concatenate([log.weight * log.label, log.weight * (1 - log.label)]),
        key=np.tile(log.key, 2),
    )
    subject.assert_agree(subject(log), subject(parts), ignore=INTERVALS)


@each(TALLIED)
@given(log=logs(), data=st.data())
def test_batches_are_their_concatenation(subject, log, data):
    calibrator = subject.update(*data.draw(cuts(log)))
    assert calibrator.rows_seen == len(log)
    subject.assert_agree(subject.predict(calibrator), subject(log))


@each(TALLIED)
@given(log=logs(), data=st.data())
def test_merging_is_concatenation(subject, log, data):
    merged, *others = map(subject.update, data.draw(cuts(log).flatmap(st.permutations)))
    for other in others:
        assert merged.merge(other) is merged
    assert merged.rows_seen == len(log)
    subject.assert_agree(subject.predict(merged), subject(log))


@each(TALLIED)
def test_large_batches_on_different_weight_scales_add_up(subject):
    log = click_log(300_000, weighted=True)
    log = log.replace(weight=log.weight * np.repeat([1e-3, 40, 1], 100_000))
    first, second, third = log.cut([100_000, 200_000])
    calibrator = subject.update(first)
    subject.predict(calibrator)  # a fit cached here must not outlive the updates
    subject.update(second, into=calibrator).merge(subject.update(third))
    subject.assert_agree(subject.predict(calibrator), subject(log))
