"""A store that watches a directory."""

import gc
import os
import shutil
import threading

import pytest

import truerate as tr
from support.process import run_program
from support.releases import by_field, folder_of, marked, serving, truncate, wait_until


@pytest.fixture
def directory(tmp_path):
    directory = tr.ModelDirectory(tmp_path / "models")
    for mark in (1, 2):
        directory.publish(marked(mark))
    return directory


@pytest.fixture
def store(directory):
    store = tr.CalibratorStore.from_directory(directory, every="1ms")
    yield store
    store.stop_watching()


def watchers():
    return {thread for thread in threading.enumerate() if thread.name == "truerate-watcher"}


def arrive(directory, model, spoil):
    """A release that is already spoiled when it shows. Returns its file, and what `spoil` does."""
    copy = tr.ModelDirectory(shutil.copytree(directory, f"{directory.path}-copy"))
    folder = folder_of(copy, copy.publish(model))
    spoiled = spoil(folder / "model.truerate")
    return folder.rename(f"{directory.path}/{folder.name}") / "model.truerate", spoiled


def test_it_follows_releases_and_rollbacks_under_the_directorys_numbers(directory, store):
    assert serving(store) == (2, 2)
    directory.publish(marked(3))
    wait_until(lambda: serving(store) == (3, 3))
    directory.rollback()
    wait_until(lambda: serving(store) == (4, 2))
    late = tr.CalibratorStore(marked(0)).watch(directory.path)
    assert (serving(late), late.watch_error) == ((4, 2), None)


def test_local_changes_are_refused_until_it_stops(directory, store):
    for change in (
        lambda: store.publish(marked(7)),
        store.rollback,
        lambda: store.watch(directory),
    ):
        with pytest.raises(ValueError, match="is watching"):
            change()
    store.stop_watching()
    assert (store.publish(marked(7)), serving(store)) == (3, (3, 7))
    with pytest.raises(ValueError, match="versions only rise"):
        store.watch(directory)
    assert store.rollback() == 4


def test_a_bad_file_is_logged_once_and_taken_when_it_is_whole(directory, store, caplog):
    path, content = arrive(directory, marked(3), truncate)
    wait_until(lambda: store.watch_error)
    for _ in range(10):
        store._watcher._stopped.wait(0.002)
    assert serving(store) == (2, 2)
    [record] = caplog.records
    assert "version 2 keeps serving, since version 3 is refused" in record.getMessage()
    path.with_name("whole").write_bytes(content)
    path.with_name("whole").replace(path)
    wait_until(lambda: serving(store) == (3, 3) and store.watch_error is None)


def test_a_calibrators_file_is_no_release(directory, store):
    arrive(directory, marked(3), lambda path: by_field("media").save(path, state=True))
    wait_until(lambda: "not a model" in (store.watch_error or ""))
    assert serving(store) == (2, 2)


def test_each_server_says_whether_it_is_ready_for_other_fields(directory, store):
    ready = tr.CalibratorStore.from_directory(directory, every="1ms", allow_schema_change=True)
    directory.publish(by_field("media"), allow_schema_change=True)
    wait_until(lambda: ready.snapshot().fields == ("media",))
    wait_until(lambda: "has the fields (media" in (store.watch_error or ""))
    assert serving(store) == (2, 2)
    directory.rollback(1)
    wait_until(lambda: serving(store) == (4, 1))


def test_a_directory_that_goes_or_starts_again_is_noticed(directory, store):
    shutil.move(directory, f"{directory.path}-moved")
    wait_until(lambda: "holds no release" in (store.watch_error or ""))
    directory.publish(marked(9))
    wait_until(lambda: "gone back to version 1" in (store.watch_error or ""))
    assert serving(store) == (2, 2)


def test_a_fallback_serves_until_the_first_release(tmp_path):
    store = tr.CalibratorStore(marked(0)).watch(tmp_path / "later", every="1ms")
    assert serving(store) == (1, 0) and store.watch_error
    tr.ModelDirectory(tmp_path / "later").publish(marked(1))
    wait_until(lambda: serving(store) == (1, 1))
    with pytest.raises(FileNotFoundError):
        tr.CalibratorStore.from_directory(tmp_path / "never")


def test_the_thread_ends_with_its_store(directory):
    others = watchers()
    store = tr.CalibratorStore.from_directory(directory, every="1h")
    [thread] = watchers() - others
    del store
    gc.collect()
    wait_until(lambda: not thread.is_alive())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_watches_for_itself(tmp_path):
    expected = [f"{version} {version}.0" for version in (*range(2, 12), 11)]
    assert run_program("fork_while_watching", tmp_path) == expected
