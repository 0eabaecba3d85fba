"""Small cases that can be worked by hand."""

import numpy as np
import pytest

import truerate as tr
from truerate.auction import ecpm, run_auction
from truerate.bias import PositionBias


def test_an_underpredicted_ad_loses_an_auction_that_it_should_win():
    """A million impressions scored at 2% bring 26,000 clicks. It bids 2 a click against 45."""
    label, score = np.arange(1_000_000) < 26_000, np.full(1_000_000, 0.02)
    assert round(tr.pcoc(label, score), 3) == 0.769
    true_rate = tr.SmoothIsotonic().fit(score, label).predict([0.02])[0]
    for rate, own, wins in [(0.02, 40, False), (true_rate, 52, True)]:
        bids = ecpm([2, 45], rate, pricing=["cpc", "cpm"])
        assert bids == pytest.approx([own, 45], rel=1e-4)
        assert run_auction(bids)["won"].tolist() == [wins, not wins]
    assert run_auction(bids, bid=[2, 45])["charge"][0] == pytest.approx(45 / 26, rel=1e-4)


def test_relevance_is_the_click_rate_over_the_chance_to_be_seen():
    """Positions are seen 90% and 60% of the time, and their ads get 4.5% and 2.4% of clicks."""
    log = {"clicks": [45, 24], "shown": [1000] * 2, "seen": [0.9, 0.6], "ad": ["a", "b"]}
    options = {"impressions": "shown", "exposure": "seen", "segments": ["ad"]}
    found = tr.evaluate(log | {"p": [0.05] * 2}, label="clicks", score="p", **options).segments
    relevance = dict(zip(found["ad"], found["observed"], strict=True))
    assert relevance == pytest.approx({"a": 0.05, "b": 0.04})


def test_fitted_relevance_is_on_the_scale_of_the_top_position():
    clicks, shown = [45, 30, 24], [1000] * 3
    bias = PositionBias().fit(clicks, [1, 2, 2], ["a", "a", "b"], impressions=shown)
    assert bias.items_["relevance"] / 0.9 == pytest.approx([0.05, 0.04])


def test_a_conversion_rate_is_conversions_over_the_chance_of_a_click():
    """Over all impressions, 2% are clicked and 0.1% convert."""
    pcvr = tr.reliability([1], [0.5], impressions=[1000], exposure=[0.02])["observed"][0]
    assert pcvr == pytest.approx(0.05)
    assert ecpm(1, 0.02, pcvr) == pytest.approx(ecpm(1, 0.001))


def test_a_model_trained_on_a_tenth_of_the_negatives():
    assert round(tr.PriorCorrection(0.1).predict([0.05])[0], 6) == 0.005236
