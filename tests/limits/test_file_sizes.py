"""A file that is not ours is refused unread, and none is written that would be refused."""

import json
import os
import struct
import threading
from contextlib import suppress

import pytest

import truerate as tr
from support.capped import capped
from support.limits import stated
from support.logs import small_log
from support.more_subjects import OTHERS, Stateful
from support.subjects import SMOOTH
from truerate import _files, _native

HUGE = 100 * 10**9
FILE_BYTES, HEADER_BYTES = stated("Size of a saved file"), stated("Its header")
STAMP = {"truerate": json.dumps({"version": 1, "checksum": 0})}


def header(size, metadata, length=200):
    """The start of a safetensors file of `size` bytes in all."""
    data = size - 8 - length
    array = {"dtype": "U8", "shape": [data], "data_offsets": [0, data]}
    text = json.dumps({"__metadata__": metadata, "model": array}).ljust(length)
    return struct.pack("<Q", length) + text.encode()


def sparse(path, start, size=HUGE):
    path.write_bytes(start)
    os.truncate(path, size)
    return path


def piped(path, start, rest=b""):
    """A pipe that gives `start`, and then `rest` for ever."""

    def write():
        with suppress(BrokenPipeError), open(path, "wb", buffering=0) as pipe:
            pipe.write(start)
            while rest:
                pipe.write(rest * 10_000)

    os.mkfifo(path)
    threading.Thread(target=write, daemon=True).start()
    return path


@pytest.fixture
def model(tmp_path):
    SMOOTH.fit(small_log()).save(tmp_path / "model")
    return (tmp_path / "model").read_bytes()


@capped()
def test_a_huge_or_endless_file_is_refused(tmp_path, model):
    starts = {
        "zeros": (b"", "not a truerate file"),
        "log": (b"click,pctr\n0,0.01\n", f"a header has at most {HEADER_BYTES} bytes"),
        "weights": (header(HUGE, {"format": "pt"}), "no format version"),
        "long_header": (header(HUGE, STAMP, HEADER_BYTES + 1), "a header has at most"),
        "longest_header": (header(HUGE, STAMP, HEADER_BYTES), f"has {HUGE} bytes; the most is"),
        "too_large": (header(FILE_BYTES + 1, STAMP), f"the most is {FILE_BYTES}$"),
        "tail": (model, f"it should have {len(model)} bytes"),
    }
    for name, (start, message) in starts.items():
        for path in (
            sparse(tmp_path / name, start),
            piped(tmp_path / f"{name}.pipe", start, b"\0"),
        ):
            with pytest.raises(tr.ModelFileError, match=f"^{path}: .*{message}"):
                tr.load(path)
            path.unlink()


@capped()
def test_a_header_alone_reserves_nothing(tmp_path):
    start = header(FILE_BYTES, STAMP)
    for path in (sparse(tmp_path / "file", start, 1000), piped(tmp_path / "pipe", start)):
        with pytest.raises(tr.ModelFileError, match=f"it should have {FILE_BYTES} bytes"):
            tr.load(path)


@capped()
def test_a_model_may_come_through_a_pipe(tmp_path, model):
    loaded = tr.load(piped(tmp_path / "pipe", model))
    assert loaded.predict_one(0.3) == tr.load(tmp_path / "model").predict_one(0.3)


@capped()
def test_a_directory_passes_over_huge_files(tmp_path):
    directory = tr.ModelDirectory(tmp_path)
    for rate in (0.5, 0.25):
        directory.publish(tr.PriorCorrection(rate))
    spoiled = [sparse(path, b"") for path in (tmp_path / "version-000002").iterdir()]
    assert directory.load().version == 1
    assert directory.versions()["status"].tolist() == ["live", "damaged"]
    for path in spoiled:
        path.unlink()


def test_what_would_not_load_is_not_written(tmp_path, model):
    for start in (header(FILE_BYTES + 1, STAMP), header(10**7, STAMP, HEADER_BYTES + 1)):
        with pytest.raises(ValueError, match="is not written, since it would not load"):
            _files.write_saved(tmp_path / "model", start)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [model]


def test_every_save_is_checked(tmp_path, monkeypatch):
    calibrator = SMOOTH.fit(small_log())
    saves = [
        calibrator.model_.save,
        lambda path: calibrator.save(path, state=True),
        lambda path: tr.ModelDirectory(tmp_path).publish(calibrator),
    ]
    for subject in OTHERS:
        if isinstance(subject, Stateful) and hasattr(thing := subject.new(), "save"):
            subject.feed(thing, subject.complete(small_log()))
            saves.append(thing.save)
    file_len = _native.file_len
    monkeypatch.setattr(_native, "file_len", lambda _: file_len(header(FILE_BYTES + 1, STAMP)))
    for save in saves:
        with pytest.raises(ValueError, match=f"is not written, .* the most is {FILE_BYTES}$"):
            save(tmp_path / "saved")
    assert [path.name for path in tmp_path.iterdir()] == [".lock"]
