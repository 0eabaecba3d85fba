"""GAUC on large logs with awkward groups, against sorting in NumPy."""

from itertools import product

import numpy as np
import pyarrow as pa
import pytest

import truerate as tr
from support.compare import assert_close
from support.containers import arrow_chunks
from support.logs import click_log
from support.optional import pl


def users(rows, rng):
    return rng.integers(0, rows // 30, rows)


def zipf(rows, rng):
    return rng.zipf(1.2, rows) % rows


def mostly_alone(rows, rng):
    return np.where(rng.random(rows) < 0.05, -1, np.arange(rows))


def strings(ids):
    """Names that sort as the ids do, and differ only after a long common start."""
    names = np.array([f"a-long-prefix-{number:08}" for number in range(ids.max() + 1)], object)
    return arrow_chunks(names[ids])


def tied(log, rng):
    return log.replace(score=np.round(log.score - 0.03, 2))


def soft_and_weighted(log, rng):
    # Dyadic, so that the running sums below are exact.
    label = np.where(log.label, 1, rng.choice([0, 0.25], len(log), p=[0.95, 0.05]))
    return log.replace(label=label, weight=rng.integers(0, 17, len(log)) / 8)


def balanced(log, rng):
    return log.replace(label=rng.random(len(log)) < 0.45 + log.score)


def unchanged(log, rng):
    return log


# For each shape: the ids, how they are held (keeping their order), and a change to the log.
SHAPES = {
    "one_giant_group": (lambda rows, rng: np.zeros(rows, int), np.asarray, unchanged),
    "one_row_groups": (mostly_alone, np.asarray, balanced),
    "adjacent_rows": (lambda rows, rng: np.sort(users(rows, rng)), np.int32, unchanged),
    "zipf": (zipf, np.asarray, balanced),
    "zipf_weighted": (zipf, arrow_chunks, soft_and_weighted),
    "strings": (users, strings, unchanged),
    "huge_uint64": (users, lambda ids: (ids.astype(np.uint64) << 40) + np.uint64(2**63 + 1), tied),
    "dictionary": (users, lambda ids: pa.array(ids).dictionary_encode(), tied),
}
RUNS = [
    *product(SHAPES, [3_001, 100_003], ["float32", "float64"]),
    *((shape, 1_500_007, ["float32", "float64"][i % 2]) for i, shape in enumerate(SHAPES)),
]


def sums_by_group(log):
    """The positives, negatives and pairs won of each group that has weight, in order of key."""
    log = log[np.lexsort([log.score, log.key])]
    weight = np.ones(len(log)) if log.weight is None else log.weight
    new_group = np.append(True, np.diff(log.key) != 0)
    new_tie = new_group | np.append(True, np.diff(log.score) != 0)
    tie = np.cumsum(new_tie) - 1
    group = (np.cumsum(new_group) - 1)[new_tie]
    positives = np.bincount(tie, weight * log.label)
    negatives = np.bincount(tie, weight) - positives
    before = np.cumsum(negatives) - negatives
    below = before - before[new_group[new_tie]][group]
    won = positives * (below + negatives / 2)
    sums = np.array([np.bincount(group, values) for values in (positives, negatives, won)])
    return sums[:, sums[0] + sums[1] > 0]


@pytest.mark.parametrize(("shape", "rows", "dtype"), RUNS)
def test_against_numpy(shape, rows, dtype):
    make_ids, hold, change = SHAPES[shape]
    rng = np.random.default_rng(2)
    log = change(click_log(rows, dtype=dtype), rng).replace(key=make_ids(rows, rng))
    columns = (log.label, log.score, hold(log.key))

    positives, negatives, won = sums_by_group(log)
    pairs = positives * negatives
    usable = pairs > 0
    areas = np.divide(won, pairs, out=np.full(len(won), np.nan), where=usable)

    table = tr.auc_by_group(*columns, sample_weight=log.weight)
    expected = {"rows": positives + negatives, "positives": positives, "auc": areas}
    assert_close({name: table[name] for name in expected}, expected)

    weightings = {"rows": expected["rows"], "positives": positives, "equal": usable, "pairs": pairs}
    for weighting, weights in weightings.items():
        actual = tr.gauc(*columns, sample_weight=log.weight, weighting=weighting)
        assert_close(actual, np.average(areas[usable], weights=weights[usable]))


@pytest.mark.parametrize("hold", [pa.array, lambda keys: pl.Series(list(keys)), arrow_chunks])
def test_strings_that_are_mostly_distinct(hold):
    rng = np.random.default_rng(0)
    ids = rng.integers(200_000, size=300_000)
    label, score = rng.random(len(ids)) < 0.3, rng.random(len(ids))
    names = np.array([None, *(f"{n:06}" + "x" * (n % 20) for n in range(1, 200_000))])
    present = ids > 0
    assert not present.all()
    expected = tr.auc_by_group(label[present], score[present], ids[present])
    with pytest.warns(tr.MissingGroupWarning):
        table = tr.auc_by_group(label, score, hold(names[ids]))
    assert list(table["group"]) == list(names[expected["group"]])
    assert_close(table, expected, ignore={"group"})
