"""Known figures for real logs, which are read from TRUERATE_DATA and are no part of the project.

The iPinYou figures (campaign 2997) were computed with scikit-learn and NumPy. The ECE of
ResNet-34 on ImageNet is the one published by hollance/reliability-diagrams.
"""

import pandas as pd
import pytest

import truerate as tr
from support.optional import pl

each_library = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])


def exactly(figure):
    return pytest.approx(figure, rel=0, abs=1e-12)


@each_library
@pytest.mark.parametrize(
    ("name", "figure"),
    [
        ("auc", 0.6044485614834636),
        ("pcoc", 1.1564260557847414),
        ("log_loss", 0.022474477353210138),
        ("ece", 0.000660190409983907),
    ],
)
def test_ipinyou(real_data, library, name, figure):
    log = library.read_parquet(real_data / "ipinyou.parquet")
    assert getattr(tr, name)(log["click"], log["pctr"]) == exactly(figure)
    overall = tr.evaluate(log, label="click", score="pctr").overall
    assert (overall["rows"], overall["positives"], overall[name]) == (156_063, 530, exactly(figure))


@pytest.mark.parametrize(
    "read", [pd.read_csv, lambda path: pl.read_csv(path, infer_schema_length=None)]
)
def test_ipinyou_by_slot(real_data, read):
    log = read(real_data / "ipinyou_segments.csv")
    overall = tr.evaluate(log, label="click", score="pctr", group="slotid").overall
    assert (overall["rows"], overall["positives"]) == (21_150, 50)
    assert overall["auc"] == exactly(0.6305957345971565)
    assert overall["gauc"] == exactly(0.5756309132527422)
    assert round(overall["gauc_coverage"], 4) == 0.7933
    assert tr.gauc(log["click"], log["pctr"], log["slotid"]) == exactly(0.5756309132527422)


@each_library
def test_resnet34(real_data, library):
    log = library.read_parquet(real_data / "resnet34.parquet")
    error = tr.ece(log["correct"], log["confidence"], bins=10, strategy="uniform")
    assert round(error, 4) == 0.0779


@pytest.mark.parametrize(
    ("name", "label", "fields", "raw"),
    [
        ("kuairand", "is_click", ["user_id", "hour"], 0.9016),
        ("talkingdata", "is_attributed", ["app", "channel"], 0.5649),
    ],
)
def test_calibration_helps_on_later_rows(real_data, name, label, fields, raw):
    log = pd.read_parquet(real_data / f"{name}.parquet")
    early, late = log[log["split"] == "fit"], log[log["split"] == "test"]
    calibrator = tr.SegmentCalibrator().fit(early["score"], early[label], segments=early[fields])
    assert round(tr.normalized_entropy(late[label], late["score"]), 4) == raw
    assert tr.normalized_entropy(late[label], calibrator.predict(late["score"], late)) < raw


@pytest.mark.parametrize(
    ("forecast", "digits", "published"),
    [
        ("ENS", 3, (0.066, 0.044)),
        ("EPC", 3, (0.022, 0.032)),
        ("Logistic", 3, (0.017, 0.056)),
        ("EMOS", 4, (0.0183, 0.0305)),
    ],
)
def test_the_niamey_decomposition_of_dimitriadis_et_al(real_data, forecast, digits, published):
    days = pd.read_csv(real_data / "niamey.csv")
    parts = tr.decompose(days["obs"], days[forecast])
    assert (round(parts.miscalibration, digits), round(parts.discrimination, digits)) == published
    assert round(parts.uncertainty, 3) == 0.244
