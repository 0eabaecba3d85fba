"""The kernels behind truerate.spark, without Spark: however a log is parted, and wherever its
scores are cut, they give what the whole log gives."""

from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import truerate as tr
from support.compare import assert_close, undefined_allowed
from support.whole_log import START, assert_same_fit, assert_same_report, fit_locally, whole_log
from truerate import _native
from truerate._names import Names

LOG = whole_log()
COARSE = ("gc_n", "segments.ece")


def parts_of(log, count, seed=0):
    """The first part is empty."""
    owner = np.random.default_rng(seed).integers(1, count + 1, len(log))
    return [log.filter(owner == part) for part in range(count + 1)]


def tallied(parts, names):
    evaluator = _native.Evaluator(False)
    for part in parts:
        evaluator.update(names._replace(group=()).pick(part))
    return _native.Draft(evaluator.to_bytes())


def add_ranges(draft, parts, names, cuts):
    guide, of_base = _native.Guide(draft.guide()), names.base_score is not None
    blocks = [guide.pack(names._replace(group=()).pick(part), cuts) for part in parts]
    sums = [guide.sum_range(list(own), of_base) for own in zip(*blocks, strict=True)]
    halves = [_native.merge_range_sums(half) for half in (sums[:2], sums[2:])]
    draft.add_ranges(_native.merge_range_sums(halves), of_base)


def add_groups(draft, log, names):
    guide, owner = _native.Guide(draft.guide()), log["user"].fill_null(4).to_numpy() % 3
    parts = [guide.sum_groups(names.pick(log.filter(owner == part))) for part in range(4)]
    centre = draft.add_groups(_native.merge_group_sums([sums for sums, _ in parts]))
    draft.add_gauc_spreads([_native.gauc_spread(groups, centre) for _, groups in parts])


def exact_report(log, parts, cuts, **options):
    names = Names(**options)
    draft = tallied(parts, names)
    add_ranges(draft, parts, names._replace(base_score=None), cuts)
    if names.base_score:
        add_ranges(draft, parts, names._replace(segments=()), [-2.0, 0.0, 1.0])
    if names.group:
        add_groups(draft, log, names)
    return tr.Report._of(draft.report())


@pytest.mark.parametrize("group", [(), ("user",), ("user", "media")])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weight": "w", "base_score": "base"},
        {"label": "clicks", "impressions": "shown", "log_negative_rate": 0.3},
        {"weight": "w", "exposure": "seen", "train_negative_rate": 0.5, "base_score": "base"},
    ],
    ids=lambda options: "-".join(options),
)
def test_every_figure_is_that_of_the_whole_log(options, group):
    options = {"label": "click", "score": "pctr", "segments": ("segment", "media")} | options
    cuts = np.sort(LOG["pctr"].to_numpy())[[0, 100, 101, 450]].tolist()
    report = exact_report(LOG, parts_of(LOG, 4), cuts, group=group, **options)
    assert_same_report(report, tr.evaluate(LOG, group=group, **options), but=COARSE)


ROWS = st.lists(
    st.tuples(
        st.sampled_from([0, 0, 1, 0.25]),
        st.sampled_from([0, 1, 0.5, 0.5 + 1e-9, 5e-324]) | st.floats(0, 1, width=32),
        st.sampled_from([1, 1, 0, 3, 0.1]),
        st.none() | st.integers(0, 4),
    ),
    min_size=1,
    max_size=30,
).filter(lambda rows: any(row[2] for row in rows))
CUTS = st.lists(st.sampled_from([0.0, 0.5, 1.0]) | st.floats(0, 1), max_size=4).map(sorted)


def table_of(rows):
    types = {"y": pa.float64(), "p": pa.float64(), "w": pa.float64(), "user": pa.int64()}
    return pa.table(list(map(list, zip(*rows, strict=True))), schema=pa.schema(types))


@given(ROWS, CUTS, st.integers(1, 4))
def test_auc_and_gauc_against_all_pairs(rows, cuts, count):
    log, options = table_of(rows), {"label": "y", "score": "p", "weight": "w", "group": ("user",)}
    report = exact_report(log, parts_of(log, count), cuts, **options)
    y, p, w, _ = log.to_pydict().values()
    assert_close(report.overall["auc"], reference.auc(y, p, sample_weight=w))
    with undefined_allowed():
        assert_same_report(report, tr.evaluate(log, **options))


