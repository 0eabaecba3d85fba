"""`report`, `compare` and `demo`, and the command as a process."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

import truerate as tr
from support.command import (
    COLUMNS,
    as_csv,
    fitted,
    refusal,
    reported,
    saved,
    small_log,
    succeeds,
    truerate,
)
from support.process import HANG_SECONDS
from truerate.cli import measuring
from truerate.cli.logs import parquet

LOG = small_log()
LOG |= {
    "new": [round(score**1.2, 6) for score in LOG["pctr"]],
    "user": [f"u{row % 30}" for row in range(400)],
    "count": [1 + row % 3 for row in range(400)],
}


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--group user --group media", {"group": ["user", "media"]}),
        ("--segment media --segment user", {"segments": ["media", "user"]}),
        ("--weight count --base-score new", {"weight": "count", "base_score": "new"}),
        ("--impressions count", {"impressions": "count"}),
        ("--log-negative-rate 0.1", {"log_negative_rate": 0.1}),
        ("--train-negative-rate 0.1", {"train_negative_rate": 0.1}),
    ],
)
def test_report_is_evaluate(options, arguments):
    expected = tr.evaluate(LOG, label="click", score="pctr", **arguments)
    saved("log.csv", as_csv(LOG))
    assert reported("log.csv", *options.split()) == json.loads(expected.to_json())
    assert succeeds("report", "log.csv", *COLUMNS, *options.split()) == f"{expected}\n"


def test_a_long_log_is_streamed_and_says_what_is_approximate(monkeypatch, any_blocks):
    exact = reported(saved("log.parquet", LOG))
    monkeypatch.setattr(measuring, "EXACT_ROWS", 100)
    streamed = reported("log.parquet")
    assert "auc" in streamed["approximate"]
    assert not exact["approximate"]
    assert streamed["overall"]["pcoc"] == pytest.approx(exact["overall"]["pcoc"], rel=1e-12)
    assert reported("log.parquet", "--exact") == exact
    assert not reported("log.parquet", "--group", "user")["approximate"]


def test_a_streamed_log_is_not_kept(monkeypatch):
    """What Arrow holds as each batch is measured does not grow with the file."""
    monkeypatch.setattr(measuring, "EXACT_ROWS", 20_000)
    monkeypatch.setattr(parquet, "BLOCK_ROWS", 1000)
    held, update = [], tr.Evaluator.update

    def noting(self, data):
        held.append(pa.total_allocated_bytes())
        return update(self, data)

    monkeypatch.setattr(tr.Evaluator, "update", noting)
    saved("log.parquet", {"click": [0, 1] * 100_000, "pctr": [0.1, 0.2] * 100_000})
    reported("log.parquet")
    assert max(held[-100:]) < held[1] - 200_000


def test_a_real_log(real_data):
    overall = reported(real_data / "ipinyou_segments.csv", "--group", "slotid")["overall"]
    assert (overall["rows"], overall["positives"]) == (21_150, 50)
    assert overall["auc"] == pytest.approx(0.6305957345971565, abs=1e-12)
    assert overall["gauc"] == pytest.approx(0.5756309132527422, abs=1e-12)
    found = fitted(real_data / "ipinyou_segments.csv", "--segment", "slotid")
    assert all(0.01 < found[side]["overall"]["log_loss"] < 0.03 for side in ("before", "after"))


def test_compare_is_the_librarys_whatever_types_the_files_have():
    log = LOG | {"user": [2**53 + row % 30 for row in range(400)]}
    first, second = (
        {name: log[name][rows] for name in log} for rows in (slice(99), slice(99, None))
    )
    saved("a.parquet", first | {"click": pa.array(first["click"]).cast(pa.bool_())})
    saved("b.csv", as_csv(second))
    arguments = "compare", "a.parquet", "b.csv", *COLUMNS, "--score", "new", "--group", "user"
    expected = tr.compare(log, label="click", scores=["pctr", "new"], group="user")
    assert succeeds(*arguments, "--json") == f"{expected.to_json()}\n"
    assert succeeds(*arguments) == f"{expected}\n"

    saved("b.csv", as_csv(second | {"new": [0.1] * 300 + [7]}))
    assert "b.csv, line 302: the column 'new' is 7" in refusal(*arguments)


def test_names_stay_text():
    keys = ("[bold]a[/red]", "\x1b[2J\x07\n", "<script>$x$", "=1+1")
    field = "[/b]\x1b[0m"
    log = small_log(media=keys)
    saved("log\x1b.parquet", log | {field: log["media"]})
    arguments = "log\x1b.parquet", *COLUMNS, "--segment", field
    shown = [
        succeeds("report", *arguments, "--html", "page.html", "--csv", "segments.csv"),
        succeeds("fit", *arguments, "-o", "model\x1b"),
        succeeds("inspect", "model\x1b"),
        refusal("report", *arguments, "--group", "absent\n"),
    ]
    assert all(line.isprintable() for text in shown for line in text.split("\n"))
    assert "[bold]a[/red]" in shown[0]
    assert r"[/b]\x1b[0m" in shown[2]
    page = Path("page.html").read_text("utf-8")
    assert "&lt;script&gt;$x$" in page
    assert "<script>$x$" not in page
    with open("segments.csv", encoding="utf-8-sig", newline="") as file:
        assert "'=1+1" in [row[0] for row in csv.reader(file)]


@pytest.mark.parametrize("command", [("report",), ("fit", "-o", "model")])
@pytest.mark.parametrize("slip", ["CAFÉ", "café ", "cafe\u0301", "café.0", "tea"])
def test_keys_that_look_alike_stay_apart_with_a_warning(command, slip):
    saved("log.parquet", small_log(media=("café", slip, None)))
    finished = truerate(*command, "log.parquet", *COLUMNS, "--segment", "media", "--json")
    found = json.loads(finished.output)
    assert len(found.get("after", found)["segments"]) == 3
    assert (ascii(slip) in finished.errors) == (slip != "tea")


def test_a_warning_is_one_line():
    finished = truerate("report", saved("log.csv", "click,pctr\n0,.1\n"), *COLUMNS, "--json")
    assert json.loads(finished.output)["overall"]["auc"] is None
    assert re.fullmatch(r"truerate: warning: .*auc.*\n", finished.errors)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("measure",), "No such command"),
        (("report", "log.csv", "--label", "click"), "--score"),
        (("report", "log.csv", *COLUMNS, "--encoding", "hex"), "no text encoding 'hex'"),
        (("report", "log.csv", *COLUMNS, "--log-negative-rate", 2), "log_negative_rate"),
        (("report", "log.csv", "--label", "pctr", "--score", "click"), "look swapped"),
        (("report", "log.csv", "--label", "pctr", "--score", "pctr"), "both the label and"),
        (("compare", "log.csv", *COLUMNS), "give --score twice"),
        (("inspect", "log.csv"), "log.csv: "),
    ],
)
def test_a_mistake_at_the_prompt(arguments, cause):
    saved("log.csv", as_csv(LOG))
    assert cause in refusal(*arguments)


def test_the_demo_improves_a_day_that_it_was_not_fitted_on():
    output = succeeds("demo", "--rows", 400_000)
    tuesday = output.partition("3. Judge")[2]
    pcoc = r"(?m)^{} +([\d.]+) "
    before, after = (float(re.search(pcoc.format(s), tuesday)[1]) for s in ("pctr", "calibrated"))
    assert abs(after - 1) < 0.06 < abs(before - 1)
    assert re.search(r"calibrated +log_loss .* better", tuesday)
    assert os.listdir() == ["truerate-demo.html"]


def python(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, *arguments], timeout=HANG_SECONDS, **options)


@pytest.mark.parametrize("package", ["typer", "pyarrow"])
def test_without_the_extra(package):
    program = f"import sys; sys.modules['{package}'] = None; from truerate.cli import main; main()"
    finished = python("-c", program, "--help")
    assert finished.returncode == 1
    assert re.fullmatch(rb"truerate: error: .*truerate\[cli\].*\s+", finished.stderr)


def test_help_loads_nothing_heavy():
    finished = python("-X", "importtime", "-m", "truerate", "fit", "--help", text=True)
    assert (finished.returncode, "--hold-out" in finished.stdout) == (0, True)
    loaded = set(re.findall(r"\| +(\w+)", finished.stderr))
    assert "typer" in loaded
    assert not loaded & {"duckdb", "jinja2", "matplotlib", "pandas", "pyarrow", "rich"}


REPORT = ("-m", "truerate", "report", "log.parquet", *COLUMNS, "--segment", "media")


def test_a_terminal_gets_a_progress_bar_and_any_encoding_will_do():
    pty = pytest.importorskip("pty")
    saved("log.parquet", LOG)
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONIOENCODING": "ascii"}
    finished = python(*REPORT, stderr=terminal, env=environment)
    os.close(terminal)
    assert b"Measuring" in os.read(screen, 1 << 16)
    os.close(screen)
    assert (finished.returncode, rb"\u65b0\u95fb" in finished.stdout) == (0, True)


def test_a_reader_that_leaves_early_causes_no_complaint():
    saved("log.parquet", LOG)
    reading, writing = os.pipe()
    os.close(reading)
    assert python(*REPORT, stdout=writing).stderr == b""
    os.close(writing)


@pytest.mark.parametrize("name", ["log.csv.zip", "log.csv.xz", "logs.tar.gz"])
def test_an_archive_that_is_not_read_is_named_as_one(name, tmp_path):
    (tmp_path / name).write_bytes(b"\xfd\xff")
    assert "unpack it first" in refusal("report", tmp_path / name, *COLUMNS)
