"""The simulator of auctions, and debiasing judged by its true rates and on real logs."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import truerate as tr
from support.compare import assert_identical
from truerate import auction, bias
from truerate.datasets import simulate_auction_log

EXAMPLE = runpy.run_path(Path(__file__).parents[2] / "examples" / "debiasing.py")


@pytest.mark.parametrize("seed", range(3))
def test_each_bias_is_removed(seed):
    """High rates stand in for a long log. `examples/debiasing.py` runs the usual ones."""
    found = EXAMPLE["study"](400_000, seed, click_rate=0.4, conversion_rate=0.5, epsilon=0.2)
    for figure, (naive, debiased) in found.items():
        assert debiased == pytest.approx(
            1, abs=0.05 if figure.startswith(("PCOC", "pCTR x")) else 0.03
        ), figure
        assert abs(naive - 1) > 0.03, figure
    assert found["PCOC of the last 24 hours"][0] > 1.8


def test_a_ranker_that_knows_more_than_the_items_misleads_em_but_not_exploration():
    log = simulate_auction_log(300_000, click_rate=0.2, epsilon=0.3, personalization=1)
    shown = EXAMPLE["where"](log, log["position"] > 0)
    explored = EXAMPLE["where"](shown, shown["explored"])
    at_random = bias.PositionBias(method="randomized").fit(explored["click"], explored["position"])
    assert at_random.exposure([3])[0] == pytest.approx(3**-0.7, rel=0.05)
    assert EXAMPLE["position_effects"](shown).exposure([3])[0] < 0.9 * 3**-0.7


def test_errors_of_a_tenth_in_both_rates_bid_21_per_cent_too_much():
    log = simulate_auction_log(1000)
    rates = log["true_ctr"], log["true_cvr"]
    too_high = auction.ecpm(log["bid"], *(1.1 * rate for rate in rates))
    assert too_high / auction.ecpm(log["bid"], *rates) == pytest.approx(1.21)


def test_the_simulated_log_keeps_its_own_rules():
    options = {"candidates": 5, "slots": 2, "epsilon": 0.25, "days": 3, "click_rate": 0.2}
    log = simulate_auction_log(40_000, **options)
    assert_identical(simulate_auction_log(40_000, **options), log)
    frame = log.to_pandas()
    assert (np.sort(log["position"].reshape(-1, 5)) == [0, 0, 0, 1, 2]).all()
    assert frame["time"].is_monotonic_increasing and set(frame["day"]) == {0, 1, 2}
    for propensity, rows in frame.groupby("propensity"):
        assert (rows["position"] > 0).mean() == pytest.approx(propensity, abs=0.01)
    greedy = frame[~frame["explored"]]
    assert (greedy["is_greedy"] == (greedy["position"] > 0)).all()
    assert tr.pcoc(log["click"], log["true_ctr"], exposure=log["true_exposure"]) == pytest.approx(
        1, abs=0.03
    )
    final = bias.label_window(
        log["time"], log["conversion_time"], now=np.datetime64("2024-02-01"), window="7d"
    )
    assert (final["label"] == frame["conversion_time"].notna()).all()
    assert tr.pcoc(final["label"], log["true_cvr"], exposure=log["click"]) == pytest.approx(
        1, abs=0.08
    )
    assert tr.auc(final["label"], log["dwell"], sample_weight=log["click"]) > 0.8
    assert simulate_auction_log(0).num_rows == 0


@pytest.mark.parametrize(
    "setting", [{"slots": 0}, {"epsilon": 2}, {"click_rate": 1}, {"personalization": -1}], ids=str
)
def test_bad_settings_of_the_simulator(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        simulate_auction_log(10, **setting)


def test_a_replay_that_wins_everything_on_ipinyou(real_data):
    log = pd.read_parquet(real_data / "ipinyou.parquet")
    log["calibrated"] = tr.SmoothIsotonic().fit(log["pctr"], log["click"]).predict(log["pctr"])
    options = {"label": "click", "price": "price", "scores": ["pctr", "calibrated"]}
    for row in auction.replay(log, bid=1e6, **options).to_rows():
        assert (row["impressions"], row["clicks"], row["total_price"]) == (156_063, 530, 8_617_148)
    raw, calibrated = auction.replay(log, bid=10, **options).to_rows()
    assert raw["spend"] > calibrated["spend"] > 0


@pytest.mark.parametrize("method", ["nonparametric", "exponential"])
def test_young_clicks_on_talkingdata(real_data, method):
    """Each hour is judged as it ends, against what its clicks came to."""
    log = pd.read_parquet(real_data / "talkingdata.parquet")
    times, end = (log["click_time"], log["attributed_time"]), log["click_time"].max()
    curve = bias.DelayCurve(window="24h", method=method).fit(*times, now=end, segments=log["app"])
    young = bias.label_window(*times, now=log["click_time"].dt.ceil("1h"), window="24h")
    final = bias.label_window(*times, now=end + pd.Timedelta("24h"), window="24h")
    assert final["label"].sum() == 227
    exposure = curve.exposure(young["age"], log["app"])
    assert tr.pcoc(young["label"], final["label"]) > 1.3
    pcoc = tr.pcoc(young["label"], final["label"], exposure=exposure)
    # Most installs take minutes and a few take hours, which no exponential describes.
    assert pcoc == pytest.approx(1, abs=0.08) if method == "nonparametric" else pcoc < 0.8


def test_positions_on_expedia(real_data):
    log = pd.read_parquet(real_data / "expedia.parquet")
    items = log[["item_x1", "item_x3"]].rank(method="dense")
    # Position 5 is hardly ever shown.
    with pytest.warns(tr.UndefinedMetricWarning, match="link position 5 "):
        by_item = bias.PositionBias().fit(log["click"], log["position"], items)
    cascade = bias.PositionBias(method="cascade")
    cascade.fit(log["click"], log["position"], sessions=log["session_id"])
    assert by_item.positions_["clicks"].sum() == 1483
    for fitted in (by_item, cascade):
        top, tenth, twentieth = fitted.exposure([1, 10, 20])
        assert top == 1 > tenth > twentieth > 0


def test_positions_and_propensities_on_open_bandit(real_data):
    log = pd.read_parquet(real_data / "open_bandit.parquet")
    random, greedy = log[log["policy"] == "random"], log[log["policy"] != "random"]
    for method, rows in [("randomized", random), ("em", log), ("harvesting", log)]:
        table = (
            bias.PositionBias(method=method)
            .fit(rows["click"], rows["position"], rows["item_id"])
            .positions_
        )
        # With 115 clicks in all, the intervals must show how little is known.
        assert (table["exposure_high"][1:] > 2 * table["exposure_low"][1:]).all()
        exposure = table["exposure"][rows["position"] - 1]
        score = np.full(len(rows), 0.005)
        rates = tr.SmoothIsotonic().fit(score, rows["click"], exposure=exposure).predict(score)
        assert tr.pcoc(rows["click"], rates, exposure=exposure) == pytest.approx(1, abs=0.1)
    uniform = random["propensity_score"].iloc[0]
    weights, size = bias.propensity_weights(greedy["propensity_score"], target=uniform)
    assert size < 0.2 * len(greedy)
    [found] = tr.reliability(greedy["click"], [0.5] * len(greedy), sample_weight=weights).to_rows()
    assert found["observed_low"] < random["click"].mean() < found["observed_high"]
