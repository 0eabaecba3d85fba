"""`fit` judges on rows that it has not fitted, and saves the fit of all of them."""

import datetime as dt
import json
import re

import numpy as np
import pytest

import truerate as tr
from support.command import COLUMNS, as_csv, fitted, refusal, saved, small_log, succeeds, truerate
from truerate.cli import hold_out

LOG = small_log(1000)
HOURS = np.random.default_rng(1).permutation(1000) // 100
LOG["time"] = [dt.datetime(2026, 1, 13, hour) for hour in HOURS]
LOG["weight"] = (1.0 + HOURS % 3).tolist()
LOG["millis"] = (1_768_262_400_000 + 3_600_000 * HOURS).tolist()
BY_MEDIA = ("--segment", "media")
SEGMENTS = {"media": LOG["media"]}


def rows(mask):
    return {name: np.array(column, object)[mask].tolist() for name, column in LOG.items()}


def assert_predicts_as(calibrator):
    expected = calibrator.model_.predict(LOG["pctr"], LOG)
    assert tr.load("model").predict(LOG["pctr"], LOG) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "first_hour"), [((), 8), (("--hold-out", 0.5), 5), (("--hold-out", "3h"), 7)]
)
def test_the_last_period_is_judged_by_a_fit_of_the_rest(options, first_hour, any_blocks):
    found = fitted(saved("log.csv", as_csv(LOG)), *BY_MEDIA, "--time", "time", *options)
    earlier, later = rows(first_hour > HOURS), rows(first_hour <= HOURS)
    calibrator = tr.SegmentCalibrator()
    calibrator.fit(earlier["pctr"], earlier["click"], segments={"media": earlier["media"]})
    assert (found["rows"], found["held_out"]["rows"]) == (1000, len(later["click"]))
    for side, rates in (
        ("before", later["pctr"]),
        ("after", calibrator.predict(later["pctr"], later)),
    ):
        assert found[side]["overall"]["pcoc"] == pytest.approx(tr.pcoc(later["click"], rates), 1e-5)
    assert_predicts_as(calibrator.fit(LOG["pctr"], LOG["click"], segments=SEGMENTS))


@pytest.mark.parametrize(
    ("times", "held"),
    [(list(range(1000)), 200), ([0] * 999 + [1], 1), ([0] * 500 + [1] * 500, 500)],
    ids=["distinct", "one late", "two days"],
)
def test_the_period_comes_from_a_sample_and_splits_no_time(times, held, monkeypatch, any_blocks):
    monkeypatch.setattr(hold_out, "_SAMPLED_TIMES", 128)
    found = fitted(saved("log.parquet", LOG | {"time": times}), "--time", "time")
    assert found["held_out"]["rows"] == held


def test_random_rows_are_the_same_in_any_format_and_are_not_fitted(any_blocks):
    # Each row has a segment of its own, so a fit would predict any row that it had seen exactly.
    log = LOG | {"media": [f"key {row}" for row in range(1000)]}
    options = *BY_MEDIA, "--method", "isotonic"
    found = fitted(saved("log.csv", as_csv(log)), *options)
    assert found == fitted(saved("log.parquet", log), *options)
    held = [int(row["media"].split()[1]) for row in found["after"]["segments"]]
    assert 160 < len(held) == found["held_out"]["rows"] < 240
    is_held = np.isin(np.arange(1000), held)
    earlier, later = rows(~is_held), rows(is_held)
    rates = tr.Isotonic().fit(earlier["pctr"], earlier["click"]).predict(later["pctr"])
    assert found["after"]["overall"]["brier"] == pytest.approx(tr.brier(later["click"], rates))


AGES = {"half_life": "4h", "fast_half_life": "1h"}
FORGETTING = ("--time", "time", "--half-life", "4h", "--fast-half-life", "1h")


@pytest.mark.parametrize(
    ("options", "name", "settings", "arguments"),
    [
        ((), "SmoothIsotonic", {}, {}),
        (("--weight", "weight"), "SmoothIsotonic", {}, {"sample_weight": LOG["weight"]}),
        (("--impressions", "weight"), "SmoothIsotonic", {}, {"impressions": LOG["weight"]}),
        (("--log-negative-rate", 0.1), "SmoothIsotonic", {}, {"log_negative_rate": 0.1}),
        (
            (*BY_MEDIA, *FORGETTING),
            "SegmentCalibrator",
            AGES,
            {"segments": SEGMENTS, "time": LOG["time"]},
        ),
        (FORGETTING, "SegmentCalibrator", AGES, {"segments": {}, "time": LOG["time"]}),
        ((*BY_MEDIA, "--method", "bayes-sir"), "BayesSIR", {}, {"segments": SEGMENTS}),
        *(
            (("--method", name.lower()), name, {}, {})
            for name in ("Isotonic", "Platt", "Beta", "SIR", "ILPS")
        ),
    ],
)
def test_the_model_is_the_librarys(options, name, settings, arguments):
    assert fitted(saved("log.parquet", LOG), *options)["calibrator"] == name
    assert_predicts_as(getattr(tr, name)(**settings).fit(LOG["pctr"], LOG["click"], **arguments))


