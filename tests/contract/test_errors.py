"""Bad input gets an error that names the argument, the first bad row and its value."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import truerate as tr
from support.compare import figures
from support.containers import arrow_chunks
from support.logs import click_log, small_log
from support.more_subjects import CONTRACTED, OTHERS
from support.optional import pl
from support.roles import MOST_IMPRESSIONS, NOT_FINITE, ROLES
from support.subjects import (
    CALIBRATORS,
    EVERYTHING,
    METRICS,
    PAVA,
    SUMMARIES,
    UNORDERED,
    each,
)

LOG = small_log()
LONG_LOG = click_log(1_200_000, weighted=True)

# Each takes a list in which None marks the missing rows.
NULLABLE = {
    "list": list,
    "objects": lambda values: np.array(values, object),
    "masked": lambda values: np.ma.array(
        [value or 0 for value in values], mask=[value is None for value in values]
    ),
    "pandas": lambda values: pd.Series(values, dtype="Float64"),
    "polars": pl.Series,
    "arrow_slice": lambda values: pa.array([None] * 3 + values)[3:],
    "arrow_chunks": lambda values: pa.chunked_array([values[:5], values[5:]]),
}
NOT_COLUMNS = {
    "strings": lambda column: column.astype(str),
    "list_of_strings": lambda column: column.astype(str).tolist(),
    "arrow_strings": lambda column: pa.array(column.astype(str)),
    "complex": lambda column: column + 1j,
    "two_columns": lambda column: np.column_stack([column, column]),
    "ragged": lambda column: [[0.5, 0.5], *column[1:]],
    "dates": lambda column: column.astype(int).astype("datetime64[D]"),
    "object": lambda column: object(),
}

each_numeric_argument = pytest.mark.parametrize(
    ("subject", "role"),
    [
        pytest.param(subject, role, id=f"{subject.name}-{role}")
        for subject in CONTRACTED
        for role in subject.arguments
        if ROLES[role].bad_values
    ],
)


def bad_values(subject, role):
    if {"label": subject.any_target, "score": subject.any_score}.get(role):
        return NOT_FINITE
    if role == "label" and "impressions" in subject.arguments:
        return [*NOT_FINITE, -1, MOST_IMPRESSIONS + 1]
    return ROLES[role].bad_values


def refusal(subject, role, row, value):
    return pytest.raises(ValueError, match=rf"^{subject.arguments[role]}: row {row} is {value}\b")


@each_numeric_argument
def test_a_bad_value(subject, role):
    log = subject.complete(LOG)
    for value in bad_values(subject, role):
        for rows in ([0], [17, 18, 90], [len(LOG) - 1]):
            with refusal(subject, role, rows[0], value):
                subject(log.spoil(role, rows, value))


@each_numeric_argument
def test_a_missing_value(subject, role):
    log = subject.complete(LOG)
    values = getattr(log, role).tolist()
    values[9] = values[70] = None
    for hold in NULLABLE.values():
        held = log.replace(**{role: hold(values)})
        if ROLES[role].may_be_missing:
            subject.assert_agree(subject(held), subject(log.spoil(role, [9, 70], math.nan)))
            continue
        with refusal(subject, role, 9, "missing"):
            subject(held)


@each_numeric_argument
def test_the_wrong_kind_of_thing(subject, role):
    log = subject.complete(LOG)
    for convert in NOT_COLUMNS.values():
        with pytest.raises((TypeError, ValueError), match=rf"\b{subject.arguments[role]}\b"):
            subject(log.replace(**{role: convert(getattr(log, role))}))


@each(UNORDERED)
def test_the_first_bad_row_is_named_across_threads_and_chunks(subject):
    role = "score" if "score" in subject.arguments else "label"
    log = LONG_LOG.spoil(role, [590_001, 610_000, 1_199_999], math.nan)
    for held in (log, log.map(arrow_chunks)):
        with refusal(subject, role, 590_001, "nan"):
            subject(held)


@each(OTHERS)
def test_the_first_bad_row_of_any_column_is_named_across_threads(subject):
    log = subject.complete(LONG_LOG[:140_000])
    for role in filter(lambda role: ROLES[role].bad_values, subject.arguments):
        with refusal(subject, role, 66_001, "inf"):
            subject(log.spoil(role, [66_001, 71_000, 139_999], math.inf))


@each(SUMMARIES)
def test_a_zero_weight_does_not_excuse_a_bad_score(subject):
    with refusal(subject, "score", 4, "nan"):
        subject(LOG.spoil("weight", [4], 0).spoil("score", [4], math.nan))


@each(SUMMARIES, lambda subject: not subject.any_target)
def test_labels_of_minus_one_are_refused_with_the_fix(subject):
    labels = np.where(LOG.label == 1, 1, -1).astype(np.int8)
    with refusal(subject, "label", np.argmin(labels), r"-1(\.0)?; \w+"):
        subject(LOG.replace(label=labels))


@each(SUMMARIES, lambda subject: not subject.any_target)
def test_swapped_arguments(subject):
    with pytest.raises(ValueError, match="swapped"):
        subject(LOG.replace(label=LOG.score, score=LOG.label))


@pytest.mark.parametrize("metric", [tr.auc, tr.pcoc, tr.brier, tr.ece])
def test_ten_distinct_labels_are_not_yet_taken_for_scores(metric):
    labels, scores = np.arange(11) / 10, np.arange(11) % 2
    assert math.isfinite(metric(labels[:10], scores[:10]))
    with pytest.raises(ValueError, match="swapped"):
        metric(labels, scores)


@each(EVERYTHING, lambda subject: subject.any_score and subject not in METRICS)
def test_an_integer_score_that_no_double_holds(subject):
    scores = np.append(np.arange(len(LOG) - 1), 2**53 + 1)
    with refusal(subject, "score", len(LOG) - 1, 2**53 + 1):
        subject(LOG.replace(score=scores))


@each(CONTRACTED, lambda subject: len(subject.arguments) > 1)
def test_unequal_lengths(subject):
    log = subject.complete(LOG)
    for role, argument in subject.arguments.items():
        for rows in (1, len(LOG) - 1):
            with pytest.raises(ValueError, match=argument):
                subject(log.replace(**{role: getattr(log, role)[:rows]}))


@each([*METRICS, *CALIBRATORS, PAVA])
@pytest.mark.parametrize(
    "log",
    [LOG[:0], LOG[:0].map(list).replace(weight=None), LOG.replace(weight=np.zeros(len(LOG)))],
    ids=["arrays", "lists", "zero_weights"],
)
def test_empty_input(subject, log):
    with pytest.raises(ValueError, match=r"empty|no rows|zero"):
        subject(log)


@each(OTHERS, lambda subject: not subject.accepts_no_rows)
def test_no_rows_are_refused(subject):
    for log in (empty := subject.complete(LOG)[:0], empty.map(list)):
        test_empty_input(subject, log)


@each(CONTRACTED, lambda subject: subject.accepts_no_rows)
def test_no_rows_give_no_rows(subject):
    for log in (empty := subject.complete(LOG)[:0], empty.map(list)):
        assert {column.shape for column in figures(subject(log)).values()} == {(0,)}


@each(SUMMARIES, lambda subject: subject.takes_log_options)
@pytest.mark.parametrize("rate", [0, -0.1, 1.5, math.nan])
def test_log_negative_rate_is_a_share(subject, rate):
    with pytest.raises(ValueError, match="log_negative_rate"):
        subject(LOG, log_negative_rate=rate)


@each(SUMMARIES, lambda subject: subject.takes_log_options)
def test_impressions_bound_the_labels(subject):
    impressions = np.full(len(LOG), 3.0)
    with refusal(subject, "label", 5, 4):
        subject(LOG.spoil("label", [5], 4), impressions=impressions)
    impressions[7] = math.nan
    with pytest.raises(ValueError, match="impressions: row 7 is nan"):
        subject(LOG, impressions=impressions)


# The figures that need a row of the given class. The rest are defined without it.
NEEDS_BOTH = {"auc", "gauc", "auc_by_group", "normalized_entropy", "evaluate", "Evaluator"}
NEEDS = {1: NEEDS_BOTH | {"pcoc", "cal_n", "gc_n"}, 0: NEEDS_BOTH | {"gc_n"}}


@each(METRICS, lambda subject: not subject.name.startswith("reliability"))
@pytest.mark.parametrize("absent", [0, 1])
@pytest.mark.parametrize("by_weight", [False, True])
def test_one_class_is_undefined_only_where_it_must_be(subject, absent, by_weight):
    present = LOG.label != absent
    log = LOG.replace(weight=LOG.weight * present) if by_weight else LOG[present]
    if subject.name not in NEEDS[absent]:
        assert np.isfinite(subject.run(log)).all()
        return
    with pytest.warns(tr.UndefinedMetricWarning):
        result = figures(subject.run(log))
    assert np.isnan(result.get("auc", result.get("value"))).all()


@each(METRICS, lambda subject: "group" in subject.arguments.get("key", ""))
def test_no_usable_group_is_undefined(subject):
    with pytest.warns(tr.UndefinedMetricWarning):
        result = figures(subject.run(LOG.replace(key=LOG.label.astype(int))))
    grouped = next(result[name] for name in ("gauc", "auc", "value") if name in result)
    assert np.isnan(grouped).all()


def test_a_warning_points_at_the_caller():
    with pytest.warns(tr.UndefinedMetricWarning) as caught:
        tr.auc([1, 1], [0.1, 0.2])
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("metric", [tr.auc, tr.pcoc, tr.ece, tr.reliability, tr.log_loss, tr.brier])
def test_options_are_keyword_only(metric):
    with pytest.raises(TypeError):
        metric(LOG.label, LOG.score, LOG.weight)


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("log_negative_rate", lambda: tr.reliability([0, 1], [0.1, 0.2], log_negative_rate="5%")),
        ("source", lambda: tr.SmoothIsotonic().fit([0.1, 0.2], [0, 1], source=7)),
        ("increasing", lambda: tr.Isotonic(increasing="auto").fit([0.1, 0.2], [0, 1])),
        ("y_min", lambda: tr.Isotonic(y_min="0").fit([0.1, 0.2], [0, 1])),
        ("increasing", lambda: tr.pava([0, 1], increasing="no")),
        ("bins", lambda: tr.ece([0, 1], [0.1, 0.2], bins=10.0)),
        ("eps", lambda: tr.log_loss([0, 1], [0.1, 0.2], eps="auto")),
    ],
)
def test_an_option_of_the_wrong_type_is_named(argument, call):
    with pytest.raises(TypeError, match=f"^{argument} must be"):
        call()
