"""ModelDirectory: versions, rollbacks, retention and damage."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import truerate as tr
from support.releases import by_field, folder_of, marked, serving, truncate
from truerate import directory as module


@pytest.fixture
def directory(tmp_path):
    """Versions 1 to 3, each of which predicts its number."""
    directory = tr.ModelDirectory(tmp_path / "new" / "models")
    assert [directory.publish(marked(mark)) for mark in (1, 2, 3)] == [1, 2, 3]
    return directory


def statuses(directory):
    table = directory.versions()
    return dict(zip(table["version"].tolist(), table["status"], strict=True))


@settings(max_examples=settings().max_examples // 2)
@given(st.lists(st.sampled_from(["publish", "rollback"]), max_size=14), st.integers(2, 4))
def test_it_behaves_as_a_store_with_that_history(steps, keep):
    with tempfile.TemporaryDirectory() as path:
        directory, store = (
            tr.ModelDirectory(path, keep=keep),
            tr.CalibratorStore(marked(1), history=99),
        )
        directory.publish(marked(1))
        promised = 0
        for step in steps:
            if step == "publish":
                model, promised = marked(store.version + 1), min(promised + 1, keep - 1)
                assert directory.publish(model) == store.publish(model)
                assert directory.versions().num_rows < 2 * keep
            elif promised:
                promised -= 1
                assert directory.rollback() == store.rollback()
            assert serving(directory.load()) == serving(store)


def test_versions_tells_the_story(directory):
    directory.rollback(note="bids doubled")
    assert statuses(directory) == {1: "earlier", 2: "earlier", 3: "withdrawn", 4: "live"}
    last = directory.versions().to_rows()[-1]
    assert (last["restores"], last["note"], last["time"].year > 2000) == (2, "bids doubled", True)
    assert serving(directory.load(3)) == (3, 3)
    assert tr.load(folder_of(directory, 4) / "model.truerate").predict_one(0) == 2


def test_a_rollback_can_name_any_version_and_stops_at_the_first(directory):
    assert (directory.rollback(1), serving(directory.load())) == (4, (4, 1))
    with pytest.raises(ValueError, match="no earlier model"):
        directory.rollback()
    assert (directory.rollback(3), serving(directory.load())) == (5, (5, 3))
    assert (directory.rollback(), serving(directory.load())) == (6, (6, 1))
    with pytest.raises(ValueError, match="no version 9"):
        directory.rollback(9)


def test_a_rollback_pauses_until_it_is_resumed_or_replaced(directory):
    states = [directory.paused]
    for step in (directory.rollback, directory.resume, directory.rollback):
        step()
        states.append(directory.paused)
    directory.publish(marked(9))
    assert [*states, directory.paused] == [False, True, False, True, False]


def test_bad_releases_do_not_push_out_what_a_rollback_needs(directory):
    directory = tr.ModelDirectory(directory, keep=3)
    for _ in range(5):
        directory.publish(marked(-1))
        directory.rollback()
    directory.rollback()
    assert directory.load().predict_one(0) == 2


def test_damage_never_brings_back_a_withdrawn_model(directory, caplog):
    directory.rollback()
    truncate(folder_of(directory, 4) / "model.truerate")
    assert serving(directory.load()) == (2, 2)
    assert "version 4 is passed over" in caplog.text
    assert statuses(directory) == {1: "earlier", 2: "live", 3: "withdrawn", 4: "damaged"}
    with pytest.raises(tr.ModelFileError):
        directory.load(4)
    for version in (1, 2):
        (folder_of(directory, version) / "model.truerate").unlink()
    with pytest.raises(tr.ModelFileError, match="no release"):
        directory.load()
    assert directory.publish(marked(5)) == 5


def test_a_rollback_passes_over_damage_and_a_record_is_not_needed(directory):
    truncate(folder_of(directory, 2) / "model.truerate")
    truncate(folder_of(directory, 1) / "record.jsonl")
    assert (directory.rollback(), serving(directory.load())) == (4, (4, 1))
    assert directory.versions().to_rows()[0]["time"] is None


def test_a_number_is_never_used_twice(directory):
    shutil.rmtree(folder_of(directory, 3))
    assert directory.publish(marked(4)) == 4


def test_a_reader_looks_again_if_retention_took_what_it_listed(directory, monkeypatch):
    def load_too_late(path):
        monkeypatch.undo()
        for mark in (4, 5):
            tr.ModelDirectory(directory, keep=2).publish(marked(mark))
        return tr.load(path)

    monkeypatch.setattr(module, "load", load_too_late)
    assert serving(directory.load()) == (5, 5)


def test_retention_removes_only_its_own_files(directory):
    others = [Path(directory, name) for name in ("20240101", "version-1", ".draft-notes")]
    for folder in others:
        folder.mkdir()
    tr.ModelDirectory(directory, keep=2).publish(marked(4))
    assert list(statuses(directory)) == [3, 4]
    assert all(map(Path.exists, others))


def test_threads_each_get_a_version_of_their_own(tmp_path):
    directory = tr.ModelDirectory(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        versions = list(pool.map(directory.publish, map(marked, range(20))))
    assert sorted(versions) == list(range(1, 21))
    assert [directory.load(version).predict_one(0) for version in versions] == list(range(20))


def test_other_fields_and_other_base_models_must_be_asked_for(tmp_path):
    directory = tr.ModelDirectory(tmp_path)
    directory.publish(by_field("media", "old"))
    directory.publish(by_field("media", "new"))
    with pytest.raises(ValueError, match="base model 'old'"):
        directory.rollback()
    with pytest.raises(ValueError, match="allow_schema_change"):
        directory.publish(by_field("site", "new"))
    assert directory.publish(by_field("site", "new"), allow_schema_change=True) == 3
    with pytest.raises(ValueError, match="other fields"):
        directory.rollback()
    assert directory.load(directory.rollback(1)).source == "old"


def test_reading_makes_nothing(tmp_path):
    directory = tr.ModelDirectory(tmp_path / "typo")
    for call in (directory.load, directory.rollback, directory.resume):
        with pytest.raises(FileNotFoundError, match="no model has been published"):
            call()
    with pytest.raises(TypeError, match="model must be"):
        directory.publish("model.truerate")
    assert (directory.versions().num_rows, directory.paused, os.listdir(tmp_path)) == (0, False, [])
    with pytest.raises(ValueError, match="keep"):
        tr.ModelDirectory(tmp_path, keep=1)
