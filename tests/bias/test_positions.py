"""`PositionBias` and `examined`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truerate as tr
from reference import positions as reference
from support.compare import assert_close, assert_identical, warns_if
from support.threads import num_threads
from truerate.bias import PositionBias, examined

METHODS = ["em", "randomized", "harvesting", "cascade"]
each_method = pytest.mark.parametrize("method", METHODS)
ROW = st.tuples(
    st.integers(0, 1), st.integers(1, 4), st.integers(0, 3), st.sampled_from([1, 1, 0, 2.5])
)
ROWS = st.lists(ROW, min_size=1, max_size=40).filter(lambda rows: any(row[3] for row in rows))
TRUTH = np.array([1, 0.7, 0.5, 0.4, 0.3])


def fit(method, clicks, positions, items, weights=None):
    sessions = items if method == "cascade" else None
    return PositionBias(method=method).fit(clicks, positions, items, weights, sessions=sessions)


@each_method
@given(rows=ROWS)
def test_against_the_reference(method, rows):
    expected = getattr(reference, f"position_{method}")(rows)
    shown = sorted({position for _, position, _, weight in rows if weight})
    with warns_if(len(expected) < len(shown)):
        table = fit(method, *map(np.array, zip(*rows, strict=True))).positions_
    assert table["position"].tolist() == shown
    assert_close(table["exposure"], [expected.get(k, np.nan) for k in shown], rtol=1e-6)
    assert table["rows"].sum() == pytest.approx(sum(row[3] for row in rows))


@given(ROWS)
def test_examined_against_the_reference(rows):
    rows = [(*row[:3], 1) for row in rows]
    assert examined(*list(zip(*rows, strict=True))[:3]).tolist() == reference.examined(rows)


def ranked(rows, items, *, mixing=1.0, rates=(0.05, 0.5), seed=0):
    """Clicks, positions and items, where the better items tend to be placed higher."""
    rng = np.random.default_rng(seed)
    item, quality = rng.integers(0, items, rows), rng.random(items)
    position = np.clip(5 * (1 - quality[item]) + rng.normal(0, mixing, rows), 0, 4).astype(int)
    relevance = rates[0] + quality * (rates[1] - rates[0])
    return rng.random(rows) < relevance[item] * TRUTH[position], position, item, relevance


@pytest.mark.parametrize("method", ["em", "harvesting"])
def test_position_is_told_from_quality(method):
    *log, relevance = ranked(2_000_000, 100, mixing=2)
    bias = fit(method, *log)
    assert_close(bias.exposure(np.arange(5)), TRUTH, rtol=0.03)
    assert bias.items_["item"].tolist() == list(range(100))
    assert np.abs(bias.items_["relevance"] / relevance - 1).mean() < 0.03
    assert fit("randomized", *log).exposure([4])[0] < 0.6 * TRUTH[4]


def test_items_with_a_few_rows_each_do_not_bias_the_default():
    log = ranked(2_000_000, 700_000, mixing=3)[:3]
    assert_close(fit("em", *log).exposure(np.arange(5)), TRUTH, rtol=0.03)


def test_items_that_rarely_move_still_settle():
    """Ten steps of a tenth, each shown by one item's few rows. Plain EM would barely start."""
    items, positions = np.repeat(np.arange(10), 2), np.arange(1, 21) // 2
    shown = np.tile([1e9, 1e3], 10)
    clicks = shown * 0.5 ** (items + 1) * 0.9**positions
    bias = PositionBias().fit(clicks, positions, items, impressions=shown)
    assert_close(bias.exposure(np.arange(11)), 0.9 ** np.arange(11), rtol=1e-6)


@pytest.mark.parametrize("method", ["em", "harvesting", "randomized"])
def test_intervals_hold(method):
    mixing, covered = 1000 if method == "randomized" else 2, []
    for seed in range(400):
        clicks, positions, items, _ = ranked(8000, 20, mixing=mixing, rates=(0.02, 0.1), seed=seed)
        kept = (positions % 4 == 0) | (method != "randomized")
        last = fit(method, clicks[kept], positions[kept], items[kept]).positions_.to_rows()[-1]
        covered.append(last["exposure_low"] < TRUTH[4] < last["exposure_high"])
    # Harvesting leans on items with few rows, whose rare clicks show their variance poorly.
    assert (0.9 if method == "harvesting" else 0.93) <= np.mean(covered) <= 0.99


