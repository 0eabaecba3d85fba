"""Each row is counted once, whatever happens to the files."""

import gzip
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from support.command import as_csv, as_json_lines, saved
from support.hours import ROWS, counted, finished, hour, joined, refit, refit_hour, rows_of
from truerate.cli import ledger, new_rows

FIRST, SECOND = hour(0, rows=600), hour(1, rows=500)
SHUFFLED = np.random.default_rng(0).permutation(600)


def packed():
    Path("logs/a.csv.gz").write_bytes(gzip.compress(Path("logs/a.csv").read_bytes()))


def resharded():
    for part in range(3):
        saved(f"logs/part-{part}.parquet", rows_of(FIRST, SHUFFLED[part::3]))


SAME_ROWS = {
    "touched": lambda: os.utime("logs/a.csv"),
    "renamed": lambda: os.rename("logs/a.csv", "logs/z.csv"),
    "copied": lambda: shutil.copy("logs/a.csv", "logs/z.csv"),
    "compressed": packed,
    "converted": lambda: saved("logs/z.parquet", FIRST | {"pctr": FIRST["pctr"].astype("f4")}),
    "shuffled": lambda: saved("logs/z.csv", as_csv(rows_of(FIRST, SHUFFLED))),
    "half copied": lambda: saved("logs/z.csv", as_csv(rows_of(FIRST, slice(200)))),
    "relabelled": lambda: saved("logs/a.csv", as_csv(FIRST | {"click": FIRST["click"][::-1]})),
    "relabelled elsewhere": lambda: saved(
        "logs/z.parquet", FIRST | {"click": FIRST["click"][::-1]}
    ),
    "resharded": resharded,
}
MORE_ROWS = {
    "grown": lambda: saved("logs/a.csv", as_csv(joined(FIRST, SECOND))),
    "replaced": lambda: saved("logs/a.csv", as_csv(SECOND)),
    "rolled on": lambda: saved(
        "logs/a.csv", as_csv(joined(rows_of(FIRST, slice(300, None)), SECOND))
    ),
    "joined": lambda: saved("logs/z.parquet", joined(FIRST, SECOND)),
    "joined backwards": lambda: saved("logs/z.parquet", joined(SECOND, FIRST)),
    "twice at once": lambda: [saved(f"logs/{name}.parquet", SECOND) for name in "yz"],
    "another server": lambda: saved("logs/z.parquet", SECOND | {"time": FIRST["time"][:500]}),
}


@pytest.fixture
def begun(any_blocks):
    saved("logs/a.csv", as_csv(FIRST))
    assert refit("--integer", "media")["rows"] == 600


@pytest.mark.parametrize("change", SAME_ROWS)
def test_the_same_rows_in_another_form(begun, change):
    SAME_ROWS[change]()
    assert (refit()["outcome"], counted()) == ("unchanged", 600)


@pytest.mark.parametrize("change", MORE_ROWS)
def test_only_the_new_rows(begun, change):
    MORE_ROWS[change]()
    assert (refit()["rows"], counted()) == (500, 1100)


def test_shards_that_share_scores_by_chance_all_count():
    """Hourly times and a few hundred distinct scores put most of one shard's rows in the others."""
    for shard in range(6):
        log = hour(shard, rows=300)
        saved(
            f"logs/{shard}.parquet",
            log | {"time": FIRST["time"][[0] * 300], "pctr": log["pctr"].round(3)},
        )
        if shard % 3 == 2:
            refit()
    assert counted() == 1800