def test_a_single_curve_with_segments_is_fitted_to_each():
    fitted(saved("log.parquet", LOG), *BY_MEDIA, "--method", "platt")
    assert_predicts_as(tr.PerSegment(tr.Platt()).fit(LOG["pctr"], LOG["click"], segments=SEGMENTS))


def test_the_output_says_which_rows_did_what():
    arguments = "fit", saved("log.csv", as_csv(LOG)), *COLUMNS, "-o", "model", "--time", "time"
    output = " ".join(succeeds(*arguments).split())
    assert "fitted on 800 rows, and judged on the 200 held out" in output
    assert "those from 2026-01-13 08:00:00 on" in output
    assert re.search(r"With only \d+ positives", output)
    assert "Saved model, fitted on all 1,000 rows." in output
    assert succeeds(*arguments, "--hold-out", 0) == "Saved model, fitted on all 1,000 rows.\n"


def test_a_fit_that_does_harm_gets_a_warning():
    # The score is right in the last period, and far too high before.
    log = {"click": [0] * 790 + [1] * 10 + [0, 1] * 100, "pctr": [0.5] * 1000, "time": range(1000)}
    finished = truerate("fit", saved("log.csv", as_csv(log)), *COLUMNS, "-o", "m", "--time", "time")
    assert finished.status == 0
    assert "warning: on the rows held out, the calibrated score has a worse" in finished.errors


def test_inspect_shows_what_was_fitted():
    saved("log.csv", as_csv(LOG | {"format": HOURS}))
    fields = *BY_MEDIA, "--segment", "format", "--integer", "format"
    fitted("log.csv", *fields, "--source", "v7", "--state")
    found = json.loads(succeeds("inspect", "model", "--json"))
    kinds = [{"name": "media", "type": "string"}, {"name": "format", "type": "integer"}]
    assert (found["fields"], found["source"], found["rows_seen"]) == (kinds, "v7", 1000)
    model = tr.load("model").model_
    assert len(found["curve"]) == 10
    for point in found["curve"]:
        assert point["rate"] == model.predict_one(point["score"], ("new", 99))
    assert re.search(r"(?m)^format +integer$", succeeds("inspect", "model"))


@pytest.mark.parametrize("policy", ["nan", "raise"])
def test_inspect_shows_a_curve_only_where_it_is_defined(policy):
    tr.Isotonic(out_of_bounds=policy).fit([0.2, 0.6], [0, 1]).save("model")
    curve = json.loads(succeeds("inspect", "model", "--json"))["curve"]
    assert [point["score"] for point in curve] == [0.3, 0.5]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--half-life", "1d"), "needs --time"),
        (("--half-life", "1", "--time", "time"), "half_life"),
        (("--half-life", "1d", "--time", "weight"), "log.csv, line 2: the column 'weight' is"),
        (("--hold-out", "1d"), "needs --time"),
        (("--hold-out", "1"), "a share below 1"),
        (("--hold-out", "1d", "--time", "time"), "leaves no row to fit"),
        (("--hold-out", "1d", "--time", "millis"), "--time-format epoch-ms"),
        (("--half-life", "1d", "--time", "millis"), "--time-format epoch-ms"),
        (("--hold-out", "1e-9"), "too few rows"),
        (("--method", "smooth-isotonic", *BY_MEDIA), "does not take --segment"),
        (("--method", "platt", "--log-negative-rate", 0.1), "does not take --log-negative-rate"),
        (("--integer", "media"), "must also be given as a --segment"),
        (("--integer", "media", *BY_MEDIA), "must be of type integer"),
        (("--segment", "pctr"), "cannot be both a rate and a key"),
    ],
)
def test_options_that_do_not_go_together(options, cause):
    assert cause in refusal("fit", saved("log.csv", as_csv(LOG)), *COLUMNS, "-o", "m", *options)


@pytest.mark.parametrize("method", ["smooth-isotonic", "beta"])
@pytest.mark.parametrize("hour", [0, 9], ids=["fitted", "held out"])
def test_a_bad_row_is_named_whichever_part_it_is_in(method, hour, any_blocks):
    row = np.flatnonzero(hour == HOURS)[-1]
    log = LOG | {"click": np.where(np.arange(1000) == row, 2, LOG["click"])}
    options = "--time", "time", "--method", method, "-o", "model"
    cause = refusal("fit", saved("log.parquet", log), *COLUMNS, *options)
    assert f"log.parquet, row {row + 1}: the column 'click' is 2" in cause


def test_exposure_reaches_the_fit_and_the_report(any_blocks):
    seen = (0.25 + HOURS / 20).tolist()
    path = saved("log.csv", as_csv(LOG | {"seen": seen}))
    fitted(path, *BY_MEDIA, "--exposure", "seen")
    calibrator = tr.SegmentCalibrator()
    assert_predicts_as(calibrator.fit(LOG["pctr"], LOG["click"], segments=SEGMENTS, exposure=seen))
    report = json.loads(succeeds("report", path, *COLUMNS, "--exposure", "seen", "--json"))
    expected = np.dot(seen, LOG["pctr"]) / np.sum(LOG["click"])
    assert report["overall"]["pcoc"] == pytest.approx(expected)
