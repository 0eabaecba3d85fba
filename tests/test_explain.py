"""`SegmentCalibrator.explain` takes a prediction apart, and counts the rows behind each part."""

import pickle

import numpy as np
import pytest

import truerate as tr
from support.logs import expit, logit

CROSS = "media \N{MULTIPLICATION SIGN} format"
ROWS = 120_000


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    media, form = rng.choice(["news", "games", "mail"], ROWS), rng.integers(0, 3, ROWS)
    score = expit(rng.normal(-2.5, 0.7, ROWS))
    bias = 0.6 * (media == "news") + 0.8 * ((media == "games") & (form == 1))
    return {
        "media": media,
        "format": form,
        "score": score,
        "click": rng.random(ROWS) < expit(logit(score) + bias),
        "time": 1.7e9 + np.linspace(0, 86_400, ROWS),
    }


def fit(log, weight=None, **settings):
    segments = {name: log[name] for name in ("media", "format")}
    calibrator = tr.SegmentCalibrator(**settings)
    return calibrator.fit(log["score"], log["click"], weight, segments=segments, time=log["time"])


@pytest.mark.parametrize("settings", [{}, {"half_life": "1d", "fast_half_life": "2h"}], ids=len)
@pytest.mark.parametrize("key", [("games", 1), ("news", 9), (None, 0)], ids=str)
@pytest.mark.parametrize("score", [0.0, 0.003, 0.4, 1.0])
def test_the_steps_lead_from_the_score_to_the_prediction(log, settings, key, score):
    fitted = fit(log, **settings)
    steps = fitted.explain(key, score=score)
    assert steps["rate"][0] == score
    assert steps["rate"][-1] == pytest.approx(fitted.model_.predict_one(score, key), rel=1e-9)
    with np.errstate(divide="ignore"):
        assert np.diff(logit(steps["rate"])) == pytest.approx(steps["shift"][1:], abs=1e-6)


@pytest.mark.parametrize("weight", [1, 3, 1e-200])
def test_each_term_counts_the_rows_that_share_its_keys(log, weight):
    steps = fit(log, np.full(ROWS, weight)).explain({"format": 1, "media": "games"})
    games, first = log["media"] == "games", log["format"] == 1
    masks = {"overall": games | ~games, "media": games, "format": first, CROSS: games & first}
    assert list(steps["term"]) == ["raw score", *masks]
    assert steps["rows"][1:] / weight == pytest.approx([m.sum() for m in masks.values()])
    clicks = [log["click"][mask].sum() for mask in masks.values()]
    assert steps["positives"][1:] / weight == pytest.approx(clicks)
    assert steps["rate"][0] == pytest.approx(log["score"][games & first].mean())
    assert steps["shift"].sum() == pytest.approx(0.8, abs=0.1)


def test_an_unseen_key_has_no_rows_and_adds_nothing(log):
    steps = fit(log).explain(("radio", 1))
    unseen = np.isin(steps["term"], ["media", CROSS])
    assert unseen.sum() == 2
    assert not steps["rows"][unseen].any()
    assert not steps["shift"][unseen].any()


def test_recent_terms_are_listed_with_their_own_rows_and_survive_pickling(log):
    shocked = log | {"click": log["click"] & (log["time"] < 1.7e9 + 80_000)}
    fitted = fit(shocked, half_life="1d", fast_half_life="1h")
    steps = fitted.explain(("news", 0))
    assert list(steps["term"][-3:]) == ["recent overall", "recent media", "recent format"]
    assert steps["shift"][-3] < -1
    assert steps["rows"][-3] == pytest.approx(ROWS / 24 / np.log(2), rel=1e-3)
    again = pickle.loads(pickle.dumps(fitted)).explain(("news", 0))
    assert list(again["shift"]) == list(steps["shift"])


def test_a_floored_slope_is_a_step_of_its_own(log):
    backwards = (log["score"] > 0.08) ^ (log["media"] == "mail")
    steps = fit(log | {"click": backwards}).explain(("mail", 0), score=0.5)
    assert "slope floor" in steps["term"]


def test_bad_arguments_are_refused(log):
    with pytest.raises(tr.NotFittedError):
        tr.SegmentCalibrator().explain("news")
    fitted = fit(log)
    with pytest.raises(ValueError, match="fields are"):
        fitted.explain(("news",))
    with pytest.raises(TypeError, match="integer keys"):
        fitted.explain((1, 1))
    with pytest.raises(ValueError, match="score"):
        fitted.explain(("news", 1), score=1.5)
