"""`compare` and `ab_test`."""

import json
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

import reference
import truerate as tr
from reference.rows import total
from support.compare import assert_close, undefined_allowed
from support.logs import click_log, small_log
from support.strategies import DYADIC_PROBABILITIES, HARD_LABELS, column, logs

LOG = small_log(600)
DATA = LOG.columns() | {
    "new": (LOG.score + LOG.key / 3) / 2,
    "user": np.arange(600) % 50,
    "arm": np.array(["a", "b"])[np.arange(600) % 2],
}
SCORES = {"label": "label", "scores": ["score", "new"]}
ARMS = {"label": "label", "arm": "arm"}
Z = stats.norm.ppf(0.975)


def difference(comparison, figure):
    return next(row for row in comparison.differences.to_rows() if row["figure"] == figure)


def test_each_scores_figures_are_those_of_evaluate():
    options = {"weight": "weight", "group": "user", "log_negative_rate": 0.5}
    found = tr.compare(DATA, **SCORES, **options)
    old, new = found.scores.to_rows()
    for row in (old, new):
        assert_close(
            row, tr.evaluate(DATA, label="label", score=row.pop("score"), **options).overall
        )
    assert len(found.differences.to_rows()) == 6
    for row in found.differences.to_rows():
        assert row["difference"] == pytest.approx(new[row["figure"]] - old[row["figure"]])
        assert row["low"] < row["difference"] < row["high"]


@given(log=logs(labels=HARD_LABELS, weighted=False), data=st.data())
@undefined_allowed()
def test_the_error_of_a_difference_in_auc_is_delongs(log, data):
    new = data.draw(column(DYADIC_PROBABILITIES, len(log)))
    row = difference(tr.compare(log.columns() | {"new": new}, **SCORES), "auc")
    expected = reference.delong_variance(log.label.tolist(), new.tolist(), log.score.tolist())
    assert_close(((row["high"] - row["low"]) / 2 / Z) ** 2, expected)


@pytest.mark.parametrize("groups", [None, [0, 1, 2, 3, 4] * 6, [0, 1, None] * 10], ids=str)
def test_paired_errors_are_the_sandwich_ones(groups):
    log, new = small_log(30), np.arange(1, 31) % 7 / 8 + 1 / 16

    def mean_change(loss):
        def figure(rows):
            change = (r.weight * (loss(Fraction(new[r.key]), r) - loss(r.score, r)) for r in rows)
            return sum(change) / total(rows, "weight")

        return figure

    def entropy(rows):
        """To first order, which is all that a slope sees, and all that a fraction can hold."""
        rate = Fraction(np.average(log.label, weights=log.weight))
        observed = total(rows, "positives") / total(rows, "weight")
        return -observed * Fraction(math.log(rate)) - (1 - observed) * Fraction(math.log(1 - rate))

    log_loss = mean_change(lambda p, row: Fraction(-math.log(p if row.label else 1 - p)))
    predicted = mean_change(lambda p, row: p)
    changes = {
        "log_loss": log_loss,
        "normalized_entropy": lambda rows: log_loss(rows) / entropy(rows),
        "brier": mean_change(lambda p, row: (p - row.label) ** 2),
        "pcoc": lambda rows: predicted(rows) * total(rows, "weight") / total(rows, "positives"),
    }
    data = log.columns() | {"new": new, "user": groups}
    found = tr.compare(data, **SCORES, weight="weight", group=groups and "user")
    for name, change in changes.items():
        row = difference(found, name)
        expected = reference.sandwich_variance(change, log.label, log.score, log.weight, groups)
        assert (row["difference"] / row["z"]) ** 2 == pytest.approx(expected, rel=1e-9), name


def test_the_difference_in_gauc_is_a_paired_test_of_the_groups():
    # The groups are of one size, so that each counts the same.
    old, new = (tr.auc_by_group(LOG.label, DATA[s], DATA["user"])["auc"] for s in SCORES["scores"])
    row = difference(tr.compare(DATA, **SCORES, group="user"), "gauc")
    assert row["z"] == pytest.approx(stats.ttest_rel(new, old, nan_policy="omit").statistic)


