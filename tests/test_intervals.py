"""Intervals hold the truth 95 times in 100, and tests fire 5 times in 100 for nothing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import stats

import reference
import truerate as tr
from benches.coverage import World, coverage, false_alarms
from support.compare import assert_close, undefined_allowed
from support.logs import click_log, small_log
from support.strategies import HARD_LABELS, logs

NAMES = {"label": "label", "score": "score"}
SMALL = {"users": 500, "rows_per_user": 6, "base_rate": 0.06}
WORLDS = {
    "weighted": World(**SMALL, weighted=True, log_negative_rate=0.25),
    "clustered": World(**SMALL, user_variance=1),
}
LOGS = 400


def is_likely(share, low, high):
    """Whether so few logs could show `share`, if the true one is from `low` to `high`."""
    interval = stats.binomtest(round(share * LOGS), LOGS).proportion_ci(0.99)
    return interval.low <= high and low <= interval.high


@pytest.mark.parametrize("world", WORLDS)
def test_coverage(world):
    shares = coverage(WORLDS[world], LOGS)
    assert shares.pop("small segment") >= 0.93
    assert shares.pop("middling segment") >= 0.93
    assert 0.93 <= shares.pop("bin") <= 0.98
    assert all(is_likely(share, 0.95, 0.955) for share in shares.values()), shares


@pytest.mark.parametrize("world", WORLDS)
def test_false_alarms(world):
    shares = false_alarms(WORLDS[world], LOGS)
    assert is_likely(shares.pop("any segment"), 0, 0.05)
    assert all(is_likely(share, 0.045, 0.05) for share in shares.values()), shares


def test_the_figures_that_proc_publishes(real_data):
    patients = pd.read_csv(real_data / "asah.csv")
    # Dividing by a power of two makes probabilities of the markers, and keeps their ties.
    data = {name: patients[name] / 512 for name in ("s100b", "wfns", "ndka")}
    found = tr.compare(data | {"y": patients["outcome"] == "Poor"}, label="y", scores=list(data))
    assert found.scores["auc"][2] == pytest.approx(0.611957994579946, abs=1e-14)
    assert_close(found.scores["auc_se"][:2] ** 2, [0.00266868245717244, 0.00146991470882363])
    assert found.differences["z"][0] == pytest.approx(2.20898359144091, abs=1e-13)


@given(logs(labels=HARD_LABELS, weighted=False))
@undefined_allowed()
def test_the_error_of_auc_is_delongs(log):
    expected = reference.delong_variance(log.label.tolist(), log.score.tolist())
    assert_close(tr.evaluate(log.columns(), **NAMES).overall["auc_se"] ** 2, expected)


@pytest.mark.parametrize("groups", [None, [0, 1, 2, 3, 4] * 4, [0, 0, 1, 2, None] * 4], ids=str)
def test_the_error_of_a_weighted_auc_is_the_sandwich_one(groups):
    # The classes have the same weights, so one factor turns both into sample variances.
    log = small_log(20).replace(label=np.arange(20) % 2, weight=np.repeat(np.arange(1, 11), 2))
    factor = 1 / (1 - 385 / 55**2)
    columns = (column.tolist() for column in (log.label, log.score, log.weight))
    expected = factor * reference.sandwich_variance(reference.exact_auc, *columns, groups)
    data = log.columns() | {"user": groups}
    overall = tr.evaluate(data, **NAMES, weight="weight", group=groups and "user").overall
    assert overall["auc_se"] ** 2 == pytest.approx(expected)


def test_repeating_each_row_within_its_group_adds_no_evidence():
    log = click_log(100_000)
    log = log.replace(key=log.key % 2)
    once = tr.evaluate(log.columns(), **NAMES, segments="key")
    user = np.repeat(np.arange(len(log)), 4)
    data = log[user].columns() | {"user": user}
    with undefined_allowed():
        often = tr.evaluate(data, **NAMES, group="user", segments="key")
    assert often.overall["auc_se"] == pytest.approx(once.overall["auc_se"], rel=1e-3)

    def widths(report):
        tables = (
            (report.overall, "pcoc"),
            (report.segments, "pcoc"),
            (report.reliability, "observed"),
        )
        return [np.median(table[f"{name}_high"] - table[f"{name}_low"]) for table, name in tables]

    assert widths(often) == pytest.approx(widths(once), rel=0.08)


def test_a_dominant_group_does_not_hide_the_error():
    log = click_log(4000)
    data = log.columns() | {"user": np.maximum(np.arange(4000), 3700) // 100}
    data["label"] = log.label | (np.arange(4000) % 100 == 7)
    alone, grouped = (tr.evaluate(data, **NAMES, group=group).overall for group in (None, "user"))
    width = alone["auc_high"] - alone["auc_low"]
    assert all(grouped[f"{name}_high"] - grouped[f"{name}_low"] > width for name in ("auc", "gauc"))


@pytest.mark.parametrize(("share", "spread"), [(0.9, 0.1), (0.9, 0.3), (0.99, 0.3)])
def test_intervals_hold_where_one_group_nearly_fills_each_segment(share, spread):
    rng, rows, held = np.random.default_rng(0), 30_000, {"segments": [], "overall": []}
    for _ in range(100):
        key = rng.integers(6, size=rows)
        user = 40 * key + rng.integers(1, 40, rows) * (rng.random(rows) > share)
        rates = 0.08 * rng.lognormal(-(spread**2) / 2, spread, 240)
        data = {"label": rng.random(rows) < rates[user], "score": np.full(rows, 0.08)}
        data |= {"user": user, "key": key}
        table = tr.evaluate(data, **NAMES, group="user", segments="key").segments
        held["segments"].extend((table["pcoc_low"] <= 1) & (table["pcoc_high"] >= 1))
        first = {name: column[key == 0] for name, column in data.items()}
        overall = tr.evaluate(first, **NAMES, group="user").overall
        held["overall"].append(overall["pcoc_low"] <= 1 <= overall["pcoc_high"])
    assert np.mean(held["segments"]) > 0.93
    assert np.mean(held["overall"]) > 0.9


@pytest.mark.parametrize("strays_elsewhere", [0, 1])
def test_a_segment_that_is_one_whole_group_has_the_interval_of_its_own_rate(strays_elsewhere):
    data = click_log(20_000).columns()
    data["key"], data["user"] = data["key"] % 4, data["key"] % 4
    data["user"][np.flatnonzero((data["key"] == 3) & (data["label"] == 0))[:strays_elsewhere]] = 9
    alone, grouped = (
        tr.evaluate(data, **NAMES, group=group, segments="key").segments for group in (None, "user")
    )
    for end in ("pcoc_low", "pcoc_high"):
        assert_close(grouped[end][grouped["key"] == 0], alone[end][alone["key"] == 0], rtol=0.01)


def of_counts(positives, expected, shown=10**6):
    data = {"label": positives, "score": np.divide(expected, shown), "key": range(len(positives))}
    data["shown"] = np.full(len(positives), shown)
    table = tr.evaluate(data, **NAMES, impressions="shown", segments="key").segments
    return {name: column[table["key"].argsort()] for name, column in table.items()}


def test_a_segments_interval_covers_any_small_expectation():
    counts = np.arange(120)
    table = of_counts(counts, np.ones(120))
    means = np.geomspace(0.01, 50, 1000)[:, None]
    is_held = (table["pcoc_low"] <= 1 / means) & (1 / means <= table["pcoc_high"])
    assert (stats.poisson.pmf(counts, means) * is_held).sum(axis=1).min() > 0.945


@pytest.mark.parametrize(("count", "mean"), [(2, 0.05), (6, 0.5), (0, 12), (2, 20), (150, 100)])
def test_a_segments_p_value_is_right_far_out_in_the_tail(count, mean):
    tail = min(stats.poisson.cdf(count, mean), stats.poisson.sf(count - 1, mean))
    with undefined_allowed():
        assert of_counts([count], [mean])["p_value"][0] == pytest.approx(2 * tail, rel=0.15)


def test_p_values_are_corrected_by_holms_rule():
    counts, means = [130, 140, 100, 60], [100] * 4
    alone = [of_counts([count], [100])["p_value"][0] for count in counts]
    assert_close(of_counts(counts, means)["p_value"], np.multiply(alone, [2, 3, 1, 4]), rtol=1e-3)
