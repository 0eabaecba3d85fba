"""Hourly logs, and running `truerate refit` on them."""

import json
import os
from pathlib import Path

import numpy as np

import truerate as tr

from .command import saved, truerate

ROWS, START = 4000, 1_700_006_400
COLUMNS = ("--label", "click", "--time", "time", "--segment", "media")


def hour(number, factor=1.0, rows=ROWS):
    """In order of time. The scores are twice the rate, but for `factor`: a number or a function."""
    rng = np.random.default_rng(number)
    log = {
        "time": START + 3600 * number + np.sort(rng.integers(0, 3600, rows)),
        "media": rng.integers(0, 4, rows),
        "pctr": rng.lognormal(-1.7, 0.5, rows).clip(max=0.9).round(6),
    }
    rate = log["pctr"] / 2 * (factor(log) if callable(factor) else factor)
    return log | {"click": (rng.random(rows) < rate) * 1}


def rows_of(log, rows):
    return {name: column[rows] for name, column in log.items()}


def joined(*logs):
    return {name: np.concatenate([log[name] for log in logs]) for name in logs[0]}


def finished(name, content):
    """A file that was last written to long ago."""
    os.utime(saved(name, content), (START, START + os.stat(name).st_mtime_ns % 10**6))
    return name


def refit(*options, logs="logs"):
    """The JSON, with the exit `status` and the `errors`."""
    status, output, errors = truerate(
        "refit", "models", logs, "--raw-score", "pctr", *COLUMNS, "--json", *options
    )
    return (json.loads(output) if output else {}) | {"status": status, "errors": errors}


def refit_hour(number, factor=1.0, *options, rows=ROWS):
    saved(f"logs/{number}.parquet", hour(number, factor, rows))
    return refit(*options)


def counted():
    return tr.load(max(Path("models/refit").glob("run-*")) / "tally.truerate").rows_seen


def live_rate(media=0):
    """The live model's rate as a multiple of the usual true one."""
    return tr.ModelDirectory("models").load().predict_one(0.2, media) / 0.1