def test_groups_pair_up_when_the_scores_differ_in_type():
    log = click_log(200_000, dtype=np.float32)
    data = log.columns() | {"new": log.score.astype(float), "user": np.arange(len(log)) // 40}
    for row in tr.compare(data, **SCORES, group="user").differences.to_rows():
        assert (row["low"], row["high"], row["p_value"]) == (0, 0, 1)


@pytest.mark.filterwarnings("ignore::truerate.ExperimentWarning")
@pytest.mark.parametrize("group", [None, "user"])
def test_other_ways_to_write_the_rows_give_the_same_results(group):
    def results(data, **options):
        options |= {"weight": "weight", "group": group, "log_negative_rate": 0.5}
        differences = tr.compare(data, **SCORES, **options).differences
        test = tr.ab_test(data, **ARMS, segments="key", **options)
        return {
            **{name: differences[name] for name in ("low", "high", "p_value")},
            **{name: test.lifts[name] for name in test.lifts if name.endswith(("_low", "_high"))},
            **{name: test.arms[name] for name in ("rate_low", "rate_high", "share")},
            "sample_ratio": test.sample_ratio_p_value,
        }

    def take(rows):
        return {name: column[rows] for name, column in DATA.items()}

    twice = np.arange(1200) % 600
    for found in (
        results(take(np.random.default_rng(0).permutation(twice))),
        results(DATA | {"label": 2 * LOG.label, "n": [2] * 600}, impressions="n"),
        results(take(twice) | {"weight": LOG.weight[twice] * 1e290}),
        results(take([*twice, 0, 1]) | {"weight": np.append(LOG.weight[twice], [0, 0])}),
    ):
        assert_close(found, results(take(twice)), rtol=1e-8)


def test_p_values_allow_for_the_number_of_scores():
    data = DATA | {"twin": DATA["new"]}
    alone = tr.compare(data, **SCORES).differences["p_value"]
    together = tr.compare(data, label="label", scores=["score", "new", "twin"]).differences
    assert_close(together["p_value"], np.tile(np.minimum(2 * alone, 1), 2), atol=0)


def test_a_comparison_says_which_score_is_better():
    assert "Against score, new is better in auc, log_loss" in str(tr.compare(DATA, **SCORES))
    backwards = tr.compare(DATA, label="label", scores=["new", "score"])
    assert "Against new, score is worse in auc, log_loss" in backwards.verdict
    assert json.loads(backwards.to_json()) == backwards.to_dict()


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (["score"], "at least two"),
        ("score", "at least two"),
        (["score", "typo"], "scores: there is no column 'typo'"),
        (["score", "new", "key"], r"scores\[2\]: row \d+ is [23]"),
        (["score", "short"], r"scores\[1\] has 599 rows"),
    ],
)
def test_bad_scores_are_named(scores, message):
    with pytest.raises(ValueError, match=message):
        tr.compare(DATA | {"short": LOG.score[1:]}, label="label", scores=scores)


def of_totals(*cells, **options):
    """Each cell is an arm, a segment, its positives and its impressions."""
    data = dict(zip(("arm", "segment", "label", "shown"), zip(*cells, strict=True), strict=True))
    return tr.ab_test(data, **ARMS, impressions="shown", **options)


def test_the_lift_has_the_usual_interval_of_a_ratio_of_rates():
    found = of_totals(("a", 0, 200, 10_000), ("b", 0, 260, 10_100)).lifts.to_rows()[0]
    expected = stats.contingency.relative_risk(260, 10_100, 200, 10_000)
    assert 1 + found["lift"] == pytest.approx(expected.relative_risk)
    assert (1 + found["lift_low"], 1 + found["lift_high"]) == pytest.approx(
        tuple(expected.confidence_interval())
    )
    assert found["difference"] == pytest.approx(260 / 10_100 - 0.02)


