"""An `Evaluator` reports on batches what `evaluate` does on the whole, or says how it differs."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truerate as tr
from support.compare import assert_close, assert_identical, figures, undefined_allowed
from support.logs import click_log, expit, small_log
from support.strategies import PROBABILITIES, cuts, logs

NAMES = {"label": "label", "score": "score", "segments": ["segment"]}
LOG = small_log(400)
each_mode = pytest.mark.parametrize("keep_rows", [False, True])


def frame(log):
    return log.columns() | {"segment": log.key, "base": log.key * 1.0}


def fed(*batches, **options):
    weight = None if batches[0].weight is None else "weight"
    evaluator = tr.Evaluator(**NAMES, weight=weight, **options)
    for batch in batches:
        assert evaluator.update(frame(batch)) is evaluator
    return evaluator


def exact(log, **options):
    return tr.evaluate(
        frame(log), **NAMES, weight=None if log.weight is None else "weight", **options
    )


def assert_exact_unless_it_says_so(report, expected):
    found, expected = figures(report), figures(expected)
    loose = [*report.approximate, "fields.gc_n"]
    for name in expected:
        if not any(name == note or name.startswith((f"{note}_", f"{note}.")) for note in loose):
            assert_close(found[name], expected[name], rtol=1e-9, atol=1e-12)
    for name in {"auc", "segments.auc", "base_auc"} & expected.keys():
        bound = found.get(f"{name}_bound", 0)
        assert not (np.abs(found[name] - expected[name]) > bound + 1e-12).any()
        assert (np.isnan(found[name]) == np.isnan(expected[name])).all()


@given(log=logs(scores=PROBABILITIES | st.floats(0.3, 0.3001)), data=st.data())
@undefined_allowed()
def test_batches_give_the_exact_figures_and_an_auc_within_its_bound(log, data):
    evaluator = fed(*data.draw(cuts(log)), base_score="base")
    assert evaluator.rows_seen == len(log)
    assert_exact_unless_it_says_so(evaluator.report(), exact(log, base_score="base"))


@given(log=logs(), data=st.data())
@undefined_allowed()
def test_kept_rows_give_every_figure_exactly(log, data):
    options = {"group": "key", "base_score": "base", "log_negative_rate": 0.3}
    report = fed(*data.draw(cuts(log)), keep_rows=True, **options).report()
    assert report.approximate == {}
    assert_close(report, exact(log, **options), rtol=1e-9, atol=1e-12)


@each_mode
@given(log=logs(), data=st.data())
@undefined_allowed()
def test_merging_pickled_evaluators_is_concatenation(keep_rows, log, data):
    batches = data.draw(cuts(log).flatmap(st.permutations))
    merged, *others = (pickle.loads(pickle.dumps(fed(b, keep_rows=keep_rows))) for b in batches)
    for other in others:
        assert merged.merge(other) is merged
    assert merged.rows_seen == len(log)
    assert_close(merged.report(), fed(log, keep_rows=keep_rows).report(), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("spread", [0.25, 1.0])
@pytest.mark.parametrize("distinct", [None, 100])
def test_the_auc_of_clicks_is_bounded_within_a_ten_thousandth(spread, distinct):
    log, rng = click_log(300_000), np.random.default_rng(1)
    score = expit(rng.normal(-5, spread, distinct or len(log))).astype(np.float32)
    score = rng.choice(score, len(log))
    log = log.replace(score=score, label=rng.random(len(log)) < score)
    report, expected = fed(*log.cut([100_000, 100_300])).report(), exact(log)
    assert report.overall["auc_bound"] < 1e-4
    assert f"{report.overall['auc_bound']:.1e}" in report.approximate["auc"]
    assert_exact_unless_it_says_so(report, expected)
    for name in ("auc_se", "ece_noise_floor"):
        assert report.overall[name] == pytest.approx(expected.overall[name], rel=1e-2)
    np.testing.assert_allclose(report.reliability["upper"], expected.reliability["upper"], 3e-4)


def test_few_distinct_scores_leave_nothing_approximate():
    report, expected = fed(*LOG.cut([150])).report(), exact(LOG)
    assert report.overall.pop("auc_bound") == 0
    assert_close(report.overall, expected.overall)
    assert_close(report.reliability, expected.reliability)


def test_a_fields_gc_n_is_near_the_exact_one():
    log = click_log(400_000)
    log = log.replace(key=np.where(log.key % 5, log.key % 5, np.nan))
    found, expected = fed(log).report().fields, exact(log).fields
    assert found["gc_n"][0] == pytest.approx(expected["gc_n"][0], rel=0.03)
    assert found["gc_n_coverage"][0] == pytest.approx(np.mean(log.key > 0))


def test_memory_does_not_grow_with_the_rows():
    log = click_log(50_000)
    once, often = (len(pickle.dumps(fed(*[log] * times))) for times in (1, 8))
    assert often - once < 16


@each_mode
def test_batches_on_different_weight_scales_add_up(keep_rows):
    log = LOG.replace(weight=LOG.weight * np.repeat([1e-300, 1, 1e299, 1e300], 100))
    report = fed(*log.cut([100, 200, 300]), keep_rows=keep_rows).report()
    assert_exact_unless_it_says_so(report, exact(log))


def test_kept_columns_widen_to_hold_later_batches():
    first = LOG[:200].replace(score=LOG.score[:200].astype(np.float32))
    later = LOG[200:].replace(score=LOG.score[200:] / 3, label=LOG.label[200:] * 0.7)
    whole = LOG.replace(
        score=np.append(first.score, later.score), label=np.append(first.label, later.label)
    )
    assert_close(fed(first, later, keep_rows=True).report(), exact(whole))


@each_mode
@pytest.mark.parametrize(
    "spoil",
    [
        {"score": np.append(LOG.score[1:], 2)},
        {"label": np.append(LOG.label[1:], np.nan)},
        {"base": np.append(LOG.score[1:], np.inf)},
        {"segment": np.append(LOG.key[1:] + 10, 0.5)},
        {"segment": LOG.key.astype(str)},
        {"weight": LOG.weight[1:]},
    ],
    ids=lambda spoil: next(iter(spoil)),
)
def test_a_bad_batch_changes_nothing(keep_rows, spoil):
    evaluator = fed(LOG, keep_rows=keep_rows, base_score="base")
    before = pickle.dumps(evaluator)
    with pytest.raises((ValueError, TypeError), match=next(iter(spoil))):
        evaluator.update(frame(LOG) | spoil)
    assert pickle.dumps(evaluator) == before


@each_mode
def test_copies_are_independent_and_an_evaluator_merges_with_itself(keep_rows):
    evaluator = fed(LOG, keep_rows=keep_rows)
    twin = copy.copy(evaluator)
    evaluator.merge(evaluator)
    assert (evaluator.rows_seen, twin.rows_seen) == (800, 400)
    assert_identical(twin.report(), fed(LOG, keep_rows=keep_rows).report())
    assert_close(evaluator.report(), fed(LOG, LOG, keep_rows=keep_rows).report())


def test_kept_rows_are_a_copy():
    log = LOG.map(np.copy)
    evaluator = fed(log, keep_rows=True)
    log.score[:] = 0.5
    assert_close(evaluator.report(), exact(LOG))


@each_mode
def test_threads_may_update_and_report_at_once(keep_rows):
    log, evaluator = click_log(20_000), tr.Evaluator(**NAMES, keep_rows=keep_rows)
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(lambda _: evaluator.update(frame(log)).report(), range(8)))
    assert all(report.overall["rows"] % len(log) == 0 for report in reports)
    assert evaluator.report().overall["positives"] == 8 * log.label.sum()


@pytest.mark.parametrize(
    "other", [{"keep_rows": True}, {"log_negative_rate": 0.5}, {"base_score": "base"}], ids=str
)
def test_only_the_same_settings_merge(other):
    with pytest.raises(ValueError, match=f"differ in {next(iter(other))}"):
        fed(LOG).merge(fed(LOG, **other))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"group": "key"}, ValueError, "group needs keep_rows=True"),
        ({"log_negative_rate": 0}, ValueError, "log_negative_rate"),
        ({"train_negative_rate": 2}, ValueError, "train_negative_rate"),
        ({"keep_rows": "yes"}, TypeError, "keep_rows"),
        ({"weight": LOG.weight}, TypeError, "weight must be the name"),
    ],
)
def test_bad_settings_are_refused_at_once(options, error, message):
    with pytest.raises(error, match=message):
        tr.Evaluator(**NAMES, **options)


@each_mode
def test_there_is_no_report_without_weight(keep_rows):
    evaluator = fed(LOG[:0], LOG.replace(weight=0 * LOG.weight), keep_rows=keep_rows)
    with pytest.raises(ValueError, match="no row with weight"):
        evaluator.report()
    assert evaluator.update(frame(LOG)).report().overall["rows"] == LOG.weight.sum()


def test_a_damaged_pickle_is_refused():
    content = bytearray(pickle.dumps(fed(LOG)))
    content[-100] ^= 1
    with pytest.raises(tr.ModelFileError):
        pickle.loads(content)
