"""The crate's example serves a model file that Python wrote."""

import shutil
import subprocess
from pathlib import Path

import pytest

import truerate as tr
from truerate.datasets import simulate_ad_log

# The profile of `cargo test`, whose build this shares.
SERVE = "cargo run --quiet --locked --profile test -p truerate --example serve --"


@pytest.mark.skipif(not shutil.which("cargo"), reason="Rust is not installed")
def test_it_predicts_what_python_does(tmp_path):
    log = simulate_ad_log(50_000)
    segments = {"media": [f"site{media}" for media in log["media"]], "format": log["format"]}
    model = tr.SegmentCalibrator().fit(log["pctr"], log["click"], segments=segments).model_
    model.save(tmp_path / "model.truerate")
    output = subprocess.check_output(
        [*SERVE.split(), tmp_path / "model.truerate"],
        input="0.02 site0 3\nreload\n0.02 unseen 1\n",
        cwd=Path(__file__).parent,
        text=True,
    )
    known, reloaded, unseen = output.splitlines()
    assert float(known) == model.predict_one(0.02, ("site0", 3))
    assert reloaded == "version 2"
    assert float(unseen) == model.predict_one(0.02, ("unseen", 1))
