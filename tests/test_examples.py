"""The example programs, run as a user would run them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.process import HANG_SECONDS
from truerate.datasets import simulate_ad_log

EXAMPLES = Path(__file__).parent.parent / "examples"
COLUMNS = ["--label", "click", "--score", "pctr"]


def run(program, *arguments):
    command = [sys.executable, "-X", "utf8", EXAMPLES / program, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=HANG_SECONDS)


def output_of(finished):
    assert (finished.returncode, finished.stderr) == (0, "")
    return finished.stdout


def before_and_after(output, metric):
    comparison = output.partition("3. Judge")[2]
    return tuple(map(float, re.search(rf"^{metric} +(\S+) +(\S+)$", comparison, re.M).groups()))


def test_the_demo_improves_a_day_that_it_was_not_fitted_on():
    output = output_of(run("demo.py"))
    before, after = before_and_after(output, "pcoc")
    assert abs(after - 1) < 0.06 < abs(before - 1)
    for loss in ("ece", "log_loss"):
        before, after = before_and_after(output, loss)
        assert after < before
    assert "Against raw, calibrated is better in" in output
    assert "version_2" in output


def test_a_real_log(real_data):
    options = [*COLUMNS, "--segments", "slotid", "slotvisibility", "--group", "slotid"]
    output = output_of(run("calibrate_log.py", real_data / "ipinyou_segments.csv", *options))
    assert "21,150 rows" in output
    assert "Against raw, calibrated is neither better nor worse" in output
    assert all(0.01 < loss < 0.03 for loss in before_and_after(output, "log_loss"))


@pytest.fixture(scope="module")
def clean():
    log, media = simulate_ad_log(400, media=4, base_rate=0.2), ["7", "007", "新闻", ""]
    rows = zip(log["click"], log["pctr"], log["media"], strict=True)
    return "click,pctr,media\n" + "".join(f"{y},{p:.6f},{media[key]}\n" for y, p, key in rows)


@pytest.fixture(scope="module")
def calibrate(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.csv"

    def on_text(text, *options, saved_as="utf-8"):
        path.write_bytes(text.encode(saved_as))
        return run("calibrate_log.py", path, *COLUMNS, "--segments", "media", *options)

    return on_text


@pytest.fixture(scope="module")
def expected(calibrate, clean):
    return output_of(calibrate(clean))


def test_keys_stay_as_they_were_written(expected):
    segments = expected.partition("The segments that were worst:")[2].partition("4. Serve")[0]
    keys = {line.split()[0] for line in segments.strip().splitlines()[1:]}
    assert keys == {"7", "007", "新闻", "(missing)"}


def test_segments_are_optional(clean, tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(clean, "utf-8")
    assert "version_2" in output_of(run("calibrate_log.py", path, *COLUMNS))


HARMLESS = {
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal_commas": lambda text: text.replace(",", ";").replace(".", ","),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "capitals": str.upper,
    "booleans": lambda text: text.replace("\n0,", "\nFALSE,").replace("\n1,", "\nTrue,"),
    "empty_rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "title": lambda text: 'Report of "click, pctr\n\n' + text,
    "repeated_header": lambda text: text + "click,pctr,media\n",
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_how_a_file_was_saved_does_not_matter(calibrate, clean, expected, change):
    assert output_of(calibrate(HARMLESS[change](clean))) == expected


def assert_refused(finished, cause):
    assert finished.returncode == 1
    assert cause in finished.stderr
    assert "Traceback" not in finished.stderr


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_another_encoding_must_be_named(calibrate, clean, expected, encoding):
    assert_refused(calibrate(clean, saved_as=encoding), "--encoding")
    assert output_of(calibrate(clean, "--encoding", encoding, saved_as=encoding)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("click,pctr,media\n", "two rows"),
        ("Title\nclick,score,media\n0,0.1,a\n", "['pctr']; the likeliest, line 2,"),
        ("click,pctr,pctr,media\n", "2 columns are called 'pctr'"),
        ("Title\nclick,pctr,media\n\n0,2%,a\n", "line 4: pctr is '2%'"),
        ("click,pctr,media\n0,,a\n", "line 2: pctr is ''"),
        ("click,pctr,media\n-1,0.1,a\n", "line 2: click is '-1'"),
        ("click,pctr,media\n0,0,1,a\n", "line 2: 4 cells"),
        ("click,pctr,media\n0,0.1\n", "line 2: 2 cells"),
        ('click,pctr,media\n0,0.1,"a\n1,0.2,b\n', "line 2: unexpected end"),
    ],
)
def test_a_file_that_cannot_be_read_gets_its_cause(calibrate, text, cause):
    assert_refused(calibrate(text), cause)


def test_a_missing_file(tmp_path):
    assert_refused(run("calibrate_log.py", tmp_path / "absent.csv", *COLUMNS), "absent.csv")
