"""A file whose checksum is true, but whose contents no fit could give, is refused."""

import numpy as np
import pytest

import truerate as tr
from support import exchange, loaded
from support.arrays import arrays_of, content_of, json_array, json_of
from support.format_files import FOLDER
from support.saved import CALIBRATORS, OTHERS


def number(name, place, value):
    def edit(arrays):
        arrays[name][place] = value

    return edit


def entry(name, *keys, value):
    def edit(arrays):
        inner = whole = json_of(arrays[name])
        for key in keys[:-1]:
            inner = inner[key]
        inner[keys[-1]] = value
        arrays[name] = json_array(whole)

    return edit


def cell_twice(arrays):
    """Their sum would overflow, and the state could not be read again once saved."""
    arrays["state.scores.cells"][1] = arrays["state.scores.cells"][0]
    arrays["state.scores.sums"][:2, 0] = 1e308
    arrays["state.scores.settled"][0] = 0


EDITS = {
    "slopes that overflow": ("segments.model", number("model.fields.0.effects", ..., 1e308)),
    "a key that is not UTF-8": ("segments.model", number("model.fields.0.bytes", 0, 0xFF)),
    "a bool of 2": ("segments-every-key.model", number("model.fields.3.words", 0, 2)),
    "a date past int64": ("segments-every-key.model", number("model.fields.4.bytes", ..., 0)),
    "parameters that are a list": ("streaming", entry("settings", "parameters", value=[])),
    "a half-life that is a list": (
        "streaming",
        entry("settings", "parameters", "half_life", value=[]),
    ),
    "a clock past 2200": ("streaming-forgetting", number("state.clock", 2, 1e300)),
    "a cell twice": ("streaming", cell_twice),
    "a period past 2200": ("monitor", number("progress", (0, 0), 1e300)),
    "a newest time past 2200": ("monitor", number("progress", (0, 2), 1e300)),
    "an alert at no time": ("monitor", number("levels.1.series", np.s_[:, -1], np.inf)),
    "an endless window": ("delay-curve", entry("delay_curve", "window", "secs", value=2**63)),
    "a negative exposure": ("position-bias", number("positions", (1, 2), -1)),
}


@pytest.mark.parametrize("fault", EDITS)
def test_an_impossible_file_is_refused(fault, tmp_path):
    name, edit = EDITS[fault]
    path, arrays = tmp_path / "file", arrays_of((FOLDER / f"{name}.truerate").read_bytes())
    path.write_bytes(content_of(arrays))
    tr.load(path)
    edit(arrays)
    path.write_bytes(content_of(arrays))
    with pytest.raises(tr.ModelFileError):
        tr.load(path)


def edited_state(name, array, positives):
    """Without its model, so that it must be solved."""
    arrays = arrays_of((FOLDER / f"{name}.truerate").read_bytes())
    arrays[array][:, 1] = positives
    return {own: values for own, values in arrays.items() if not own.startswith("model")}


def test_a_state_that_fails_to_solve_as_it_loads_is_a_bad_file(tmp_path):
    arrays = edited_state("smooth", "state.scores.sums", 1e15)
    del arrays["settings"]
    (tmp_path / "file").write_bytes(content_of(arrays))
    with pytest.raises(tr.ModelFileError, match="times as many positives"):
        tr.load(tmp_path / "file")


@pytest.mark.filterwarnings("ignore::truerate.ConvergenceWarning")
def test_no_solve_gives_a_model_that_would_not_load(tmp_path):
    arrays = edited_state("segments-forgetting", "state.recent.2.sums", 1e150)
    (tmp_path / "file").write_bytes(content_of(arrays))
    calibrator = tr.load(tmp_path / "file")
    with pytest.raises(ValueError, match="not finite"):
        calibrator.save(tmp_path / "model")


def test_counts_from_a_spark_task_never_wrap_round():
    """A wrapped count could make the rows pass for strays."""
    job = exchange.JOBS["tallies"]
    arrays = arrays_of(exchange.messages(job)["share"])
    arrays["timeline"][:, 2] = 2.0**64
    total = {}
    job(lambda name, sent: content_of(arrays) if name == "share" else total.setdefault(name, sent))
    assert arrays_of(total["total"])["timeline"][:, 2].max() == 2.0**64


def test_the_fuzzers_checks_pass_on_sound_files(tmp_path):
    """They run only by hand, so nothing else would show that they had fallen behind."""
    for name in CALIBRATORS | OTHERS:
        loaded.check(name, (FOLDER / f"{name}.truerate").read_bytes(), tmp_path / "file")
    for job in exchange.JOBS.values():
        assert exchange.messages(job)