@pytest.mark.parametrize(
    ("name", "write", "encoding"),
    [("a.csv", as_csv, "utf-8"), ("a.csv", as_csv, "utf-16"), ("a.jsonl", as_json_lines, "utf-8")],
)
def test_a_line_that_is_being_written_waits(name, write, encoding):
    log = {column: FIRST[column].tolist() for column in ("click", "media", "time", "pctr")}
    text = write(log)
    for end in (len(text) // 3, text.index("\n", len(text) // 2) - 3, len(text)):
        saved(f"logs/{name}", text[:end], encoding)
        assert refit("--encoding", encoding)["status"] == 0
        assert counted() == text[:end].count("\n") - (write is as_csv)


def test_a_finished_file_needs_no_last_line_end():
    finished("logs/a.csv", as_csv(FIRST).rstrip())
    assert refit()["rows"] == 600


@pytest.mark.parametrize("mode", ["a", "w"])
def test_a_file_that_changes_during_the_run(monkeypatch, mode):
    find_repeats = new_rows.NewRows._find_repeats

    def then_write(self):
        find_repeats(self)
        with open("logs/a.csv", mode) as file:
            file.write(as_csv(SECOND))

    saved("logs/a.csv", as_csv(FIRST))
    with monkeypatch.context() as patch:
        patch.setattr(new_rows.NewRows, "_find_repeats", then_write)
        first = refit()
    assert first["rows"] == 600 if mode == "a" else "changed while it was read" in first["errors"]
    assert (refit()["rows"], counted()) == (500, 1100 if mode == "a" else 500)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: os.truncate(saved(path, SECOND), 500), "cannot be read as Parquet"),
        (
            lambda path: saved(path, SECOND | {"pctr": SECOND["pctr"] + 1}),
            "row 1: the column 'pctr'",
        ),
        (lambda path: saved(path, SECOND | {"time": SECOND["time"] * 1000}), "epoch-ms"),
        (lambda path: saved(path, SECOND | {"time": SECOND["time"] * 4}), "is in the future"),
        (
            lambda path: saved(path, SECOND | {"time": SECOND["time"] * (np.arange(500) != 6)}),
            "row 7: the column 'time' is 0",
        ),
    ],
)
def test_a_bad_file_is_named_and_stops_no_other(spoil, cause):
    spoil("logs/bad.parquet")
    result = refit_hour(0)
    assert (result["status"], result["rows"], result["unreadable"]) == (
        1,
        ROWS,
        ["logs/bad.parquet"],
    )
    assert cause in result["errors"]
    saved("logs/bad.parquet", SECOND)
    assert (refit()["status"], counted()) == (0, ROWS + 500)


def test_files_without_rows_and_the_models_themselves_are_no_fault():
    saved("logs/header.csv", "time,media,pctr,click\n")
    saved("logs/empty.csv", "")
    assert (refit()["status"], refit_hour(0)["status"], refit(logs=".")["status"]) == (0, 0, 0)


def test_the_ledger_forgets_and_still_counts_nothing_twice():
    for day in (0, 20, 40):
        refit_hour(24 * day, rows=600)
    os.rename("logs/0.parquet", "logs/old.parquet")
    assert "over 30 days old" in refit()["errors"]
    assert counted() == 1800


@pytest.mark.parametrize("name", ["logs/all.csv", "logs/archive.csv"])
def test_forgotten_rows_do_not_count_again_beside_newer_ones(name):
    days = [hour(24 * day, rows=600) for day in (0, 20, 40, 41)]
    for end in (1, 2, 3):
        saved("logs/all.csv", as_csv(joined(*days[:end])))
        refit()
    saved(name, as_csv(joined(*days)))
    result = refit()
    assert (result["rows"], counted()) == (600, 2400)
    assert "over 30 days old" in result["errors"]


def test_shards_that_differ_only_in_their_weights_all_count():
    """Each server sums its hour into a weighted row for each label and bucket of scores."""
    scores, labels = np.repeat(np.arange(1, 41) / 100, 2), np.tile([0, 1], 40)
    for server in range(3):
        shown = np.random.default_rng(server).integers(500, 1500, 80)
        log = {"time": FIRST["time"][[0] * 80], "media": [server] * 80, "pctr": scores}
        weights = (shown * np.where(labels, scores, 1 - scores)).round()
        saved(f"logs/{server}.parquet", log | {"click": labels, "count": weights})
    assert refit("--weight", "count")["rows"] == 240


def test_shards_that_differ_only_in_their_keys_all_count():
    """A new campaign's few rows all have the default score."""
    for medium in range(3):
        log = {"time": FIRST["time"][[0] * 4], "pctr": [0.3] * 4, "click": [0, 0, 1, 0]}
        saved(f"logs/{medium}.parquet", log | {"media": [medium] * 4})
    assert refit()["rows"] == 12


def test_the_hash_is_splitmix64():
    """The first output of the generator from the seed 0."""
    assert ledger.hashed([np.zeros(1)]).tolist() == [0xE220A8397B1DCDAF]
