"""PerSegment against separate fits of each segment's rows."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.isotonic import IsotonicRegression

import truerate as tr
from support.compare import assert_close, assert_identical
from support.logs import click_log, small_log

CALIBRATORS = [
    tr.Isotonic(),
    tr.Isotonic(increasing=False, y_min=0.01, out_of_bounds="nan"),
    tr.StreamingIsotonic(),
    tr.StreamingIsotonic(presorted=True),
    tr.SmoothIsotonic(),
    tr.Platt(),
    tr.Platt(input="score"),
    tr.Beta(),
    tr.PriorCorrection(),
    tr.PriorCorrection(0.1),
    tr.SIR(bin_size=200),
    tr.ILPS(),
]
SMALL = small_log()


def fit(calibrator, log):
    return calibrator.fit(log.score, log.label, log.weight, segments=log.key)


def assert_as_if_apart(calibrator, log, min_positives, path):
    fitted = fit(tr.PerSegment(calibrator, min_positives=min_positives), log)
    new = click_log(3000, seed=1)
    expected = clone(calibrator).fit(log.score, log.label, log.weight).predict(new.score)
    apart = 0
    for key in np.unique(log.key):
        rows = log[log.key == key]
        weights = (np.ones(len(rows)) if rows.weight is None else rows.weight)[rows.label == 1]
        if len(weights) and weights.sum() ** 2 / (weights @ weights) >= min_positives:
            own = clone(calibrator).fit(rows.score, rows.label, rows.weight)
            expected[new.key == key] = own.predict(new.score[new.key == key])
            apart += 1
    assert 0 < apart < len(np.unique(new.key))
    rates = fitted.predict(new.score, new.key)
    assert_close(rates, expected, rtol=1e-9)
    assert_close(list(map(fitted.model_.predict_one, new.score[:300], new.key)), rates[:300])
    fitted.save(path)
    assert_identical(tr.load(path).predict(new.score, new.key), rates)
    assert f"segments={apart}" in repr(fitted.model_)


@pytest.mark.parametrize("calibrator", CALIBRATORS, ids=repr)
@pytest.mark.parametrize("weighted", [False, True])
def test_each_large_segment_has_its_own_fit(calibrator, weighted, tmp_path):
    log = click_log(70_000, weighted=weighted)
    log = log[np.argsort(log.score)]
    assert_as_if_apart(calibrator, log.replace(key=log.key % 60), 15, tmp_path / "model")


def test_a_giant_segment_beside_small_ones(tmp_path):
    log = click_log(700_000)
    log = log.replace(key=np.where(log.key % 20 == 3, log.key, 1))
    assert_as_if_apart(tr.Platt(), log, 100, tmp_path / "model")


@pytest.mark.parametrize("scale", [1e-200, 0.1, 1, 1000, 1e200])
def test_min_positives_counts_evidence_and_not_weight(scale):
    # Three equal positives; and three of which one carries nearly all the weight.
    weights = scale * np.array([1, 1, 1, 1, 100, 1, 1, 34])
    calibrator = tr.PerSegment(tr.Isotonic(), min_positives=3)
    calibrator.fit([0.5] * 8, [1, 1, 1, 0] * 2, weights, segments=list("aaaabbbb"))
    assert_close(calibrator.predict([0.5] * 3, ["a", "b", "new"]), [3 / 4, 3 / 4, 105 / 140])
    calibrator.fit(
        [0.5] * 8, [1, 1, 1, 0] * 2, weights * ([1] * 7 + [3]), segments=list("aaaabbbb")
    )
    assert_close(calibrator.predict([0.5] * 3, ["a", "b", "new"]), [3 / 4, 105 / 208, 105 / 208])


def test_a_new_combination_of_known_keys_is_unseen():
    calibrator = tr.PerSegment(tr.Isotonic(), min_positives=0)
    calibrator.fit([0.5, 0.5], [0, 1], segments={"media": ["a", "b"], "slot": [1, 2]})
    new = {"slot": [1, 2, 2], "media": ["a", "b", "a"]}
    assert list(calibrator.predict([0.5] * 3, new)) == [0, 1, 0.5]


def test_the_schema_is_kept_when_no_segment_is_large():
    store = tr.CalibratorStore(fit(tr.PerSegment(tr.Platt()), SMALL))
    with pytest.raises(TypeError, match="string"):
        store.predict([0.5], ["a"])
    with pytest.raises((TypeError, ValueError), match="string"):
        store.publish(fit(tr.PerSegment(tr.Platt()), SMALL.replace(key=SMALL.key.astype(str))))
    assert store.publish(fit(tr.SegmentCalibrator(), SMALL)) == 2


def test_a_score_is_out_of_bounds_by_its_own_segment():
    calibrator = tr.PerSegment(tr.Isotonic(out_of_bounds="raise"), min_positives=0)
    calibrator.fit([1, 2, 3, 4], [0, 1, 0, 1], segments=list("aabb"))
    assert list(calibrator.predict([3, 4], ["b", "new"])) == [0, 1]
    with pytest.raises(ValueError, match=r"row 1 is 3.*1\.0 to 2\.0"):
        calibrator.predict([3, 3], ["b", "a"])
    with pytest.raises(ValueError, match=r"1\.0 to 2\.0"):
        calibrator.model_.predict_one(3, "a")


def test_one_segment_does_not_make_the_arguments_look_swapped():
    scores, labels = [0] * 12 + [0.5], np.linspace(0, 1, 13)
    calibrator = tr.PerSegment(tr.Beta(), min_positives=0)
    calibrator.fit(scores, labels, segments=["a"] * 12 + ["b"])
    assert calibrator.predict([0], ["a"])[0] == pytest.approx(labels[:12].mean())


class Custom(tr.Platt):
    pass


@pytest.mark.parametrize(
    "inner",
    [
        tr.SegmentCalibrator(),
        tr.BayesSIR(),
        tr.PerSegment(tr.Platt()),
        IsotonicRegression(),
        tr.Platt,
        Custom(),
    ],
    ids=repr,
)
def test_only_our_calibrators_without_segments_are_taken(inner):
    with pytest.raises(TypeError, match="calibrator must be"):
        fit(tr.PerSegment(inner), SMALL)


@pytest.mark.parametrize("least", [-1, np.nan, "100", None])
def test_a_bad_min_positives_is_named(least):
    with pytest.raises((TypeError, ValueError), match="min_positives"):
        fit(tr.PerSegment(tr.Platt(), min_positives=least), SMALL)


def test_nested_parameters():
    inner = tr.SIR(bin_size=10)
    calibrator = fit(tr.PerSegment(inner, min_positives=1), SMALL)
    assert inner.rows_seen == 0
    own = {"calibrator": inner, "min_positives": 1}
    assert calibrator.get_params(deep=False) == own
    assert calibrator.get_params() == own | {"calibrator__bin_size": 10}

    assert calibrator.set_params(**calibrator.get_params()).rows_seen == len(SMALL)
    with pytest.raises(ValueError, match="calibrator__input"):
        calibrator.set_params(min_positives=5, calibrator__input="score")
    assert calibrator.rows_seen == len(SMALL)
    assert calibrator.set_params(calibrator__bin_size=20).rows_seen == 0
    assert (calibrator.calibrator.bin_size, inner.bin_size) == (20, 10)
    calibrator.set_params(calibrator__input="score", calibrator=tr.Platt())
    assert repr(calibrator) == "PerSegment(calibrator=Platt(input='score'), min_positives=1)"


@pytest.mark.parametrize("inner", CALIBRATORS, ids=repr)
def test_a_clone_and_a_saved_state_refit_alike(inner, tmp_path):
    calibrator = fit(tr.PerSegment(inner, min_positives=5), SMALL)
    calibrator.save(tmp_path / "state", state=True)
    loaded, cloned = tr.load(tmp_path / "state"), clone(calibrator)
    assert (repr(loaded), cloned.rows_seen) == (repr(calibrator), 0)
    expected = calibrator.predict(SMALL.score, SMALL.key)
    assert_identical(loaded.predict(SMALL.score, SMALL.key), expected)
    for twin in (loaded, cloned):
        assert_identical(fit(twin, SMALL).predict(SMALL.score, SMALL.key), expected)


def test_a_half_life_is_refused_and_not_ignored():
    with pytest.raises(ValueError, match="half_life"):
        fit(tr.PerSegment(tr.StreamingIsotonic(half_life="24h")), SMALL)
