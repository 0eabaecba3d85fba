"""The simulator of ad logs."""

import numpy as np
import pytest

import truerate as tr
from support.compare import assert_identical
from truerate.datasets import simulate_ad_log


@pytest.fixture(scope="module")
def log():
    return simulate_ad_log(400_000)


def test_columns(log):
    assert isinstance(log, tr.Table)
    assert log.num_rows == 400_000
    assert list(log) == ["time", "day", "user", "media", "format", "pctr", "true_rate", "click"]
    assert (log["time"].dtype, log["pctr"].dtype, log["click"].dtype) == ("M8[ms]", "f4", "i1")
    assert all(log[name].dtype.kind in "iu" for name in ("day", "user", "media", "format"))
    assert set(np.unique(log["click"])) == {0, 1}
    for name in ("pctr", "true_rate"):
        assert ((log[name] > 0) & (log[name] < 1)).all()


def test_the_seed_decides_the_log():
    first, again, other = (simulate_ad_log(5000, seed=seed) for seed in (1, 1, 2))
    assert_identical(first, again)
    assert not np.array_equal(first["pctr"], other["pctr"])


@pytest.mark.parametrize("days", [1, 2, 7])
def test_time_runs_forward_through_the_days(days):
    log = simulate_ad_log(20_000, days=days)
    assert (log["time"][1:] >= log["time"][:-1]).all()
    assert list(np.unique(log["day"])) == list(range(days))
    dates = log["time"].astype("datetime64[D]")
    assert ((dates - dates[0]).astype(int) == log["day"]).all()


@pytest.mark.parametrize(
    ("option", "column"), [("users", "user"), ("media", "media"), ("formats", "format")]
)
def test_the_number_of_keys_can_be_chosen(option, column):
    assert len(np.unique(simulate_ad_log(50_000, **{option: 5})[column])) == 5


@pytest.mark.parametrize("base_rate", [0.001, 0.02, 0.2])
def test_the_base_rate_can_be_chosen(base_rate):
    log = simulate_ad_log(100_000, base_rate=base_rate)
    assert log["true_rate"].mean() == pytest.approx(base_rate, rel=0.15)


def test_clicks_are_drawn_from_the_true_rate(log):
    for rows in np.array_split(np.argsort(log["true_rate"]), 10):
        expected = log["true_rate"][rows].sum()
        assert abs(log["click"][rows].sum() - expected) < 4.5 * np.sqrt(expected)


def test_segment_sizes_have_a_long_tail(log):
    _, sizes = np.unique(log["media"], return_counts=True)
    assert sizes.max() > 20 * np.median(sizes)


def test_the_score_ranks_well_but_is_miscalibrated_by_segment(log):
    assert 0.6 < tr.auc(log["click"], log["pctr"]) < tr.auc(log["click"], log["true_rate"])
    _, media, sizes = np.unique(log["media"], return_inverse=True, return_counts=True)
    ratios = np.bincount(media, log["pctr"]) / np.bincount(media, log["true_rate"])
    assert np.log(ratios[sizes > 500]).std() > 0.1


@pytest.mark.parametrize(
    "options",
    [{"rows": -1}, {"days": 0}, {"media": 0}, {"base_rate": 0}, {"base_rate": 1.5}],
    ids=str,
)
def test_impossible_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        simulate_ad_log(**{"rows": 100} | options)
