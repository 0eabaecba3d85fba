"""`truerate demo`: the other commands on a simulated log, and then a request."""

import os
import shlex
from contextlib import chdir
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
from typer import Exit

from ..calibrator import load
from ..datasets import simulate_ad_log
from ..store import CalibratorStore
from ..table import Table, format_value
from .app import app
from .outputs import check_outputs

_COLUMNS = "--label click --score pctr"
_SEGMENTS = "--segment media --segment format"
_MODEL = "model.truerate"
_CANDIDATES = 5


def demo(html: str, rows: int) -> None:
    check_outputs([html], [])
    page = os.path.abspath(html)
    log = simulate_ad_log(rows, days=2)
    print(f"Simulated {rows:,} impressions, as monday.parquet and tuesday.parquet.")
    with TemporaryDirectory() as folder, chdir(folder):
        for day, name in enumerate(("monday", "tuesday")):
            is_today = log["day"] == day
            table = pa.table({column: values[is_today] for column, values in log.items()})
            pq.write_table(table, f"{name}.parquet")

        _step(
            "1. Measure the raw score on Monday",
            f"report monday.parquet {_COLUMNS} --group user {_SEGMENTS} --html {shlex.quote(page)}",
        )
        _step(
            "2. Fit a calibrator on Monday",
            f"fit monday.parquet {_COLUMNS} {_SEGMENTS} --time time --output {_MODEL}",
        )
        _step(
            "3. Judge it on Tuesday, which it has not seen",
            f"apply {_MODEL} tuesday.parquet --score pctr --output calibrated.parquet",
            f"compare calibrated.parquet {_COLUMNS} --score calibrated --group user",
        )
        store = CalibratorStore(load(_MODEL))

    print("\n4. Serve a request, from Python\n")
    print(f'>>> CalibratorStore(load("{_MODEL}")).predict(request["pctr"], segments=request)')
    request = {name: log[name][-_CANDIDATES:] for name in ("media", "format", "pctr")}
    print(Table(request | {"served": store.predict(request["pctr"], segments=request)}))
    print(f"\nMonday's report is a page too: {format_value(page)}")


def _step(title: str, *commands: str) -> None:
    print(f"\n{title}\n")
    for command in commands:
        print(f"$ truerate {format_value(command)}", flush=True)
        if status := app(shlex.split(command), "truerate", standalone_mode=False):
            raise Exit(status)
