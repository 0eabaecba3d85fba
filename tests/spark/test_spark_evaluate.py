"""`truerate.spark.evaluate` gives the local report, however the rows are partitioned."""

import inspect
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import truerate as tr
import truerate.spark as ts
from support.whole_log import assert_same_report, whole_log

LOG = whole_log()
PLAIN = {"label": "click", "score": "pctr"}


def test_it_takes_every_option_of_the_local_one():
    _, *local = inspect.signature(tr.evaluate).parameters.values()
    _, *ours, exact = inspect.signature(ts.evaluate).parameters.values()
    assert (ours, exact.name) == (local, "exact")


def test_the_default_is_the_evaluators_report_and_says_so(frame_of, deep_tree):
    clicked = LOG["click"].to_numpy()
    frame = frame_of(LOG.filter(clicked), LOG[:0], LOG.filter(~clicked))
    assert frame.rdd.getNumPartitions() == 3
    options = PLAIN | {"segments": ["media"], "base_score": "base"}
    report, local = ts.evaluate(frame, **options), tr.Evaluator(**options).update(LOG).report()
    assert_same_report(report, local)
    assert report.approximate == local.approximate
    error = abs(report.overall["auc"] - tr.auc(LOG["click"], LOG["pctr"]))
    assert 0 < error <= report.overall["auc_bound"]


def test_what_is_not_marked_approximate_is_exact_with_every_option(frame_of):
    ordered = LOG.sort_by("pctr")
    assert ordered["pctr"][300] == ordered["pctr"][299], "a tie is to lie across the boundary"
    options = {
        "label": "clicks",
        "score": "pctr",
        "weight": "w",
        "group": "user",
        "segments": ["segment", "media"],
        "impressions": "shown",
        "log_negative_rate": 0.5,
        "exposure": "seen",
        "train_negative_rate": 0.8,
        "base_score": "base",
    }
    report = ts.evaluate(frame_of(ordered[300:], ordered[:300]), exact=True, **options)
    coarse = {"gc_n", "segments.ece"}
    intervals = {"auc_se", "auc_degrees", "auc_low", "auc_high", "base_auc_low", "base_auc_high"}
    assert set(report.approximate) == coarse | intervals
    # So few rows are each placed alone, which makes the intervals exact too.
    assert_same_report(report, tr.evaluate(LOG, **options), but=coarse)


def test_exact_ranks_merge_in_a_tree_and_leave_nothing_approximate(frame_of, deep_tree):
    report = ts.evaluate(frame_of(LOG[:250], LOG[250:]), exact=True, **PLAIN)
    assert_same_report(report, tr.evaluate(LOG, **PLAIN))
    assert not report.approximate


def test_gauc_is_exact_by_default_with_a_giant_group_odd_types_and_odd_names(frame_of):
    rng = np.random.default_rng(1)
    user = np.where(rng.random(len(LOG)) < 0.8, 7.0, LOG["user"].to_numpy())
    log = pa.table(
        {
            "was.clicked": LOG["click"],
            "p `ctr`": [Decimal(f"{score:.3f}") for score in LOG["pctr"].to_numpy() + 0.001],
            "user id": user,
            "c0": LOG["media"],
            "ad.kind": [Decimal(key) for key in LOG["segment"].to_pylist()],
            "new?": pa.array(rng.random(len(LOG)) < 0.5, mask=rng.random(len(LOG)) < 0.1),
        }
    )
    assert np.isnan(user).any()
    options = {
        "label": "was.clicked",
        "score": "p `ctr`",
        "group": ["user id", "c0"],
        "segments": ["ad.kind", "new?"],
    }
    report = ts.evaluate(frame_of(log[:200], log[200:]), **options)
    assert not any("gauc" in name for name in report.approximate)
    assert_same_report(report, tr.evaluate(log, **options), but=list(report.approximate))


def test_one_class_is_undefined_and_no_rows_an_error(frame_of):
    frame = frame_of(LOG.filter(~LOG["click"].to_numpy())[:20])
    with pytest.warns(tr.UndefinedMetricWarning, match="auc"):
        assert np.isnan(ts.evaluate(frame, exact=True, **PLAIN).overall["auc"])
    with pytest.raises(ValueError, match="the input is empty"):
        ts.evaluate(frame.limit(0), **PLAIN)
