"""Running the `truerate` command in this process, and small logs to run it on."""

import io
import json
import re
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from truerate.cli import run
from truerate.datasets import simulate_ad_log

COLUMNS = ("--label", "click", "--score", "pctr")
MEDIA = ("7", "007", "新闻", None)


class Finished(NamedTuple):
    status: int
    output: str
    errors: str


def truerate(*arguments):
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as errors:
        status = run([*map(str, arguments)])
    return Finished(status, output.getvalue(), errors.getvalue())


def succeeds(*arguments):
    finished = truerate(*arguments)
    assert finished.status == 0, finished.errors
    return finished.output


def refusal(*arguments):
    """The one line that says why the command failed."""
    status, output, errors = truerate(*arguments)
    assert status != 0
    assert output == ""
    assert re.fullmatch(r"truerate: error: .*\n", errors), errors
    return errors


def reported(*arguments):
    return json.loads(succeeds("report", *arguments, *COLUMNS, "--json"))


def fitted(*arguments, output="model"):
    return json.loads(succeeds("fit", *arguments, *COLUMNS, "--json", "--output", output))


def saved(name, content, encoding="utf-8"):
    """The name of a file of this text, or in Parquet of these columns."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        Path(name).write_bytes(content.encode(encoding))
    else:
        pq.write_table(pa.table(content), name)
    return name


def small_log(rows=400, media=MEDIA):
    log = simulate_ad_log(rows, media=len(media), base_rate=0.2)
    return {
        "click": log["click"].tolist(),
        "pctr": log["pctr"].astype(float).round(6).tolist(),
        "media": [media[key] for key in log["media"]],
    }


def as_csv(columns):
    """With no quotes, and nothing for a missing value."""
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join("" if c is None else str(c) for c in row) + "\n" for row in rows)


def as_json_lines(columns):
    rows = zip(*columns.values(), strict=True)
    return "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows)
