"""Models that tell which they are, and waiting for a watcher."""

import time
from pathlib import Path

import truerate as tr

from .process import HANG_SECONDS


def marked(mark):
    """A model that predicts `mark`."""
    return tr.Isotonic().fit([0, 1], [mark, mark]).model_


def by_field(field, source=None):
    return tr.SegmentCalibrator().fit([0.1, 0.2], [0, 1], segments={field: [1, 2]}, source=source)


def serving(model):
    """The version and the mark of a model or a store."""
    model = model.snapshot() if isinstance(model, tr.CalibratorStore) else model
    return model.version, model.predict_one(0.5)


def folder_of(directory, version):
    [folder] = Path(directory).glob(f"version-{version:06}*")
    return folder


def truncate(path):
    """Returns what the file held."""
    content = path.read_bytes()
    path.write_bytes(content[:-3])
    return content


def wait_until(condition):
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)
