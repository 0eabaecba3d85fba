"""What a first attempt at `refit` and `monitor` runs into."""

import json
import re

import numpy as np
import pyarrow.parquet as pq
import pytest

import truerate as tr
from support.command import as_csv, refusal, saved, succeeds, truerate
from support.hours import COLUMNS, finished, hour, refit, refit_hour

each_command = pytest.mark.parametrize(
    "command",
    [
        ("refit", "models", "logs", "--raw-score", "pctr", *COLUMNS),
        ("monitor", "models", "logs", "--served-score", "pctr", *COLUMNS),
    ],
    ids=lambda command: command[0],
)


@each_command
def test_a_mistake_in_every_file_is_not_told_for_each(command):
    for number in range(8):
        log = hour(number, rows=10)
        saved(f"logs/{number}.parquet", log | {"time": log["time"] / 86_400})
    status, output, errors = truerate(*command, "--json")
    *named, rest = errors.splitlines()
    assert (status, len(json.loads(output)["unreadable"]), len(named)) == (1, 8, 5)
    assert re.search(r"logs/0.parquet, row \d+: the column 'time' .* --time-format", named[0])
    assert "3 more files cannot be read" in rest


@each_command
def test_keys_that_look_alike_get_a_warning(command):
    log = hour(0, rows=200)
    saved("logs/0.parquet", log | {"media": np.where(log["media"], "news", "News")})
    status, _, errors = truerate(*command)
    assert status == 0
    assert "count as two keys" in errors


def test_the_first_release_says_how_to_serve_numbered_keys_as_integers():
    finished("logs/0.csv", as_csv(hour(0, rows=200)))
    options = re.search(r"as text.* run this again with (.*)\.", refit()["errors"])[1].split()
    assert (refit(*options)["errors"], refit()["errors"]) == ("", "")
    assert 0 < tr.ModelDirectory("models").load().predict_one(0.2, 3) < 0.2


def test_inspect_and_apply_take_the_live_model_of_a_directory():
    refit_hour(0, rows=200)
    assert "version=1" in succeeds("inspect", "models")
    succeeds("apply", "models", "logs", "--score", "pctr", "-o", "out.parquet")
    out = pq.read_table("out.parquet")
    expected = tr.ModelDirectory("models").load().predict(out["pctr"], out)
    np.testing.assert_array_equal(out["calibrated"], expected)


def test_a_file_without_a_model_is_refused():
    tr.Monitor().save("monitor.truerate")
    assert "holds a Monitor" in refusal("inspect", "monitor.truerate")