def test_the_cascade_model_recovers_relevance():
    rng = np.random.default_rng(0)
    relevance, items = np.linspace(0.5, 0.05, 20), np.sort(rng.integers(0, 20, (200_000, 5)))
    wanted = rng.random(items.shape) < relevance[items]
    clicks = (wanted & (wanted.cumsum(axis=1) == 1)).ravel()
    order = rng.permutation(items.size)
    clicks, items, (sessions, positions) = clicks[order], items.ravel()[order], divmod(order, 5)
    bias = PositionBias(method="cascade").fit(clicks, positions, items, sessions=sessions)
    assert_close(bias.items_["relevance"], relevance, rtol=0.1)
    seen = examined(clicks, positions, sessions)
    assert tr.pcoc(clicks, relevance[items], sample_weight=seen) == pytest.approx(1, abs=0.01)
    exposure = bias.exposure(positions)
    assert tr.pcoc(clicks, relevance[items], exposure=exposure) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("method", ["em", "harvesting"])
def test_positions_that_no_item_links_get_no_figure(method):
    clicks, positions, items = [1, 1, 1, 1, 0], [1, 2, 3, 4, 5], list("aabba")
    with pytest.warns(tr.UndefinedMetricWarning, match="no shared items link positions 3, 4, 5 "):
        bias = fit(method, clicks, positions, items)
    assert bias.exposure([1, 2]).tolist() == [1, 1]
    assert np.isnan(bias.items_["relevance"][1])
    for unknown in (0, 3, 999):
        with pytest.warns(tr.UndefinedMetricWarning, match=f"position {unknown} "):
            assert np.isnan(bias.exposure([1, unknown])[1])


def test_a_lower_position_may_beat_the_top():
    bias = PositionBias(method="randomized").fit([10, 12], [1, 2], impressions=[100, 100])
    exposure = bias.exposure([1, 2])
    options = {"impressions": [100, 100], "exposure": exposure}
    assert tr.reliability([10, 12], [0.1, 0.1], **options)["pcoc"] == pytest.approx([1])


def test_a_row_without_an_item_compares_nothing():
    clicks, positions, items, _ = ranked(20_000, 10)
    known = np.arange(20_000) % 3 > 0
    bias = fit("em", clicks, positions, np.where(known, items, np.nan))
    assert bias.positions_["rows"].sum() == 20_000
    expected = fit("em", clicks[known], positions[known], items[known])
    assert_close(bias.items_, expected.items_, rtol=1e-7)


@pytest.mark.parametrize(
    ("method", "item_count"), [*((method, 50_000) for method in METHODS), ("em", 30)]
)
def test_order_threads_scale_containers_and_files_change_nothing(method, item_count, tmp_path):
    clicks, positions, items, _ = ranked(100_000, item_count)
    weights = np.arange(100_000) % 3 + 1.0
    # One row deep down, which a sample of the positions misses.
    positions[77_777], weights[77_777] = 900, 0
    bias = fit(method, clicks, positions, items, weights)
    order = np.random.default_rng(0).permutation(100_000)
    with num_threads(1):
        assert_identical(fit(method, clicks, positions, items, weights).positions_, bias.positions_)
    for columns in [
        (clicks[order], positions[order], items[order], weights[order]),
        (clicks, positions, items, weights * 1e200),
        (clicks.tolist(), positions.astype(np.float32), items.astype(str), pd.Series(weights)),
        (clicks, positions, {"query": items // 7, "ad": -(items % 7)}, weights),
    ]:
        found = fit(method, *columns).positions_
        assert_close(found, bias.positions_, rtol=1e-6, ignore=["rows", "clicks"])

    bias.save(tmp_path / "positions")
    for copy in (tr.load(tmp_path / "positions"), pickle.loads(pickle.dumps(bias))):
        assert copy.method == method
        assert_identical(copy.positions_, bias.positions_)
        assert_identical(copy.items_, bias.items_)


@each_method
@pytest.mark.parametrize(
    ("clicks", "positions", "items", "message"),
    [
        ([1, 0], [1, -1], [0, 0], "positions: row 1 is -1"),
        ([1, 0], [1, 1001], [0, 0], "positions: row 1 is 1001"),
        ([1, 0], [1, 1.5], [0, 0], "positions: row 1 is 1.5"),
        ([1, 0], [np.nan, 1.5], [0, 0], "positions: row 0 is nan"),
        ([1, 2], [1, 2], [0, 0], "clicks: row 1 is 2"),
        ([1, 0], [1, 2], [0], "has 1 rows"),
        ([], [], [], "empty"),
    ],
)
def test_bad_rows(method, clicks, positions, items, message):
    with pytest.raises(ValueError, match=message):
        fit(method, clicks, positions, items)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("em", {}, "needs items"),
        ("em", {"items": [0, 0], "sessions": [0, 0]}, "only the cascade"),
        ("cascade", {}, "needs sessions"),
        ("cascade", {"sessions": ["a", None]}, "sessions: row 1 is missing"),
        ("cascade", {"sessions": [0, 0], "impressions": [1, 1]}, "a row for each impression"),
        ("pbm", {}, "method must be one of"),
    ],
)
def test_bad_options(method, options, message):
    with pytest.raises(ValueError, match=message):
        PositionBias(method=method).fit([1, 0], [1, 2], **options)
