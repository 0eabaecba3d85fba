"""`truerate report` on a long Parquet log, against the quickest way to read the same columns.

Each runs as a process of its own, for its peak memory. A reader's time leaves out starting Python
and its imports, and the command's does not.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benches.text import format_rows, format_time, markdown, parse_rows, verdict

RUNS = 3
COLUMNS = ["click", "pctr", "media", "format"]
REPORT = ["--label", "click", "--score", "pctr", "--segment", "media", "--segment", "format"]

WRITER = """
import sys, pyarrow as pa, pyarrow.parquet as pq
from truerate.datasets import simulate_ad_log
path, rows, keys = sys.argv[1], int(sys.argv[2]), sys.argv[3]
log = simulate_ad_log(min(rows, 5_000_000))
part = {name: pa.array(log[name]) for name in ("user", "click", "pctr", "media", "format")}
for name in ("media", "format") if keys == "text" else ():
    part[name] = pa.array([f"{name}-{key}" for key in range(log[name].max() + 1)]).take(part[name])
part = pa.table(part)
with pq.ParquetWriter(path, part.schema) as writer:
    for start in range(0, rows, len(part)):
        writer.write_table(part[: rows - start])
"""
READER = """
import sys, time
{imports}
path, columns = sys.argv[1], sys.argv[2:]
start = time.perf_counter()
{read}
print(time.perf_counter() - start)
"""
READERS = {
    "pyarrow": (
        "import pyarrow.parquet as pq",
        "file = pq.ParquetFile(path, pre_buffer=False, read_dictionary=columns[2:])\n"
        "for batch in file.iter_batches(1 << 18, columns=columns): pass",
    ),
    "Polars": ("import polars", "polars.read_parquet(path, columns=columns)"),
    "DuckDB": (
        "import duckdb, pyarrow; duckdb.execute('SET enable_progress_bar = false')",
        "for batch in duckdb.read_parquet(path).select(*columns).to_arrow_reader(): pass",
    ),
}


def run(*arguments: object, statuses: tuple[int, ...] = (0,)) -> tuple[float, int, str]:
    """A Python process's seconds, peak bytes and output."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        sys.exit(f"{command} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit, output


def measure(path: Path, rows: int, runs: int) -> None:
    table, fastest = [], float("inf")
    for name, (imports, read) in READERS.items():
        program = READER.format(imports=imports, read=read)
        results = [run("-c", program, path, *COLUMNS) for _ in range(runs)]
        seconds, memory = min((float(output), memory) for _, memory, output in results)
        table.append([f"reading with {name}", format_time(seconds), f"{memory >> 20} MB", "", ""])
        fastest = min(fastest, seconds)
    results = [run("-m", "truerate", "report", path, *REPORT, "--json") for _ in range(runs)]
    seconds, memory, output = min(results)
    assert json.loads(output)["overall"]["rows"] == rows
    limit = 2 * fastest + 1
    ours = [format_time(seconds), f"{memory >> 20} MB", format_time(limit)]
    table.append(["truerate report", *ours, verdict(seconds <= limit)])
    print(markdown([f"{format_rows(rows)} rows", "time", "memory", "limit", "result"], table))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=parse_rows, default="50M", help="default: %(default)s")
    parser.add_argument("--keys", choices=["integer", "text"], default="integer")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.parquet")
        run("-c", WRITER, path, options.rows, options.keys)
        measure(path, options.rows, RUNS)


if __name__ == "__main__":
    main()
