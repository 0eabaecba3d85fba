"""The release gate, on rows with known faults."""

import numpy as np
import pytest

import truerate as tr

ROWS = 60_000
GATE = tr.Gate(label="click", score="pctr")


def traffic(seed, factor=1.0, rows=ROWS):
    """The scores are twice the rate, and `factor` is a number or a function of the media."""
    rng = np.random.default_rng(seed)
    score, media = rng.lognormal(-3.3, 0.7, rows).clip(max=0.6), rng.integers(0, 8, rows)
    rate = score / 2 * (factor(media) if callable(factor) else factor)
    return {"pctr": score, "media": media, "click": rng.random(rows) < rate}


def fitted(log):
    return tr.SegmentCalibrator().fit(log["pctr"], log["click"], segments={"media": log["media"]})


LIVE = fitted(traffic(0, rows=4 * ROWS)).model_


@pytest.mark.parametrize(
    ("factor", "kind"),
    [
        (1, "passed"),
        (0.75, "passed"),
        (1.3, "passed"),
        (0.5, "shifted"),
        (2.2, "shifted"),
        (0.04, "broken"),
        (0, "broken"),
        (20, "broken"),
    ],
)
def test_the_level(factor, kind):
    log = traffic(1, factor)
    verdict = GATE.check(LIVE, log)
    assert (verdict.kind, bool(verdict)) == (kind, kind == "passed")
    if factor:
        assert verdict.pcoc == pytest.approx(tr.pcoc(log["click"], LIVE.predict(log["pctr"], log)))


def test_chance_in_small_batches_is_no_fault():
    kinds = [
        GATE.check(LIVE, traffic(seed, rows=rows)).kind for seed in range(40) for rows in (40, 800)
    ]
    assert kinds.count("passed") >= 78


def test_labels_that_belong_to_other_rows():
    log = traffic(1)
    verdict = GATE.check(LIVE, log | {"click": log["click"][::-1]})
    assert verdict.kind == "broken" and "AUC" in verdict.reason


def test_a_score_that_never_ranked_is_no_fault():
    log = traffic(1) | {"pctr": np.full(ROWS, 0.05)}
    assert GATE.check(fitted(traffic(2) | {"pctr": log["pctr"]}), log)


def test_a_silent_key_is_named():
    log = traffic(1, lambda media: media != 3) | {"server": np.arange(ROWS) % 2}
    assert GATE.check(LIVE, log).silent == {"media": [3]}
    log["click"] &= log["server"] == 0
    assert GATE.check(LIVE, log, parts=["server"]).silent == {"server": [1], "media": [3]}


def test_a_raw_score_may_be_far_off_but_there_must_be_both_classes():
    kinds = [GATE.check(None, traffic(1, factor)).kind for factor in (0.05, 0, 1e9)]
    assert kinds == ["passed", "broken", "broken"]


def test_only_a_candidate_that_is_surely_worse_is_held():
    log = traffic(1)
    misled = fitted(traffic(2, lambda media: np.where(media % 2, 0.5, 1.5)))
    verdict = GATE.judge(misled, LIVE, log)
    assert verdict.kind == "worse" and verdict.pcoc == GATE.check(LIVE, log).pcoc
    assert GATE.judge(LIVE, misled, log) and GATE.judge(LIVE, LIVE, log)
    assert GATE.compare(misled, LIVE, traffic(1, rows=300))
    assert GATE.compare(misled, LIVE, traffic(1, 0))
    assert tr.Gate(label="click", score="pctr", tolerance=0.5).compare(misled, LIVE, log)


def sampled(log, rng):
    kept = log["click"] | (rng.random(ROWS) < 0.2)
    return {name: column[kept] for name, column in log.items()}


def as_weights(log, rng):
    log = sampled(log, rng)
    return log | {"w": np.where(log["click"], 1, 5)}, {"weight": "w"}


def as_a_rate(log, rng):
    return sampled(log, rng), {"log_negative_rate": 0.2}


def half_seen(log, rng):
    seen = rng.uniform(0.1, 0.7, ROWS)
    return log | {"e": seen, "click": log["click"] & (rng.random(ROWS) < seen)}, {"exposure": "e"}


def aggregated(log, rng):
    """Each row is three impressions, of which at most one is clicked."""
    log = traffic(5, 3)
    return log | {"n": np.full(ROWS, 3), "click": log["click"] * 1}, {"impressions": "n"}


@pytest.mark.parametrize("recorded", [as_weights, as_a_rate, half_seen, aggregated])
def test_how_the_log_was_kept_is_allowed_for(recorded):
    log, options = recorded(traffic(1), np.random.default_rng(0))
    gate, naive = tr.Gate(label="click", score="pctr", **options), fitted(log)
    assert GATE.check(LIVE, log).kind == "shifted"
    assert gate.check(LIVE, log).pcoc == pytest.approx(1, abs=0.12)
    assert (gate.judge(naive, LIVE, log).kind, GATE.compare(naive, LIVE, log).kind) == (
        "worse",
        "passed",
    )


def test_batches_give_what_their_rows_do():
    log = traffic(1, 0.5)
    halves = [{name: column[start::2] for name, column in log.items()} for start in (0, 1)]
    assert GATE.check_all(LIVE, iter(halves)).reason == GATE.check(LIVE, log).reason


def test_bad_input():
    for options in ({"max_shift": 1}, {"max_shift": "2"}, {"tolerance": float("nan")}):
        with pytest.raises(ValueError, match=next(iter(options))):
            tr.Gate(label="click", score="pctr", **options)
    with pytest.raises(ValueError, match="no column 'media'"):
        GATE.check(LIVE, {"click": [1], "pctr": [0.1]})
    with pytest.raises(ValueError, match="row 0"):
        GATE.check(LIVE, {"click": [1], "pctr": [float("nan")], "media": [1]})