@pytest.mark.filterwarnings("ignore::truerate.ExperimentWarning")
@given(log=logs(labels=HARD_LABELS))
def test_the_error_of_a_weighted_lift_is_the_sandwich_one(log):
    arm, weight = np.arange(len(log)) % 2, np.ones(len(log)) if log.weight is None else log.weight
    assume(all(weight @ (log.label * (arm == side)) for side in (0, 1)))

    def ratio(rows):
        arms = [[row for row in rows if arm[row.key] == side] for side in (0, 1)]
        control, treated = (total(own, "positives") / total(own, "weight") for own in arms)
        return treated / control

    data = log.columns() | {"arm": arm, "weight": weight}
    found = tr.ab_test(data, **ARMS, weight="weight").lifts.to_rows()[0]
    error = reference.sandwich_variance(ratio, log.label, log.label, weight) ** 0.5
    reach = math.log1p(found["lift_high"]) - math.log1p(found["lift"])
    assert reach == pytest.approx(Z * error / (1 + found["lift"]), abs=1e-9)


def by_city(control, treated):
    """Each city has a thousand impressions, and these clicks."""
    arms = [0] * len(control) + [1] * len(treated)
    data = {"label": [*control, *treated], "arm": arms, "city": range(len(arms))}
    options = {"impressions": "n", "group": "city", "shares": {0: len(control), 1: len(treated)}}
    return tr.ab_test(data | {"n": [1000] * len(arms)}, **ARMS, **options).lifts.to_rows()[0]


def test_a_few_equal_groups_give_students_test():
    control, treated = [20, 31, 25, 40], [45, 33, 52, 38]
    found, expected = by_city(control, treated), stats.ttest_ind(treated, control)
    assert (1000 * found["difference_low"], 1000 * found["difference_high"]) == pytest.approx(
        tuple(expected.confidence_interval())
    )


def test_an_arm_of_one_group_has_no_interval():
    found = by_city([20, 31, 25, 40], [90])
    assert found["lift"] > 2 and np.isnan([found["lift_low"], found["p_value"]]).all()


def test_a_split_by_device_counts_devices_and_not_their_rows():
    rng = np.random.default_rng(0)
    device = np.repeat(np.arange(4000), 25)
    clicks = rng.random(4000) < 0.3
    data = {"label": clicks[device], "arm": device % 2, "device": device}
    by_device = tr.ab_test(data, **ARMS, group="device")
    one_row_each = tr.ab_test({"label": clicks, "arm": np.arange(4000) % 2}, **ARMS)
    assert_close(by_device.lifts, one_row_each.lifts, rtol=2e-3)
    for end in ("rate_low", "rate_high"):
        assert_close(by_device.arms[end], one_row_each.arms[end], rtol=2e-3)


@pytest.mark.parametrize("shares", [None, {"a": 5, "b": 3, "c": 2}])
def test_the_sample_ratio_is_pearsons_test_of_the_units(shares):
    counts = np.array([330, 300, 340] if shares is None else [500, 270, 220])
    planned = np.array(list((shares or dict.fromkeys("abc", 1)).values()))
    expected = stats.chisquare(counts, planned / planned.sum() * counts.sum()).pvalue
    cells = [(arm, 0, 9, count) for arm, count in zip("abc", counts.tolist(), strict=True)]
    assert of_totals(*cells, shares=shares).sample_ratio_p_value == pytest.approx(expected)

    arms = np.repeat(list("abc"), counts)
    device = np.repeat(np.arange(len(arms)), np.where(arms == "a", 7, 1))
    data = {"arm": arms[device], "label": device % 3 == 0, "device": device}
    found = tr.ab_test(data, **ARMS, group="device", shares=shares)
    assert found.sample_ratio_p_value == pytest.approx(expected)


def test_the_sample_ratio_holds_for_users_who_meet_both_arms():
    rng, user = np.random.default_rng(0), np.arange(3000) % 300

    def p_value():
        data = {"arm": rng.random(3000) < 0.2, "label": user % 3 == 0, "user": user}
        return tr.ab_test(data, **ARMS, group="user", shares={0: 8, 1: 2}).sample_ratio_p_value

    assert stats.kstest([p_value() for _ in range(100)], "uniform").pvalue > 0.01


def test_an_unplanned_split_gives_a_warning():
    cells = ("a", 0, 1000, 50_000), ("b", 0, 1000, 48_500)
    with pytest.warns(tr.ExperimentWarning, match="50.76% : 49.24%") as caught:
        found = of_totals(*cells)
    assert caught[0].filename == __file__
    assert found.sample_ratio_mismatch and str(found).startswith("The split is")
    assert not of_totals(*cells, shares={"a": 50, "b": 48.5}).sample_ratio_mismatch


