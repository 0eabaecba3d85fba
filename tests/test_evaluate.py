"""`evaluate` reports what the bare metrics would, overall and in each segment."""

import warnings

import numpy as np
import pytest
from hypothesis import given

import truerate as tr
from support.compare import assert_close, undefined_allowed
from support.containers import FRAMES
from support.logs import click_log, small_log
from support.strategies import logs

BARE = ["auc", "pcoc", "ece", "log_loss", "normalized_entropy", "brier", "cal_n", "ece_noise_floor"]
WHOLE_ONLY = {"cal_n", "ece_noise_floor", "gauc_group_coverage"}
UNCERTAINTY = {
    "auc_se",
    "auc_degrees",
    *(f"{n}_{end}" for n in ("pcoc", "auc", "gauc") for end in ("low", "high")),
}
NAMES = {"label": "label", "score": "score"}


def with_fields(log):
    """The log's columns, and two fields that cut across its groups."""
    row = np.arange(len(log))
    return log.columns() | {"media": np.array(["news", "games"])[row % 2], "format": row % 7 // 5}


DATA = with_fields(small_log(600))


def bare_figures(log):
    weight = np.ones(len(log)) if log.weight is None else log.weight
    columns, options = (log.label, log.score), {"sample_weight": log.weight}
    groups = tr.auc_by_group(*columns, log.key, **options)
    return {
        "rows": weight.sum(),
        "positives": weight @ log.label,
        "predicted": np.average(log.score.astype(float), weights=weight),
        "observed": np.average(log.label, weights=weight),
        "gauc": tr.gauc(*columns, log.key, **options),
        "gauc_coverage": groups["rows"][~np.isnan(groups["auc"])].sum() / weight.sum(),
        "gauc_group_coverage": np.mean(~np.isnan(groups["auc"])),
        **{name: getattr(tr, name)(*columns, **options) for name in BARE},
    }


def assert_is_the_bare_figures(reported, log, absent=()):
    expected = {name: value for name, value in bare_figures(log).items() if name not in absent}
    assert reported.keys() - UNCERTAINTY == expected.keys()
    assert_close({name: reported[name] for name in expected}, expected, rtol=1e-10)


@undefined_allowed()
def assert_matches_the_metrics(log):
    data, weight = with_fields(log), None if log.weight is None else "weight"
    report = tr.evaluate(data, **NAMES, weight=weight, group="key", segments=["media", "format"])
    assert_is_the_bare_figures(report.overall, log)

    table = report.segments
    assert list(table)[:2] == ["media", "format"]
    assert_close(table["rows"].sum(), report.overall["rows"])
    for row in table.to_rows():
        inside = (data["media"] == row.pop("media")) & (data["format"] == row.pop("format"))
        assert_close(
            row.pop("excess"), row["predicted"] * row["rows"] - row["positives"], atol=1e-8
        )
        assert 0 <= row.pop("p_value") <= 1
        assert_is_the_bare_figures(row, log[inside], absent=WHOLE_ONLY)


@given(logs())
def test_small_logs(log):
    assert_matches_the_metrics(log)


@pytest.mark.parametrize(("dtype", "weighted"), [(np.float32, False), (np.float64, True)])
def test_large_logs(dtype, weighted):
    assert_matches_the_metrics(click_log(400_000, dtype=dtype, weighted=weighted))


@pytest.mark.parametrize("frame", [*FRAMES.values(), tr.Table], ids=[*FRAMES, "Table"])
def test_any_frame(frame):
    options = NAMES | {"weight": "weight", "group": "key", "segments": ["media"]}
    actual, expected = tr.evaluate(frame(DATA), **options), tr.evaluate(DATA, **options)
    assert_close(actual.overall, expected.overall)
    assert list(actual.segments["media"]) == list(expected.segments["media"])
    assert_close(actual.segments, expected.segments, ignore={"media"})


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(
    "option", ["label", "score", "weight", "group", "impressions", "segments", "base_score"]
)
def test_a_missing_column_is_named_beside_those_that_exist(frame, option):
    options = NAMES | {option: ["typo"] if option == "segments" else "typo"}
    with pytest.raises(ValueError, match=r"(?s)(?=.*typo)(?=.*media)(?=.*format)"):
        tr.evaluate(FRAMES[frame](DATA), **options)


def test_the_fields_and_the_bins_are_those_of_the_bare_metrics():
    log = click_log(60_000, weighted=True)
    data = with_fields(log) | {"key": np.where(log.key % 9, log.key % 9, np.nan)}
    report = tr.evaluate(data, **NAMES, weight="weight", segments=["key", "media"])
    columns, options = (log.label, log.score), {"sample_weight": log.weight}
    assert_close(report.reliability, tr.reliability(*columns, **options))
    assert report.approximate == {}
    assert (list(report.fields["field"]), list(report.fields["values"])) == (
        ["key", "media"],
        [9, 2],
    )
    for row in report.fields.to_rows():
        for name in ("field_ece", "field_rce", "gc_n"):
            with warnings.catch_warnings(action="ignore", category=tr.MissingGroupWarning):
                assert_close(row[name], getattr(tr, name)(*columns, data[row["field"]], **options))


def test_several_group_columns_make_one_group():
    hour = np.where(np.arange(600) % 11, DATA["format"], np.nan)
    data = DATA | {"hour": hour, "session": DATA["key"] * 2 + hour}
    actual, expected = (tr.evaluate(data, **NAMES, group=g) for g in (["key", "hour"], "session"))
    assert_close(actual.overall, expected.overall)
    assert actual.overall["gauc_coverage"] <= np.mean(hour >= 0)


def test_a_model_trained_on_sampled_negatives_is_corrected():
    odds = DATA["score"] / (1 - DATA["score"]) / 0.1
    trained = DATA | {"score": odds / (1 + odds)}
    expected = tr.evaluate(DATA, **NAMES).overall
    assert_close(tr.evaluate(trained, **NAMES, train_negative_rate=0.1).overall, expected)
    evaluator = tr.Evaluator(**NAMES, train_negative_rate=0.1).update(trained)
    assert_close(evaluator.report().overall["pcoc"], expected["pcoc"])
    for rate in (0, -1, 1.5, np.nan):
        with pytest.raises(ValueError, match="train_negative_rate"):
            tr.evaluate(DATA, **NAMES, train_negative_rate=rate)


def test_a_base_score_may_be_any_number():
    data = DATA | {"base": DATA["key"] * 10 - 15, "as_rate": DATA["key"] / 4}
    overall = tr.evaluate(data, **NAMES, group="format", base_score="base").overall
    base = tr.evaluate(data, label="label", score="as_rate", group="format").overall
    for name in ("auc", "auc_low", "auc_high"):
        assert_close(overall[f"base_{name}"], base[name])
    assert_close(overall["auc_gain"], overall["auc"] - base["auc"])
    with pytest.raises(ValueError, match="base_score: row 3 is nan"):
        tr.evaluate(DATA | {"base": [0, 1, 2, np.nan] * 150}, **NAMES, base_score="base")


def test_gauc_needs_a_group():
    assert not {"gauc", "gauc_coverage"} & tr.evaluate(DATA, **NAMES).overall.keys()


def test_an_undefined_segment_is_nan_without_a_warning():
    table = tr.evaluate(DATA | {"clicked": DATA["label"]}, **NAMES, segments=["clicked"]).segments
    assert np.isnan(table["auc"]).all()
    assert list(np.isnan(table["pcoc"])) == list(table["clicked"] == 0)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_pcoc_interval_covers_the_truth_95_times_in_100(weighted):
    rng, segments, size = np.random.default_rng(0), 1000, 1000
    rate = rng.uniform(0.02, 0.1, segments * size)
    data = {
        "label": rng.random(len(rate)) < rate,
        "score": 1.25 * rate,
        "weight": rng.choice([1, 5], len(rate)) if weighted else np.ones(len(rate)),
        "segment": np.arange(len(rate)) % segments,
    }
    table = tr.evaluate(data, **NAMES, weight="weight", segments=["segment"]).segments
    assert ((table["pcoc_low"] < table["pcoc"]) & (table["pcoc"] < table["pcoc_high"])).all()
    assert 0.92 < np.mean((table["pcoc_low"] < 1.25) & (table["pcoc_high"] > 1.25)) < 0.98


def test_a_report_prints_the_whole_and_the_segments():
    report = tr.evaluate(DATA, **NAMES, group="key", segments=["media"])
    text = str(report).lower()
    for word in ("auc", "gauc", "pcoc", "ece", "media", "news", "games", "600"):
        assert word in text


def test_fields_named_like_figures_keep_their_columns():
    data = DATA | {"auc": DATA["media"], "auc_key": DATA["format"]}
    table = tr.evaluate(data, **NAMES, segments=["auc", "auc_key"]).segments
    assert (set(table["auc_key_key"]), set(table["auc_key"])) == ({"news", "games"}, {0, 1})
    assert table["auc"].dtype == float
