"""Files of format version 1 always open, give the same results, and can carry on.

For a new kind, list it in support/saved.py and run programs/write_format_files.py.
"""

import inspect
import json
import re
import shutil
from functools import cache
from pathlib import Path

import pytest

import truerate as tr
from support import format_files as kept
from support.arrays import arrays_of, content_of, json_array, json_of
from support.command import succeeds
from support.compare import assert_close
from support.format_files import FILES, FOLDER, NETWORK_FOLDER, assert_as_recorded, opened
from support.saved import CALIBRATORS, results
from truerate import _native, bias
from truerate.calibrator import Calibrator, Mergeable

SPECIFICATION = Path(__file__).parent.parent / "docs" / "file-format.md"


@cache
def all_arrays():
    contents = [
        path.read_bytes() for own in (FOLDER, NETWORK_FOLDER) for path in own.glob("*.truerate")
    ]
    evaluators = [opened(path) for path in FOLDER.glob("evaluator*.pickle")]
    return [*map(arrays_of, contents + [own.__getstate__()[-1] for own in evaluators])]


@pytest.mark.parametrize("name", FILES)
def test_a_kept_file_gives_the_same_results_and_carries_on(name):
    thing, kind = opened(FOLDER / name), FILES[name]
    assert_as_recorded(thing, FOLDER / name)
    if isinstance(thing, tr.Model):
        return
    fresh = kind.fitted()
    assert type(thing) is type(fresh)
    assert_close(results(kind.carry_on(thing)), results(kind.carry_on(fresh)), rtol=1e-6)
    if isinstance(thing, Mergeable | tr.Evaluator):
        merged = opened(FOLDER / name).merge(kind.carry_on(kind.new()))
        assert_close(results(merged), results(fresh), rtol=1e-6)


def test_a_kept_directory_serves_and_carries_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    releases = tr.ModelDirectory(shutil.copytree(FOLDER / "releases", "releases"))
    assert_as_recorded(releases.load(), FOLDER / "releases")
    assert (releases.load().version, releases.paused) == (3, False)
    assert "a trial" in releases.versions()["note"].tolist()

    # The ledgers know the first two hours, and the third is no longer an outage.
    for number in range(3):
        kept.write_hour(number)
    assert json.loads(succeeds(*kept.REFIT))["version"] == 4
    succeeds(*kept.MONITOR)
    # The rollback withdrew the second hour from the tally.
    for command, name, hours in (("refit", "tally", 2), ("monitor", "monitor", 3)):
        latest = max(Path("releases", command).glob("run-*"))
        assert tr.load(latest / f"{name}.truerate").rows_seen == hours * kept.HOUR_ROWS


def test_every_class_that_is_saved_has_a_file():
    public = [getattr(module, name) for module in (tr, bias) for name in module.__all__]
    classes = {own for own in public if inspect.isclass(own)}
    saved = {own for own in classes if own.__getstate__ is not object.__getstate__}
    assert saved | {own for own in classes if hasattr(own, "save")} == {
        type(opened(FOLDER / name)) for name in FILES
    }
    assert {own for own in saved if issubclass(own, Calibrator)} == {
        type(kind.new()) for kind in CALIBRATORS.values()
    }
    # A share only travels between the tasks of one Spark job.
    native = inspect.getmembers(_native, inspect.isclass)
    readers = {name for name, own in native if hasattr(own, "from_bytes")}
    kinds = {"Codebook", "DelayCurve", "Evaluator", "Fit", "Model", "Monitor", "PositionBias"}
    assert readers - {"Share"} == kinds


@pytest.mark.parametrize(
    ("name", "array", "spoilt"),
    [
        ("platt.truerate", "model", {"form": "?"}),
        ("platt.truerate", "model", {"form": {"formula": "?"}}),
        ("smooth.truerate", "state", {"method": "?"}),
        ("smooth.truerate", "state", {"method": {"pooled": "?"}}),
        ("smooth.truerate", "model.fields", [{"name": "media", "kind": "?"}]),
        ("delay-curve.truerate", "delay_curve", {"method": "?"}),
    ],
)
def test_every_variant_that_the_reader_knows_has_a_file(name, array, spoilt, tmp_path):
    arrays = arrays_of((FOLDER / name).read_bytes())
    arrays[array] = json_array(json_of(arrays[array]) | spoilt if type(spoilt) is dict else spoilt)
    (tmp_path / name).write_bytes(content_of(arrays))
    with pytest.raises(tr.ModelFileError, match="unknown variant") as refusal:
        tr.load(tmp_path / name)
    known = set(re.findall(r"`(\w+)`", str(refusal.value)))
    texts = [json.dumps(json_of(own[array])) for own in all_arrays() if array in own]
    assert len(known) > 1
    assert known <= set(re.findall(r'"(\w+)"', "".join(texts)))


@pytest.mark.parametrize("name", [name for name in FILES if name.endswith(".truerate")])
def test_no_array_is_written_that_the_kept_file_lacks(name, tmp_path):
    kept.write(tmp_path / name, FILES[name])
    now, then = (arrays_of((folder / name).read_bytes()) for folder in (tmp_path, FOLDER))
    assert {k: (v.dtype, v.shape[1:]) for k, v in now.items()} == {
        k: (v.dtype, v.shape[1:]) for k, v in then.items()
    }


def test_the_specification_names_every_array():
    quoted = " ".join(re.findall(r"`([^`\n]+)`", SPECIFICATION.read_text(encoding="utf-8")))
    names = {name for own in all_arrays() for name in own if not name.startswith("weights.")}
    words = {word for name in names for word in name.split(".") if not word.isdigit()}
    assert words <= set(re.findall(r"\w+", quoted))