def test_simpsons_paradox_gives_a_warning_with_the_adjusted_lift():
    # In each segment b is a tenth better, but it gets most of the traffic that rarely clicks.
    feed = ("a", "feed", 4000, 80_000), ("b", "feed", 1100, 20_000)
    banner = ("a", "banner", 200, 20_000), ("b", "banner", 880, 80_000)
    with pytest.warns(tr.ExperimentWarning, match=r"Simpson.*-52.86%.*\+10.00%"):
        found = of_totals(*feed, *banner, segments="segment")
    lift = found.lifts.to_rows()[0]
    assert lift["paradox"] and lift["lift_high"] < 0 < lift["adjusted_lift_low"]
    assert list(found.segments["segment"]) == ["banner", "banner", "feed", "feed"]
    assert_close(found.segments["lift"], [0, 0.1, 0, 0.1])
    # Greenland and Robins's variance of the logarithm of Mantel and Haenszel's ratio.
    spread = sum(
        0.16 * clicks - a * b / 1e5 for clicks, a, b in [(5100, 4000, 1100), (1080, 200, 880)]
    )
    error = math.sqrt(spread / (1056 * 960))
    assert math.log((1 + lift["adjusted_lift_high"]) / 1.1) == pytest.approx(Z * error, rel=0.02)


def test_segments_of_few_users_do_not_hide_the_error_of_the_adjusted_lift():
    # Each segment is one user of each arm, so that its own rate takes half of their difference.
    clicks = np.random.default_rng(0).integers(100, 300, 400)
    user = np.arange(400)
    data = {"label": clicks, "n": [1000] * 400, "arm": user % 2, "user": user, "pair": user // 2}
    lifts = tr.ab_test(data, **ARMS, impressions="n", group="user", segments="pair").lifts
    plain, adjusted = (lifts[f"{n}_high"] - lifts[f"{n}_low"] for n in ("lift", "adjusted_lift"))
    assert adjusted == pytest.approx(plain, rel=0.1)


def test_segments_that_agree_with_the_total_give_no_warning():
    feed = ("a", "feed", 2500, 52_000), ("b", "feed", 3500, 48_000)
    banner = ("a", "banner", 480, 48_000), ("b", "banner", 780, 52_000)
    found = of_totals(*feed, *banner, segments="segment")
    assert found.warnings == []
    assert json.loads(found.to_json()) == found.to_dict()


def test_an_arm_without_positives_is_found_to_be_worse():
    found = of_totals(("a", 0, 300, 10_000), ("b", 0, 0, 10_000))
    assert "b has a lower rate: -100.00%" in found.verdict
    with pytest.warns(tr.UndefinedMetricWarning, match="lift"):
        found = of_totals(("a", 0, 0, 10_000), ("b", 0, 300, 10_000))
    assert found.verdict == "Against a, b has a higher rate."


@pytest.mark.parametrize(
    ("arms", "control", "expected"),
    [
        ("cab", None, "abc"),
        ("cab", "b", "bac"),
        (["best", "control"], None, ["control", "best"]),
        (["Candidate", "Control"], None, ["Control", "Candidate"]),
    ],
)
def test_the_control_comes_first(arms, control, expected):
    found = of_totals(*((arm, 0, 10, 100) for arm in arms), control=control)
    assert (list(found.arms["arm"]), list(found.lifts["arm"])) == (list(expected), [*expected[1:]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": "z"}, 'control: no row is in the arm "z"; the arms are "a", "b"'),
        ({"shares": {"a": 1}}, '"b" has none'),
        ({"shares": {"a": 1, "b": -1}}, '"b" has none'),
        ({"shares": {"a": 1, "b": 1, "z": 1}}, 'shares: no row is in the arm "z"'),
        ({"arm": "same"}, "from 2 to 100 values; it has 1"),
        ({"arm": "row"}, "from 2 to 100 values; it has 600"),
        ({"arm": "typo"}, "arm: there is no column"),
        ({"segments": ["arm"]}, "arm's own column"),
        ({"label": "key"}, "label: row"),
    ],
)
def test_a_bad_experiment_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        tr.ab_test(DATA | {"same": np.zeros(600), "row": np.arange(600)}, **ARMS | options)
