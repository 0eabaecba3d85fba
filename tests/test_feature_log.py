"""The simulator of logs with features."""

import numpy as np
import pytest

import truerate as tr
from truerate.datasets import simulate_feature_log


@pytest.fixture(scope="module")
def log():
    return simulate_feature_log(40_000)


@pytest.fixture(scope="module")
def samples(log):
    return log.samples.to_pandas()


def test_the_seed_decides_the_log():
    first, again, other = (simulate_feature_log(500, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_a_request_shows_different_ads_that_have_started(log, samples):
    requests = samples.groupby("request_id")
    assert (requests[["ad", "position"]].nunique() == 4).all(axis=None)
    assert (requests[["user", "media", "time"]].nunique() == 1).all(axis=None)
    assert samples["time"].is_monotonic_increasing
    assert (samples["time"].dt.hour == samples["hour"]).all()
    assert (log.ads["start"][samples["ad"]] <= samples["time"]).all()
    assert set(samples["ad"][samples["day"] == 3]) - set(samples["ad"][samples["day"] < 3])


def test_the_click_log_has_each_click_after_its_impression_and_a_few_twice(log, samples):
    clicks = log.clicks.to_pandas()
    joined = clicks.merge(samples, on=["request_id", "position"], suffixes=("_logged", ""))
    assert joined["click"].all()
    assert (joined["time_logged"] > joined["time"]).all()
    assert (joined["conversion_logged"] == joined["conversion"]).all()
    distinct = len(clicks.drop_duplicates(["request_id", "position"]))
    assert samples["click"].sum() == distinct < len(clicks)


def test_labels_are_drawn_from_the_truth(samples):
    clicked = samples[samples["click"] == 1]
    assert samples["conversion"].sum() == clicked["conversion"].sum()
    for labels, rates in [
        (samples["click"], samples["true_seen"] * samples["true_ctr"]),
        (clicked["conversion"], clicked["true_cvr"]),
    ]:
        assert tr.ecce(labels, rates).p_value > 1e-4
    assert samples[["true_ctr", "true_cvr"]].mean().tolist() == pytest.approx([0.08, 0.1], rel=0.02)


def test_the_truth_is_known_for_any_ad(log):
    rows = log.samples
    rates = log.true_rates(rows["user"], rows["ad"], rows["media"], rows["time"])
    np.testing.assert_allclose(rates, [rows["true_ctr"], rows["true_cvr"]], rtol=1e-12)
    assert log.true_rates(0, np.arange(500), 0, rows["time"][0]).ctr.shape == (500,)
    with pytest.raises(ValueError, match=r"^ad must be an integer from 0 to 499; got -1"):
        log.true_rates(0, -1, 0, rows["time"][0])
    with pytest.raises(ValueError, match=r"^time"):
        log.true_rates(0, 0, 0, np.datetime64("2030-01-01"))


def test_it_has_the_biases_that_it_claims(samples):
    assert samples.groupby("position")["true_ctr"].mean().is_monotonic_decreasing
    assert samples["true_cvr"][samples["click"] == 1].mean() > 1.2 * samples["true_cvr"].mean()
    morning, evening = (
        samples["media"][samples["hour"] == hour].value_counts(normalize=True) for hour in (8, 20)
    )
    assert morning.sub(evening, fill_value=0).abs().sum() > 0.5
    assert samples["spend"].median() == 0 < samples["spend"].mean()
    assert ((samples["play"] > 0) == samples["is_video"]).all()
    assert samples[samples["is_video"]].groupby("play")["true_ctr"].mean().is_monotonic_increasing


def test_shuffled_ads_are_alike_at_every_position():
    rows = simulate_feature_log(40_000, shuffled_share=0.5).samples
    assert rows["shuffled"].mean() == pytest.approx(0.5, abs=0.02)
    means = rows["true_ctr"][rows["shuffled"]].reshape(-1, 4).mean(0)
    assert means == pytest.approx(0.08, rel=0.05)


def test_the_smallest_world():
    log = simulate_feature_log(1, days=1, users=1, ads=1, media=1, slots=1)
    assert log.samples.num_rows == 1


@pytest.mark.parametrize(
    "options", [{"requests": 0}, {"ads": 3}, {"shuffled_share": 2}, {"click_rate": 1}], ids=str
)
def test_impossible_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        simulate_feature_log(**{"requests": 100} | options)
