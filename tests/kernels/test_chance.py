"""ECCE and ECE's noise floor: against the oracle, and against what chance does in simulation."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import truerate as tr
from support.compare import assert_close
from support.logs import click_log, expit
from support.strategies import PROBABILITIES, logs


@given(logs(scores=PROBABILITIES))
def test_the_ecce_statistic(log):
    plain = log.map(np.ndarray.tolist)
    assert_close(
        tr.ecce(log.label, log.score, sample_weight=log.weight).statistic,
        reference.ecce(plain.label, plain.score, sample_weight=plain.weight),
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("centre", [-4, 0, 4])
@pytest.mark.parametrize("digits", [3, 15])
def test_the_ecce_statistic_of_a_large_log(weighted, centre, digits):
    rng = np.random.default_rng(1)
    scores = expit(rng.normal(centre, 1, 100_000)).round(digits)
    labels = rng.random(len(scores)) < scores
    weights = rng.uniform(0, 2, len(scores)) if weighted else np.ones(len(scores))
    gaps = np.bincount(np.unique(scores, return_inverse=True)[1], weights * (labels - scores))
    test = tr.ecce(labels, scores, sample_weight=weights if weighted else None)
    assert test.statistic == pytest.approx(np.ptp(np.append(0, gaps.cumsum())) / weights.sum())


@pytest.mark.parametrize("sigmas", [0.4, 0.9, 1.49, 1.51, 2.5, 5, 20])
def test_the_p_value_is_that_of_a_brownian_range(sigmas):
    test = tr.ecce(np.full(900, 0.1 + sigmas / 100), np.full(900, 0.1))
    assert test.sigma == pytest.approx(0.01)
    assert test.p_value == pytest.approx(reference.brownian_range_exceeds(sigmas), rel=1e-6, abs=0)


def test_certain_scores_leave_nothing_to_chance():
    assert tr.ecce([0, 1], [0, 1]) == (0, 1, 0)
    assert tr.ecce([1, 1], [0, 1]) == (0.5, 0, 0)
    assert tr.ece_noise_floor([0, 1], [0, 1], bins=1) == 0


def test_the_least_score_has_a_floor():
    assert 0 <= tr.ece_noise_floor([0, 0], [0, 5e-324], bins=1) < 1e-320


@given(st.floats(0, 1), st.integers(1, 60))
def test_the_floor_is_exact_for_equal_scores(score, rows):
    expected = reference.ece_noise_floor([score] * rows)
    assert_close(tr.ece_noise_floor([0] * rows, [score] * rows), expected, rtol=1e-9)


@pytest.mark.parametrize("centre", [-12, -7, -4, 0, 7])
@pytest.mark.parametrize(
    "binning", [{}, {"bins": 1}, {"strategy": "uniform"}, {"strategy": "logit"}], ids=str
)
def test_the_floor_is_close_for_spread_scores(centre, binning):
    scores = expit(np.random.default_rng(0).normal(centre, 1.5, 150))
    floor = tr.ece_noise_floor(np.zeros(len(scores)), scores, **binning)
    assert floor == pytest.approx(reference.ece_noise_floor(scores.tolist(), **binning), rel=0.02)


@pytest.mark.parametrize("impressions", [10**9 - 1, 10**13, 10**17])
def test_the_floor_keeps_its_digits_in_a_huge_bin(impressions):
    for mean in (0.5, 30.5, 9000, 10**7):
        below = math.floor(mean)
        poisson = 2 * math.exp((below + 1) * math.log(mean) - mean - math.lgamma(below + 1))
        score = mean / impressions
        floor = tr.ece_noise_floor([0], [score], impressions=[impressions])
        assert floor * impressions == pytest.approx(poisson * math.sqrt(1 - score), rel=1e-4)


def sampled_log(rng, rows, centre, sampling):
    """The labels, scores and weights of a perfect model's log."""
    scores = expit(rng.normal(centre, 1, rows))
    labels = rng.random(rows) < scores
    kept = {
        "all": np.ones(rows),
        "unevenly": rng.choice([0.1, 0.5, 1], rows),
        "by_label": np.where(labels, 1, 0.1),
        "by_score": np.where(scores > expit(centre), 1, 0.1),
    }[sampling]
    taken = rng.random(rows) < kept
    return labels[taken], scores[taken], 1 / kept[taken]


each_sampling = pytest.mark.parametrize("sampling", ["all", "unevenly", "by_label", "by_score"])


@each_sampling
@pytest.mark.parametrize("centre", [-8, -6, -3])
def test_a_perfect_model_scores_the_floor_on_average(sampling, centre):
    rng = np.random.default_rng(0)
    samples = [sampled_log(rng, 4000, centre, sampling) for _ in range(400)]
    error, floor = (
        np.mean([metric(y, p, sample_weight=w) for y, p, w in samples])
        for metric in (tr.ece, tr.ece_noise_floor)
    )
    assert floor == pytest.approx(error, rel=0.1)


@each_sampling
def test_ecce_rejects_a_perfect_model_at_its_level(sampling):
    rng = np.random.default_rng(0)
    samples = (sampled_log(rng, 4000, -3, sampling) for _ in range(1000))
    p_values = np.array([tr.ecce(y, p, sample_weight=w).p_value for y, p, w in samples])
    assert 0.025 < np.mean(p_values < 0.05) < 0.065


def test_ecce_finds_a_bent_curve_whose_total_is_right():
    log = click_log(50_000)
    scores = log.score * log.label.mean() / log.score.mean()
    assert tr.ecce(log.label, scores).p_value < 1e-3
