"""`refit`, `versions`, `rollback` and `resume`: what is released, and what is held back."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import truerate as tr
from support.command import as_csv, refusal, saved, succeeds, truerate
from support.hours import (
    COLUMNS,
    ROWS,
    START,
    counted,
    hour,
    joined,
    live_rate,
    refit,
    refit_hour,
)
from truerate.cli import refit as module

PATIENCE = ("--patience", "3h")


@pytest.fixture
def begun():
    assert refit_hour(0, rows=3 * ROWS)["version"] == 1


def story(*results):
    return [(result["status"], result["kind"] or result["outcome"]) for result in results]


def assert_fitted_on(*logs):
    log, model = joined(*logs), tr.ModelDirectory("models").load()
    calibrator = tr.SegmentCalibrator(half_life="24h", fast_half_life="3h")
    calibrator.fit(log["pctr"], log["click"], segments={"media": log["media"]}, time=log["time"])
    expected = calibrator.predict(log["pctr"], log)
    np.testing.assert_allclose(model.predict(log["pctr"], log), expected, rtol=1e-5)


def test_hourly_runs_give_the_fit_of_all_their_rows():
    assert story(refit_hour(0), refit_hour(1), refit()) == [(0, "released")] * 2 + [
        (0, "unchanged")
    ]
    assert_fitted_on(hour(0), hour(1))
    text = succeeds("refit", "models", "logs", "--raw-score", "pctr", *COLUMNS)
    assert text == "There are no new rows.\nVersion 2 stays live.\n"


def test_an_outage_is_never_believed_and_leaves_no_trace(begun):
    results = [refit_hour(number, 0, "--patience", "1h") for number in (1, 2, 3)]
    assert story(*results, refit()) == [(3, "broken")] * 4
    assert "positives look to be missing" in results[0]["reason"]
    assert story(refit_hour(4)) == [(0, "released")]
    assert_fitted_on(hour(0, rows=3 * ROWS), hour(4))


def test_a_mended_log_is_counted(begun):
    assert story(refit_hour(1, 0), refit_hour(1)) == [(3, "broken"), (0, "released")]
    assert counted() == 4 * ROWS


def test_a_first_log_without_positives_is_no_model():
    assert story(refit_hour(0, 0)) == [(3, "broken")]
    assert story(refit_hour(1)) == [(0, "released")]
    assert counted() == ROWS


def test_a_passing_shift_is_dropped(begun):
    results = [
        refit_hour(number, factor, *PATIENCE) for number, factor in [(1, 0.3), (2, 0.3), (3, 1)]
    ]
    assert story(*results) == [(3, "over"), (3, "over"), (0, "released")]
    assert_fitted_on(hour(0, rows=3 * ROWS), hour(3))


@pytest.mark.parametrize(("factor", "kind"), [(0.3, "over"), (2.5, "under")])
def test_a_lasting_shift_is_learned_with_all_its_rows(begun, factor, kind):
    results = [refit_hour(number, factor, *PATIENCE) for number in (1, 2, 3, 4)]
    assert story(*results) == [(3, kind)] * 2 + [(0, "released")] * 2
    assert counted() == 7 * ROWS
    assert live_rate() == pytest.approx(factor, rel=0.3)


def test_a_late_row_does_not_make_a_shift_look_long(begun):
    late = hour(0, rows=1) | {"time": [START - 9 * 3600]}
    saved("logs/1.parquet", joined(late, hour(1, 0.3)))
    assert story(refit(*PATIENCE), refit_hour(2, 0.3, *PATIENCE)) == [(3, "over")] * 2


def test_a_slow_fit_is_let_through_while_it_catches_up():
    options = ("--patience", "2h", "--fast-half-life", "none")
    refit_hour(0, 1, *options, rows=8 * ROWS)
    results = [refit_hour(number, 0.3, *options) for number in (1, 2, 3, 4)]
    assert story(*results) == [(3, "over")] + [(0, "released")] * 3
    assert story(refit_hour(5, 0.12, *options)) == [(3, "over")]


def test_when_a_believed_shift_ends_the_tally_goes_back_at_once(begun):
    for number in range(1, 8):
        refit_hour(number, 0.3, *PATIENCE)
    result = refit_hour(8, 1, *PATIENCE)
    assert story(result) == [(0, "released")] and "the shift is over" in result["reason"]
    assert_fitted_on(hour(0, rows=3 * ROWS), hour(8))


def test_force_releases_only_the_rows_now_held(begun):
    assert story(refit_hour(1, 0), refit_hour(2, 0.3)) == [(3, "broken"), (3, "over")]
    assert story(refit("--force"), refit("--force")) == [(0, "released"), (0, "unchanged")]
    assert_fitted_on(hour(0, rows=3 * ROWS), hour(2, 0.3))


def test_a_silent_key_is_left_out_for_a_time(begun):
    def silent(log):
        return log["media"] != 2

    first = refit_hour(1, silent, "--patience", "1h")
    assert (first["status"], first["outcome"], first["left_out"]) == (3, "released", ["media 2"])
    assert live_rate(2) == pytest.approx(1, abs=0.2)
    later = [refit_hour(number, silent, "--patience", "1h") for number in (2, 5)]
    assert [result["left_out"] for result in later] == [["media 2"], []]
    assert live_rate(2) < 0.7


def test_silent_minutes_and_files_are_left_out(begun):
    log = hour(1, lambda log: log["time"] < START + 3600 + 2400)
    saved("logs/1.parquet", log)
    result = refit()
    assert result["left_out"] == ["the 10 minutes from 2023-11-15 01:40, 2023-11-15 01:50"]
    assert counted() == 3 * ROWS + (log["time"] < START + 6000).sum()

    before = counted()
    saved("logs/other-server.parquet", hour(2, 0, rows=ROWS // 2))
    assert refit_hour(2)["left_out"] == ["the files logs/other-server.parquet"]
    saved("logs/other-server.parquet", hour(2, rows=ROWS // 2))
    assert (refit()["status"], counted()) == (0, before + ROWS + ROWS // 2)


def test_tiny_batches_wait_for_a_positive_but_not_for_ever(begun):
    assert story(refit_hour(1, 0, rows=20), refit_hour(2)) == [(0, "waiting"), (0, "released")]
    assert counted() == 4 * ROWS + 20
    results = [refit_hour(number, 0, rows=20) for number in range(3, 9)]
    assert story(results[0], results[-1]) == [(0, "waiting"), (3, "broken")]
    refit_hour(9)
    assert counted() == 5 * ROWS + 20


def test_rows_that_waited_stay_with_the_positives_that_are_held_back(begun):
    """Releasing the positives without them would raise the rate."""
    before = counted()
    assert story(refit_hour(1, 0, rows=20), refit_hour(2, 2.5)) == [(0, "waiting"), (3, "under")]
    refit("--force")
    assert counted() == before + 20 + ROWS


def test_a_worse_candidate_is_held_and_its_rows_are_dropped(begun):
    def skewed_at_first(log):
        return np.where(log["time"] < START + 3600 + 2880, 0.3 + 1.4 * (log["media"] % 2), 1)

    result = refit_hour(1, skewed_at_first, rows=6 * ROWS)
    assert story(result, refit_hour(2)) == [(3, "worse"), (0, "released")]
    assert "log loss is +" in result["reason"]
    assert_fitted_on(hour(0, rows=3 * ROWS), hour(2))


def test_rows_held_as_worse_add_up_until_they_are_enough(begun, monkeypatch):
    sizes = []

    def compare(self, candidate, live, rows):
        sizes.append(candidate.rows_seen)
        return tr.Verdict("passed" if candidate.rows_seen > 5 * ROWS else "worse", "as arranged")

    monkeypatch.setattr(module.Gate, "compare", compare)
    assert story(*map(refit_hour, (1, 2, 3))) == [(3, "worse")] * 2 + [(0, "released")]
    assert counted() == 6 * ROWS
    # The rows that judge it are not in the candidate.
    assert sizes[0] == pytest.approx(3.8 * ROWS, abs=10)


def test_a_rollback_stands_until_resumed_and_takes_the_tally_back(begun):
    refit_hour(1, 0.7)
    assert "Version 3 restores the model of version 1" in succeeds("rollback", "models")
    assert story(refit_hour(2, 0.7), refit()) == [(3, "paused")] * 2
    listed = json.loads(succeeds("versions", "models", "--json"))
    assert (listed["live"], listed["paused"]) == (3, True)
    assert [row["status"] for row in listed["versions"]] == ["earlier", "withdrawn", "live"]
    succeeds("resume", "models")
    assert story(refit(), refit_hour(3)) == [(0, "unchanged"), (0, "released")]
    assert_fitted_on(hour(0, rows=3 * ROWS), hour(3))


def test_a_rollback_during_a_refit_wins(begun, monkeypatch):
    refit_hour(1)
    commit = module.Tallies.commit

    def overtaken(self, release):
        commit(self, release)
        self.directory.rollback()

    with monkeypatch.context() as patch:
        patch.setattr(module.Tallies, "commit", overtaken)
        assert story(refit_hour(2)) == [(3, "overtaken")]
    assert refit()["version"] == 3
    assert_fitted_on(hour(0, rows=3 * ROWS))


def test_a_new_base_model_starts_a_new_tally():
    refit_hour(0, 1, "--source", "old")
    assert "--source is None, but was 'old'" in refit_hour(1, 0.2)["errors"]
    assert story(refit("--source", "new")) == [(0, "released")]
    assert_fitted_on(hour(1, 0.2))
    assert tr.ModelDirectory("models").load().source == "new"
    assert "roll back to version 1 with --to" in refusal("rollback", "models")


def test_a_column_picks_the_base_models_rows():
    saved("logs/0.parquet", hour(0) | {"base": ["a", "b", "b", None] * (ROWS // 4)})
    assert "no new row has 'c'" in refit("--source", "c", "--source-column", "base")["errors"]
    assert refit("--source", "b", "--source-column", "base")["rows"] == ROWS // 2


def test_other_settings_and_fields_must_be_asked_for(begun):
    assert refit_hour(1, 1, "--half-life", "1d")["status"] == 0
    assert "pass --restart" in refit("--half-life", "12h")["errors"]
    assert refit("--half-life", "12h", "--restart")["rows"] == counted() == 4 * ROWS
    saved("wide.parquet", hour(2) | {"format": np.arange(ROWS) % 2})
    wider = ("--segment", "format", "--restart")
    assert "--allow-schema-change" in refit(*wider, logs="wide.parquet")["errors"]
    assert counted() == 4 * ROWS
    assert refit(*wider, "--allow-schema-change", logs="wide.parquet")["version"] == 4


def test_keys_keep_their_type_when_the_format_changes(begun):
    saved("logs/1.csv", as_csv(hour(1)))
    assert refit()["rows"] == ROWS
    assert_fitted_on(hour(0, rows=3 * ROWS), hour(1))


def test_a_sampled_log():
    for number in (0, 1):
        log = hour(number, rows=3 * ROWS)
        kept = (log["click"] == 1) | (np.arange(3 * ROWS) % 4 == 0)
        saved(f"logs/{number}.parquet", {name: column[kept] for name, column in log.items()})
        assert refit("--log-negative-rate", "0.25")["status"] == 0
    assert live_rate() == pytest.approx(1, abs=0.15)


def test_old_runs_go_with_their_releases():
    for number in range(6):
        refit_hour(number, 1, "--keep", "4")
    assert sorted(path.name[-1] for path in Path("models").glob("*/run-*")) == list("3456")


def test_a_deleted_tally_is_made_again(begun):
    refit_hour(1)
    shutil.rmtree("models/refit")
    assert (refit()["version"], counted()) == (3, 4 * ROWS)


@pytest.mark.parametrize("first", ["logs", "logs/0.parquet"])
def test_a_log_is_not_taken_for_the_directory(first):
    logs = saved("logs/0.parquet", hour(0)), saved("more.parquet", hour(1))
    assert "models first" in refusal("refit", first, *logs, "--raw-score", "pctr", *COLUMNS)
    assert [path.name for path in Path("logs").iterdir()] == ["0.parquet"]


def test_a_long_silence_says_what_to_do(begun):
    assert "--restart" in refit_hour(24 * 40)["errors"]


def test_the_table_of_versions_prints_notes_as_text(begun):
    tr.ModelDirectory("models").publish(tr.ModelDirectory("models").load(), note="a\x1b[2J\nb")
    header, _, last = succeeds("versions", "models").splitlines()
    assert header.split() == ["version", "status", "time", "note"]
    assert last.startswith("2") and last.endswith(r"a\x1b[2J\nb")
    assert "no such folder" in refusal("versions", "typo")
    assert truerate("refit", "models", "logs", "--score", "pctr", *COLUMNS).status == 2
