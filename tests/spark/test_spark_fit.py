"""`truerate.spark.fit` gives the local calibrator, and `apply` the local predictions."""

import inspect
from datetime import UTC, timedelta

import numpy as np
import pyarrow as pa
import pytest

import truerate as tr
import truerate.spark as ts
from support.whole_log import START, assert_same_fit, fit_locally, whole_log

LOG = whole_log().sort_by("time")
PLAIN = {"label": "click", "score": "pctr"}


@pytest.fixture(scope="module")
def frame(frame_of):
    """The first and the last rows, which are 60 hours apart, meet before the middle does."""
    return frame_of(LOG[:120], LOG[480:], LOG[120:480])


def test_it_takes_every_option_of_the_local_ones():
    columns = {"self", "y_score", "y_true", "sample_weight"}
    for kind in (tr.SegmentCalibrator, tr.SmoothIsotonic, tr.StreamingIsotonic, tr.Isotonic):
        local = set(inspect.signature(kind.fit).parameters) - columns
        assert local <= set(inspect.signature(ts.fit).parameters)


def test_a_forgetting_fit_with_every_option_can_carry_on(frame, deep_tree):
    options = {
        "label": "clicks",
        "score": "pctr",
        "weight": "w",
        "segments": ["segment", "media"],
        "time": "time",
        "impressions": "shown",
        "log_negative_rate": 0.5,
        "exposure": "seen",
        "source": "v7",
    }
    calibrator, local = (tr.SegmentCalibrator(half_life="90m", fast_half_life="1h") for _ in "ab")
    assert ts.fit(calibrator, frame, **options) is calibrator
    assert_same_fit(calibrator, fit_locally(local, LOG, **options), LOG)
    for own in (calibrator, local):
        own.partial_fit(
            [0.3], [1], segments=LOG.select(own.model_.fields)[:1], time=LOG["time"][-1:]
        )
    assert_same_fit(calibrator, local, LOG)


@pytest.mark.parametrize(
    ("new", "options"),
    [
        (tr.SmoothIsotonic, {}),
        (tr.BayesSIR, {"segments": ["media"]}),
        (lambda: tr.StreamingIsotonic(half_life="1h"), {"time": START.replace(tzinfo=UTC)}),
        (tr.Isotonic, {}),
        (lambda: tr.Isotonic(increasing=False, y_max=0), {"label": "base", "score": "w"}),
    ],
    ids=["smooth", "bayes", "streaming", "isotonic", "falling"],
)
def test_a_fit_replaces_any_before_with_the_local_one(frame, new, options):
    options = PLAIN | options
    calibrator = ts.fit(fit_locally(new(), LOG[:30], **options), frame, **options)
    assert_same_fit(calibrator, fit_locally(new(), LOG, **options), LOG, options["score"])


def test_a_presorted_stream_needs_no_order_and_pools_merge_in_a_tree(frame, deep_tree):
    stream = ts.fit(tr.StreamingIsotonic(presorted=True), frame, weight="w", **PLAIN)
    assert_same_fit(stream, fit_locally(tr.Isotonic(), LOG, weight="w", **PLAIN), LOG)


def test_a_stray_time_is_refused_and_the_earlier_fit_kept(frame_of):
    stray = LOG[:1].set_column(10, "time", [[START + timedelta(days=400)]])
    stream = tr.StreamingIsotonic(half_life="1d").fit([0.5], [1], time=START)
    with pytest.raises(ValueError, match=r"time: a row is 2027-04-05.* would erase them"):
        ts.fit(stream, frame_of(LOG, stray), time="time", **PLAIN)
    assert stream.rows_seen == 1


def test_apply_adds_the_rates_of_the_model_as_it_was(frame_of):
    fields = {"site.name": LOG["media"], "segment": LOG["segment"]}
    calibrator = tr.SegmentCalibrator().fit(LOG["pctr"], LOG["click"], segments=fields)
    scores = LOG["pctr"].cast(pa.float32(), safe=False)
    log = pa.table(
        {
            "row": range(len(LOG)),
            "p `ctr`": scores,
            "site.name": LOG["media"],
            "a b": LOG["segment"],
        }
    )
    expected, frame = calibrator.predict(scores, fields), frame_of(log[:200], log[:0], log[200:])
    applied = ts.apply(
        calibrator, frame, score="p `ctr`", segments={"segment": "a b"}, output="p.2"
    )
    calibrator.fit([0.5], [1], segments=["other"])
    result = applied.toArrow().sort_by("row")
    assert result.drop_columns("p.2").to_pydict() == log.to_pydict()
    np.testing.assert_array_equal(result["p.2"].to_numpy(), expected, strict=True)


def test_apply_takes_a_model_without_fields(frame):
    model = tr.Platt().fit(LOG["pctr"], LOG["click"]).model_
    result = ts.apply(model, frame, score="pctr").select("pctr", "calibrated").toArrow()
    rates = result["calibrated"].to_numpy()
    np.testing.assert_array_equal(rates, model.predict(result["pctr"]), strict=True)