@pytest.mark.parametrize("factors", [(1e200, 1), (1e-200, 1e-190), (1e-200, 0)])
def test_parts_whose_weights_need_other_scales(factors):
    weights = LOG["w"].to_numpy() * np.repeat(factors, len(LOG) // 2)
    log = LOG.append_column("far", [weights])
    parts = [log[: len(log) // 2], log[len(log) // 2 :]]
    options = {"label": "click", "score": "pctr", "weight": "far"}
    report = exact_report(log, parts, [0.2], group=("user",), **options)
    assert_same_report(report, tr.evaluate(log, group="user", **options))
    fitted = fit_isotonic(tr.Isotonic(), parts, [0.2], Names(**options))
    assert_same_fit(fitted, fit_locally(tr.Isotonic(), log, **options), log)


def test_a_large_logs_grouped_interval_is_close_even_where_the_tally_is_blind():
    rng, rows = np.random.default_rng(0), 200_000
    user, rank = rng.integers(0, 5000, rows), rng.random(rows)
    click = rng.random(rows) < 0.2 * rank * (1 + np.sin(user))
    log = pa.table({"click": click, "pctr": 0.1 + 1e-9 * rank, "user": user})
    options = {"label": "click", "score": "pctr", "group": ("user",)}
    report = exact_report(log, parts_of(log, 2), [0.1 + 3e-10], **options)
    local = tr.evaluate(log, **options)
    for name in ("auc_se", "auc_degrees"):
        assert report.overall[name] == pytest.approx(local.overall[name], rel=1e-4)
    assert_same_report(report, local, but=("auc_se", "auc_degrees", "auc_low", "auc_high"))


@pytest.mark.parametrize(
    "other",
    [
        LOG[1:],
        LOG.set_column(0, "click", [~LOG["click"].to_numpy()]),
        LOG.set_column(1, "pctr", [LOG["pctr"].to_numpy() / 2]),
        LOG.set_column(8, "segment", [LOG["segment"].to_numpy() + 1]),
    ],
    ids=["rows", "labels", "scores", "keys"],
)
def test_a_pass_that_meets_other_rows_is_refused(other):
    names = Names("click", "pctr", group=("user",), segments=("segment",))
    with pytest.raises(ValueError, match="the rows changed between two passes"):
        add_ranges(tallied([LOG], names), [other], names, [])
    with pytest.raises(ValueError, match="the rows changed between two passes"):
        add_groups(tallied([LOG], names), other, names)


def test_a_float32_row_is_packed_into_under_three_bytes():
    rng, rows = np.random.default_rng(0), 200_000
    log = {"y": rng.random(rows) < 0.04, "p": rng.beta(1, 24, rows).astype(np.float32)}
    names = Names("y", "p")
    (block,) = _native.Guide(tallied([log], names).guide()).pack(names.pick(log), [])
    assert len(block) < 3 * rows
    with pytest.raises(tr.ModelFileError, match="truncated"):
        _native.Share.of_range([block[:20]], True)


def fit_isotonic(calibrator, parts, cuts, names):
    blocks = [_native.pack_targets(names.pick(part), cuts) for part in parts]
    total = _native.Share("presorted")
    for own in zip(*blocks, strict=True):
        total.append(_native.Share.of_range(list(own), calibrator.increasing).to_bytes())
    total.fit_isotonic(calibrator._fit, calibrator.get_params())
    return calibrator


@given(ROWS, CUTS, st.integers(1, 4), st.booleans(), st.sampled_from([1, -7, 1e300, 1e-300]))
def test_isotonic_pools_of_ranges_are_those_of_the_whole_log(rows, cuts, count, increasing, unit):
    log = table_of([(y * unit, p - 0.25, w, user) for y, p, w, user in rows])
    options = {"label": "y", "score": "p", "weight": "w"}
    fitted = fit_isotonic(
        tr.Isotonic(increasing=increasing), parts_of(log, count), cuts, Names(**options)
    )
    assert_same_fit(
        fitted, fit_locally(tr.Isotonic(increasing=increasing), log, **options), log, "p"
    )


def fit_shares(calibrator, parts, **options):
    total = _native.Share(calibrator._method())
    for part in parts:
        share = _native.Share(calibrator._method())
        share.add(Names(**options).pick(part), part["time"], None)
        total.append(share.to_bytes())
    _native.Share.from_bytes(total.to_bytes()).fit(calibrator._fit)
    return calibrator


FORGETTING = [
    (lambda: tr.SegmentCalibrator(half_life="1h", fast_half_life="10m"), ("media",)),
    (lambda: tr.BayesSIR(half_life="1h"), ("media",)),
    (lambda: tr.StreamingIsotonic(half_life="1h"), ()),
]


@pytest.mark.parametrize(("new", "segments"), FORGETTING, ids=["pooled", "bayes", "streaming"])
@pytest.mark.parametrize("order", [(0, 4, 2, 1, 3), (4, 0, 1, 2, 3), (0, 1, 2, 3, 4)])
def test_parts_may_lie_any_time_apart(new, segments, order):
    """The log spans 100 half-lives with no silence. Its first and last parts are 60 apart."""
    log, options = LOG.sort_by("time"), {"label": "click", "score": "pctr", "segments": segments}
    parts = [log[120 * i : 120 * (i + 1)] for i in order]
    fitted = fit_shares(new(), parts, **options)
    assert_same_fit(fitted, fit_locally(new(), log, time="time", **options), log)


def test_strays_are_judged_in_the_whole_log_and_the_fit_is_guarded_afterwards():
    def new():
        return tr.StreamingIsotonic(half_life="1h")

    log, options = LOG.sort_by("time"), {"label": "click", "score": "pctr"}
    # Alone, this part would be refused for its last row.
    gapped = pa.concat_tables([log[:100], log[-1:]])
    fitted = fit_shares(new(), [gapped, log[100:-1]], **options)
    assert_same_fit(fitted, fit_locally(new(), log, time="time", **options), log)
    late = START + timedelta(days=30)
    with pytest.raises(ValueError, match="would erase them"):
        fitted.partial_fit([0.1], [1], time=late)
    with pytest.raises(ValueError, match="the other calibrator has a row at 2026-03-01"):
        new().fit([0.1], [1], time=START - timedelta(days=30)).merge(fitted)

    stray = log[:1].set_column(10, "time", [[late]])
    with pytest.raises(ValueError, match=r"time: a row is 2026-03-31T00:00:00; .* would erase"):
        fit_shares(new(), [stray, log], **options)
    # Many rows after a silence are a new beginning, as they are in one batch.
    resumed = log.set_column(10, "time", [[late] * len(log)])
    both = pa.concat_tables([log, resumed])
    fitted = fit_shares(new(), [log, resumed], **options)
    assert_same_fit(fitted, fit_locally(new(), both, time="time", **options), log)
